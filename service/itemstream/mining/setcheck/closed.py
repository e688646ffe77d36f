"""Closed sets mined in bulk, for when the frequent sets are too many for the trie to hold.

A 40-item basket bought twice makes a trillion frequent sets but one closed set. The search is
prefix-preserving closure extension, on bitmaps over the holders of each set's rarest item.
"""

from dataclasses import dataclass

import numpy as np

from itemstream.mining.history.segments import History
from itemstream.mining.prefut.rescan import Limits, rescan
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows, offsets_of
from itemstream.mining.setcheck import closed_kernels as kernels
from itemstream.mining.setcheck.lattice import Lattice


@dataclass(frozen=True, slots=True, eq=False)
class ClosedSets:
    """Every closed set with a count of `min_count` or more, and which are maximal there."""

    family: Family
    is_maximal: Flags
    min_count: int

    def maximal(self) -> Family:
        return self.family.where(self.is_maximal)


def mine_closed(
    lattice: Lattice, history: History, item_counts: Longs, limits: Limits
) -> ClosedSets:
    """Find the closed sets at the lowest threshold, from the lattice's up, at which they fit.

    The lattice already has those shorter than its trie is deep, so only the others are mined. They
    consist of the items in the trie's longest sets, and occur only where that many of them meet.
    """
    trie = lattice.trie
    sizes = np.maximum(trie.subsets.lengths, 1)
    short = np.flatnonzero(lattice.is_closed & lattice.is_frequent & (sizes < trie.depth))
    longest = trie.family(np.flatnonzero(sizes == trie.depth), trie.count).sets
    items = (
        np.unique(longest.items) if trie.depth else np.flatnonzero(item_counts >= lattice.min_count)
    )
    items = items[np.argsort(-item_counts[items], kind="stable")].astype(np.int32)

    budget = _Budget(lattice.min_count, limits)
    kernels.admit_all(budget.tally, budget.heap, trie.count[short], sizes[short])
    search = _Search(history, Trie.of_items(items, item_counts), trie.depth, budget)
    # Common items come first: their sets have the high counts that raise the threshold early.
    branches = [search.branch(rank) for rank in range(len(items))]
    found = np.concatenate([_NO_SETS, *(found for found, _ in branches)])
    ranks = np.concatenate([_NO_RANKS, *(ranks for _, ranks in branches)])

    threshold = budget.threshold
    long = Family(Rows(offsets_of(found[:, kernels.SIZE]), items[ranks]), found[:, kernels.COUNT])
    family = Family.join([trie.family(short, trie.count), long])
    short_is_maximal = Lattice(trie, trie.count, threshold).f_list[short]
    is_maximal = np.concatenate([short_is_maximal, found[:, kernels.BEST_SUPERSET] < threshold])
    kept = family.counts >= threshold
    return ClosedSets(family.where(kept), is_maximal[kept], threshold)


def mine_closed_within_size(
    trie: Trie, history: History, item_counts: Longs, min_count: int, limits: Limits
) -> ClosedSets:
    """Under a size limit every frequent set of that size is closed, so closing saves little:
    raise the threshold by quarters until a whole trie fits."""
    while not trie.is_whole:
        min_count += min_count // 4 + 1
        trie = rescan(trie, history, item_counts, min_count, limits)
    lattice = Lattice(trie, trie.count, min_count)
    nodes = np.flatnonzero(lattice.is_closed)
    return ClosedSets(trie.family(nodes, trie.count), lattice.f_list[nodes], min_count)


_NO_SETS = np.empty((0, kernels.FIELDS), np.int64)
_NO_RANKS = np.empty(0, np.int32)


class _Budget:
    """Counts the sets found and their items, and raises the threshold when either is too many."""

    def __init__(self, min_count: int, limits: Limits) -> None:
        self.tally = np.array([min_count, limits.max_itemsets, 2 * limits.max_border, 0])
        self.heap = np.empty((limits.max_itemsets + 1, 2), np.int64)  # Of (count, size).

    @property
    def threshold(self) -> int:
        return int(self.tally[kernels.THRESHOLD])


class _Search:
    """Finds the closed sets of `min_size` or more of the given items."""

    def __init__(self, history: History, singles: Trie, min_size: int, budget: _Budget) -> None:
        self._min_size, self._budget, self._heartbeat = min_size, budget, history.heartbeat
        rows = Rows.join([self._reduced(rows, singles.rank_of) for rows in history])
        self._rows = rows.offsets, rows.items
        self._starts, self._holders = kernels.list_holders(*self._rows, len(singles))
        self._zeros = np.zeros(len(singles), np.int64)

    def _reduced(self, rows: Rows, rank_of: Ints) -> Rows:
        return Rows(*kernels.reduce_rows(rows.offsets, rows.items, rank_of, self._min_size))

    def branch(self, rank: int) -> tuple[Longs, Ints]:
        """Give the closed sets whose rarest item is `rank`: their fields, then their ranks."""
        budget = self._budget
        holders = self._holders[self._starts[rank] : self._starts[rank + 1]]
        if len(holders) < budget.threshold:
            return _NO_SETS, _NO_RANKS
        self._heartbeat()
        companions, counts = kernels.count_companions(*self._rows, holders, self._zeros)
        root = companions[counts == len(holders)]
        if root.max() > rank:
            return _NO_SETS, _NO_RANKS
        if len(root) >= self._min_size:
            kernels.admit(budget.tally, budget.heap, len(holders), len(root))
        is_live = (counts >= budget.threshold) & (counts < len(holders))
        live, counts = companions[is_live], counts[is_live]
        is_open = live < rank
        order = np.lexsort((counts, is_open))
        live, counts = live[order], counts[order]
        bitmaps = kernels.project(*self._rows, holders, live, self._zeros)
        barred = len(live) - int(np.count_nonzero(is_open))
        flat, added = kernels.descend(
            bitmaps, counts, barred, len(root), self._min_size, budget.tally, budget.heap
        )
        found = flat.reshape(-1, kernels.FIELDS)
        found[0, kernels.COUNT] = len(holders)
        found[0, kernels.BEST_SUPERSET] = counts.max(initial=0)
        kept = np.flatnonzero(
            (found[:, kernels.COUNT] >= budget.threshold)
            & (found[:, kernels.SIZE] >= self._min_size)
        )
        return found[kept], kernels.spell(flat, added, kept, root, live)
