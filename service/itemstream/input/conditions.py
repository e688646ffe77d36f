"""Tests records against --where and --cancel-where."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from itemstream.input.documents import find, key_text
from itemstream.mining.items import item_name
from itemstream.settings.paths import Condition, FieldPath

Lookup = Callable[[FieldPath], list[Any]]


def wildcard(pattern: str) -> Callable[[str], object]:
    """Give a test of whole texts, in which only * is special."""
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern))).match


def values_in(document: Any, key: bytes | None) -> Lookup:
    return lambda path: [key_text(key)] if path.is_key else find(document, path.steps)


class Test:
    """PATH=VALUE holds if any value at the path matches, and PATH!=VALUE if none does."""

    def __init__(self, text: str) -> None:
        self.condition = Condition.parse(text)
        pattern = item_name(self.condition.pattern)
        self._matches_text = wildcard(pattern)
        self._matches_nothing = pattern in ("", "null")
        self._number = _as_number(pattern)

    def holds(self, lookup: Lookup) -> bool:
        return self._matches(lookup(self.condition.path)) != self.condition.negated

    def _matches(self, value: Any) -> bool:
        if isinstance(value, str):
            text = item_name(value)
            return bool(self._matches_text(text)) if text else self._matches_nothing
        if not value and not isinstance(value, int | float):
            return self._matches_nothing
        if isinstance(value, list):
            return any(map(self._matches, value))
        if isinstance(value, dict):
            return self.condition.pattern == "*"
        text = str(value).lower()
        if isinstance(value, bool) and text == self.condition.pattern.lower():
            return True
        return bool(self._matches_text(text)) or (
            self._number is not None and self._number == _as_number(text)
        )


class Filter:
    """Every test must hold, but several PATH=VALUE on one path are alternatives."""

    def __init__(self, texts: Iterable[str]) -> None:
        groups: dict[object, list[Test]] = {}
        for test in map(Test, texts):
            condition = test.condition
            groups.setdefault(condition if condition.negated else condition.path, []).append(test)
        self._groups = list(groups.values())

    def failed_by(self, lookup: Lookup) -> Condition | None:
        for group in self._groups:
            for test in group:
                if test.holds(lookup):
                    break
            else:
                return group[0].condition
        return None


def _as_number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
