"""Chooses Pre-FUT's S_l. A lower one makes rescans rarer and the trie larger."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from itemstream.mining.rows import Longs
from itemstream.mining.thresholds import Thresholds

# Shares of the widest gap between S_u and S_l, in the order in which they give way.
_SHARES = (1.0, 0.5, 0.25, 0.1, 0.0)
_NO_GAP = len(_SHARES) - 1


class LowerThreshold:
    """Works in counts. It changes what mining costs, never what it finds."""

    def __init__(self, thresholds: Thresholds, max_itemsets: int) -> None:
        self._thresholds, self._max_itemsets = thresholds, max_itemsets
        self._step = 0

    def count(self, min_count: int, transactions: int) -> int:
        return self._count_at(self._step, min_count, transactions)

    def attempts(self, min_count: int, transactions: int) -> Iterator[int]:
        """Give rising counts to try until the trie fits. The last is `min_count` itself."""
        tried = 0
        for step in (self._step, max(self._step, _NO_GAP - 1), _NO_GAP):
            count = self._count_at(step, min_count, transactions)
            if count > tried:
                self._step, tried = step, count
                yield count

    def adapt(self, tracked: Longs, min_count: int, transactions: int) -> None:
        """Pick the next rescan's gap from the counts of the sets that this one tracks."""
        room = 0.8 * self._max_itemsets
        if self._thresholds.lower is None:
            room = min(room, 4 * int(np.count_nonzero(tracked >= min_count)) + 10_000)
            if len(tracked) > room and self._step < _NO_GAP - 1:
                self._step += 1
                return
        if self._step > 0:
            now = self.count(min_count, transactions)
            widening = now - self._count_at(self._step - 1, min_count, transactions)
            # The family grows about as fast below this count as it does just above.
            growth = len(tracked) / max(int(np.count_nonzero(tracked >= now + widening)), 1)
            if len(tracked) * growth <= room:
                self._step -= 1

    def _count_at(self, step: int, min_count: int, transactions: int) -> int:
        upper, lower = self._thresholds.upper, self._thresholds.lower
        if lower is None:
            # Counts near 100% vary less, and the family below them grows faster.
            widest = min_count * (1 - float(upper)) / 5
        else:
            widest = max(min_count - ceil(lower * transactions), 0)
        return max(min_count - round(widest * _SHARES[step]), 1)
