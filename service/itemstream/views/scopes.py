"""One scope of a view, such as a shop: which baskets are in its window, and in the one before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itemstream.log.cursor import UNDATED
from itemstream.log.entry import NO_TIME
from itemstream.mining.rows import Flags, Longs
from itemstream.mining.summary import Summary
from itemstream.store.baskets import DIGEST, NO_PICKS, ORDER, PARTITION_BITS, ROW, TIME, Picks
from itemstream.store.groups import renumber
from itemstream.views.event_time import EventTime
from itemstream.views.held import Held
from itemstream.views.selector import Selector, shares
from itemstream.views.timeline import Period
from itemstream.views.windows import Bounds, Calendar, LastSpan

_OUTSIDE, _BEFORE, _INSIDE = range(3)  # Where a basket lies in a sliding window.
_MOST_AHEAD = 500_000  # Baskets of later periods that are selected along with the one in hand.


class Selection(NamedTuple):
    """What one snapshot is taken over."""

    held: Held
    before: Held | None = None  # None unless the view has all of the window before.
    counts_from: int | None = None
    late: int = 0
    bounds: Bounds | None = None
    span_start: int | None = None
    contents: str | None = None


class Scope:
    """This one is a landmark. `code` is what the store knows it by."""

    def __init__(self, name: str, code: int, selector: Selector) -> None:
        self.name, self.code, self._selector = name, code, selector
        self.held = Held(selector)
        self.bounds: Bounds | None = None

    def take(self, added: Picks, removed: Picks) -> list[Summary]:
        return self.held.change(added, self._selector.numbers(removed))

    def current(self) -> Selection:
        return Selection(self.held, counts_from=self._missing_since(NO_TIME))

    def all_held(self) -> Iterable[Held]:
        return [self.held]

    def follow_compaction(self, partition: int, kept: Flags) -> None:
        pass

    def _missing_since(self, start: int) -> int | None:
        """Give the time before which a window that starts here may lack baskets, if it may."""
        whole_from = self._selector.whole_from(self.name)
        return whole_from if whole_from > max(start, NO_TIME) else None

    def _is_known(self, before: Bounds) -> bool:
        """Tell whether the view has all of a period, and anything was sold by its end."""
        whole_from = self._selector.whole_from(self.name)
        has_sold = whole_from > NO_TIME or self._selector.extent()[0] < before.end
        return has_sold and max(before.start, 0) >= whole_from


class _Sliding(Scope):
    def __init__(self, name: str, code: int, selector: Selector) -> None:
        super().__init__(name, code, selector)
        self._before = Held(selector)

    def all_held(self) -> Iterable[Held]:
        return self.held, self._before

    def _move(self, picks: Picks, old: Longs, new: Longs) -> list[Summary]:
        """Move baskets from one of _OUTSIDE, _BEFORE and _INSIDE to another."""
        picks, old, new = (one[old != new] for one in (picks, old, new))
        numbers = self._selector.numbers(picks)
        self._before.change(picks[new == _BEFORE], numbers[old == _BEFORE])
        return self.held.change(picks[new == _INSIDE], numbers[old == _INSIDE])


class LastCountScope(_Sliding):
    def __init__(self, name: str, code: int, selector: Selector, capacity: int) -> None:
        super().__init__(name, code, selector)
        self._capacity = capacity
        self._newest = NO_PICKS[:, : ROW + 1]  # By arrival: both windows, and some to spare.
        self._has_older = False

    def take(self, added: Picks, removed: Picks) -> list[Summary]:
        added, removed, old_starts = added[:, : ROW + 1], removed[:, : ROW + 1], self._starts()
        added = added[np.argsort(added[:, ORDER], kind="stable")]
        self._revise_newest(added, removed)
        starts, orders = self._starts(), self._newest[:, ORDER]
        # Of those that were there already, only the ones that a start has passed over move.
        first, second = (
            np.arange(*_find(orders, sorted(pair))) for pair in zip(old_starts, starts, strict=True)
        )
        passed = self._newest[np.append(first, second[second > first.max(initial=-1)])]
        stayed = passed[~np.isin(passed[:, ORDER], added[:, ORDER])]
        picks = np.concatenate([removed, stayed, added])
        old = np.searchsorted(old_starts, picks[:, ORDER], "right")
        new = np.searchsorted(starts, picks[:, ORDER], "right")
        new[: len(removed)] = old[len(picks) - len(added) :] = _OUTSIDE
        self.held.skipped += int(np.count_nonzero(added[:, ORDER] < starts[1]))
        if len(self._newest) > 3 * self._capacity:
            self._newest, self._has_older = self._newest[-5 * self._capacity // 2 :], True
        return self._move(picks, old, new)

    def current(self) -> Selection:
        missing = self._missing_since(NO_TIME)
        is_known = self._before.miner.transactions >= (self._capacity if missing else 1)
        is_full = self.held.miner.transactions == self._capacity
        return Selection(
            self.held, self._before if is_known else None, None if is_full else missing
        )

    def follow_compaction(self, partition: int, kept: Flags) -> None:
        own = self._newest[:, ORDER] & (1 << PARTITION_BITS) - 1 == partition
        rows = self._newest[own, ROW]
        renumber(rows, kept)
        self._newest[own, ROW] = rows

    def _starts(self) -> list[int]:
        """Give the arrivals at which the window before and this one start."""
        sizes = 2 * self._capacity, self._capacity
        return [int(self._newest[-n, ORDER]) if n <= len(self._newest) else 0 for n in sizes]

    def _revise_newest(self, added: Picks, removed: Picks) -> None:
        """Once retractions have used up those to spare, older baskets come from the store."""
        newest = self._newest
        oldest = newest[0, ORDER] if self._has_older else 0
        if len(gone := removed[removed[:, ORDER] >= oldest, ORDER]):
            newest = np.delete(newest, _find(newest[:, ORDER], gone), axis=0)
        added = added[added[:, ORDER] >= oldest]
        if len(added) and len(newest) and added[0, ORDER] < newest[-1, ORDER]:
            newest = np.insert(newest, _find(newest[:, ORDER], added[:, ORDER]), added, axis=0)
        else:
            newest = np.concatenate([newest, added])
        if self._has_older and len(newest) < 2 * self._capacity:
            newest, self._has_older = self._selector.select_all(self.code)[:, : ROW + 1], False
            newest = newest[np.argsort(newest[:, ORDER])]
        self._newest = newest


class LastSpanScope(_Sliding):
    def __init__(
        self, name: str, code: int, selector: Selector, span: LastSpan, time: EventTime
    ) -> None:
        super().__init__(name, code, selector)
        self._span, self._time = span, time

    def take(self, added: Picks, removed: Picks) -> list[Summary]:
        picks = np.concatenate([removed, added])
        places = self._places(picks, self._time.watermark)
        is_added = np.arange(len(picks)) >= len(removed)
        return self._move(picks, places * ~is_added, places * is_added)

    def slide(self, passed: Picks, old_watermark: int) -> list[Summary]:
        old, new = (self._places(passed, one) for one in (old_watermark, self._time.watermark))
        return self._move(passed, old, new)

    def current(self) -> Selection:
        before = Bounds(*self._span.starts(self._time.watermark))
        late = len(self._selector.select_all(self.code, UNDATED + max(before.end, 0)))
        known = self._before if self._is_known(before) else None
        start = max(before.end, 0)
        return Selection(self.held, known, self._missing_since(start), late, span_start=start)

    def _places(self, picks: Picks, watermark: int) -> Longs:
        places = np.searchsorted(self._span.starts(watermark), picks[:, TIME], "right")
        return np.where(picks[:, TIME] < UNDATED, places, _OUTSIDE)


@dataclass(slots=True)
class Tally:
    baskets: int = 0
    late: int = 0  # Those that are dated too far ahead, and came in this period.
    digest: int = 0

    @property
    def contents(self) -> str:
        return f"{(self.digest + self.baskets + (self.late << 32)) % 2**64:x}"


class CalendarScope(Scope):
    """It tallies every period that is kept. A period gets a miner only for a snapshot."""

    def __init__(
        self, name: str, code: int, selector: Selector, calendar: Calendar, time: EventTime
    ) -> None:
        super().__init__(name, code, selector)
        self.calendar, self._time = calendar, time
        self.tallies: dict[Bounds, Tally] = defaultdict(Tally)
        self.changed: set[Bounds] = set()  # For the view to take away.
        self._periods: dict[Bounds, Held] = {}
        self._empty = self.held

    def take(self, added: Picks, removed: Picks) -> list[Summary]:
        came, went = self._tally(added, 1), self._tally(removed, -1)
        summaries = []
        for period in self._periods.keys() & {*came, *went}:
            leaving = self._selector.numbers(went.get(period, NO_PICKS))
            found = self._periods[period].change(came.get(period, NO_PICKS), leaving)
            summaries += found if period == self.bounds else []
        return [] if self.move_on() else summaries

    def move_on(self) -> bool:
        """Choose the period that running snapshots show, and tell whether it is another."""
        watermark, shown = self._time.watermark, self.bounds
        # The watermark trails the newest records, so an empty period gives way to a later one.
        coming = (
            one for one, tally in self.tallies.items() if one.end > watermark and tally.baskets
        )
        self.bounds = min(
            coming, default=self.calendar.period(watermark) if watermark >= 0 else None
        )
        if self.bounds != shown:
            self.held = self._periods.get(self.bounds or Bounds(0, 0), self._empty)
        return self.bounds != shown

    def current(self) -> Selection:
        if self.bounds is None:
            return super().current()
        [selection] = self.periods([self.bounds])
        self.held = selection.held
        return selection._replace(contents=None)

    def periods(self, wanted: list[Bounds]) -> Iterator[Selection]:
        """Give these periods, which ascend. The store must not change between two of them."""
        picks, picked = NO_PICKS, Bounds(0, 0)
        for period in wanted:
            before = self.calendar.before(period)
            needed = [period, before] if self._is_known(before) else [period]
            shown = [self.bounds, self.calendar.before(self.bounds)] if self.bounds else []
            last_closed = self.calendar.before(shown[1]) if shown else None  # In the grace.
            kept = self._periods.keys() & {*needed, *shown, last_closed}
            self._periods = {one: self._periods[one] for one in kept}
            for one in (one for one in needed if one not in kept):
                if one.start < picked.start or one.end > picked.end:
                    picked = self._one_pass(needed[-1].start, period.end, wanted[-1].end)
                    picks = self._selector.select_all(self.code, *picked)
                    picks = picks[np.argsort(picks[:, TIME], kind="stable")]
                own = picks[slice(*_find(picks[:, TIME], one))]
                self._periods[one] = Held(self._selector)
                self._periods[one].change(own[np.argsort(own[:, ORDER], kind="stable")])
            yield Selection(
                self._periods[period],
                self._periods[before] if before in needed else None,
                self._missing_since(period.start),
                self.tallies.get(period, Tally()).late,
                period,
                contents=self.contents(period),
            )

    def contents(self, period: Bounds) -> str:
        """Give a hash of a period's baskets and, after a dot, of those that it is compared with."""
        before = self.calendar.before(period)
        own, earlier = (self.tallies.get(one, Tally()).contents for one in (period, before))
        return f"{own}.{earlier}" if self._is_known(before) else own

    def is_whole(self, period: Bounds) -> bool:
        whole_from = self._selector.whole_from(self.name)
        return max(period.start, 0) >= max(self._time.kept_from, whole_from)

    def is_closed(self, period: Bounds) -> bool:
        return period.end + self.calendar.grace <= self._time.closing

    def kept_periods(self) -> dict[Bounds, Period]:
        pairs = self.tallies.items()
        return {
            one: Period(tally.contents, tally.late, self.is_closed(one)) for one, tally in pairs
        }

    def release(self) -> None:
        for known in self.tallies, self._periods:
            for period in [one for one in known if one.start < self._time.kept_from]:
                del known[period]

    def all_held(self) -> Iterable[Held]:
        return self._periods.values()

    def _is_known(self, before: Bounds) -> bool:
        return self.is_whole(before) and super()._is_known(before)

    def _one_pass(self, start: int, least_end: int, end: int) -> Bounds:
        """Give the times to select at once. In an unsorted file, each pass reads every basket."""
        baskets = 0
        for period in sorted(one for one in self.tallies if least_end <= one.start < end):
            baskets += self.tallies[period].baskets
            if baskets > _MOST_AHEAD:
                return Bounds(start, period.start)
        return Bounds(start, end)

    def _tally(self, picks: Picks, sign: int) -> dict[Bounds, Picks]:
        by_period, calendar = {}, self.calendar
        for expiry, places in shares(calendar.expiries(picks[:, TIME] % UNDATED)):
            period, own = calendar.period(expiry - calendar.grace - 1), picks[places]
            if max(period.start, 0) >= self._time.kept_from:
                dated = by_period[period] = own[own[:, TIME] < UNDATED]
                tally = self.tallies[period]
                tally.baskets += sign * len(dated)
                tally.late += sign * (len(own) - len(dated))
                tally.digest += sign * int(dated[:, DIGEST].sum())
                self.changed.add(period)
        return by_period


def _find(column: Longs, values: Iterable[int] | Longs) -> Longs:
    return np.searchsorted(column, np.asarray(values))
