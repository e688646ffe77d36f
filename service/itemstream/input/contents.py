"""Reads the items of a whole basket or of a line, with their quantities and names."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

from itemstream.input.amounts import millionths, whole_millionths
from itemstream.input.conditions import Filter
from itemstream.input.decoded import Decoded
from itemstream.input.documents import describe, find, require_path
from itemstream.input.fields import SingleField, at_keys
from itemstream.input.quantities import ONE
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.input import DEFAULT_ITEMS_PATH, InputSettings
from itemstream.settings.paths import FieldPath, Step


class Contents(NamedTuple):
    """Each has a value for every record. The types of items and labels are yet to be checked."""

    items: Sequence[Sequence[Any]]
    quantities: Sequence[Any] | None = None  # A line's one, or one for each item of a basket.
    labels: Sequence[Sequence[Any]] | None = None  # One for each item.


def lists_items(document: Any, path: FieldPath) -> bool:
    """Events that share a schema with orders have null or an empty array for items."""
    found = find(document, path.steps, takes_single=True)
    if type(document) is list and path.text == DEFAULT_ITEMS_PATH:
        found = document
    return any(one not in (None, "", []) for one in found)


class LineContents:
    def __init__(self, settings: InputSettings) -> None:
        def field(text: str | None, flag: str) -> SingleField | None:
            return None if text is None else SingleField(text, flag, settings.max_item_length)

        self._item = SingleField(settings.items_path, "--items-path", settings.max_item_length)
        self._quantity = field(settings.quantity_path, "--quantity-path")
        self._label = field(settings.label_path, "--label-path")

    def read(self, lines: Decoded) -> Contents:
        items = self._item.values(lines)
        if not {list, dict}.isdisjoint(map(type, items)):
            items = lines.each(self._one, items)
        quantities = [ONE] * len(lines)
        if self._quantity:
            amounts = self._quantity.values(lines)
            quantities = whole_millionths(amounts) or lines.each(millionths, amounts, or_=ONE)
        labels = list(zip(self._label.values(lines.on_trial()))) if self._label else None
        return Contents(list(zip(items)), quantities, labels)

    def _one(self, item: Any) -> Any:
        if type(item) not in (list, dict):
            return item
        advice = "Name the key that holds it."
        if type(item) is list:
            advice = "If a record is a whole basket, name it with --id-path, not --basket-path."
        raise RefusedError(
            Reason.WRONG_TYPE,
            f"{self._item.label} is {describe(item)}, not the one item of a line. {advice}",
        )


class BasketContents:
    def __init__(self, settings: InputSettings) -> None:
        self._path = FieldPath.parse(settings.items_path)
        self._takes_bare_array = settings.items_path == DEFAULT_ITEMS_PATH
        self._takes_single = settings.single_as_array
        self._quantity = settings.beside_items(settings.quantity_path)
        self._label = settings.beside_items(settings.label_path)
        self._filter = Filter(settings.item_conditions()) if settings.item_where else None

    def read(self, records: Decoded) -> Contents:
        if self._quantity or self._label or self._filter:
            rows = records.each(self._detailed, records.documents, or_=((), (), ()))
            return Contents(*zip(*rows, strict=True))
        found = at_keys(records.documents, self._path)
        if found is None and self._takes_bare_array:
            found = records.documents
        if found is not None and {list}.issuperset(map(type, found)):
            return Contents(found)
        return Contents(records.each(self._items, records.documents, or_=()))

    def _items(self, document: Any) -> list[Any]:
        if type(document) is list and self._takes_bare_array:
            return document
        found = find(document, self._path.steps, self._takes_single)
        if not found:
            require_path(document, self._path, "--items-path", self._takes_single)
        if self._path.spreads:
            return found
        if type(found[0]) is list:
            return found[0]
        is_single = found[0] is not None
        if is_single and self._takes_single:
            return found
        raise RefusedError(
            Reason.WRONG_TYPE,
            f"{self._path.text!r} (--items-path) is {describe(found[0])}, not an array of items."
            + is_single
            * (
                " If each record is a line of a basket, name the basket with --basket-path. If it "
                "is a basket of one item, set --single-as-array."
            ),
        )

    def _detailed(self, document: Any) -> tuple[list[Any], list[Any], list[Any]]:
        items, quantities, labels = self._items(document), [], []
        members = self._members(document, self._path) if self._path.spreads else items
        if len(members) != len(items):
            items = self._in_step(document, self._path)
        if self._quantity:
            quantities = self._quantities(document, self._quantity, len(items))
        if self._label and len(labels := self._in_step(document, self._label)) != len(items):
            labels = [None] * len(items)
        if self._filter:
            passes = self._filter.passing(lambda path: _in_each(members, path.steps))
            items, quantities, labels = (
                list(compress(column, passes)) for column in (items, quantities, labels)
            )
        return items, list(map(millionths, quantities)), labels

    def _quantities(self, document: Any, path: FieldPath, count: int) -> list[Any]:
        quantities = self._in_step(document, path)
        if count and quantities.count(None) == len(quantities):
            require_path(document, path, "--quantity-path", self._takes_single)
        if count and len(quantities) != count:
            raise RefusedError(
                Reason.INVALID_QUANTITY,
                f"The record has {count:,} items, but {len(quantities):,} quantities at "
                f"{path.text!r} (--quantity-path). Give one for each item.",
            )
        return quantities[:count]

    def _members(self, document: Any, path: FieldPath) -> list[Any]:
        return find(document, path.to_members, self._takes_single)

    def _in_step(self, document: Any, path: FieldPath) -> list[Any]:
        """Give a value for every member of the path's array, and None where it has none."""
        return _in_each(self._members(document, path), path.in_member)


def _in_each(members: list[Any], steps: Sequence[Step]) -> list[Any]:
    """Give for each member the value that the steps lead to, a list of several, or None."""
    if len(steps) == 1 and isinstance(key := steps[0], str):
        return [one.get(key) if type(one) is dict else None for one in members]
    found = (find(one, steps) for one in members)
    return [values[0] if len(values) == 1 else values or None for values in found]
