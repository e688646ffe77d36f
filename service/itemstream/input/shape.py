"""Writes a basket from a file as the JSON that the same paths would read it from."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from itemstream.errors import UsageError
from itemstream.input.cleaning import Cleaner
from itemstream.input.conditions import Verdict
from itemstream.input.files.baskets import Baskets
from itemstream.input.files.records import Record
from itemstream.settings.files import FileSettings
from itemstream.settings.input import DEFAULT_ITEMS_PATH
from itemstream.settings.paths import FieldPath, Step


class Shape:
    def __init__(self, settings: FileSettings, cleaner: Cleaner | None) -> None:
        self._items_path = FieldPath.parse(settings.records.items_path)
        self._paths = settings.records.field_paths()
        self._clean = None if cleaner is None or cleaner.changes_nothing else cleaner.name
        self._is_plain = settings.records.items_path == DEFAULT_ITEMS_PATH and not self._paths

    def records(self, baskets: Baskets) -> Iterator[Record]:
        """A basket that must not count has no items, not even [], so no reader can count it."""
        for row, items in enumerate(baskets.batch.transactions()):
            fields = [baskets.fields[path][row] for path in self._paths]
            keys = (
                one.encode() for path, one in zip(self._paths, fields, strict=True) if path.is_key
            )
            counted = list(dict.fromkeys(items)) if baskets.verdicts[row] == Verdict.KEPT else None
            yield Record(baskets.lines[row], self._value(counted, fields), next(keys, None))

    def _value(self, items: list[str] | None, fields: Sequence[str]) -> bytes:
        if items and self._clean:
            items = list(filter(None, map(self._clean, items)))
        if self._is_plain:
            return to_json({DEFAULT_ITEMS_PATH: items})
        document = {} if items is None else _nested(self._items_path.steps, items)
        for path, value in zip(self._paths, fields, strict=True):
            if not path.is_key:
                leaf = [value] if path.spreads else value
                document = _merged(document, _nested(path.steps, leaf), path)
        return to_json(document)


def _nested(steps: Sequence[Step], value: Any) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return {step: _nested(rest, value)}
    if isinstance(step, int):
        return [None] * step + [_nested(rest, value)]
    return [_nested(rest, value)] if ... in rest else [_nested(rest, one) for one in value]


def _merged(document: Any, addition: Any, path: FieldPath) -> Any:
    if not (isinstance(document, dict) and isinstance(addition, dict)):
        raise UsageError(
            f"The column {path.column!r} needs a place in the record that the items or another "
            "column already have. Give the items another place, such as --items-path basket."
        )
    for key, value in addition.items():
        document[key] = _merged(document[key], value, path) if key in document else value
    return document
