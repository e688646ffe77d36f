"""Reads delimited text with a basket a row."""

import logging
from collections.abc import Iterator

from itemstream.baskets.documents import brief
from itemstream.baskets.files import cells, layout
from itemstream.baskets.files.text import Text
from itemstream.errors import UsageError
from itemstream.settings.files import FileSettings

logger = logging.getLogger(__name__)


def read_basket_rows(
    text: Text, settings: FileSettings, usual_delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    hint = cells.take_delimiter_hint(text)
    delimiter = settings.delimiter or hint or _choose_delimiter(text, usual_delimiter)
    sample = cells.sample_rows(text, delimiter)
    header_line = layout.numbered_header(sample) if settings.skip_lines is None else None
    header = dict(sample).get(header_line or 0)
    if header is None and settings.input_format is None:
        _refuse_other_layouts(text, sample)
    if header is None and settings.skip_lines is None:
        _check_for_title(text, sample)
    for number, row in cells.read_rows(text, delimiter):
        if header_line and (number < header_line or cells.without_padding(row) == header):
            continue
        yield number, list(filter(None, cells.contents(text, number, row, delimiter)))


def _choose_delimiter(text: Text, usual: str) -> str:
    split = cells.lines_split_by(text.sample())
    best, second, *_ = sorted(split, key=split.__getitem__, reverse=True)
    if not split[best] or (usual == "\t" and split[usual]):
        return usual
    if 2 * split[second] > split[best]:
        raise UsageError(
            f"{text.name} has both {best!r} and {second!r} in its rows, and either could separate "
            "the items. Say which with --delimiter."
        )
    return best


def _refuse_other_layouts(text: Text, sample: list[cells.Row]) -> None:
    if layout.is_yes_or_no_table(sample):
        problem = (
            "looks like a table with a column for each item and a yes or no in each cell. List "
            "each basket's items in a row instead."
        )
    elif heading := layout.table_heading(sample):
        problem = (
            "looks like a table with one item a row, not a basket a row. Its top row is "
            f"{', '.join(map(brief, heading[:20]))}. Name two columns of its header with "
            "--basket-column and --item-column."
        )
    elif layout.has_row_numbers(sample):
        problem = "seems to number its rows in the first column. Remove that column."
    elif layout.is_packed_in_one_column(sample):
        problem = (
            "seems to have each whole basket in one cell. Remove the quotes around the rows or, "
            "if spaces separate the items, set --input-format fimi."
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
