"""Pre-FUT (Le, Vo, Hong, Le and Hwang): decides when history must be read, and reads it.

The paper's nine cases class a set as large, pre-large or small, in history and then in the batch:

    1-3  large      the trie has its count, so the batch alone settles it
    4-6  pre-large  likewise
    7    small, and large in the batch: it cannot be large while the safety number lasts
    8-9  small, and not large in the batch: it cannot be large

As printed, the algorithm forgets the sets of cases 7 and 8 and so loses frequent ones. Here the
negative border (Thomas et al.) keeps their counts, in place of marking sets to be rescanned.
"""

from collections.abc import Iterable
from math import isqrt
from typing import NamedTuple

import numpy as np

from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.counting import count_sets
from itemstream.mining.history.segments import History
from itemstream.mining.jit import kernel
from itemstream.mining.limits import Limits, TooManySetsError
from itemstream.mining.prefut import candidates, eviction, pairs
from itemstream.mining.prefut.border import count_items, look
from itemstream.mining.prefut.trie import Trie, new_trie
from itemstream.mining.rows import Ints, Longs, Rows
from itemstream.mining.thresholds import Thresholds

# If more sets turn large at once, the next batch will bring some too, whatever is promoted now.
_MANY_CROSSED = 40
# The most transactions that a rescan holds in memory. With more, it reads history for each size.
_MOST_HELD = 200_000
# About the most that it looks up for the sake of sets that are only pre-large.
_LOOKED_UP = 30_000
_MOST_SMALL = 0.35  # A share of the trie.
MOST_NODES_WHILE_YOUNG = 20_000


class TrieState(NamedTuple):
    nodes: int
    border: int
    ranks: int
    to_extend: int
    peak: int
    c: int
    pair_level: int
    is_full: bool


class PreFut:
    """Owns the trie. `border.count_batch` counts in it, and says if a rescan may be needed."""

    def __init__(self, thresholds: Thresholds, limits: Limits, history: History) -> None:
        self._thresholds, self._limits = thresholds, limits
        self.trie, self._triangle = self._new_trie(), np.zeros(0, np.uint16)
        self.rescans = 0
        self._is_young = False
        self._batch = BLOCK  # It falls at once and rises slowly, so that S_l does not swing.
        for rows in history:
            count_items(self.trie, rows.items)

    def state(self) -> TrieState:
        return TrieState(*_state(self.trie))

    def set_young(self, is_young: bool) -> None:
        """A young stream's large batch is mined in bulk sooner than the trie grows very large."""
        if is_young != self._is_young and not self._limits.max_size:
            self._is_young, limits = is_young, self._limits
            nodes = min(limits.max_nodes, MOST_NODES_WHILE_YOUNG) if is_young else limits.max_nodes
            _set_limits(self.trie, nodes, 16 * nodes if is_young else limits.max_border)

    def rescan_if_needed(self, history: History, large: int, batch: int = BLOCK) -> None:
        """Look at the border, and rescan if a set there has the count `large` (case 7), or if a
        leaf has become a generator."""
        trie, self._batch = self.trie, min(batch, self._batch + self._batch // 4 + 1)
        lower = self._thresholds.lower_count(large, history.transactions, self._batch)
        look(trie)
        # Lowering the level reads every pair, so it is kept clear of a threshold that may fall.
        level = min(lower, large - large // 12, pairs.MOST_LEVEL)
        if not level <= self.state().pair_level <= (level + large) // 2:
            pairs.set_pair_level(trie, level)
        items, counts = candidates.border_counts(trie, lower)
        state = self._checked_state()
        if state.peak >= large or state.to_extend:
            lower = max(self._affordable(counts, lower, large, history), state.pair_level)
            own = counts[: len(items)]
            items = items[np.argsort(-own, kind="stable")[: np.count_nonzero(own >= lower)]]
            self._rescan(history, items, lower, large, int(counts[counts >= lower].sum()))

    def evict(self, large: int, transactions: int, batch: int) -> Longs | None:
        """Replace the trie once many of its sets are small. Give then each old rank's new one."""
        old, lower = (
            self.trie,
            self._thresholds.lower_count(large, transactions, min(batch, self._batch)),
        )
        state = self.state()
        if eviction.small_share(old, lower) < _MOST_SMALL or state.nodes < 200:
            return None
        look(old)
        self._checked_state()
        items = eviction.kept_items(old, lower)
        self.trie, self._is_young = self._new_trie(), False
        if len(items) < state.ranks:
            self._triangle = self._triangle[:0]
        pairs.move_to_triangle(self.trie, self._triangle)
        self._make_room_for(len(items))
        return eviction.copy_kept(old, self.trie, items, lower)

    def item_counts(self) -> Longs:
        return _item_counts(self.trie)

    def _affordable(self, counts: Longs, lower: int, large: int, history: History) -> int:
        """Choose how far below `large` to promote, given the border's counts from `lower` up."""
        crossed = counts[counts >= large]
        if len(crossed) > _MANY_CROSSED and self._thresholds.lower is None and self.rescans:
            return large
        room = int(crossed.sum()) + _LOOKED_UP
        if room - _LOOKED_UP >= history.transactions or counts.sum() <= room:
            return lower
        counts = np.sort(counts)[::-1]
        return min(int(counts[np.searchsorted(np.cumsum(counts), room)]) + 1, large)

    def _rescan(self, history: History, items: Ints, lower: int, large: int, holders: int) -> None:
        """Promote the border from `lower` up, then the candidates that this brings, and so on.
        Each of those holds a promoted set, so only the transactions that hold one are read."""
        trie, before = self.trie, self.state()
        self._make_room_for(before.ranks + len(items))
        candidates.add_items(trie, items)
        candidates.promote_border(trie, 1, before.nodes + 1, lower)
        makers, sets, added = self._candidates()
        wanted = Rows.join([Rows(np.arange(len(items) + 1), items), sets])
        self.rescans += len(wanted) > 0
        held: list[Rows] | None = None

        def rows() -> Iterable[Rows]:
            if held is not None:
                return held
            return history if holders >= history.transactions else history.holding(wanted)

        if len(wanted) and min(holders, history.transactions) <= _MOST_HELD:
            held = [Rows.join(list(rows()))]
        if len(items):
            for part in rows():
                from_rank = before.ranks and before.ranks + 1
                candidates.count_new_pairs(trie, part.offsets, part.items, from_rank)
            self._checked_state()
            pairs.list_due_pairs(trie)
            candidates.promote_border(trie, before.nodes + 1, before.nodes + 1 + len(items), lower)
        while len(makers) or self._checked_state().to_extend:
            history.heartbeat()
            counts = count_sets(rows(), sets, added)[1]
            # Pre-large sets must not crowd out the large ones.
            frequent = np.count_nonzero(counts >= large)
            if np.count_nonzero(counts >= lower) > 2 * frequent + 500:
                lower = large
            candidates.add_candidates(trie, makers, added.offsets, added.items, counts, lower)
            makers, sets, added = self._candidates()
        _set_peak(trie, lower - 1)

    def _candidates(self) -> tuple[Ints, Rows, Rows]:
        self._checked_state()
        makers, own_ends, own, added_ends, added = candidates.make_candidates(self.trie)
        self._checked_state()
        return makers, Rows(own_ends, own), Rows(added_ends, added)

    def _make_room_for(self, ranks: int) -> None:
        """The system gives memory to a triangle's spare rows only once they are written to."""
        room = isqrt(32 * self._limits.max_border)  # About as much memory as a full hash table.
        while room * 2 // 3 > ranks + 1:
            room = room * 2 // 3
        if (cells := room * (room - 1) // 2) > len(self._triangle):
            self._triangle = np.zeros(cells, np.uint16)
            pairs.move_to_triangle(self.trie, self._triangle)

    def _new_trie(self) -> Trie:
        limits = self._limits
        return new_trie(limits.max_size or 0, limits.max_nodes, limits.max_border)

    def _checked_state(self) -> TrieState:
        if (state := self.state()).is_full:
            raise TooManySetsError
        return state


@kernel
def _state(trie: Trie) -> tuple[int, int, int, int, int, int, int, bool]:
    sizes = trie.size - 1, trie.border_size, trie.rank_end - 1, trie.to_extend_count
    return *sizes, trie.peak, trie.c, trie.pair_level, trie.is_full


@kernel
def _item_counts(trie: Trie) -> Longs:
    return trie.item_counts.copy()


@kernel
def _set_peak(trie: Trie, peak: int) -> None:
    trie.peak = peak


@kernel
def _set_limits(trie: Trie, nodes: int, border: int) -> None:
    trie.most_nodes, trie.most_border = nodes, border
