"""A rescan: grow a new trie level by level, reading history only for counts not yet known."""

from dataclasses import dataclass

import numpy as np

from itemstream.mining.history.segments import History
from itemstream.mining.prefut.candidates import UNKNOWN, find_known, link_subsets, trie_gen
from itemstream.mining.prefut.pairs import PairCounts, TooManyPairsError
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Ints, Longs, Rows, offsets_of


@dataclass(frozen=True, slots=True)
class Limits:
    max_itemsets: int
    max_size: int | None = None

    @property
    def max_border(self) -> int:
        """The most pairs, and the most longer border sets, that are counted."""
        return max(32 * self.max_itemsets, 1_000_000)


def rescan(old: Trie, history: History, item_counts: Longs, lower: int, limits: Limits) -> Trie:
    """Give the trie of all itemsets with a count of `lower` or more.

    Each level is sized before it is built. If one does not fit, the trie ends before it and is
    not whole. All counts in `old` must be current.
    """
    return _Rescan(old, history, lower, limits).run(item_counts)


class _Rescan:
    def __init__(self, old: Trie, history: History, lower: int, limits: Limits) -> None:
        self._old, self._history, self._lower, self._limits = old, history, lower, limits

    def run(self, item_counts: Longs) -> Trie:
        items = self._choose_items(item_counts)
        fits = len(items) <= self._limits.max_itemsets
        self._trie = trie = Trie.of_items(items if fits else items[:0], item_counts)
        if not fits:
            return trie
        trie.depth = 1
        self._old_rank = self._old.rank_of.take(items, mode="clip")
        self._old_node = self._old_rank.astype(np.int64)
        first = 0
        while first < len(trie) and trie.depth != self._limits.max_size:
            level_end = len(trie)
            if not (self._add_pairs() if trie.depth == 1 else self._add_longer_sets(first)):
                return trie
            first = level_end
        trie.is_whole = True
        return trie

    def _choose_items(self, item_counts: Longs) -> Ints:
        """Items that stay keep their order, so the old trie can be walked beside the new one."""
        chosen = item_counts >= self._lower
        staying = self._old.items[chosen[self._old.items]]
        chosen[staying] = False
        joining = np.flatnonzero(chosen).astype(np.int32)
        self._first_new_rank = len(staying)
        return np.concatenate([staying, joining[np.argsort(-item_counts[joining], kind="stable")]])

    def _has_room_for(self, nodes: int) -> bool:
        return len(self._trie) + nodes <= self._limits.max_itemsets

    def _add_pairs(self) -> bool:
        trie, old = self._trie, self._old
        pairs = PairCounts(len(trie.items), self._limits.max_border)
        from_rank = 0 if old.pairs is None else self._first_new_rank
        try:
            if old.pairs is not None:
                pairs.carry_over(old.pairs, trie.rank_of.take(old.items, mode="clip"))
            if from_rank < len(trie.items):
                for rows in self._history:
                    pairs.add(rows, trie.rank_of, from_rank=from_rank)
        except TooManyPairsError:
            return False
        trie.pairs = pairs
        if not self._has_room_for(pairs.reaching(self._lower)):
            return False
        level, counts = pairs.track(self._lower)
        self._add_level(level, counts, self._find_in_old(level, old.children))
        return True

    def _add_longer_sets(self, first: int) -> bool:
        trie = self._trie
        room = self._limits.max_border - len(trie.border_count)
        links, children = trie.subsets, trie.children
        candidates = Rows(
            *trie_gen(
                first,
                links.offsets,
                links.items,
                children.offsets,
                children.items,
                len(trie.items),
                room,
            )
        )
        if len(candidates.items) > room:
            return False
        old_child = self._find_in_old(candidates, self._old.children)
        counts = self._count(candidates, old_child)
        joins = counts >= self._lower
        fits = self._has_room_for(int(joins.sum()))
        # A level that does not fit stays as border, so that its counts tell when it does.
        joins &= fits
        small = candidates.keep_items(~joins)
        trie.border = Rows(
            trie.border.offsets + small.offsets, np.concatenate([trie.border.items, small.items])
        )
        trie.border_count = np.concatenate([trie.border_count, counts[~joins]])
        if fits:
            self._add_level(candidates.keep_items(joins), counts[joins], old_child[joins])
        return fits

    def _find_in_old(self, sets: Rows, old: Rows) -> Longs:
        return find_known(
            sets.offsets, sets.items, self._old_node, self._old_rank, old.offsets, old.items
        )

    def _count(self, candidates: Rows, old_child: Longs) -> Longs:
        old = self._old
        old_border = self._find_in_old(candidates, old.border)
        counts = np.zeros(len(candidates.items), np.int64)
        was_tracked, was_border = old_child != UNKNOWN, old_border != UNKNOWN
        counts[was_tracked] = old.count[len(old.items) + old_child[was_tracked]]
        counts[was_border] = old.border_count[old_border[was_border]]
        is_new = ~(was_tracked | was_border)
        if is_new.any():
            new = candidates.keep_items(is_new)
            counts[is_new] = sum(self._trie.count_extensions(rows, new) for rows in self._history)
        return counts

    def _add_level(self, level: Rows, counts: Longs, old_child: Longs) -> None:
        """Add nodes. `level` has a row of new children for each node so far."""
        trie, added = self._trie, len(counts)
        trie.depth += 1
        parents = np.repeat(np.arange(len(trie), dtype=np.int32), level.lengths)
        subsets, children = trie.subsets, trie.children
        links = link_subsets(
            parents,
            level.items,
            trie.depth,
            subsets.offsets,
            subsets.items,
            children.offsets,
            children.items,
            len(trie.items),
        )
        trie.subsets = Rows.join([subsets, Rows(offsets_of(np.full(added, trie.depth)), links)])
        trie.child_starts = _with_empty_rows(trie.child_starts + level.offsets, added)
        trie.border = Rows(_with_empty_rows(trie.border.offsets, added), trie.border.items)
        trie.parent = np.concatenate([trie.parent, parents])
        trie.label = np.concatenate([trie.label, level.items])
        trie.count = np.concatenate([trie.count, counts])
        old_nodes = np.where(old_child == UNKNOWN, UNKNOWN, old_child + len(self._old.items))
        self._old_node = np.concatenate([self._old_node, old_nodes])


def _with_empty_rows(offsets: Longs, rows: int) -> Longs:
    return np.concatenate([offsets, np.full(rows, offsets[-1])])
