"""One miner and the transactions in it: a landmark, a sliding window, or one hour or day."""

import numpy as np

from itemstream.log.entry import FOREVER
from itemstream.mining.miner import Miner
from itemstream.mining.summary import Summary
from itemstream.views.arrivals import Arrivals
from itemstream.views.windows.queue import SlidingQueue
from itemstream.views.windows.rules import Bounds, WindowRules


class WindowState:
    """Gathers additions and removals, then hands them to the miner in one call or two."""

    def __init__(self, miner: Miner, rules: WindowRules, bounds: Bounds | None = None) -> None:
        self.miner = miner
        self.bounds = bounds
        self.queue = SlidingQueue() if rules.slides else None
        self.first_offset = FOREVER
        self.stepping = True
        self._capacity = rules.capacity or FOREVER
        self._rows: list[int] = []
        self._replaces: list[int] = []
        self._leaving: list[int] = []
        self.count_afresh()

    def count_afresh(self) -> None:
        self._last_number: int = self.miner.last_number
        self._size: int = self.miner.transactions

    def defer(self) -> None:
        if self.stepping:
            self.stepping = False
            self.miner.defer()

    def catch_up(self) -> list[Summary]:
        if self.stepping:
            return []
        self.stepping = True
        return [self.miner.catch_up()]

    def add(self, rows: list[int]) -> int:
        """Take rows of the arrivals in order, and give the first one's transaction number."""
        count = len(rows)
        # A removal rides on the next addition, which keeps the order without a call of its own.
        removed = self._leaving[: -count - 1 : -1]
        del self._leaving[-count:]
        pushed_out = []
        if self.queue is not None:
            self.queue.enter(count)
            pushed_out = self.queue.strike_oldest(self._size + count - self._capacity)
        self._rows += rows
        self._replaces += removed + [0] * (count - len(removed) - len(pushed_out)) + pushed_out
        self._size += count - len(pushed_out)
        self._last_number += count
        return self._last_number - count + 1

    def holds(self, number: int) -> bool:
        """Say whether a transaction that was not retracted is still here."""
        return self.queue is None or self.queue.holds(number)

    def remove(self, number: int) -> None:
        if self.queue is not None:
            self.queue.strike(number)
        self._leaving.append(number)
        self._size -= 1

    def flush(self, arrivals: Arrivals | None, clock: int) -> list[Summary]:
        """Mine what was gathered, then take out what the clock has passed."""
        summaries = []
        if self._rows and arrivals is not None:
            rows = np.array(self._rows)
            baskets = arrivals.events.baskets
            self.first_offset = min(self.first_offset, int(arrivals.offsets[rows[0]]))
            if self.queue is not None:
                self.queue.describe(arrivals.offsets[rows], arrivals.expiries[rows])
            replaces = np.array(self._replaces) if any(self._replaces) else None
            self._rows, self._replaces = [], []
            batch = baskets if len(rows) == len(baskets) else baskets.take(rows)
            summaries.append(self.miner.apply(batch, replaces))
        if self.queue is not None:
            self._leaving += self.queue.expire(clock)
            self.queue.compact()
        if self._leaving:
            summaries.append(self.miner.retract(np.sort(self._leaving)))
            self._leaving = []
            self.count_afresh()
        return summaries

    def oldest_offset(self) -> int:
        """Give the first log offset that a replay of this pane needs."""
        return self.first_offset if self.queue is None else self.queue.oldest_offset()
