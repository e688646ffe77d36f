"""Drives Pre-FUT and the Set-Checking lattice through a change to history."""

import numpy as np

from itemstream.mining.history.segments import History
from itemstream.mining.prefut.rescan import Limits
from itemstream.mining.prefut.updater import PreFut
from itemstream.mining.rows import Family, Flags, Longs, Rows, offsets_of
from itemstream.mining.setcheck.closed import ClosedSets, mine_closed, mine_closed_within_size
from itemstream.mining.setcheck.lattice import Flips, Lattice, Steps
from itemstream.mining.summary import Jump
from itemstream.mining.thresholds import Thresholds

# Each split follows a rescan that ran into the budget, so they are dear.
_MAX_SPLITS = 16


class Model:
    """The mined state of a history, in item numbers."""

    def __init__(self, history: History, thresholds: Thresholds, limits: Limits) -> None:
        """Mine a history in bulk."""
        self.history, self._thresholds, self._limits = history, thresholds, limits
        self.prefut = PreFut(thresholds, limits)
        for rows in history:
            self.prefut.insert(rows)
        self._settle()

    def maximal(self) -> Family:
        return (self.long_patterns or self.lattice).maximal()

    def maximal_count(self) -> int:
        return int(
            np.count_nonzero(
                self.long_patterns.is_maximal if self.long_patterns else self.lattice.f_list
            )
        )

    def insert(self, rows: Rows, replaces: Longs) -> list[Flips | Jump]:
        """Take transactions one at a time for as long as the trie can cover them, then in bulk."""
        journal: list[Flips | Jump] = []
        start, length, splits = 0, len(rows), 0
        while start < len(rows) and self.long_patterns is None:
            length = min(length, self._piece_length(replaces[start:]))
            piece = slice(start, start + length)
            if flips := self._step(rows.span(piece.start, piece.stop), replaces[piece]):
                journal.append(flips)
                start, length = piece.stop, len(rows)
                continue
            length, splits = self._shorter_length(replaces[piece]), splits + 1
            if not length or splits > _MAX_SPLITS:
                break
        if start < len(rows):
            rest, removed = rows.span(start, len(rows)), replaces[start:]
            self.history = self.history.appended(rest)
            self.prefut.insert(rest)
            journal.append(self.retract(removed[removed > 0]))
        return journal

    def retract(self, numbers: Longs) -> Jump:
        before = self.maximal()
        if len(numbers):
            self.prefut.remove(self.history.read(numbers))
            self.history = self.history.without(numbers)
        self._settle()
        return Jump(before, self.maximal())

    def _settle(self) -> None:
        """Seed the lattice afresh. Closed sets are mined only if the trie does not fit."""
        history, prefut, limits = self.history, self.prefut, self._limits
        min_count = self._thresholds.min_count(history.transactions)
        is_whole = prefut.cover(history, min_count)
        self.lattice = Lattice(prefut.trie, prefut.trie.count.copy(), min_count)
        self.long_patterns: ClosedSets | None = None
        if not is_whole and limits.max_size is None:
            self.long_patterns = mine_closed(self.lattice, history, prefut.item_counts, limits)
        elif not is_whole:
            self.long_patterns = mine_closed_within_size(
                prefut.trie, history, prefut.item_counts, min_count, limits
            )

    def _step(self, rows: Rows, replaces: Longs) -> Flips | None:
        """Step through a piece, or change nothing if the sets that it needs do not fit."""
        before, prefut, min_count = self.history, self.prefut, self.lattice.min_count
        is_replacing = replaces > 0
        removed = replaces[is_replacing]
        history = before.appended(rows)
        prefut.insert(rows)
        if len(removed):
            prefut.spend_safety_number()
        if not prefut.cover(history, min_count):
            prefut.remove(rows)
            return None
        if self.lattice.trie is not prefut.trie:
            support_before = prefut.trie.count - prefut.trie.count_nodes(rows)
            self.lattice = Lattice(prefut.trie, support_before, min_count)
        leaving = rows
        if len(removed):
            gone = history.read(removed)
            prefut.remove(gone)
            history = history.without(removed)
            leaving = Rows(gone.offsets[offsets_of(is_replacing)], gone.items)
        rises = self._rises(is_replacing)
        self.history = history
        return self.lattice.take(Steps(rows, leaving, is_replacing, before.last_number + 1, rises))

    def _rises(self, is_replacing: Flags) -> Flags:
        """Flag the coming steps at which the threshold rises."""
        thresholds, transactions = self._thresholds, self.history.transactions
        growing = np.flatnonzero(~is_replacing)
        rises = np.zeros(len(is_replacing), np.bool_)
        passed = range(self.lattice.min_count, thresholds.min_count(transactions + len(growing)))
        ends = np.fromiter(map(thresholds.most_transactions, passed), np.int64)
        rises[growing[ends - transactions]] = True
        return rises

    def _piece_length(self, replaces: Longs) -> int:
        """A piece's sets are those that reach its first threshold with all its inserts and none
        of its removals. Keep that family near the size of the answer."""
        transactions, min_count = self.history.transactions, self.lattice.min_count
        length = len(replaces)
        if self._thresholds.upper:
            room = self._thresholds.most_transactions(min_count + max(min_count // 2, 1))
            length = min(length, room - transactions)
        replacing, most = np.flatnonzero(replaces[:length]), transactions // 8 + 16
        return int(replacing[most]) if len(replacing) > most else length

    def _shorter_length(self, replaces: Longs) -> int:
        """Give the length to try after a piece did not fit, or 0 if its answer is too large."""
        if replaces.any():
            return len(replaces) // 2
        rises = np.flatnonzero(self._rises(replaces > 0))
        return min(len(replaces) // 2, int(rises[len(rises) // 2]) + 1) if len(rises) else 0
