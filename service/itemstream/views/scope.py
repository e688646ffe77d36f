"""One independent model, such as a store, with the state of each window that can still change."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from itemstream.log.entry import FOREVER
from itemstream.mining.miner import Miner
from itemstream.mining.rows import Flags, Longs
from itemstream.mining.summary import Summary
from itemstream.views.arrivals import Arrivals
from itemstream.views.event_time import EventTime
from itemstream.views.lazy_miner import MinerFactory
from itemstream.views.window_state import NEVER, Counters, WindowState
from itemstream.views.windows.base import Window


class ScopeCounters(NamedTuple):
    name: str
    records: int
    is_shown: bool
    windows: list[Counters]


class Scope:
    def __init__(self, name: str, window: Window, factory: MinerFactory) -> None:
        self.name = name
        self.records = 0  # All that it ever got, but for retractions.
        self.is_shown = False  # It is mined and published. Any other only keeps its transactions.
        self.windows: dict[int, WindowState] = {}
        self.due_at = FOREVER  # It needs no flush without records, until the watermark is here.
        self._window = window
        self._factory = factory
        self._touched: dict[int, WindowState] = {}
        self.current = self.state(FOREVER)

    @property
    def miner(self) -> Miner:
        return self.current.miner

    def state(self, key: int) -> WindowState:
        """Give a window that is about to change, opening it if need be."""
        if key not in self.windows:
            self.windows[key] = WindowState(key, self._window, self._factory)
        self._touched[key] = self.windows[key]
        return self.windows[key]

    def state_for(self, expiry: int) -> WindowState:
        return self.state(self._window.key(expiry))

    def add(self, rows: Longs, arrivals: Arrivals) -> None:
        """Take rows that have no ids."""
        expiries = arrivals.expiries[rows]
        for start, stop in self.runs(expiries, np.zeros(len(rows), np.bool_)):
            self.state_for(int(expiries[start])).add(rows[start:stop].tolist())

    def runs(self, expiries: Longs, alone: Flags) -> Iterator[tuple[int, int]]:
        """Cut rows into runs that each go to one window. A flagged row is a run of its own."""
        cuts = alone[1:] | alone[:-1] | self._window.key_changes(expiries)
        return pairwise([0, *(np.flatnonzero(cuts) + 1).tolist(), len(alone)])

    def flush(
        self, arrivals: Arrivals | None, watermark: int, *, mine: bool
    ) -> list[Summary] | None:
        """Mine what was gathered. Give the current window's summaries, or None for no change."""
        before = self.current
        occupied = [key for key, state in self.windows.items() if state.last_number]
        self.current = self.state(self._window.current_key(occupied, watermark))
        current, touched, self._touched = self.current, self._touched, {}
        if mine and not current.lazy.is_mined and current.bounds is None:
            current.lazy.mine()  # First, so that even a new scope's changes have an `at`.
        flushed = {key: state.flush(arrivals, watermark) for key, state in touched.items()}
        summaries = flushed[current.key]
        if mine and not current.lazy.is_mined:
            return [current.lazy.mine()]
        return summaries if current is before else summaries or []

    def close_windows(self, time: EventTime) -> list[WindowState]:
        """Give the windows that need a final snapshot, oldest first, and let settled ones go."""
        closed = []
        due_at = self.current.queue.soonest
        for key, state in sorted(self.windows.items()):
            if state.bounds is None:
                continue
            if key <= time.closing and not state.is_closed and state.changed_at != NEVER:
                state.is_closed = True
                closed.append(state)
            if key <= time.settled or (state.changed_at == NEVER and state is not self.current):
                del self.windows[key]
            else:
                due_at = min(due_at, state.bounds.end)
        # A calendar's scope has no period to show before the first watermark.
        self.due_at = due_at if self.current.bounds or self.current.last_number else -FOREVER
        return closed

    @property
    def has_counters(self) -> bool:
        """Whether a replay of its transactions alone would lose anything that may be published."""
        return self.is_shown or any(state.late for state in self.windows.values())

    def counters(self) -> ScopeCounters:
        windows = [state.counters() for state in self.windows.values()]
        return ScopeCounters(self.name, self.records, self.is_shown, windows)

    def oldest_offset(self) -> int:
        return min(state.queue.oldest_offset() for state in self.windows.values())
