"""Closed sets mined in bulk, for when the frequent sets are too many for the trie to hold.

A 40-item basket bought twice makes a trillion frequent sets but one closed set. The search is
prefix-preserving closure extension, on bitmaps over the holders of each set's rarest item.
"""

from dataclasses import dataclass

import numpy as np

from itemstream.mining import closed_kernels as kernels
from itemstream.mining.history import History
from itemstream.mining.lattice import Lattice
from itemstream.mining.rescan import Limits, rescan
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows, offsets_of
from itemstream.mining.trie import Trie


@dataclass(frozen=True, slots=True, eq=False)
class ClosedSets:
    """Every closed set with a count of `min_count` or more, and which are maximal there."""

    family: Family
    is_maximal: Flags
    min_count: int

    def maximal(self) -> Family:
        return self.family.where(self.is_maximal)


def mine_closed(history: History, item_counts: Longs, min_count: int, limits: Limits) -> ClosedSets:
    """Find the closed sets at the lowest threshold, from `min_count` up, at which they fit."""
    items = np.flatnonzero(item_counts >= min_count).astype(np.int32)
    items = items[np.argsort(-item_counts[items], kind="stable")]
    search = _Search(history, Trie.of_items(items, item_counts), min_count, limits)
    branches = []
    # Common items come first: their sets have the high counts that raise the threshold early.
    for rank, count in enumerate(item_counts[items].tolist()):
        if count < search.threshold:
            break
        history.heartbeat()
        branches.append(search.branch(rank))
    found = np.concatenate([_NO_SETS, *(found for found, _ in branches)])
    ranks = np.concatenate([_NO_RANKS, *(ranks for _, ranks in branches)])
    counts = found[:, kernels.COUNT]
    family = Family(Rows(offsets_of(found[:, kernels.SIZE]), items[ranks]), counts)
    kept = counts >= search.threshold
    is_maximal = found[kept, kernels.BEST_SUPERSET] < search.threshold
    return ClosedSets(family.where(kept), is_maximal, search.threshold)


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


def _ranked(rows: Rows, rank_of: Ints) -> Rows:
    ranks = rank_of.take(rows.items, mode="clip")
    return Rows(rows.offsets, ranks).keep_items(ranks >= 0)


class _Search:
    def __init__(self, history: History, singles: Trie, min_count: int, limits: Limits) -> None:
        rows = Rows.join([_ranked(rows, singles.rank_of) for rows in history])
        self._rows = rows.offsets, rows.items
        self._starts = offsets_of(singles.count)
        self._holders = kernels.list_holders(*self._rows, self._starts)
        self._zeros = np.zeros(len(singles), np.int64)
        self._tally = np.array([min_count, limits.max_itemsets, 2 * limits.max_border])
        self._by_count = np.zeros((singles.count.max(initial=0) + 1, 2), np.int64)

    @property
    def threshold(self) -> int:
        return int(self._tally[kernels.THRESHOLD])

    def branch(self, rank: int) -> tuple[Longs, Ints]:
        """Give the closed sets whose rarest item is `rank`: their fields, then their ranks."""
        holders = self._holders[self._starts[rank] : self._starts[rank + 1]]
        companions, counts = kernels.count_companions(*self._rows, holders, self._zeros)
        root = companions[counts == len(holders)]
        if root.max() > rank:
            return _NO_SETS, _NO_RANKS
        kernels.admit(self._tally, self._by_count, len(holders), len(root))
        is_live = (counts >= self.threshold) & (counts < len(holders))
        live, counts = companions[is_live], counts[is_live]
        is_open = live < rank
        order = np.lexsort((counts, is_open))
        live, counts = live[order], counts[order]
        bitmaps = kernels.project(*self._rows, holders, live, self._zeros)
        barred = len(live) - int(np.count_nonzero(is_open))
        flat, added = kernels.descend(
            bitmaps, counts, barred, len(root), self._tally, self._by_count
        )
        found = flat.reshape(-1, kernels.FIELDS)
        found[0, kernels.COUNT] = len(holders)
        found[0, kernels.BEST_SUPERSET] = counts.max(initial=0)
        kept = np.flatnonzero(found[:, kernels.COUNT] >= self.threshold)
        return found[kept], kernels.spell(flat, added, kept, root, live)
