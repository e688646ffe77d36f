"""When a transaction is too late for its window, and when it leaves it."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Longs
from itemstream.settings.window import WindowSettings

_QUARTER_MS = 900_000  # Time zones are offset, and change, by whole quarters of an hour.


class Bounds(NamedTuple):
    """An hour or a day, from `start` up to but not including `end`."""

    start: int
    end: int


class WindowRules:
    """The window settings as arithmetic on times."""

    def __init__(self, settings: WindowSettings) -> None:
        self.capacity = settings.capacity
        self.is_calendar = settings.is_calendar
        self.slides = settings.capacity is not None or settings.span_ms is not None
        self._hourly = settings.window == "hourly"
        self._zone = settings.zone
        self._span = settings.span_ms
        self._grace = settings.grace_ms

    def bounds(self, time: int) -> Bounds:
        return _bounds(time // _QUARTER_MS, self._zone, self._hourly)

    def bounds_expiring_at(self, expiry: int) -> Bounds:
        return self.bounds(expiry - self._grace - 1)

    def expiry(self, time: int) -> int:
        """Give the clock time at which a transaction of this time leaves, or its window closes."""
        return int(self.expiries(np.array([time]))[0])

    def expiries(self, times: Longs) -> Longs:
        if self._span is not None:
            return times + self._span
        if not self.is_calendar:
            return np.full(len(times), FOREVER)
        quarters = np.unique(times // _QUARTER_MS) * _QUARTER_MS
        ends = []
        place = 0
        while place < len(quarters):
            ends.append(self.bounds(int(quarters[place])).end)
            place = int(np.searchsorted(quarters, ends[-1]))
        return np.array(ends, np.int64)[np.searchsorted(ends, times, "right")] + self._grace

    def deadlines(self, times: Longs, expiries: Longs) -> Longs:
        """Give the clock times from which these transactions are late."""
        return expiries if self._span is None else np.minimum(expiries, times + self._grace + 1)


@lru_cache(maxsize=4096)
def _bounds(quarter: int, zone: ZoneInfo, hourly: bool) -> Bounds:
    # Walking outward is right whatever a zone does: a day of 23 or 25 hours, no midnight, or a
    # change of half an hour. An hour that is repeated in autumn makes two windows.
    def label(quarter: int) -> object:
        local = datetime.fromtimestamp(quarter * _QUARTER_MS // 1000, zone)
        return (local.hour, local.utcoffset()) if hourly else local.date()

    own = label(quarter)
    first = last = quarter
    while label(first - 1) == own:
        first -= 1
    while label(last + 1) == own:
        last += 1
    return Bounds(first * _QUARTER_MS, (last + 1) * _QUARTER_MS)
