"""Reads the product table."""

import hashlib
import json
import logging
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from itemstream.database import scratch_database
from itemstream.errors import ItemstreamError, UsageError
from itemstream.input.catalog.codes import ByCode
from itemstream.input.catalog.columns import USUAL_KEYS, choose
from itemstream.input.catalog.products import NO_CATALOG, Catalog
from itemstream.input.documents import brief
from itemstream.input.files.cells import CellError, clean
from itemstream.input.files.delimited import Delimited
from itemstream.input.files.report import lookalikes
from itemstream.input.files.sources import PARQUET, WORKBOOKS
from itemstream.input.files.table import Header, Table
from itemstream.input.files.text import FileError, open_text
from itemstream.input.files.typed import Columnar, Frame, read_workbook
from itemstream.mining.items import folded
from itemstream.settings.catalog import CatalogSettings, Categories
from itemstream.settings.files import FileSettings
from itemstream.settings.views import ViewSettings

logger = logging.getLogger(__name__)

MAX_PRODUCTS = 5_000_000
MAX_NAME_LENGTH = 200
_SAMPLE = 1_000
# The readers' remedies that are flags for the input, and do nothing for the catalog.
_REMEDIES = {
    r", or name its encoding.*": ".",
    r"Name one with --sheet": "Keep one, or name a column of only one with --catalog-key",
    r" If it has none, set --no-header\.": "",
}


def read_catalog(
    settings: CatalogSettings, views: Collection[ViewSettings], frame: Frame | None = None
) -> Catalog:
    """Read what these views need. `frame` stands in for the file."""
    if settings.catalog is None:
        return NO_CATALOG
    levels = {view.level for view in views if view.level}
    with _opened(settings.catalog, settings, levels, frame) as (table, header):
        key, labels, places = choose(table, header, settings, levels)
        rows = _Rows(table, header, key, [*labels, *places.values()])
    parts = zip(*(rows.columns[place] for place in labels), strict=True)
    names = [" ".join(" ".join(cells).split())[:MAX_NAME_LENGTH] for cells in parts]
    named = {view.items.fold_case for view in views if labels and not view.level}
    levelled = {(view.level, view.items.fold_case) for view in views if view.level}
    products, key_name = len(set(rows.codes)), header.names[key]
    label = " and ".join(brief(header.names[place]) for place in labels)
    said = f"Read the catalog {table.name}: {products:,} products by {brief(key_name)}"
    if named:
        said += f", named by {label}"
    elif not all(view.level for view in views):
        said += ". For names, set --catalog-label"
    logger.info("%s.", said)
    _check_exclusions(views, rows, names, places.values())
    by_fold = {fold: rows.names(names, fold) for fold in sorted(named)}
    by_level = {(one, fold): rows.categories(places[one], fold) for one, fold in sorted(levelled)}
    digest = _digest(
        [*(one.cells for one in by_fold.values()), *(one.digest for one in by_level.values())]
    )
    sample = rows.codes[:: 1 + len(rows.codes) // _SAMPLE]
    return Catalog(table.name, key_name, products, by_fold, by_level, label, sample, digest)


def _digest(contents: object) -> str:
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:16]


def _check_exclusions(
    views: Collection[ViewSettings], rows: "_Rows", names: Sequence[str], levels: Iterable[int]
) -> None:
    """People see names, and would not notice that excluding one does nothing."""
    excluded = {folded(one): one for view in views for one in view.items.exclude}
    if not excluded:
        return
    for column in rows.codes, *(rows.columns[place] for place in levels):
        for cell in excluded.keys() & map(str.casefold, column):
            del excluded[cell]
    for code, name in zip(rows.codes, names, strict=False):
        if text := excluded.pop(name.casefold(), None):
            logger.warning(
                "--exclude takes codes, and %s is a product's name. Give its code, such as %s.",
                *(brief(text), brief(code)),
            )


@contextmanager
def _opened(
    path: Path, settings: CatalogSettings, levels: Collection[str], frame: Frame | None
) -> Iterator[tuple[Table, Header]]:
    named = [*filter(None, [settings.catalog_key]), *settings.catalog_label, *levels]
    # To the readers, the columns of a basket are those by which to know the header.
    wanted = named if settings.catalog_key else [*named, *USUAL_KEYS]
    is_numbered = bool(settings.catalog_key) and all(map(str.isdecimal, named))
    file = FileSettings.model_validate(
        {"file": path, "basket_column": wanted, "header": False if is_numbered else None}
    )
    try:
        if frame is not None or file.extension in PARQUET:
            with scratch_database(f"{path} cannot be read") as database:
                table: Table = Columnar(database, file, frame)
                yield table, table.header(file)
        elif file.extension in WORKBOOKS:
            yield (table := read_workbook(file)), table.header(file)
        elif file.extension in (".json", ".jsonl"):
            raise UsageError(f"{path} is JSON. Save it as CSV, Parquet or xlsx.")
        else:
            with open_text(file, "Reading the catalog") as text:
                yield (table := Delimited(text, file)), table.header(file)
    except ItemstreamError as error:
        message = str(error)
        for remedy, instead in _REMEDIES.items():
            message = re.sub(remedy, instead, message)
        raise type(error)(f"--catalog: {message}") from None


class _Rows:
    """The cleaned cells of the rows that have a code."""

    def __init__(self, table: Table, header: Header, key: int, places: Sequence[int]) -> None:
        self._table, self._header = table, header
        self._blanks = FileSettings.model_validate({"file": table.name}).missing
        self._lines: list[int] = []
        raw: dict[int, list[str]] = {place: [] for place in (key, *places)}
        repeated = header.names[key] if table.may_repeat(header) else None
        for line, cells in table.rows_below(header):
            code = cells[key].strip()
            if code not in self._blanks and code != repeated:
                self._lines.append(line)
                for place, column in raw.items():
                    column.append(cells[place])
            if len(self._lines) > MAX_PRODUCTS:
                raise FileError(f"{table.name} has over {MAX_PRODUCTS:,} rows. Give a product one.")
        if not self._lines:
            raise FileError(f"{table.name} has no code in its column {brief(header.names[key])}.")
        self.columns = {place: self._cleaned(column) for place, column in raw.items()}
        self.codes = self.columns[key]

    def names(self, names: Sequence[str], fold_case: bool) -> ByCode:
        cells, clashes = self._by_code(names, fold_case)
        if clashes:
            logger.warning(
                "--catalog: %s gives some codes (%d) several names, and the last is shown. %s",
                *(self._table.name, len(clashes), next(iter(clashes.values()))),
            )
        return ByCode(cells)

    def categories(self, place: int, fold_case: bool) -> Categories:
        column = list(map(folded, self.columns[place])) if fold_case else self.columns[place]
        cells, clashes = self._by_code(list(map(sys.intern, column)), fold_case)
        if clashes:
            raise FileError(
                f"--catalog: {self._table.name} gives some codes ({len(clashes)}) more than one "
                f"{brief(self._header.names[place])}. {next(iter(clashes.values()))} Keep one."
            )
        if twins := lookalikes(set(column)):
            logger.warning(
                "--catalog: some categories (%d) differ from another only in letter case, spacing "
                "or the like, such as %s and %s. They are counted apart.",
                *(len(twins), *map(brief, twins[0])),
            )
        return Categories(ByCode(cells), _digest(cells))

    def _by_code(
        self, column: Sequence[str], fold_case: bool
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Give each code's last cell that is not blank, and a sentence on each that has two."""
        cells: dict[str, str] = {}
        clashes = {}
        codes = map(folded, self.codes) if fold_case else self.codes
        for line, code, cell in zip(self._lines, codes, column, strict=True):
            earlier = cells.get(code, "")
            if cell and earlier and cell != earlier:
                clashes[code] = (
                    f"{brief(code)} is {brief(earlier)}, and in {self._unit} {line} {brief(cell)}."
                )
            cells[code] = cell or earlier
        return cells, clashes

    @property
    def _unit(self) -> str:
        return "row" if self._table.has_names else "line"

    def _cleaned(self, column: list[str]) -> list[str]:
        texts = {}
        for cell in dict.fromkeys(column):
            try:
                texts[cell] = "" if (text := clean(cell)) in self._blanks else text
            except CellError as error:
                raise self._table.error(self._lines[column.index(cell)], str(error)) from None
        # pandas writes 7.0 for 7 in a column that has a blank.
        if all(text.removesuffix(".0").isdecimal() for text in texts.values() if text):
            texts = {cell: text.removesuffix(".0") for cell, text in texts.items()}
        return list(map(texts.__getitem__, column))
