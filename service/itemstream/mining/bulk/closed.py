"""Closed sets mined in bulk, for when the trie would not fit.

The search is prefix-preserving closure extension (LCM, by Uno, Kiyomi and Arimura), on bitmaps
 over the holders of each set's rarest item.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy

import numpy as np

from itemstream.mining.bulk import closed_kernels as kernels
from itemstream.mining.counting import list_holders, ranked, ranking
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.rows import ClosedSets, Family, Ints, Longs, Rows, offsets_of

_FEW_ROWS = 4096
_LONG_ROW = 1000  # Items.
_MOST_LONG_ROWS = 8  # So few have few intersections.
_MOST_STEPS = 100_000_000  # In a search among long rows. They take about a second.
_NO_SETS = np.empty(0, np.int64)
_NO_RANKS = np.empty(0, np.int32)


class Budget:
    """Counts the sets found and their items, and raises the threshold when either is too many."""

    def __init__(self, min_count: int, sets: int, limits: Limits) -> None:
        self.tally = np.array([min_count, sets, limits.max_items, 0])
        self.heap = np.empty((min(sets, limits.max_items) + 1, 2), np.int64)  # Of (count, size).

    @property
    def threshold(self) -> int:
        return int(self.tally[kernels.THRESHOLD])

    @property
    def kept(self) -> int:
        return int(self.tally[kernels.SETS_KEPT])

    def raised_to(self, threshold: int) -> "Budget":
        """Give a copy in which the sets below a threshold are no longer charged."""
        other = copy(self)
        other.tally, other.heap = self.tally.copy(), np.empty_like(self.heap)
        other.heap[: self.kept] = self.heap[: self.kept]
        kernels.raise_threshold(other.tally, other.heap, threshold)
        return other


def frequent_rows(
    parts: Iterable[Rows], item_counts: Longs, min_count: int, min_size: int
) -> tuple[Rows, Ints]:
    """Give the rows as ranks of the items that reach a count, and those items, commonest first."""
    items = np.flatnonzero(item_counts >= min_count).astype(np.int32)
    items = items[np.argsort(-item_counts[items], kind="stable")]
    rank_of = ranking(items)
    return Rows.join([ranked(rows, rank_of, min_size) for rows in parts]), items


def mine_closed(history: History, item_counts: Longs, min_count: int, limits: Limits) -> ClosedSets:
    """Find the closed sets at the lowest threshold, from `min_count` up, at which they fit."""
    rows, items = frequent_rows(history, item_counts, min_count, 1)
    sets = limits.max_itemsets
    if _has_long_rows(rows) and _is_dense(rows.lengths, len(items)):
        sets = min(sets, _MOST_STEPS // len(items))  # Each set takes a step for each item.
    budget = Budget(min_count, sets, limits)
    found, best_superset = search_closed(rows, len(items), 1, budget, history.heartbeat)
    family = Family(Rows(found.sets.offsets, items[found.sets.items]), found.counts)
    return ClosedSets(family, best_superset < budget.threshold, budget.threshold)


def search_closed(
    rows: Rows,
    ranks: int,
    min_size: int,
    budget: Budget,
    heartbeat: Callable[[], None] = lambda: None,
) -> tuple[Family, Longs]:
    """Give the closed sets of `min_size` or more ranks that reach the budget's final threshold,
    and for each the highest count of a superset, if that reaches it too."""
    counts = np.bincount(rows.items, minlength=ranks)
    # Among very long rows each set is dear, the more so at a low threshold, and nearly all that a
    # search finds may be thrown away as the threshold rises. So it is approached from above.
    threshold, step, kept = budget.threshold, 1, 0
    if _has_long_rows(rows):
        threshold = int(counts.max(initial=threshold))
    while True:
        trial = budget.raised_to(threshold)
        branches = list(_branches(rows, counts, min_size, trial, heartbeat))
        if trial.threshold > threshold or threshold == budget.threshold:
            break
        step = max(step // 2, 1) if trial.kept > 4 * kept + 1 else min(2 * step, threshold // 4 + 1)
        threshold, kept = max(threshold - step, budget.threshold), trial.kept
    budget.tally = trial.tally
    found = np.concatenate([_NO_SETS, *(found for found, _ in branches)])
    found = found.reshape(-1, kernels.FIELDS)
    members = np.concatenate([_NO_RANKS, *(members for _, members in branches)])
    family = Family(Rows(offsets_of(found[:, kernels.SIZE]), members), found[:, kernels.COUNT])
    fits = family.counts >= budget.threshold
    return family.where(fits), found[fits, kernels.BEST_SUPERSET]


def _branches(
    rows: Rows, counts: Longs, min_size: int, budget: Budget, heartbeat: Callable[[], None]
) -> Iterator[tuple[Longs, Ints]]:
    frequent, ranks = np.flatnonzero(counts >= budget.threshold), len(counts)
    rank_of = np.full(ranks + 1, -1, np.int32)
    rank_of[frequent] = frequent
    rows = ranked(rows, rank_of, min_size)
    if _is_dense(rows.lengths, len(frequent)):
        roots = [(ranks, np.argsort(rows.lengths))]  # The long rows then share a few words.
    else:
        # Common items come first: their sets have the high counts that raise the threshold early.
        starts, holders = list_holders(rows.offsets, rows.items, ranks)
        roots = [(rank, holders[starts[rank] : starts[rank + 1]]) for rank in frequent.tolist()]
    zeros = np.zeros(ranks, np.int64)
    for rank, holders in roots:
        if len(holders) >= budget.threshold:
            heartbeat()
            own = rows.offsets, rows.items, holders
            yield kernels.branch(*own, rank, min_size, budget.tally, budget.heap, zeros)


def _has_long_rows(rows: Rows) -> bool:
    return int(np.count_nonzero(rows.lengths > _LONG_ROW)) > _MOST_LONG_ROWS


def _is_dense(lengths: Longs, items: int) -> bool:
    """A branch for each item reads all its rows. For a few long ones, one for all is cheaper."""
    squares = int(lengths @ lengths)
    long_rows = int(lengths.sum()) ** 2 // max(squares, 1)  # Short ones weigh next to nothing.
    return len(lengths) <= _FEW_ROWS and squares > items * items * (long_rows // 64 + 1)
