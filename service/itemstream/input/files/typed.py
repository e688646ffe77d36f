"""Tables whose cells have types: Parquet, data frames, workbooks and flat JSON records."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from itemstream.database import Database
from itemstream.errors import UsageError
from itemstream.input.documents import brief, describe, parse
from itemstream.input.files.cells import as_text
from itemstream.input.files.records import Record
from itemstream.input.files.table import MAX_TITLE_ROWS, Header, Table, fitness, named_columns
from itemstream.input.files.text import SAMPLE_ROWS, FileError, open_binary
from itemstream.input.rejections import RefusedError
from itemstream.settings.files import FileSettings

# pandas saves a frame's index as columns, which hold no items.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_PANDAS_INDEX = (
    "select unnest(decode(value) ->> '$.index_columns[*]') from parquet_kv_metadata(?) "
    "where key = 'pandas'"
)


class Frame(NamedTuple):
    """Anything that DuckDB can scan, and the names of its columns if they are known."""

    data: Any
    names: Sequence[str] = ()


class Columnar(Table):
    """A Parquet file, or a frame, which DuckDB reads in place."""

    def __init__(self, database: Database, settings: FileSettings, frame: Frame | None) -> None:
        index: list[str] = []
        if frame is None:
            open_binary(settings).close()  # For its message, if there is no such file.
            path = glob.escape(str(settings.file.absolute()))
            database.connection.read_parquet(path, hive_partitioning=False).create_view("source")
            names: Sequence[str] = database.column("select name from parquet_schema(?)", path)[1:]
            index = database.column(_PANDAS_INDEX, path) if settings.has_item_columns else []
        else:
            database.connection.register("source", frame.data)
            names = frame.names
        self._database = database
        source = database.connection.sql("from source")
        # DuckDB renames a column that has no name, or another's in a different letter case.
        names = names if len(names) == len(source.columns) else source.columns
        named = named_columns(settings)
        kept = [
            (name, _as_text(f"#{n}", kind.id))
            for n, (name, kind) in enumerate(zip(names, source.types, strict=True), 1)
            if name in named or not (name in index or _UNNAMED_INDEX.fullmatch(name))
        ]
        self._texts = [text for _, text in kept]
        rows = enumerate(
            map(list, database.rows(f"select {', '.join(self._texts)} from source")), 1
        )
        super().__init__(str(settings.file), rows, [name for name, _ in kept])

    def load(self, database: Database, header: Header, places: Sequence[int]) -> str:
        picked = ", ".join(f"{self._texts[place]} as c{place}" for place in places)
        database.run(f"create table scanned as select {picked} from source")
        return "select rowid + 1 as line, * from scanned"

    def records(self) -> Iterator[Record]:
        rows = self._database.rows("select to_json(_row) from source as _row")
        return (Record(number, text.encode()) for number, (text,) in enumerate(rows, 1))


def _as_text(column: str, kind: str) -> str:
    """Do in SQL what `as_text` does."""
    text = f"{column}::varchar"
    if kind in ("list", "array", "struct", "map"):
        text = f"to_json({column})::varchar"
    elif kind in ("float", "double"):
        text = rf"regexp_replace({text}, '\.0$|^-?nan$', '')"
        text = f"if(abs({column}) between {2**53} and 1e99, printf('%E', {column}), {text})"
    elif kind == "decimal":
        text = rf"regexp_replace({text}, '\.0+$', '')"
    elif kind == "blob":  # Older writers of Parquet store text so.
        text = f"coalesce(try(decode({column})), {text})"
    return f"coalesce({text}, '')"


def read_workbook(settings: FileSettings) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_binary(settings) as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [name for name in book.sheet_names if settings.sheet in (None, name)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise FileError(
            f"{settings.file} cannot be read as a workbook ({error}). Save it again, as xlsx with "
            "no password or as CSV."
        ) from None
    sheets = [sheet for sheet in sheets if sheet.height]
    if settings.names_columns:  # Only a sheet that has the columns can be meant.
        sheets = [sheet for sheet in sheets if _has_columns(sheet, settings)] or sheets
    if len(sheets) > 1 or not names:
        choices = ", ".join(map(brief, book.sheet_names))
        raise UsageError(f"{settings.file} has the sheets {choices}. Name one with --sheet.")
    rows = chain.from_iterable(sheet.iter_rows() for sheet in sheets)
    texts = enumerate((list(map(as_text, row)) for row in rows), 1)
    return Table(str(settings.file), islice(texts, settings.skip_lines, None))


def _has_columns(sheet: Any, settings: FileSettings) -> bool:
    top = islice(sheet.iter_rows(), MAX_TITLE_ROWS)
    return any(fitness(list(map(as_text, row)), settings)[0] for row in top)


def as_table(name: str, records: Iterable[Record]) -> Table:
    """Take objects as rows. The columns are the paths that the first of them have."""

    def cells_of(record: Record) -> tuple[int, dict[str, Any]]:
        try:
            document = parse(record.value)
        except RefusedError as error:
            raise FileError(f"{name}, record {record.line}: {error}") from None
        if not isinstance(document, dict):
            raise UsageError(
                f"{name}, record {record.line}: {describe(document)} has no columns. For whole "
                "baskets, use --items-path in place of --basket-column and --item-column."
            )
        return record.line, dict(_leaves(document, ""))

    objects = map(cells_of, records)
    first = list(islice(objects, SAMPLE_ROWS))
    names = list(dict.fromkeys(key for _, cells in first for key in cells))
    rows = ((n, [as_text(cells.get(key)) for key in names]) for n, cells in chain(first, objects))
    return Table(name, rows, names)


def _leaves(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
