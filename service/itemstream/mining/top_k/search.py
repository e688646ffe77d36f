"""Finds the top-k threshold from history alone, by a search for closed sets that raises it."""

from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np

from itemstream.mining.counting import ranked, ranking
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.rows import Family, Longs, Rows
from itemstream.mining.setcheck.closed import Budget, search_closed
from itemstream.mining.thresholds import MOST_SETS

LEAST_SIZE = 2
# Transactions in a sample, and the count that it must pass for the next not to be tried.
_SAMPLES = (4000, 9), (20_000, 0)
_NO_LIMITS = Limits(MOST_SETS)


class Guess(NamedTuple):
    threshold: int
    is_exact: bool = False  # Unless there is a size limit.


def nth_highest(counts: Longs, n: int) -> int:
    """Give 0 if there are fewer."""
    return int(np.partition(counts, -n)[-n]) if len(counts) >= n else 0


class Search:
    """Holds every `stride`th transaction, less the items that are below `floor`."""

    def __init__(self, history: History, item_counts: Longs, floor: int, stride: int = 1) -> None:
        items = np.flatnonzero(item_counts >= floor).astype(np.int32)
        rank_of = ranking(items[np.argsort(-item_counts[items], kind="stable")])
        parts = history if stride == 1 else history.sample(stride)
        self._rows = Rows.join([ranked(rows, rank_of, LEAST_SIZE) for rows in parts])
        self._ranks, self._floor = len(items), -(-floor // stride)
        self._heartbeat = history.heartbeat

    def threshold(self, top_k: int, max_size: int | None = None) -> int:
        if max_size is None:
            # One set fewer fits from just above the last one's count.
            return self._closed(Budget(self._floor + 1, top_k - 1, _NO_LIMITS))[1] - 1
        sets, reached = 2 * top_k, self._floor + 1
        while max_size >= LEAST_SIZE and reached > self._floor:
            closed, reached = self._closed(Budget(self._floor, sets, _NO_LIMITS))
            if count := _nth_within_size(closed, top_k, max_size):
                return count
            sets *= 4
        return self._floor

    def has_over(self, sets: int) -> bool:
        """Say whether more closed sets than this reach the floor."""
        budget = Budget(self._floor, sets, _NO_LIMITS, give_up_above=self._floor)
        return self._closed(budget)[1] > self._floor

    def _closed(self, budget: Budget) -> tuple[Family, int]:
        closed, _ = search_closed(self._rows, self._ranks, LEAST_SIZE, budget, self._heartbeat)
        return closed, budget.threshold


def estimate(history: History, item_counts: Longs, floor: int, top_k: int) -> Guess:
    """Give the threshold of a short history, and for a long one most likely a little less."""
    if history.transactions <= floor:
        return Guess(floor, True)
    for size, least in _SAMPLES:
        stride = history.transactions // size + 1
        least = max(floor, least * stride) if stride > 1 else floor
        count = Search(history, item_counts, least, stride).threshold(top_k)
        if stride == 1:
            return Guess(count, True)
        if count > -(-least // stride):
            break
    # In a sample, chance lifts more sets past a count than it drops below it.
    return Guess(max(int((count - sqrt(count) / 2) * stride), floor))


def _nth_within_size(closed: Family, n: int, max_size: int) -> int:
    """Under a size limit, a longer closed set stands for all its subsets of that size."""
    order = np.argsort(-closed.counts)
    seen: set[tuple[int, ...]] = set()
    for index in order.tolist():
        items = sorted(closed.sets.span(index, index + 1).items.tolist())
        for subset in combinations(items, min(max_size, len(items))):
            seen.add(subset)
            if len(seen) == n:
                return int(closed.counts[index])
    return 0
