"""Decides a file's form, and reads it as records."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from itemstream.errors import UsageError
from itemstream.input.cleaning import Cleaner
from itemstream.input.files.basket_rows import read_basket_rows
from itemstream.input.files.fimi import has_delimiters, read_fimi
from itemstream.input.files.line_items import read_line_items
from itemstream.input.files.shape import Shape
from itemstream.input.files.text import Text, open_text
from itemstream.settings.files import FileSettings, InputFormat

_JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")
_TABLE_EXTENSIONS = (".csv", ".tsv")
# Not merely a bracket, with which an item such as "[SALE] tea" may start.
_JSON_START = re.compile(r'[\[{]\s*(?:["\[{]|$)|\[[^\]]*\]$|\{.*\}$')
_ARRAY_OF_RECORDS = re.compile(r"\[\s*[\[{]")
_UNREAD_EXTENSIONS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".numbers",
    ".parquet",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)


class Record(NamedTuple):
    line: int
    value: bytes
    key: bytes | None = None


def read_records(
    settings: FileSettings, activity: str, cleaner: Cleaner | None = None
) -> Iterator[Record]:
    """Give the file's records. `activity` labels the progress bar, and `cleaner` edits cells."""
    extension = Path(settings.file.name.lower().removesuffix(".gz")).suffix
    if extension in _UNREAD_EXTENSIONS:
        raise UsageError(
            f"{extension} files are not read. Save or unpack {settings.file} as CSV or JSON Lines."
        )
    with open_text(settings, activity) as text:
        form = settings.input_format or _choose_form(text, settings, extension)
        _check_paths(text, settings, form)
        shape = Shape(settings, cleaner)
        if form == "jsonl":
            yield from _read_json_lines(text, settings)
        elif form == "lines":
            for basket in read_line_items(text, settings):
                value = shape.value(basket.counted_items(), basket.fields)
                yield Record(basket.line, value, basket.key.encode())
        else:
            if form == "fimi":
                baskets = read_fimi(text, settings)
            else:
                baskets = read_basket_rows(text, settings, "\t" if extension == ".tsv" else ",")
            for line, items in baskets:
                yield Record(line, shape.value(items))


def _choose_form(text: Text, settings: FileSettings, extension: str) -> InputFormat:
    if settings.names_columns and extension not in _JSON_EXTENSIONS:
        return "lines"
    has_cells = settings.delimiter or settings.item_separator or settings.skip_columns
    if extension in _JSON_EXTENSIONS or (not has_cells and _JSON_START.match(text.first())):
        return "jsonl"
    if has_cells or extension in _TABLE_EXTENSIONS or has_delimiters(text):
        return "baskets"
    return "fimi"


def _check_paths(text: Text, settings: FileSettings, form: InputFormat) -> None:
    paths = settings.records.field_paths()
    if form == "jsonl" and settings.names_columns:
        raise UsageError(
            f"{text.name} is read as JSON Lines, which has no columns. Use --items-path in place "
            "of --basket-column and --item-column."
        )
    if form in ("jsonl", "fimi") and (settings.item_separator or settings.skip_columns):
        raise UsageError(
            f"{text.name} is read as {form}, which has no cells for --item-separator or "
            "--skip-columns to work on."
        )
    if form == "jsonl" and any(path.is_key for path in paths):
        raise UsageError("JSON Lines have no keys for @key to read. Give a path into the record.")
    if form in ("fimi", "baskets") and paths:
        raise UsageError(
            f"{text.name} is read as a basket a row, which has no field {paths[0].text!r}. If it "
            "has a line item a row, set --basket-column and --item-column."
        )


def _read_json_lines(text: Text, settings: FileSettings) -> Iterator[Record]:
    first = text.first()
    # A first record of this shape is only a bad one, if other records follow it.
    is_one_array = (
        _ARRAY_OF_RECORDS.match(first)
        and not settings.records.items_path.startswith("[")
        and (not first.endswith("]") or sum(bool(line.strip()) for line in text.sample()) == 1)
    )
    if is_one_array or first in ("[", "{"):
        raise UsageError(
            f"{text.name} is JSON as one array or spread over lines, not JSON Lines with a record "
            "a line. "
            "`jq -c '.[]'` converts an array of records, and `jq -c .` a series of them."
        )
    if first.count("\0") > len(first) / 3:
        raise text.not_text(text.first_number)
    for number, line in text.raw_lines():
        if line := line.strip():
            # A line that is not text is one bad record, as it would be in a topic.
            yield Record(number, line.encode(errors="surrogateescape"))
