"""Reads tables in which each row is one basket: of items, of marks, or of attributes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress

from itemstream.input.documents import brief
from itemstream.input.files import cells, evidence, layout
from itemstream.input.files.questions import question
from itemstream.input.files.report import AS_HEADER, InputReport
from itemstream.input.files.table import Header, Row, Table, trimmed
from itemstream.settings.files import FileSettings

_CACHED_CELLS = 200_000


def read_item_cells(table: Table, settings: FileSettings, report: InputReport) -> Iterator[Row]:
    start, separator = settings.skip_columns or 0, settings.item_separator
    rows = [(line, row[start:]) for line, row in table.head if row[start:]]
    header = layout.basket_header(table, rows, settings)
    body = evidence.below(rows, header)
    if settings.input_format is None and body:
        layout.ask_unless_baskets(table, rows, header, settings)
    missing, report.warnings = layout.find_padding(table, body, settings)
    if not header and settings.skip_lines is None:
        report.warnings += layout.check_title(table, rows)
    has_floats = cells.has_floats(set(chain(*body)) - missing)
    _note_missing(body, missing, report)

    @lru_cache(_CACHED_CELLS)
    def items_in(cell: str) -> Sequence[str]:
        if (text := cells.clean(cell)) in missing:
            return ()
        if separator:
            return cells.split_list(text, separator)
        return [text.removesuffix(".0") if has_floats else text]

    def basket(row: list[str]) -> list[str]:
        return list(chain.from_iterable(map(items_in, row[start:])))

    return _read(table, table.rows(), header, start, basket, report)


def read_item_columns(
    table: Table, header: Header, named: Sequence[int], settings: FileSettings, report: InputReport
) -> Iterator[Row]:
    """Give each row's `named` cells, then the items of its other columns."""
    names, missing = list(map(cells.clean, header.names)), settings.missing
    start = settings.skip_columns or 0
    # pandas and R give no name to the column that numbers the rows.
    places = [n for n in range(start, len(names)) if names[n] and n not in named]
    body = evidence.below(table.head, header)
    if settings.skip_columns is None and places[:1] == [0] and evidence.starts_with_ids(body):
        readings = {"--skip-columns 1": "it is no item", "--skip-columns 0": "it is one"}
        raise question(table, "has a first column that differs in every row", readings)
    items = [names[place] for place in places]
    _note_missing(body, missing, report)

    @lru_cache(_CACHED_CELLS)
    def is_marked(cell: str) -> bool:
        text = cells.clean(cell)
        if settings.true_value:
            return text in settings.true_value
        mark = False if text in missing else cells.mark(text)
        if mark is None and text not in names:
            raise cells.CellError(
                f"{brief(text)} is not a yes, a no or a quantity. Name the word for yes with "
                "--true-value, or leave out columns at the left with --skip-columns."
            )
        return mark is not False

    def basket(row: list[str]) -> list[str]:
        own = map(row.__getitem__, places)
        if settings.input_format == "onehot":
            found = list(compress(items, map(is_marked, own)))
        else:
            values = zip(items, map(cells.clean, own), strict=True)
            found = [f"{name}={value}" for name, value in values if value not in missing]
        return [*map(row.__getitem__, named), *found]

    return _read(table, table.rows_below(header), header, 0, basket, report)


def _note_missing(body: evidence.Body, missing: frozenset[str], report: InputReport) -> None:
    if words := sorted(missing.intersection(chain(*body)) - {""}):
        report.layout += f", without {', '.join(map(brief, words))} (see --missing-value)"


def _read(
    table: Table,
    rows: Iterator[Row],
    header: Header | None,
    start: int,
    basket: Callable[[list[str]], list[str]],
    report: InputReport,
) -> Iterator[Row]:
    may_repeat = header and table.may_repeat(header)
    line, row = 0, list[str]()
    for line, row in rows:
        if header and (
            line <= header.line or (may_repeat and trimmed(row[start:]) == header.names)
        ):
            report.skipped[AS_HEADER] += 1
            continue
        try:
            yield line, basket(row)
        except cells.CellError as error:
            raise table.error(line, str(error)) from None
    # What has a title above its header tends to have a note below its rows.
    if header and table.head[0][0] < header.line < line and len(trimmed(row)) == 1:
        report.warnings.append(
            f"{table.name} ends with {brief(row[0])}, which counts as a basket. Remove it if it "
            "is a note."
        )
