"""Tests records against --where, --cancel-where and --ignore-where."""

import fnmatch
import operator
import re
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from functools import lru_cache
from typing import Any, Self

from itemstream.input.documents import Key, find, key_document, key_text
from itemstream.mining.items import item_name
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import Condition, FieldPath

Lookup = Callable[[FieldPath], list[Any]]
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# What pandas and spreadsheets make of 41 and of true when they save them as text.
_RESPELLED = re.compile(r"(-?\d+)\.0+|(true|false)", re.IGNORECASE)


class Verdict(IntEnum):
    """What becomes of a record or a row. Among the rows of one basket, the highest decides."""

    IGNORED = 0
    FILTERED = 1  # It does not count, and nor does the basket that it may replace.
    KEPT = 2
    CANCELLED = 3


def wildcard(pattern: str) -> Callable[[str], object]:
    """Give a test of whole texts, in which only * is special."""
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern))).match


def values_in(document: Any, key: Key) -> Lookup:
    def lookup(path: FieldPath) -> list[Any]:
        if not path.in_key:
            return find(document, path.steps)
        return [key_text(key)] if path.is_key else find(key_document(key), path.steps)

    return lookup


class Test:
    """A condition holds if any value at its path matches, and PATH!=VALUE if none does."""

    def __init__(self, text: str, *, ignores: bool = False) -> None:
        self.condition = Condition.parse(text, ignores=ignores)
        pattern = item_name(self.condition.pattern)
        self._matches_text = wildcard(pattern)
        self._matches_nothing = pattern in ("", "null")
        self._number = as_number(pattern)
        self._plain = _plain(pattern)
        self._is_negated = (self.condition.operator == "!=") != ignores
        self._compare = _COMPARISONS.get(self.condition.operator)
        self._matches_again = lru_cache(256, typed=True)(self._matches)

    def holds(self, lookup: Lookup) -> bool:
        found = lookup(self.condition.path)
        return self.holds_for(found[0] if len(found) == 1 else found)

    def holds_for(self, value: Any) -> bool:
        is_small = type(value) in (int, bool) or (type(value) is str and len(value) < 100)
        return (self._matches_again if is_small else self._matches)(value) != self._is_negated

    def _matches(self, value: Any) -> bool:
        if isinstance(value, list) and value:
            return any(map(self._matches, value))
        if isinstance(value, date):
            value = value.isoformat()
        if self._compare:
            number = as_number(str(value)) if type(value) in (str, int, float, Decimal) else None
            return number is not None and self._compare(number, self._number)
        if isinstance(value, str):
            if not (text := item_name(value)):
                return self._matches_nothing
            return bool(self._matches_text(text)) or _plain(text) == self._plain
        if not value and not isinstance(value, int | float | Decimal):
            return self._matches_nothing
        if isinstance(value, dict):
            return self.condition.pattern == "*"
        text = str(value).lower()
        if text == self._plain or self._matches_text(text):
            return True
        return self._number is not None and self._number == as_number(text)


class Filter:
    """Every --where must hold, but several PATH=VALUE on one path are alternatives.

    A --cancel-where that matches overrules the other conditions on its own path.
    """

    def __init__(
        self,
        where: Iterable[str],
        cancel_where: Iterable[str] = (),
        ignore_where: Iterable[str] = (),
    ) -> None:
        groups: dict[object, list[Test]] = {}
        for test in map(Test, where):
            condition = test.condition
            key = condition.path if condition.operator == "=" else condition
            groups.setdefault(key, []).append(test)
        self._groups = [*([Test(text, ignores=True)] for text in ignore_where), *groups.values()]
        self._cancels = list(map(Test, cancel_where))

    @classmethod
    def of(cls, settings: InputSettings) -> Self:
        return cls(settings.where, settings.cancel_where, settings.ignore_where)

    def judge(self, lookup: Lookup) -> Verdict:
        if failed := self.failed_by(lookup):
            return Verdict.IGNORED if failed.ignores else Verdict.FILTERED
        return Verdict.CANCELLED if self.cancels(lookup) else Verdict.KEPT

    def cancels(self, lookup: Lookup, by: FieldPath | None = None) -> bool:
        for test in self._cancels:
            if (by is None or by == test.condition.path) and test.holds(lookup):
                return True
        return False

    def passing(self, values_at: Lookup) -> list[bool]:
        """Test many members at once. `values_at` gives what a path leads to in each."""
        groups = (
            map(
                any,
                zip(*(map(t.holds_for, values_at(t.condition.path)) for t in group), strict=True),
            )
            for group in self._groups
        )
        return list(map(all, zip(*groups, strict=True)))

    def failed_by(self, lookup: Lookup) -> Condition | None:
        for group in self._groups:
            for test in group:
                if test.holds(lookup):
                    break
            else:
                if not self.cancels(lookup, by=group[0].condition.path):
                    return group[0].condition
        return None


def as_number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _plain(text: str) -> str:
    match = _RESPELLED.fullmatch(text)
    return (match[1] or match[2].lower()) if match else text
