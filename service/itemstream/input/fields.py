"""Reads a basket, a scope, an id and a time out of one parsed record."""

from typing import Any

from itemstream.input.documents import brief, describe, find, key_text, require_path
from itemstream.input.rejections import Reason, RefusedError
from itemstream.mining.items import item_name
from itemstream.settings.input import DEFAULT_ITEMS_PATH
from itemstream.settings.paths import FieldPath


class ItemsField:
    def __init__(self, text: str) -> None:
        self._path = FieldPath.parse(text)
        self._takes_bare_array = text == DEFAULT_ITEMS_PATH
        self._spreads = self._path.spreads
        first, *rest = self._path.steps
        self._only_key = first if isinstance(first, str) and not rest else None

    def basket(self, document: Any) -> list[Any]:
        """Give the record's items, whose types are yet to be checked."""
        if type(document) is dict:
            basket = document.get(self._only_key)
            if type(basket) is list:
                return basket
        elif type(document) is list and self._takes_bare_array:
            return document
        found = find(document, self._path.steps)
        if not found:
            require_path(document, self._path, "--items-path")
        if self._spreads:
            return found
        if type(found[0]) is list:
            return found[0]
        raise RefusedError(
            Reason.WRONG_TYPE,
            f"{self._path.text!r} (--items-path) is {describe(found[0])}, not an array of items.",
        )


class SingleField:
    def __init__(self, text: str, flag: str, max_length: int) -> None:
        self._path = FieldPath.parse(text)
        self._label = f"{text!r} ({flag})"
        self._flag = flag
        self._max_length = max_length
        self._is_key = self._path.is_key
        self._only_key = self._path.steps[0] if len(self._path.steps) == 1 else None

    def value(self, document: Any, key: bytes | None) -> Any:
        if self._is_key:
            if key is None:
                raise RefusedError(Reason.MISSING_PATH, f"The record has no key ({self._flag}).")
            return key_text(key)
        if type(document) is dict and self._only_key in document:
            return document[self._only_key]
        found = find(document, self._path.steps)
        if not found:
            require_path(document, self._path, self._flag)
        return found[0]

    def name(self, document: Any, key: bytes | None) -> str:
        """Give a scope or an id, which is spelled as an item is."""
        value = self.value(document, key)
        if type(value) is int:
            name = str(value)
        elif type(value) is str or value is None:
            name = item_name(value)
        else:
            raise RefusedError(
                Reason.WRONG_TYPE,
                f"{self._label} is {describe(value)}, not text or a whole number.",
            )
        if not name:
            raise RefusedError(Reason.MISSING_PATH, f"{self._label} is null or blank.")
        if len(name) > self._max_length:
            raise RefusedError(
                Reason.ITEM_TOO_LONG,
                f"{self._label} is {brief(name)}, which has {len(name):,} characters. The limit "
                f"is {self._max_length:,} (--max-item-length).",
            )
        return name
