"""One independent model, such as a store, with a pane for each of its open windows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.miner import Miner
from itemstream.mining.rows import Flags, Longs
from itemstream.mining.summary import Summary
from itemstream.views.arrivals import Arrivals
from itemstream.views.window_state import WindowState
from itemstream.views.windows.rules import Bounds, WindowRules


@dataclass(frozen=True, slots=True)
class ClosedWindow:
    """An hour or a day that can change no more. Its miner's snapshot is the final one."""

    scope: str
    bounds: Bounds
    offset: int  # Of the log entry whose marks closed it.
    miner: Miner  # It mines when it is asked for a snapshot, so dropping it costs nothing.


class Scope:
    """Only the current pane is mined as transactions come. The others just record them."""

    def __init__(
        self, name: str, code: int, rules: WindowRules, new_miner: Callable[[], Miner]
    ) -> None:
        self.name = name
        self.code = code
        self.late = 0  # Records set aside since the landmark.
        # Transactions that were trimmed from the log before a replay, and so have no number here.
        self.numbers_skipped = 0
        self.panes: dict[int, WindowState] = {}  # By the clock time at which each closes.
        self._rules = rules
        self._new_miner = new_miner
        self._current = WindowState(new_miner(), rules)
        if not rules.is_calendar:
            self.panes[FOREVER] = self._current

    @property
    def miner(self) -> Miner:
        """The miner of the current window: read its snapshot and its stats, but change nothing."""
        return self._current.miner

    @property
    def bounds(self) -> Bounds | None:
        """The current hour or day."""
        return self._current.bounds

    @property
    def slides(self) -> bool:
        return self._rules.slides

    def pane(self, expiry: int) -> WindowState:
        """Give the pane of a transaction with this expiry, opening it if need be."""
        if not self._rules.is_calendar:
            return self._current
        if expiry not in self.panes:
            self.panes[expiry] = self._new_pane(self._rules.bounds_expiring_at(expiry))
        return self.panes[expiry]

    def add(self, rows: Longs, arrivals: Arrivals) -> None:
        """Take rows that have no ids."""
        expiries = arrivals.expiries[rows]
        for start, stop in self.runs(expiries, np.zeros(len(rows), np.bool_)):
            self.pane(int(expiries[start])).add(rows[start:stop].tolist())

    def runs(self, expiries: Longs, alone: Flags) -> Iterator[tuple[int, int]]:
        """Cut rows into runs that each go to one pane. A flagged row is a run of its own."""
        cuts = alone[1:] | alone[:-1]
        if self._rules.is_calendar:
            cuts |= expiries[1:] != expiries[:-1]
        return pairwise([0, *(np.flatnonzero(cuts) + 1).tolist(), len(alone)])

    def defer(self) -> None:
        self._current.defer()

    def close_windows(self, clock: int) -> list[tuple[int, Bounds, Miner]]:
        """Give up the windows that the clock has passed, each after the time when it closed."""
        due = sorted(expiry for expiry in self.panes if expiry <= clock)
        bounds = self._rules.bounds_expiring_at
        return [(expiry, bounds(expiry), self.panes.pop(expiry).miner) for expiry in due]

    def flush(
        self, arrivals: Arrivals | None, clock: int, *, stepping: bool
    ) -> list[Summary] | None:
        """Mine what was gathered. Give the current pane's summaries, or None if it is unchanged."""
        moved = self._rules.is_calendar and self._choose_current(clock)
        summaries = []
        for pane in self.panes.values():
            flushed = pane.flush(arrivals, clock)
            if pane is self._current:
                summaries = flushed
        if not stepping:
            return [] if moved or summaries else None
        summaries = self._current.catch_up() or summaries
        if self.numbers_skipped:
            summaries = [each.shifted(self.numbers_skipped) for each in summaries]
        return summaries or None

    def oldest_offset(self) -> int:
        return min((pane.oldest_offset() for pane in self.panes.values()), default=FOREVER)

    def _choose_current(self, clock: int) -> bool:
        # The clock trails the newest records, so an empty window gives way to a later one.
        coming = [
            expiry for expiry, pane in self.panes.items() if pane.bounds and pane.bounds.end > clock
        ]
        before = self._current
        if coming:
            self._current = self.panes[min(coming)]
        elif NO_TIME < clock < FOREVER and (before.bounds is None or before.bounds.end <= clock):
            self._current = self._new_pane(self._rules.bounds(clock))
        if self._current is not before:
            before.defer()
        return self._current is not before

    def _new_pane(self, bounds: Bounds) -> WindowState:
        pane = WindowState(self._new_miner(), self._rules, bounds)
        pane.defer()
        return pane
