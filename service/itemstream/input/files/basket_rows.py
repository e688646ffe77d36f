"""Reads delimited text with a basket a row."""

import logging
from collections.abc import Iterator

from itemstream.errors import UsageError
from itemstream.input.documents import brief
from itemstream.input.files import cells, layout
from itemstream.input.files.text import Text
from itemstream.settings.files import FileSettings

logger = logging.getLogger(__name__)


def read_basket_rows(
    text: Text, settings: FileSettings, usual_delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    hint = cells.take_delimiter_hint(text)
    delimiter = settings.delimiter or hint or _choose_delimiter(text, usual_delimiter)
    start, separator = settings.skip_columns, settings.item_separator
    sample = [
        (number, row[start:]) for number, row in cells.sample_rows(text, delimiter) if row[start:]
    ]
    header_line = layout.header_line(sample) if settings.skip_lines is None else None
    header = dict(sample).get(header_line or 0)
    if settings.input_format is None and not separator:
        _refuse_other_layouts(text, sample, header_line)
    if header is None and settings.skip_lines is None:
        _check_for_title(text, sample)
    elif header_line and header_line > sample[0][0]:
        logger.info(
            "%s has its header on line %d. What is above is skipped.", text.name, header_line
        )
    body = [row for number, row in sample if number > (header_line or 0)]
    nothing = {"", *_padding(body)}
    has_floats = _has_floats(body)
    for number, whole_row in cells.read_rows(text, delimiter):
        row = whole_row[start:]
        if header_line and (number < header_line or cells.without_padding(row) == header):
            continue
        items = [one for one in cells.contents(text, number, row, delimiter) if one not in nothing]
        if separator:
            items = [item for cell in items for item in cells.split_list(cell, separator)]
        yield number, [item.removesuffix(".0") for item in items] if has_floats else items


def _padding(rows: list[list[str]]) -> set[str]:
    """Give the word, such as R's NA, with which short rows were filled out to one length."""
    if len(set(map(len, rows))) > 1:
        return set()
    ends = {row[-1] for row in rows} & cells.NO_VALUE
    return {word for word in ends if all(row[-1] == word for row in rows if word in row)}


def _has_floats(rows: list[list[str]]) -> bool:
    """Say whether the items are whole numbers, of which pandas wrote some as 7 and some as 7.0."""
    items = {cell for row in rows for cell in row}
    return any(map(str.isdecimal, items)) and all(i.removesuffix(".0").isdecimal() for i in items)


def _choose_delimiter(text: Text, usual: str) -> str:
    split = cells.lines_split_by(text.sample())
    best, *others = sorted(split, key=split.__getitem__, reverse=True)
    if not split[best] or (usual == "\t" and split[usual]):
        return usual
    tight = cells.delimiters_between_words(text.sample())
    for other in filter(split.__getitem__, others):
        # Where most baskets are one item, a mark inside names can outnumber the delimiter.
        signs = (other == usual) + (other in tight) + (best not in tight)
        if 2 * split[other] > split[best] or (signs >= 2 and best != "\t"):
            raise UsageError(
                f"{text.name} has both {best!r} and {other!r} in its rows, and either could "
                "separate the items. Say which with --delimiter."
            )
    return best


def _refuse_other_layouts(text: Text, sample: list[cells.Row], header_line: int | None) -> None:
    if layout.is_packed_in_one_column([row for row in sample if row[0] > (header_line or 0)]):
        problem = (
            "seems to have each whole basket in one cell. Say what is between the items, as in "
            "--item-separator ','. If that is a space, --input-format fimi does too."
        )
    elif header_line:
        return
    elif layout.is_yes_or_no_table(sample):
        problem = (
            "looks like a table with a column for each item and a yes or no in each cell. List "
            "each basket's items in a row instead."
        )
    elif (heading := layout.table_heading(sample)) and not layout.labels_a_header(heading):
        problem = layout.table_advice(heading)
    elif heading or layout.has_label_column(sample):
        problem = (
            "seems to number its rows, or to give an id, a date or a count, in the first column. "
            "If the rest of each row is a basket, set --skip-columns 1."
        )
    elif place := layout.column_set_apart(sample):
        problem = (
            f"has a column that every row fills, even after empty cells, and that starts with "
            f"{brief(sample[0][1][place])}. If it holds remarks or the like, remove it."
        )
    else:
        return
    raise UsageError(
        f"{text.name} {problem} If each row is a basket and each cell an item after all, set "
        "--input-format baskets (and --skip-lines 1 for a header)."
    )


def _check_for_title(text: Text, sample: list[cells.Row]) -> None:
    if line := layout.title_end(sample):
        raise UsageError(
            f"{text.name} starts with {brief(sample[0][1][0])}, which looks like a title. Set "
            f"--skip-lines {line} if it is one, or --skip-lines 0 if it is a basket."
        )
    if lone := layout.lone_top_rows(sample):
        logger.warning(
            "%s starts with %s, which counts as a basket. For a title, set --skip-lines %d.",
            text.name,
            brief(lone[0][1][0]),
            lone[-1][0],
        )
