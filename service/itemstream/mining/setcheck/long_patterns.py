"""The closed sets that are too long for a cut trie, kept current without going back to history.

The lattice covers the sets that had reached a lower threshold when it was seeded. Any other long
set has at most that count less one, plus its count since. That is Pre-FUT's case 7: mining the
recent transactions alone shows whether one could have become frequent.
"""

from typing import Self

import numpy as np

from itemstream.mining.counting import ranked, ranking
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.prefut.tracked import Tracked
from itemstream.mining.rows import Longs, Rows
from itemstream.mining.setcheck.closed import Budget, long_items, search_closed
from itemstream.mining.setcheck.lattice import Lattice, Relation

# A transaction within a node holds no set that the lattice does not cover. The paper makes a node
# of any other, but here its count in history is not known, so it waits among the recent ones.
_NOT_WITHIN = (Relation.SUPERSET, Relation.INTERSECTION, Relation.EMPTY)
# Past this many items, the recent transactions are given up for a bound on what they hold.
_MOST_RECENT = 16_000
_MOST_WORDS = 1 << 22  # Of bit patterns.


class LongPatterns:
    def __init__(self, lattice: Lattice, lower: int, depth: int, limits: Limits) -> None:
        self.lattice, self._depth, self._limits = lattice, depth, limits
        self._most_nodes = 2 * len(lattice) + 10_000
        self._bound = lower - 1  # On the count of an uncovered set, without the recent rows.
        self._recent = Rows.join([])
        self._recent_peak = 0  # Bounds an uncovered set's count in those.
        self._checked: tuple[Rows, Longs] | None = None

    @classmethod
    def seed(
        cls, tracked: Tracked, history: History, min_count: int, lower: int, most_nodes: int
    ) -> Self | None:
        """Mine history from as near to `lower` as fits. Give None if even `min_count` does not."""
        depth = tracked.depth or 0
        items, size = long_items(tracked, lower), max(depth, 1)
        most_nodes = min(most_nodes, _MOST_WORDS * 64 // (len(items) + 1))
        budget = Budget(lower, most_nodes, tracked.limits, give_up_above=min_count)
        rank_of = ranking(items)
        rows = Rows.join([ranked(rows, rank_of, size) for rows in history])
        closed, _ = search_closed(rows, len(items), size, budget, history.heartbeat)
        if budget.threshold > min_count:
            return None
        return cls(Lattice(items, closed, size), budget.threshold, depth, tracked.limits)

    def insert(self, rows: Rows) -> bool:
        """Say whether the lattice is still of use."""
        lattice = self.lattice
        rows = ranked(rows, lattice.rank_of, lattice.min_size)
        relations = lattice.insert(rows, self._most_nodes)
        if relations is None:
            return False
        outside = rows.take(np.flatnonzero(np.isin(relations, _NOT_WITHIN)))
        self._recent = Rows.join([self._recent, outside])
        self._recent_peak += len(outside)
        return True

    def cover(self, tracked: Tracked, min_count: int) -> bool:
        """Say whether the lattice surely covers every long set with this count."""
        slack = min_count - self._bound
        if tracked.depth != self._depth or slack <= 0 or self._lacks_an_item(tracked, min_count):
            return False
        if len(self._recent.items) > _MOST_RECENT:
            peak = self._peak_of_uncovered(min(slack // 8 + 1, 16))
            self._bound, self._recent, self._recent_peak = self._bound + peak, Rows.join([]), 0
        elif self._recent_peak >= slack:
            self._recent_peak = self._peak_of_uncovered(slack - slack // 4)
        return self._bound + self._recent_peak < min_count

    def _lacks_an_item(self, tracked: Tracked, min_count: int) -> bool:
        """A frequent long set consists of frequent sets of the trie's greatest size."""
        trie, rank_of = tracked.trie, self.lattice.rank_of
        if not self._depth:
            return bool((rank_of.take(tracked.untracked_items(min_count), mode="clip") < 0).any())
        if self._checked is None or self._checked[0] is not trie.sets:
            is_outside = (rank_of.take(trie.items, mode="clip") < 0)[trie.sets.items]
            outside = trie.sets.keep_items(is_outside).lengths > 0
            self._checked = trie.sets, np.flatnonzero(outside & (trie.sizes == self._depth))
        return int(trie.counts[self._checked[1]].max(initial=0)) >= min_count

    def _peak_of_uncovered(self, least: int) -> int:
        """Bound the recent count of the uncovered sets. The bound is exact from `least` up."""
        lattice = self.lattice
        budget = Budget(least, len(lattice) + 1000, self._limits)
        closed, _ = search_closed(self._recent, len(lattice.items), lattice.min_size, budget)
        return int(closed.counts[~lattice.covers(closed.sets)].max(initial=budget.threshold - 1))
