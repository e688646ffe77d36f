"""Writes a basket from a file as the JSON that the same paths would read it from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from itemstream.input.cleaning import Cleaner
from itemstream.input.conditions import Verdict
from itemstream.input.files.baskets import Baskets
from itemstream.input.files.records import Record
from itemstream.input.nesting import nested, with_value
from itemstream.settings.files import FileSettings
from itemstream.settings.input import DEFAULT_ITEMS_PATH
from itemstream.settings.paths import FieldPath


class Shape:
    def __init__(self, settings: FileSettings, cleaner: Cleaner | None) -> None:
        self._items_path = FieldPath.parse(settings.records.items_path)
        self._paths = settings.records.field_paths()
        self._clean = None if cleaner is None or cleaner.changes_nothing else cleaner.name
        self._quantity = settings.records.beside_items(settings.records.quantity_path)
        self._label = settings.records.beside_items(settings.records.label_path)
        has_more = self._paths or self._quantity or self._label
        # Among events, a filtered basket retracts only if it has an item. No reader counts false.
        self._uncounted = {Verdict.FILTERED: [False]} if settings.records.event_conditions() else {}
        self._is_plain = settings.records.items_path == DEFAULT_ITEMS_PATH and not has_more

    def records(self, baskets: Baskets) -> Iterator[Record]:
        """A basket that must not count has no items, not even [], so no reader can count it."""
        for row, items in enumerate(baskets.batch.transactions()):
            fields = [baskets.fields[path][row] for path in self._paths]
            keys = (
                one.encode() for path, one in zip(self._paths, fields, strict=True) if path.is_key
            )
            if (verdict := baskets.verdicts[row]) == Verdict.KEPT:
                value = self._value(*self._cleaned(items, baskets.labels or {}), fields)
            else:
                value = self._value(self._uncounted.get(verdict), {}, fields)
            yield Record(baskets.lines[row], value, next(keys, None))

    def _cleaned(
        self, items: list[str], labels: Mapping[str, str]
    ) -> tuple[list[str], Mapping[str, str]]:
        items = list(dict.fromkeys(items))
        if self._clean:
            labels = {self._clean(item): labels[item] for item in items if item in labels}
            items = list(filter(None, map(self._clean, items)))
        return items, labels

    def _value(
        self, items: list[Any] | None, labels: Mapping[str, str], fields: Sequence[str]
    ) -> bytes:
        if self._is_plain:
            return to_json({DEFAULT_ITEMS_PATH: items})
        document = {} if items is None else nested(self._items_path.steps, items)
        if self._quantity and items:  # They are netted already.
            document = with_value(document, self._quantity, [1] * len(items))
        if self._label and items:
            document = with_value(document, self._label, list(map(labels.get, items)))
        for path, value in zip(self._paths, fields, strict=True):
            if not path.is_key:
                document = with_value(document, path, [value] if path.spreads else value)
        return to_json(document)
