"""Text with a basket a line and spaces between items, as FIMI and SPMF write it."""

import re
from collections.abc import Iterator

from itemstream.errors import UsageError
from itemstream.input.documents import brief
from itemstream.input.files.delimited import DELIMITERS, delimiter_counts
from itemstream.input.files.table import Row, Table
from itemstream.input.files.text import Text
from itemstream.settings.files import FileSettings

_NUMBERS = re.compile(r"[\d\s]+")
_ITEM_NAME = re.compile(r"@ITEM=(\d+)=(.*)")
# In a file of words, #tag and @name are items.
_REMARK = re.compile(r"[#%]+(?:\s|$)|@(?:ITEM=|CONVERTED_FROM_)")
_SEQUENCE_OR_UTILITY = re.compile(r"(?:.*\s)?-1\s+-2|[\d\s]+:[\d.]+:[\d.\s-]+")


def is_fimi(text: Text, settings: FileSettings) -> bool:
    if settings.input_format:
        return settings.input_format == "fimi"
    has_cells = settings.delimiter or settings.item_separator or settings.skip_columns
    if (
        has_cells
        or settings.names_columns
        or settings.header
        or settings.extension in (".csv", ".tsv")
    ):
        return False
    sample = _data_lines(text)
    if not (marked := [s for s in sample if set(s) & {*DELIMITERS} and not _NUMBERS.fullmatch(s)]):
        return True
    if any(4 * sum(map(bool, each)) >= len(sample) for each in delimiter_counts(sample).values()):
        return False
    raise UsageError(
        f"{text.name} has a few lines such as {brief(marked[0])}, so either spaces or another mark "
        "could separate the items. Set --input-format fimi for spaces, or name the mark with "
        "--delimiter."
    )


def read_fimi(text: Text) -> Table:
    sample = _data_lines(text)
    if sample and all(map(_SEQUENCE_OR_UTILITY.fullmatch, sample)):
        raise UsageError(
            f"{text.name} holds SPMF sequences or utilities, not transactions: "
            f"{brief(sample[0])}. Leave only the items, with a basket a line."
        )
    return Table(text.name, _read(text, bool(sample) and all(map(_NUMBERS.fullmatch, sample))))


def _read(text: Text, is_numeric: bool) -> Iterator[Row]:
    names: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.lines()), text.first_number):
        if line.startswith(("#", "%", "@")) and (is_numeric or names or _REMARK.match(line)):
            if named := _ITEM_NAME.match(line):
                names[named[1]] = named[2]
        else:
            yield number, [names.get(one, one) for one in line.split()] if names else line.split()


def _data_lines(text: Text) -> list[str]:
    """Give the first lines, without blank ones and those that SPMF takes for remarks."""
    return [line for line in map(str.strip, text.sample()) if line and line[0] not in "#%@"]
