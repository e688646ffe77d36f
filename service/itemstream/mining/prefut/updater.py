"""Pre-FUT (Le, Vo, Hong, Le and Hwang): keep the frequent itemsets current, batch by batch.

The paper's nine cases class a set as large, pre-large or small, in history and then in the batch:

    1-3  large      the trie has its count, so the batch alone settles it
    4-6  pre-large  likewise
    7    small, and large in the batch: it cannot be large while the safety number lasts
    8-9  small, and not large in the batch: it cannot be large

As printed, the algorithm forgets the sets of cases 7 and 8 and so loses frequent ones. Here the
negative border keeps their counts, and a rescan leaves every untracked set below S_l.
"""

from fractions import Fraction

import numpy as np

from itemstream.mining.counting import BLOCK, count_items
from itemstream.mining.history.segments import History
from itemstream.mining.prefut.lower_threshold import LowerThreshold
from itemstream.mining.prefut.pairs import TooManyPairsError
from itemstream.mining.prefut.rescan import Limits, rescan
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Longs, Rows
from itemstream.mining.thresholds import Thresholds

SPENT = -1


def safety_number(upper: Fraction, lower: Fraction, d: int) -> int:
    """Give f: how many transactions can follow `d` before a set below S_l can reach S_u."""
    return max((upper - lower) * d // (1 - upper), 0) if upper < 1 else 0


class PreFut:
    """Counts every tracked set. `cover` then makes sure that no frequent one is untracked."""

    def __init__(self, thresholds: Thresholds, limits: Limits) -> None:
        self._thresholds, self._limits = thresholds, limits
        self._lower = LowerThreshold(thresholds, limits.max_itemsets)
        self.item_counts: Longs = np.zeros(0, np.int64)
        self.trie = Trie.of_items(np.empty(0, np.int32), self.item_counts)
        self.rescans = 0
        self.f = SPENT  # The safety number, as of the last look at the border.
        self.c = 0  # Transactions inserted since then.
        self._awaiting_border: list[Rows] = []
        self._awaiting = 0
        self._border_peak = 0  # No untracked set has a higher count, once nothing awaits.
        self._lower_count = 1

    def insert(self, rows: Rows) -> None:
        self._count_cases_1_to_6(rows, 1)
        self.c += len(rows)
        # The border is only needed once the safety number is spent, so small batches wait and
        # are counted together.
        self._awaiting_border.append(rows)
        self._awaiting += len(rows)
        if self._awaiting >= BLOCK or len(self._awaiting_border) >= 64:
            self._catch_up_border()

    def remove(self, rows: Rows) -> None:
        self._catch_up_border()
        self._count_cases_1_to_6(rows, -1)
        self._count_cases_7_to_9(rows, -1)
        self.spend_safety_number()

    def spend_safety_number(self) -> None:
        """It rests on the threshold rising with every insert, which removals break."""
        self.f = SPENT

    def cover(self, history: History, min_count: int) -> bool:
        """Track every set that was frequent at some time in the last batch, whose lowest
        threshold was `min_count`. Say whether they all fit."""
        if self.c <= self.f:
            return True
        self._catch_up_border()
        if not self.trie.is_whole or self._case_7_reached(min_count) or self._is_mostly_small():
            self._rescan(history, min_count)
        self.c = 0
        self.f = self._renewed_safety_number(history.transactions) if self.trie.is_whole else SPENT
        return self.trie.is_whole

    def _count_cases_1_to_6(self, rows: Rows, sign: int) -> None:
        needed = int(rows.items.max(initial=-1)) + 1
        if needed > len(self.item_counts):
            more = np.zeros(needed + needed // 4 - len(self.item_counts), np.int64)
            self.item_counts = np.concatenate([self.item_counts, more])
        peak = count_items(rows.items, self.trie.rank_of, self.item_counts, sign)
        self._border_peak = max(self._border_peak, peak)
        trie, singles = self.trie, len(self.trie.items)
        trie.count[:singles] = self.item_counts[trie.items]
        if len(trie) > singles:
            trie.count[singles:] += sign * trie.count_extensions(rows, trie.children)

    def _catch_up_border(self) -> None:
        if self._awaiting_border:
            self._count_cases_7_to_9(Rows.join(self._awaiting_border), 1)
            self._awaiting_border, self._awaiting = [], 0

    def _count_cases_7_to_9(self, rows: Rows, sign: int) -> None:
        trie = self.trie
        if len(trie.border_count):
            trie.border_count += sign * trie.count_extensions(rows, trie.border)
            self._border_peak = max(self._border_peak, int(trie.border_count.max()))
        if trie.pairs is not None:
            try:
                self._border_peak = max(self._border_peak, trie.pairs.add(rows, trie.rank_of, sign))
            except TooManyPairsError:
                trie.pairs, trie.is_whole, self.f = None, False, SPENT

    def _case_7_reached(self, min_count: int) -> bool:
        """Every untracked set has a subset in the border, so the border's peak answers for all."""
        if self._border_peak >= min_count:
            self._measure_border_peak()  # Removals may have lowered it.
        return self._border_peak >= min_count

    def _measure_border_peak(self) -> None:
        trie = self.trie
        untracked = self.item_counts.copy()
        untracked[trie.items] = 0
        self._border_peak = max(
            int(untracked.max(initial=0)),
            int(trie.border_count.max(initial=0)),
            0 if trie.pairs is None else trie.pairs.peak(),
        )

    def _is_mostly_small(self) -> bool:
        """Sets that turned small (cases 3 and 6) stay until evicting them is worth a rescan."""
        small = int(np.count_nonzero(self.trie.count < self._lower_count))
        return small > len(self.trie) // 2 + 100

    def _rescan(self, history: History, min_count: int) -> None:
        old = self.trie
        for lower in self._lower.attempts(min_count, history.transactions):
            self.trie = rescan(old, history, self.item_counts, lower, self._limits)
            if self.trie.is_whole:
                self._lower.adapt(self.trie.count, min_count, history.transactions)
                break
            if self.trie.depth > old.depth:
                old = self.trie
        self.rescans += 1
        self._measure_border_peak()

    def _renewed_safety_number(self, d: int) -> int:
        thresholds = self._thresholds
        self._lower_count = self._lower.count(thresholds.min_count(d), d)
        # Any S_l above the border's peak gives a true f. The peak itself gives the largest.
        lower = Fraction(self._border_peak + 1, max(d, 1))
        if thresholds.lower is not None and self._border_peak < thresholds.lower * d:
            lower = thresholds.lower
        until_floor = thresholds.floor - 1 - self._border_peak
        return max(safety_number(thresholds.upper, lower, d), until_floor)
