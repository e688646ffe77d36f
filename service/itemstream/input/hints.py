"""Notices ids that do not mean what the flags take them to mean."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from itemstream.input.documents import brief
from itemstream.input.events import Events

_Key = tuple[str | None, str]  # A scope, and an id in it.

_WATCHED = 200_000  # The first so many records.
_ENOUGH = 20
_NEARLY_ALL = 0.9
_WATCHED_BASKETS = 1_000
_HOURS_APART = 12


class IdHints:
    def __init__(self) -> None:
        self._watchers = _Replacements(), _Reuses()

    def observe(self, events: Events) -> str | None:
        """Give each warning at most once."""
        return " ".join(filter(None, (one.observe(events) for one in self._watchers))) or None


class _Replacements:
    """Watches for records that replace others which they only share an id with."""

    def __init__(self) -> None:
        self._last: dict[_Key, object] = {}
        self._seen = self._singles = self._changed = 0
        self._example = ""
        self._is_done = False

    def observe(self, events: Events) -> str | None:
        if self._is_done or events.ids is None or events.retracts is None:
            return None
        events = events.take(np.flatnonzero(~events.retracts)[: _WATCHED - self._seen])
        self._seen += len(events)
        self._singles += int(np.sum(events.baskets.rows.lengths <= 1))
        are_lines = events.basket_ids is not None
        may_be_lines = self._singles >= _NEARLY_ALL * self._seen
        if are_lines or may_be_lines:
            self._compare(events)
        warning = None
        if self._changed >= _ENOUGH and 2 * self._changed > self._seen:
            warning = self._about_ids() if are_lines else may_be_lines and self._about_lines()
        is_plain = not (are_lines or may_be_lines) and self._seen >= _ENOUGH
        if warning or is_plain or self._seen >= _WATCHED:
            self._is_done, self._last = True, {}
        return warning or None

    def _compare(self, events: Events) -> None:
        """Count the records that give a known id another basket."""
        baskets = events.basket_ids or map(frozenset, events.baskets.transactions())
        for key, basket in zip(_keys(events, events.ids), baskets, strict=True):
            if self._last.setdefault(key, basket) != basket:
                self._last[key], self._example = basket, key[1]
                self._changed += 1

    def _about_lines(self) -> str:
        return (
            f"These records look like lines. Nearly every basket has one item, and {self._share} "
            f"replace an earlier one of their id, such as {brief(self._example)}, so only an id's "
            "last line counts. Name the basket with --basket-path in place of --id-path, and let "
            "--items-path lead to the one item."
        )

    def _about_ids(self) -> str:
        return (
            f"The ids of lines seem unique only within a basket: {self._share} move a line, such "
            f"as {brief(self._example)}, out of an earlier basket. Give --id-path twice, for the "
            "basket and for the line's number."
        )

    @property
    def _share(self) -> str:
        return f"{self._changed:,} of {self._seen:,} records"


class _Reuses:
    """Watches the first baskets for numbers that come round again, as a till's do each day."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._baskets: dict[_Key, tuple[int, set[str]]] = {}  # Each one's first time, and items.
        self._reused: set[_Key] = set()
        self._lines_left = _WATCHED

    def observe(self, events: Events) -> str | None:
        if not self._lines_left or not (names := events.basket_ids or events.ids):
            return None
        if room := _WATCHED_BASKETS - len(self._names):
            self._names.update(islice(dict.fromkeys(names), room))
        if self._names.isdisjoint(names):
            return None
        is_watched = np.fromiter(map(self._names.__contains__, names), np.bool_)
        is_sale = events.baskets.rows.lengths > 0
        if events.quantities is not None:
            is_sale &= events.quantities > 0
        lines = events.take(np.flatnonzero(is_watched & is_sale)[: self._lines_left])
        self._lines_left -= len(lines)
        self._compare(lines)
        is_common = len(self._reused) >= max(_ENOUGH, len(self._baskets) / 4)
        warning = self._about_numbers(events) if is_common else None
        if warning or not self._lines_left:
            self._lines_left, self._baskets, self._reused = 0, {}, set()
        return warning

    def _compare(self, lines: Events) -> None:
        """Items that a basket already has may be an edit or a repeat, however late they are."""
        keys, times = _keys(lines, lines.basket_ids or lines.ids), lines.times.tolist()
        for key, time, sold in zip(keys, times, lines.baskets.transactions(), strict=True):
            first, items = self._baskets.setdefault(key, (time, set()))
            is_other = 2 * len(items.intersection(sold)) < len(set(sold))
            if is_other and abs(time - first) >= _HOURS_APART * 3_600_000:
                self._reused.add(key)
            items.update(sold)

    def _about_numbers(self, events: Events) -> str:
        flags = "--basket-path, and to an --id-path that has the number"
        return (
            f"The numbers of baskets seem to be used again: {len(self._reused):,} of the first "
            f"{len(self._baskets):,} baskets, such as {brief(min(self._reused)[1])}, have items "
            f"{_HOURS_APART} hours or more apart, so different sales may count as one. If numbers "
            f"restart, add the till and the date to {flags if events.basket_ids else '--id-path'}."
        )


def _keys(events: Events, names: list[str] | None) -> Iterator[_Key]:
    return zip(events.scopes or [None] * len(events), names or (), strict=True)
