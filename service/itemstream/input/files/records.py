"""JSON records: one a line, or in an array, or spread over lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from itemstream.database import scratch_database
from itemstream.input.files.text import Text
from itemstream.settings.files import FileSettings

_EXTENSIONS = (".jsonl", ".ndjson", ".json")
# Not merely a bracket, with which an item such as "[SALE] tea" may start.
_START = re.compile(r'[\[{]\s*(?:["\[{]|$)|\[[^\]]*\]$|\{.*\}$')


class Record(NamedTuple):
    line: int  # Or its number, where records are not a line each.
    value: bytes
    key: bytes | None = None


def is_json(text: Text, settings: FileSettings) -> bool:
    if settings.input_format == "jsonl":
        return True
    if settings.extension in _EXTENSIONS:
        return settings.input_format not in ("fimi", "baskets")
    has_cells = settings.delimiter or settings.item_separator or settings.skip_columns
    return settings.input_format is None and not has_cells and bool(_START.match(text.first()))


def read_json(text: Text, settings: FileSettings) -> tuple[str, Iterator[Record]]:
    """Give what numbers the records, "line" or "record", and the records."""
    # Under a path such as [].sku, an array of objects is itself one record.
    array = re.compile(r"\s*\[\s*" + (r"\[" if settings.records.items_path[0] == "[" else r"[\[{]"))
    first = text.first()
    is_open = first in ("[", "{") or (settings.extension == ".json" and first.endswith((",", "[")))
    # A first line that is a whole array of records is only a bad record, if others follow it.
    if array.match(first):
        is_open = not first.endswith("]") or sum(bool(s.strip()) for s in text.sample()) == 1
    if is_open:
        return "record", _read_document(text, is_array=bool(array.match("".join(text.sample()))))
    # A line that is not text is one bad record, as it would be in a topic.
    lines = ((number, line.strip()) for number, line in text.raw_lines())
    return "line", (Record(n, line.encode(errors="surrogateescape")) for n, line in lines if line)


def _read_document(text: Text, is_array: bool) -> Iterator[Record]:
    with scratch_database(f"{text.name} is not valid JSON") as database:
        path = database.folder / "input.json"
        with path.open("w", encoding="utf-8") as file:
            file.writelines(text.lines())
        query = "select json(json) from read_json_objects(?, format = ?)"
        rows = database.rows(query, str(path), "array" if is_array else "unstructured")
        for number, (value,) in enumerate(rows, 1):
            yield Record(number, value.encode())
