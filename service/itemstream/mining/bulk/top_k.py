"""Finds the top-k threshold from history alone, by a search for closed sets that raises it."""

from itertools import combinations
from math import sqrt

import numpy as np

from itemstream.mining.bulk.closed import frequent_rows, search_closed
from itemstream.mining.history.segments import History
from itemstream.mining.rows import ClosedSets, Family, Longs
from itemstream.mining.thresholds import MOST_COUNT

_LEAST_SIZE = 2
# Transactions in a sample, and the count that it must pass for the next not to be tried.
_SAMPLES = (4000, 9), (20_000, 0)


def find_threshold(
    history: History,
    item_counts: Longs,
    floor: int,
    top_k: int,
    max_size: int | None = None,
    stride: int = 1,
) -> int:
    """Give the threshold among one in every `stride` transactions."""
    parts = history if stride == 1 else history.sample(stride)
    rows, items = frequent_rows(parts, item_counts, floor, _LEAST_SIZE)
    floor = -(-floor // stride)

    def search(least: int, sets: int) -> ClosedSets:
        return search_closed(rows, items, least, _LEAST_SIZE, sets, MOST_COUNT, history.heartbeat)

    if max_size is None:  # The lowest count at which k - 1 sets fit is one above the kth set's.
        return search(floor + 1, top_k - 1).min_count - 1
    sets, reached = 2 * top_k, floor + 1
    while max_size >= _LEAST_SIZE and reached > floor:
        closed = search(floor, sets)
        if count := _nth_within_size(closed.family, top_k, max_size):
            return count
        sets, reached = 4 * sets, closed.min_count
    return floor


def estimate(history: History, item_counts: Longs, floor: int, top_k: int) -> int:
    """Give a count for the lattice to start from. A bad guess costs time, and changes no result."""
    if history.transactions <= floor:
        return floor
    for size, least in _SAMPLES:
        stride = history.transactions // size + 1
        least = max(floor, least * stride) if stride > 1 else floor
        count = find_threshold(history, item_counts, least, top_k, stride=stride)
        if stride == 1:
            return count
        if count > -(-least // stride):
            break
    # In a sample, chance lifts more sets past a count than it drops below it.
    return max(int((count - sqrt(count) / 2) * stride), floor)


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
