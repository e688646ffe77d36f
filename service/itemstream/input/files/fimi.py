"""Reads text with a basket a line and spaces between items, as FIMI and SPMF write it."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from itemstream.errors import UsageError
from itemstream.input.documents import brief
from itemstream.input.files import cells, layout
from itemstream.input.files.text import Text
from itemstream.settings.files import FileSettings

_NUMBERS = re.compile(r"[\d\s]+")
_WORD = re.compile(r"(?<!\S)[^\d\s]+(?!\S)")
_ITEM_NAME = re.compile(r"@ITEM=(\d+)=(.*)")
# In a file of words, #tag and @name are items.
_REMARK = re.compile(r"[#%]+(?:\s|$)|@(?:ITEM=|CONVERTED_FROM_)")
_SEQUENCE_OR_UTILITY = re.compile(r"(?:.*\s)?-1\s+-2|[\d\s]+:[\d.]+:[\d.\s-]+")
_MAX_TITLE_LINES = 5


def data_lines(text: Text) -> list[str]:
    """Give the first lines, without blank ones and those that SPMF takes for remarks."""
    return [line for line in map(str.strip, text.sample()) if line and line[0] not in "#%@"]


def read_fimi(text: Text, settings: FileSettings) -> Iterator[tuple[int, list[str]]]:
    sample = data_lines(text)
    _refuse_other_layouts(text, settings, sample)
    is_numeric = bool(sample) and all(map(_NUMBERS.fullmatch, sample))
    names: dict[str, str] = {}
    for number, line in text.lines():
        items = line.split()
        if not items:
            continue
        if items[0][0] in "#%@" and (is_numeric or names or _REMARK.match(line.lstrip())):
            if named := _ITEM_NAME.match(line.strip()):
                names[named[1]] = named[2]
        else:
            yield number, [names.get(item, item) for item in items] if names else items


def _refuse_other_layouts(text: Text, settings: FileSettings, sample: list[str]) -> None:
    if sample and all(map(_SEQUENCE_OR_UTILITY.fullmatch, sample)):
        raise UsageError(
            f"{text.name} holds SPMF sequences or utilities, not transactions: "
            f"{brief(sample[0])}. Leave only the items, with a basket a line."
        )
    body = list(dropwhile(lambda line: not _NUMBERS.fullmatch(line), sample))
    above = len(sample) - len(body)
    has_title = 0 < above <= min(_MAX_TITLE_LINES, len(body) / 2)
    has_title &= any(_WORD.search(line) for line in sample[:above])  # 85123A is a code.
    if settings.skip_lines is None and has_title and all(map(_NUMBERS.fullmatch, body)):
        lines = [line.strip() for line in text.sample()].index(body[0])
        raise UsageError(
            f"{text.name} starts with {brief(sample[0])}, which looks like a title above its "
            f"numbers. Set --skip-lines {lines} if it is one, or --skip-lines 0 if it is a basket."
        )
    if settings.input_format is None and (line := next(filter(_has_cells, sample), None)):
        raise UsageError(
            f"{text.name} has a few lines such as {brief(line)}, so either spaces or another mark "
            "could separate the items. Set --input-format fimi for spaces, or name the mark with "
            "--delimiter."
        )
    rows = list(enumerate(map(str.split, sample)))
    is_even = len({len(row) for _, row in rows}) == 1
    if settings.input_format is None and is_even and (heading := layout.table_heading(rows)):
        raise UsageError(
            f"{text.name} {layout.table_advice(heading)} Add --delimiter ' ' if spaces part the "
            "columns. If each line is a basket after all, set --input-format fimi."
        )


def _has_cells(line: str) -> bool:
    return not _NUMBERS.fullmatch(line) and any(mark in line for mark in cells.DELIMITERS)


def has_delimiters(text: Text) -> bool:
    """Say whether enough lines hold commas or the like for the spaces to be inside items."""
    sample = data_lines(text)
    if all(map(_NUMBERS.fullmatch, sample)):
        return False
    return 4 * max(cells.lines_split_by(sample).values()) >= len(sample)
