"""A rescan: promote border sets in place, reading only the transactions that hold one of them.

Every set that a rescan has to count is a superset of one that it promotes from the border.
"""

from collections.abc import Iterable

import numpy as np

from itemstream.mining.counting import count_extended, ranked
from itemstream.mining.history.segments import History
from itemstream.mining.prefut.extensions import Extensions
from itemstream.mining.prefut.pairs import PairCounts, TooManyPairsError
from itemstream.mining.prefut.tracked import Tracked
from itemstream.mining.rows import Ints, Longs, Rows, offsets_of

# The most transactions that a rescan holds in memory. With more, it reads history for each size.
_MOST_HELD = 200_000
# About the most that it looks up for the sake of sets that are only pre-large.
_LOOKED_UP = 30_000


def rescan(
    tracked: Tracked, history: History, min_count: int, lower: int, items: Ints, places: Longs
) -> int:
    """Track all frequent sets, and those down to `lower` as far as that is cheap. Give the count
    that no set left in the border reaches. `items` and `places` are the border from `lower` up.

    Each size is counted before it is built. If one does not fit, the trie is cut before it.
    """
    return _Rescan(tracked, history, min_count, lower).run(items, places, None)


def deepen(tracked: Tracked, history: History, min_count: int) -> None:
    """Try again to go past the cut, with nothing but frequent sets in the trie."""
    depth = tracked.depth
    tracked.prune(tracked.trie.counts >= min_count)
    tracked.cut = None
    _Rescan(tracked, history, min_count, min_count).run(*tracked.border_from(min_count), depth)


class _Rescan:
    def __init__(self, tracked: Tracked, history: History, min_count: int, lower: int) -> None:
        self._tracked, self._trie, self._history = tracked, tracked.trie, history
        self._min_count, self._lower, self._pair_level = min_count, lower, lower
        self._frequent = int(np.count_nonzero(self._trie.counts >= min_count))
        self._wanted: Rows | None = None  # The sets whose holders are needed, or None for all.
        self._most_holders = history.transactions
        self._held: list[Rows] | None = None

    def run(self, items: Ints, places: Longs, cut_depth: int | None) -> int:
        """`cut_depth` is a size whose sets have no border yet."""
        tracked, trie = self._tracked, self._trie
        items, seeds = self._take_seeds(items, places, cut_depth is not None)
        seed_sizes = trie.sizes[seeds.nodes] + 1
        longest = int(trie.sizes.max(initial=0))
        if not self._admit(1, tracked.item_counts[items]):
            return self._lower
        items = items[tracked.item_counts[items] >= self._lower]
        new, size = trie.add_items(items, tracked.item_counts[items]), 1
        while size != tracked.depth and (len(new) or size <= longest):
            if size == cut_depth:
                new = np.flatnonzero(trie.sizes == size)
            found = self._new_pairs(len(new)) if size == 1 else self._new_candidates(new)
            if found is None:
                tracked.cut_at(size)
                break
            size, lower = size + 1, self._lower
            level = seeds.pick(seed_sizes == size)
            if len(found.nodes):
                level = Extensions.join([level, found.pick(found.values >= lower)])
            if not self._admit(size, level.values):
                break
            trie.border.add(found, below=lower)
            if self._lower > self._seeds_from:
                trie.border.add(level, below=self._lower)
                level = level.pick(level.values >= self._lower)
            new = trie.add_sets(size, level)
        if len(tracked.trie) > tracked.limits.max_itemsets:
            tracked.prune(tracked.trie.counts >= self._min_count)
            return self._min_count
        return self._lower

    def _take_seeds(self, items: Ints, places: Longs, needs_all: bool) -> tuple[Ints, Extensions]:
        """Give the items to promote, commonest first, and take the other sets off the border."""
        item_counts, border = self._tracked.item_counts, self._trie.border
        counts = np.concatenate([item_counts[items], border.arena.values[places]])
        needed = int(counts[counts >= self._min_count].sum())
        needs_all |= needed >= self._history.transactions
        if not needs_all and counts.sum() > needed + _LOOKED_UP:
            counts = np.sort(counts)[::-1]
            too_dear = counts[np.searchsorted(np.cumsum(counts), needed + _LOOKED_UP)]
            self._lower = min(int(too_dear) + 1, self._min_count)
            items = items[item_counts[items] >= self._lower]
            places = places[border.arena.values[places] >= self._lower]
        seeds, self._seeds_from = border.remove(places), self._lower
        if not needs_all:
            self._wanted = Rows.join([Rows(np.arange(len(items) + 1), items), self._spell(seeds)])
            self._most_holders = min(needed + _LOOKED_UP, self._most_holders)
        return items[np.argsort(-item_counts[items], kind="stable")], seeds

    def _spell(self, sets: Extensions) -> Rows:
        parents = self._trie.sets.take(sets.nodes)
        ranks = np.insert(parents.items, parents.offsets[1:], sets.ranks)
        return Rows(offsets_of(parents.lengths + 1), self._trie.items[ranks])

    def _admit(self, size: int, counts: Longs) -> bool:
        """Make room for sets of one size by raising S_l, or cut the trie before them."""
        trie, budget = self._trie, self._tracked.limits.max_itemsets
        frequent = counts[counts >= self._min_count]
        self._frequent += len(frequent)
        if len(trie) + len(counts) <= min(budget, 2 * self._frequent + 2000):
            return True
        self._lower = self._min_count
        if self._frequent <= budget:
            return True
        old = (trie.counts >= self._min_count) & (trie.sizes <= size)
        if np.count_nonzero(old) + len(frequent) <= budget:
            return True
        known = np.concatenate([trie.counts[old & (trie.sizes == size)], frequent])
        self._tracked.cut_at(size - 1, known)
        return False

    def _rows(self) -> Iterable[Rows]:
        """Give, in ranks, at least the transactions that hold a promoted set."""
        if self._held is not None:
            return self._held
        parts = self._history if self._wanted is None else self._history.holding(self._wanted)
        if self._most_holders > _MOST_HELD:
            return (ranked(rows, self._trie.rank_of, 1) for rows in parts)
        self._held = [ranked(Rows.join(list(parts)), self._trie.rank_of, 1)]
        return self._held

    def _new_pairs(self, new_items: int) -> Extensions | None:
        tracked, ranks = self._tracked, len(self._trie.items)
        if not new_items:
            return Extensions.none()
        if tracked.pairs is None:
            tracked.pairs = PairCounts(self._pair_level, tracked.limits.max_border)
        most = tracked.most_pairs(tracked.pairs.level)
        try:
            found = tracked.pairs.add(self._rows(), ranks, ranks - new_items, most)
        except TooManyPairsError:
            return None
        return tracked.as_extensions(found)

    def _new_candidates(self, nodes: Longs) -> Extensions | None:
        """Count them in growing lots, to stop early if far more are frequent than can fit."""
        limits = self._tracked.limits
        lots: list[Extensions] = []
        room = limits.max_border - len(self._trie.border)
        too_many = limits.max_itemsets + limits.max_itemsets // 4
        while len(nodes) and too_many >= 0:
            lot = min(room, limits.max_itemsets << len(lots))
            added, parents, labels = self._trie.candidates(nodes, max(lot, 0))
            if (room := room - len(parents)) < 0:
                return None
            lots.append(Extensions(parents, labels, self._count(nodes, added)))
            nodes = nodes[len(added) :]
            too_many -= int(np.count_nonzero(lots[-1].values >= self._min_count))
        return lots[0] if len(lots) == 1 else Extensions.join([Extensions.none(), *lots])

    def _count(self, nodes: Longs, added: Rows) -> Longs:
        trie, counts, sizes = self._trie, np.zeros(len(added.items), np.int64), added.lengths
        if len(counts):
            extended = np.flatnonzero(sizes)
            sets = trie.sets.take(nodes[extended])
            lists = added.offsets[extended], sizes[extended], added.items, counts
            for rows in self._rows():
                count_extended(
                    rows.offsets, rows.items, len(trie.items), sets.offsets, sets.items, *lists, 1
                )
        return counts
