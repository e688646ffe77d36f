"""The kinds of window, as arithmetic on epoch milliseconds. They hold no state."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.rows import Longs
from itemstream.settings.window import WindowSettings

_QUARTER_MS = 900_000  # Time zones are offset, and change, by whole quarters of an hour.
_LONGEST_QUARTERS = 32 * 96
# Each gives a value that the moments of one period share, and no other period has.
_LABELS: dict[str, Callable[[datetime], object]] = {
    "hour": lambda local: (local.date(), local.hour, local.utcoffset()),  # A repeated one is two.
    "day": lambda local: local.date(),
    "week": lambda local: local.isocalendar()[:2],
    "month": lambda local: (local.year, local.month),
}
PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}


class Bounds(NamedTuple):
    """A period, from `start` up to but not including `end`."""

    start: int
    end: int


class Window:
    """This one ignores time, as a landmark and last:N do."""

    is_timed = False

    def expiries(self, times: Longs) -> Longs:
        """Give the watermark at which a transaction of each time leaves, or its period closes."""
        return np.full(len(times), FOREVER)

    def expiry(self, time: int) -> int:
        return int(self.expiries(np.array([time]))[0])

    def reach_back(self, watermark: int, settled: int) -> int:
        """Give the earliest time that is kept for the window and its history."""
        return NO_TIME

    def next_step(self, time: int) -> int:
        """Give the next time at which a watermark that follows the wall clock changes anything."""
        return FOREVER

    def end_of_old_data(self, newest: int, agreed: int) -> int:
        """Give where the watermark rests when input of the past pauses or ends.

        `agreed` is the highest watermark of any input partition.
        """
        return NO_TIME


class LastSpan(Window):
    is_timed = True

    def __init__(self, span: int, *, keeps_all: bool) -> None:
        self.span, self._keeps_all = span, keeps_all

    def starts(self, watermark: int) -> tuple[int, int]:
        """Give where the window before starts, and where this one does."""
        return watermark + 1 - 2 * self.span, watermark + 1 - self.span

    def expiries(self, times: Longs) -> Longs:
        return times + self.span

    def reach_back(self, watermark: int, settled: int) -> int:
        return NO_TIME if self._keeps_all else max(self.starts(watermark)[0], NO_TIME)

    def next_step(self, time: int) -> int:
        return time

    def end_of_old_data(self, newest: int, agreed: int) -> int:
        # The watermark never goes back, so one stray date must not decide this.
        return agreed if NO_TIME < agreed <= newest - self.span else newest


class Calendar(Window):
    """It `keeps` so many periods before the oldest that has not settled, or with None, all."""

    is_timed = True

    def __init__(self, by: str, zone: ZoneInfo, grace: int = 0, keeps: int | None = None) -> None:
        self._label, self._zone, self.grace, self._keeps = _LABELS[by], zone, grace, keeps
        self._start_back = lru_cache(4)(self._find_start_back)
        self._period = lru_cache(4096)(self._find_period)

    def period(self, time: int) -> Bounds:
        return self._period(time // _QUARTER_MS)

    def before(self, period: Bounds) -> Bounds:
        return self.period(period.start - 1)

    def expiries(self, times: Longs) -> Longs:
        ends: list[int] = []
        if len(times):
            ends.append(self.period(int(times.min())).end)
            later, place = np.sort(times[times >= ends[0]]), 0
            while place < len(later):
                ends.append(self.period(int(later[place])).end)
                place = int(later.searchsorted(ends[-1]))
        return np.array(ends, np.int64)[np.searchsorted(ends, times, "right")] + self.grace

    def reach_back(self, watermark: int, settled: int) -> int:
        if settled == NO_TIME or self._keeps is None:
            return NO_TIME
        return self._start_back(self.period(settled - self.grace), self._keeps)

    def next_step(self, time: int) -> int:
        return min(self.period(time).end, self.period(time - self.grace).end + self.grace)

    def end_of_old_data(self, newest: int, agreed: int) -> int:
        return self.expiry(newest)

    def _find_start_back(self, period: Bounds, periods: int) -> int:
        for _ in range(periods):
            period = self.before(period)
        return max(period.start, NO_TIME)

    def _find_period(self, quarter: int) -> Bounds:
        # Searching outward is right whatever a zone does: a day of 23 or 25 hours, no midnight, or
        # a change of half an hour.
        def label(quarter: int) -> object:
            return self._label(datetime.fromtimestamp(quarter * _QUARTER_MS // 1000, self._zone))

        def reach(direction: int) -> int:
            distances = range(_LONGEST_QUARTERS)
            return bisect_left(distances, True, key=lambda n: label(quarter + direction * n) != own)

        own = label(quarter)
        return Bounds((quarter - reach(-1) + 1) * _QUARTER_MS, (quarter + reach(1)) * _QUARTER_MS)


def window_of(settings: WindowSettings, *, is_retained: bool = False) -> Window:
    """Under --retain, a window's history is all that the store has, unless it asks for less."""
    if settings.span_ms is not None:
        return LastSpan(settings.span_ms, keeps_all=is_retained)
    if not settings.is_calendar:
        return Window()
    keeps = settings.keep_periods if is_retained else settings.periods_kept
    return Calendar(PERIODS[settings.window], settings.zone, settings.grace_ms, keeps)
