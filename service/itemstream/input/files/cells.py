"""Splits delimited text into rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from itemstream.input.files.text import Text

DELIMITERS = (",", ";", "\t", "|")
# What databases, R, pandas and spreadsheets write in a cell that has no value.
NO_VALUE = frozenset({"NULL", "null", "\\N", "NaN", "NA", "N/A", "#N/A", "#REF!", "#VALUE!"})
Row = tuple[int, list[str]]  # The number of its first line, and its cells.

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_TIGHT = re.compile(r"(?!(?<=\d),\d)[,;\t|](?=[^\s,;|])")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')  # How exports keep the zeros of 007.
_ROUNDED = re.compile(r"\d[.,]\d+E\+[1-9]\d")
_UNUSUAL = re.compile(r'[\n"+]')
_LIST = re.compile(r"[,;|]|^\d+( \d+)+$")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}")
_UNCLOSED = "a quote opens here and is not closed. Close it, or write a quote inside a cell twice."
_RUNS_ON = f"a cell runs on over other rows. Perhaps {_UNCLOSED}"


def take_delimiter_hint(text: Text) -> str | None:
    """Read and skip the `sep=;` line that some exports put first."""
    hint = _EXCEL_HINT.fullmatch(next(iter(text.sample()), ""))
    if hint is None:
        return None
    text.skip(1)
    return hint[1]


def lines_split_by(sample: Iterable[str]) -> dict[str, int]:
    """Count, for each usual delimiter, the lines that hold it outside quotes."""
    bare = [_QUOTED.sub("_", line).strip() for line in sample]
    return {delimiter: sum(delimiter in line for line in bare) for delimiter in DELIMITERS}


def delimiters_between_words(sample: Iterable[str]) -> set[str]:
    """Give those written as in `tea,jam`. Names have them as in `salt, coarse` or `1,5 l`."""
    return {found for line in sample for found in _TIGHT.findall(_QUOTED.sub("_", line))}


def sample_rows(text: Text, delimiter: str) -> list[Row]:
    """Give the first rows that are not empty, trimmed. The last of them may be cut short."""
    reader = csv.reader(text.sample(), delimiter=delimiter, skipinitialspace=True)
    rows, number = [], text.first_number
    try:
        for cells in reader:
            if trimmed := without_padding(cells):
                rows.append((number, trimmed))
            number = text.first_number + reader.line_num
    except csv.Error:
        pass  # Reading the rows in earnest reports it, if this is the right delimiter.
    return rows


def read_rows(text: Text, delimiter: str) -> Iterator[Row]:
    """Give every row that is not empty, untrimmed."""
    # The reader takes an open quote to the end of the file in silence. Then it takes this too.
    lines = chain((line for _, line in text.lines()), ["\n", "\0"])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = text.first_number
    try:
        for cells in reader:
            following = text.first_number + reader.line_num
            if cells and cells[-1].endswith("\0"):
                if cells != ["\0"]:
                    raise text.error(number, _UNCLOSED)
            elif following > number + 1 and _hides_a_row(cells, delimiter):
                raise text.error(number, _RUNS_ON)
            elif "".join(cells).strip():
                yield number, cells
            number = following
    except csv.Error:
        raise text.error(
            number, f"a cell has over {csv.field_size_limit():,} characters. Perhaps {_UNCLOSED}"
        ) from None


def _hides_a_row(cells: Sequence[str], delimiter: str) -> bool:
    """Tell rows between two stray quotes from a note or an address on several lines."""
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(
        line.count(delimiter) - line.count(f"{delimiter} ") >= max(len(cells) - 1, 1)
        for line in later_lines
    )


def contents(text: Text, number: int, cells: Sequence[str], delimiter: str) -> list[str]:
    """Give what cells say, refusing any that have lost their meaning."""
    trimmed = list(map(str.strip, cells))
    if not _UNUSUAL.search("".join(trimmed)):
        return trimmed
    for cell in trimmed:
        if "\n" in cell and delimiter in cell:
            raise text.error(number, _RUNS_ON)
        if _ROUNDED.fullmatch(cell):
            raise text.error(
                number,
                f"a spreadsheet has rounded a long code to {cell}, so different codes now look "
                "the same. Export the file again with that column as text.",
            )
    return [kept[1] if (kept := _KEPT_AS_TEXT.fullmatch(cell)) else cell for cell in trimmed]


def hold_lists(cells: Sequence[str]) -> bool:
    """Say whether enough of these cells look like lists for each to be a whole basket."""
    return 3 * sum(bool(_LIST.search(cell)) for cell in cells) > len(cells) > 1


def split_list(cell: str, separator: str) -> list[str]:
    """Give the items of `tea,jam`, and of `{tea,jam}` or `['tea', 'jam']` as programs write it."""
    if not (bracketed := _BRACKETED.fullmatch(cell)):
        return list(filter(None, map(str.strip, cell.split(separator))))
    member = rf"""\s*(?:"([^"]*)"|'([^']*)'|([^{re.escape(separator)}]+))"""
    found = re.findall(member, bracketed[1] or bracketed[2] or "")
    return list(filter(None, ("".join(groups).strip() for groups in found)))


def without_padding(cells: list[str]) -> list[str]:
    trimmed = [cell.strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed
