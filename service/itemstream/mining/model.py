"""Drives Pre-FUT and Set-Checking through a change to history."""

import numpy as np

from itemstream.mining.answer import Answer
from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.prefut.updater import PreFut
from itemstream.mining.rows import Flags, Longs, Rows, offsets_of
from itemstream.mining.setcheck.closed import ClosedSets, mine_closed
from itemstream.mining.setcheck.f_list import Flips, Steps, find_flips
from itemstream.mining.setcheck.long_patterns import LongPatterns
from itemstream.mining.summary import Jump
from itemstream.mining.thresholds import Thresholds

# Linking closed sets takes time by the square of their number, and a step by their number.
_MOST_NODES = 50_000
_MOST_NODES_WHILE_YOUNG = 4000
_NO_ROWS = Rows.join([])


class Model:
    """The mined state of a history, in item numbers."""

    def __init__(self, history: History, thresholds: Thresholds, limits: Limits) -> None:
        """Mine a history in bulk."""
        self.history, self._thresholds, self._limits = history, thresholds, limits
        self.prefut = PreFut(thresholds, limits)
        self._long: LongPatterns | None = None
        for rows in history:
            self.prefut.insert(rows)
        self._settle()

    def insert(self, rows: Rows, replaces: Longs) -> list[Flips | Jump]:
        """Take transactions one at a time for as long as their sets fit, then in bulk."""
        journal: list[Flips | Jump] = []
        # A batch that is a large part of history changes too much for steps to be cheap.
        is_young = 8 * len(rows) > self.history.transactions
        most_nodes = _MOST_NODES_WHILE_YOUNG if is_young else _MOST_NODES
        start = 0
        while start < len(rows):
            before, stop = self.answer, start
            if self._can_step(most_nodes):
                stop += self._piece_length(replaces[start:])
                if flips := self._step(rows.span(start, stop), replaces[start:stop], most_nodes):
                    journal += flips
                    start = stop
                    continue
            self._long = None
            if stop < len(rows):
                self._add(rows.span(stop, len(rows)))
            self._remove(replaces[start:][replaces[start:] > 0])
            # Inserts only add to the closed sets, so a threshold that was raised cannot fall.
            self._settle(0 if replaces[start:].any() else before.closed_min_count)
            return [*journal, self.answer.jump_from(before, False)]
        if len(rows) and self.prefut.tracked.cut:
            before = self.answer
            self._settle()
            if self.answer.is_raised:
                journal.append(self.answer.jump_from(before, False))
        return journal

    def retract(self, numbers: Longs) -> Jump:
        before, tracked = self.answer, self.prefut.tracked
        trie, was_whole = tracked.trie, not tracked.cut
        self._remove(numbers)
        self._settle()
        return self.answer.jump_from(before, was_whole and not tracked.cut and trie is tracked.trie)

    def _add(self, rows: Rows) -> None:
        self.history = self.history.appended(rows)
        self.prefut.insert(rows)
        if self._long and (self._outruns_gap(rows) or not self._long.insert(rows)):
            self._long = None

    def _remove(self, numbers: Longs, rows: Rows | None = None) -> None:
        if len(numbers):
            rows = rows or self.history.read(numbers)
            self.history = self.history.without(numbers)
            self.prefut.remove(rows)
            if self._long:
                self._long.lattice.remove(rows)

    def _settle(self, least_closed: int = 0) -> None:
        """Find the answer now. Closed sets are mined only if neither trie nor lattice has them."""
        tracked, limits = self.prefut.tracked, self._limits
        min_count = self._thresholds.min_count(self.history.transactions)
        self._cover(min_count)
        if self._long or not tracked.cut:
            self.answer = self._answer(min_count)
            if not self._long or self.answer.closed_sets_fit(limits):
                return
        self._long = None
        if limits.max_size is None:
            mined = mine_closed(tracked, self.history, max(min_count, least_closed))
        else:
            mined = self._mine_within_size(min_count)
        self.answer = Answer(tracked.trie.nodes(), min_count, tracked.depth or 0, mined=mined)

    def _cover(self, min_count: int) -> None:
        """Have the trie cover this count, and drop a lattice that does not, or is not needed."""
        tracked = self.prefut.tracked
        self.prefut.cover(self.history, min_count)
        if self._long and not (tracked.cut and self._long.cover(tracked, min_count)):
            self._long = None

    def _answer(self, min_count: int) -> Answer:
        tracked, lattice = self.prefut.tracked, self._long.lattice.nodes() if self._long else None
        return Answer(tracked.trie.nodes(), min_count, tracked.depth or 0, lattice)

    def _mine_within_size(self, min_count: int) -> ClosedSets:
        """Under a size limit every frequent set of that size is closed, so closing saves little:
        raise the threshold by quarters until a whole trie fits."""
        prefut = PreFut(self._thresholds, self._limits)
        prefut.tracked = self.prefut.tracked.items_only()
        while prefut.tracked.cut:
            min_count += min_count // 4 + 1
            prefut.cover(self.history, min_count)
        nodes = prefut.tracked.trie.nodes()
        closed = np.flatnonzero(nodes.is_closed(min_count))
        return ClosedSets(nodes.family(closed), nodes.is_maximal(min_count)[closed], min_count)

    def _can_step(self, most_nodes: int) -> bool:
        mined = self.answer.mined
        if mined is None:
            return True
        long_sets = np.count_nonzero(mined.family.sets.lengths >= self.answer.depth)
        return not self.answer.is_raised and bool(long_sets <= most_nodes * 3 // 4)

    def _step(self, rows: Rows, replaces: Longs, most_nodes: int) -> list[Flips] | None:
        """Step through a piece. If the sets that it needs do not fit, only add its rows."""
        before, tracked, is_replacing = self.answer, self.prefut.tracked, replaces > 0
        trie, long, removed = tracked.trie, self._long, replaces[is_replacing]
        first_number, rises = self.history.last_number + 1, self._rises(is_replacing)
        self._add(rows)
        if len(removed):
            self.prefut.spend_safety_number()
        self._cover(before.min_count)
        if tracked.cut and not self._long and not self._seed(before.min_count, rows, most_nodes):
            return None
        gone = self.history.read(removed) if len(removed) else _NO_ROWS
        leaving = Rows(gone.offsets[offsets_of(is_replacing)], gone.items)
        steps = Steps(rows, leaving, first_number, before.min_count, rises)
        peak = self._answer(before.min_count)
        self._remove(removed, gone)
        self.answer = after = self._answer(steps.last_min_count)

        earlier = before.tracked if trie is tracked.trie else None
        depth = peak.depth if tracked.cut else None
        flips = [find_flips(earlier, peak.tracked, after.tracked, steps, depth)]
        if peak.lattice is not None and after.lattice is not None:
            earlier = before.lattice if long is self._long else None
            flips.append(find_flips(earlier, peak.lattice, after.lattice, steps))
        return flips

    def _seed(self, min_count: int, piece: Rows, most_nodes: int) -> bool:
        if self._limits.max_size is None:
            history = self.history
            lower = min_count if self._outruns_gap(piece) else min_count - min_count // 5
            self._long = LongPatterns.seed(
                self.prefut.tracked, history, min_count, lower, most_nodes
            )
        return self._long is not None

    def _outruns_gap(self, rows: Rows) -> bool:
        """So large a part of history would use up the gap below a lattice's threshold at once."""
        return 16 * len(rows) > self.history.transactions

    def _rises(self, is_replacing: Flags) -> Longs:
        """Give the coming steps at which the threshold rises."""
        thresholds, transactions = self._thresholds, self.history.transactions
        growing = np.flatnonzero(~is_replacing)
        passed = range(self.answer.min_count, thresholds.min_count(transactions + len(growing)))
        ends = np.fromiter(map(thresholds.most_transactions, passed), np.int64)
        return growing[ends - transactions]

    def _piece_length(self, replaces: Longs) -> int:
        """A piece's sets are those that reach its first threshold with all its inserts and none
        of its removals. Keep that family near the size of the answer."""
        transactions, min_count = self.history.transactions, self.answer.min_count
        length = min(len(replaces), BLOCK)
        if self._thresholds.upper:
            room = self._thresholds.most_transactions(min_count + max(min_count // 2, 1))
            length = min(length, room - transactions)
        replacing, most = np.flatnonzero(replaces[:length]), transactions // 8 + 16
        return int(replacing[most]) if len(replacing) > most else length
