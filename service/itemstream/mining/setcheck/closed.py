"""Closed sets mined in bulk, for when the frequent sets are too many for the trie to hold.

A 40-item basket bought twice makes a trillion frequent sets but one closed set. The search is
prefix-preserving closure extension, on bitmaps over the holders of each set's rarest item.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np

from itemstream.mining.counting import list_holders, ranked, ranking
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.prefut.tracked import Tracked
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows, offsets_of
from itemstream.mining.setcheck import closed_kernels as kernels
from itemstream.mining.thresholds import MOST_COUNT

_FEW_ROWS = 4096
_LONG_ROW = 1000  # Items.
_MOST_LONG_ROWS = 8  # So few have few intersections.
_MOST_STEPS = 100_000_000  # In a search among long rows. They take about a second.
_NO_SETS = np.empty(0, np.int64)
_NO_RANKS = np.empty(0, np.int32)


@dataclass(frozen=True, slots=True, eq=False)
class ClosedSets:
    """Every closed set with a count of `min_count` or more, and which are maximal there."""

    family: Family
    is_maximal: Flags
    min_count: int

    def maximal(self) -> Family:
        return self.family.where(self.is_maximal)


class Budget:
    """Counts the sets found and their items, and raises the threshold when either is too many."""

    def __init__(
        self, min_count: int, sets: int, limits: Limits, give_up_above: int = MOST_COUNT
    ) -> None:
        self.tally = np.array([min_count, sets, limits.max_items, 0, give_up_above])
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


def long_items(tracked: Tracked, min_count: int) -> Ints:
    """Give, commonest first, the items that a set longer than a cut trie can hold."""
    trie = tracked.trie
    if tracked.depth:
        longest = np.flatnonzero((trie.sizes == tracked.depth) & (trie.counts >= min_count))
        near = trie.border.arena.pick(trie.border.reaching(min_count))
        near = near.pick(trie.sizes[near.nodes] == tracked.depth - 1)
        ranks = trie.sets.take(np.concatenate([longest, near.nodes])).items
        items = trie.items[np.flatnonzero(np.bincount(np.concatenate([ranks, near.ranks])))]
    else:
        items = tracked.untracked_items(min_count)
    return items[np.argsort(-tracked.item_counts[items], kind="stable")]


def mine_closed(tracked: Tracked, history: History, min_count: int) -> ClosedSets:
    """Find the closed sets at the lowest threshold, from `min_count` up, at which they fit.

    The cut trie already has those shorter than it is deep, so only the others are mined. They
    consist of the items in the trie's longest sets, and occur only where that many of them meet.
    """
    nodes, sizes, size = tracked.trie.nodes(), tracked.trie.sizes, max(tracked.depth or 0, 1)
    short = np.flatnonzero(nodes.is_closed(min_count) & (sizes < size))
    items = long_items(tracked, min_count)
    rank_of = ranking(items)
    rows = Rows.join([ranked(rows, rank_of, size) for rows in history])
    sets = tracked.limits.max_itemsets
    if _has_long_rows(rows) and _is_dense(rows.lengths, len(items)):
        sets = min(sets, len(short) + _MOST_STEPS // len(items))  # Each set takes a step an item.
    budget = Budget(min_count, sets, tracked.limits)
    kernels.admit_all(budget.tally, budget.heap, nodes.counts[short], sizes[short].astype(np.int64))
    long, best_superset = search_closed(rows, len(items), size, budget, history.heartbeat)
    short = short[nodes.counts[short] >= budget.threshold]
    long = Family(Rows(long.sets.offsets, items[long.sets.items]), long.counts)
    is_maximal = np.concatenate([nodes.best_superset[short], best_superset]) < budget.threshold
    return ClosedSets(Family.join([nodes.family(short), long]), is_maximal, budget.threshold)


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
