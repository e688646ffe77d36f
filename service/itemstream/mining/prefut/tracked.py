"""Everything that Pre-FUT counts: the items, their pairs, and the trie with its border."""

from dataclasses import dataclass

import numpy as np

from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.counting import count_items, ranked
from itemstream.mining.limits import Limits
from itemstream.mining.prefut.extensions import Extensions
from itemstream.mining.prefut.pairs import MOST_LEVEL, PairCounts, Pairs, TooManyPairsError
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Flags, Ints, Longs, Rows


@dataclass(slots=True, eq=False)
class Cut:
    """The trie stops at `depth`. Some sets of the next size have at least these `counts`, less
    `removed`. While enough of them are frequent, that size still does not fit."""

    depth: int
    counts: Longs  # Rising.
    removed: int = 0


class Tracked:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.item_counts: Longs = np.zeros(0, np.int64)
        self.trie = Trie()
        self.pairs: PairCounts | None = None
        self.cut: Cut | None = None
        self._item_peak = 0  # No untracked item has a higher count.
        self._awaiting_pairs: list[Rows] = []
        self._pairs_when_pruned = 0

    def items_only(self) -> "Tracked":
        """Give one that has counted the same rows, with its trie cut before the first size."""
        other = Tracked(self.limits)
        other.item_counts, other._item_peak = self.item_counts, int(self.item_counts.max(initial=0))
        other.cut_at(0)
        return other

    @property
    def depth(self) -> int | None:
        """The size past which no set is counted."""
        return self.cut.depth if self.cut else self.limits.max_size

    def insert(self, rows: Rows) -> None:
        rows = self._count(rows, 1)
        if self.pairs:
            # Pairs are only needed once the safety number is spent, so small batches wait and
            # are counted together.
            self._awaiting_pairs.append(rows)
            if sum(map(len, self._awaiting_pairs)) >= BLOCK or len(self._awaiting_pairs) >= 64:
                self.catch_up()

    def remove(self, rows: Rows) -> None:
        self.catch_up()
        before = self.trie.counts
        ranks = self._count(rows, -1)
        if self.pairs:
            self.pairs.remove(ranks)
        if self.cut:
            lost = (before - self.trie.counts)[self.trie.sizes == self.cut.depth]
            self.cut.removed += int(lost.max(initial=0)) if self.cut.depth else len(rows)

    def catch_up(self) -> None:
        waiting, self._awaiting_pairs = self._awaiting_pairs, []
        if waiting and self.pairs:
            ranks, most = len(self.trie.items), self.most_pairs(self.pairs.level)
            try:
                self._list(self.pairs.add([Rows.join(waiting)], ranks, 0, most))
            except TooManyPairsError:
                self.cut_at(1)

    def most_pairs(self, level: int) -> int:
        """Say how many pairs may reach a level at once, if it is to stand for the threshold."""
        return self.limits.max_itemsets if level < MOST_LEVEL else self.limits.max_border

    def watch_pairs(self, lower: int, min_count: int) -> None:
        """Have the trie's border list the pairs from about `lower` up, and all frequent ones.

        Lowering the level reads every pair, so it is kept clear of a threshold that may fall.
        """
        pairs, level = self.pairs, min(lower, min_count - min_count // 12)
        if pairs and not level <= pairs.level <= min_count:
            self._list(pairs.move_level(level))

    def as_extensions(self, pairs: Pairs) -> Extensions:
        return Extensions(self.trie.singles[pairs.high], pairs.low, pairs.counts)

    def untracked_items(self, count: int) -> Ints:
        items = np.flatnonzero(self.item_counts >= count).astype(np.int32)
        return items[self.trie.rank_of.take(items, mode="clip") < 0]

    def border_from(self, lower: int) -> tuple[Ints, Longs]:
        """Give the untracked items that reach a count, and the places of such border sets."""
        items = np.empty(0, np.int32)
        if self._item_peak >= lower and self.depth != 0:
            items = self.untracked_items(lower)
            self._item_peak = int(self.item_counts[items].max(initial=lower - 1))
        return items, self.trie.border.reaching(lower)

    def evict_if_worthwhile(self, lower: int) -> None:
        """Sets that turned small (cases 3 and 6) stay until they are a good part of the trie."""
        trie = self.trie
        kept = trie.counts >= lower
        small = len(trie) - np.count_nonzero(kept)
        listed = self.pairs.reported if self.pairs else 0
        if small <= len(trie) // 3 + 100 and listed <= 2 * max(self._pairs_when_pruned, len(trie)):
            return
        # Closing up the ranks copies all pair counts, so small items wait for many more of them.
        if np.count_nonzero(kept[trie.singles]) > len(trie.singles) * 2 // 3:
            kept[trie.singles] = True
        if np.count_nonzero(~kept) > len(trie) // 4 or listed > 2 * len(trie):
            self.prune(kept)

    def cut_at(self, depth: int, counts: Longs | None = None) -> None:
        self.cut = Cut(depth, np.empty(0, np.int64) if counts is None else np.sort(counts))
        if depth < 2:
            self.pairs = None
        trie = self.trie
        if (trie.sizes > depth).any() or trie.border.sizes[trie.sizes == depth].any():
            self.prune(trie.sizes <= depth)

    def prune(self, kept: Flags) -> None:
        old, pairs = self.trie, self.pairs
        self.trie = old.pruned(kept, pairs.level if pairs else 0, self.depth)
        evicted_peak = int(old.counts[~kept].max(initial=0))
        self._item_peak = max(self._item_peak, evicted_peak)
        if self.cut and (~kept & (old.sizes <= self.cut.depth)).any():
            # Removals from the supersets of evicted sets would go unseen.
            self.cut.counts = self.cut.counts[self.cut.counts - self.cut.removed > evicted_peak]
        if pairs:
            pairs.prune(kept[old.singles], *self.trie.pairs())
            self._pairs_when_pruned = pairs.reported

    def _list(self, pairs: Pairs) -> None:
        if len(pairs.counts):
            self.trie.border.add(self.as_extensions(pairs))

    def _count(self, rows: Rows, sign: int) -> Rows:
        """Count all but the unlisted pairs. Give the rows in ranks."""
        needed = int(rows.items.max(initial=-1)) + 1
        if needed > len(self.item_counts):
            more = np.zeros(needed + needed // 4 - len(self.item_counts), np.int64)
            self.item_counts = np.concatenate([self.item_counts, more])
        peak = count_items(rows.items, self.trie.rank_of, self.item_counts, sign)
        self._item_peak = max(self._item_peak, peak)
        ranks = ranked(rows, self.trie.rank_of, 1)
        self.trie.count(ranks, sign)
        return ranks
