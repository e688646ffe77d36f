"""A history and its answer, in item numbers. It steps while the sets fit, or mines in bulk."""

from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np

from itemstream.mining.answer import Answer, Maximal, expand, list_from_history
from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.bulk.closed import mine_closed
from itemstream.mining.bulk.top_k import find_threshold
from itemstream.mining.history.segments import History
from itemstream.mining.incremental import Incremental
from itemstream.mining.limits import Limits, TooManySetsError
from itemstream.mining.prefut.updater import MOST_NODES_WHILE_YOUNG
from itemstream.mining.rows import ClosedSets, Family, Longs, Rows
from itemstream.mining.summary import Jump, Work
from itemstream.mining.thresholds import DEFAULT_MAX_ITEMSETS, Thresholds

# Up to here a threshold is still low, and a large batch can change most of a great many sets.
_YOUNG = 8 * BLOCK
_MOST_UNWRITTEN = 256  # Batches.
_LONGEST_WAIT = 32  # Updates between tries at a trie that did not fit.
_NO_SETS = ClosedSets(Family(Rows.join([]), np.zeros(0, np.int64)), np.zeros(0, np.bool_), 0)


class Model:
    def __init__(self, history: History, thresholds: Thresholds, limits: Limits) -> None:
        self._thresholds, self._limits = thresholds, limits
        self.history = history
        self.is_mined = False
        self.incremental: Incremental | None = None
        self._mined = _NO_SETS  # While there is no `incremental`.
        self._raised: Answer | None = None  # The answer, if those had to stop at a higher count.
        self._wait = self._longest_wait = 0

    def mined(self) -> "Model":
        """Until this is called, history may be set freely, and there is no answer."""
        if not self.is_mined and not self._build(self.transactions <= _YOUNG):
            self._mine_in_bulk()
        self.is_mined = True
        return self

    @property
    def history(self) -> History:
        if self._unwritten:
            self.history = self._history.appended(Rows.join(self._unwritten))
        return self._history

    @history.setter
    def history(self, history: History) -> None:
        self._history = history
        self._unwritten: list[Rows] = []  # Appending each small batch would cost more than it does.
        self.transactions, self.last_number = history.transactions, history.last_number

    def answer(self) -> Answer:
        if self.incremental:
            return self.incremental.answer()
        return self._raised or expand(self._mined, self._limits)

    def totals(self) -> tuple[int, Maximal | int]:
        """Give the number of maximal sets, and that of frequent sets or the means to count them."""
        if self.incremental:
            return self.incremental.tallies.maximal, self.incremental.maximal
        sets, raised = self._mined.maximal().sets, self._raised
        return len(sets), len(raised.frequent) if raised else Maximal(sets, (), self._limits)

    @property
    def item_counts(self) -> Longs:
        return self.incremental.prefut.item_counts() if self.incremental else self._counts

    def insert(self, rows: Rows, replaces: Longs | None) -> Work:
        work, start, count, last_number = Work(), 0, len(rows), self.last_number
        is_young = self.transactions < min(8 * count, _YOUNG)
        if count and (self.incremental or self._resume(is_young)):
            try:
                while start < count:
                    start = self._step(rows, replaces, start, work)
                return work
            except TooManySetsError:
                start = self.last_number - last_number
        if count:
            history = self.history.appended(rows.span(start, count))
            if replaces is not None:
                history = history.without(replaces[start:][replaces[start:] > 0])
            self._jump_to(history, work)
        return work

    def move_to(self, history: History, gone: Rows) -> Work:
        """Go, in one step, to a history that lacks some transactions."""
        work = Work()
        if self.incremental and len(gone) <= max(history.transactions, BLOCK):
            rescans = self.incremental.prefut.rescans
            with suppress(TooManySetsError):
                self.incremental.journal = work.flips
                self.incremental.remove(gone)
                self.incremental.prefut.set_young(False)
                self.incremental.settle(history, 0)
                self.history, work.rescans = history, self.incremental.prefut.rescans - rescans
                return work
        self._jump_to(history, work)
        return work

    def _step(self, rows: Rows, replaces: Longs | None, start: int, work: Work) -> int:
        """Take one block of the rows, or part of it. Give where the next begins."""
        live, count, transactions = self.incremental, len(rows), self.transactions
        assert live
        live.journal, rescans = work.flips, live.prefut.rescans
        live.prefut.set_young(transactions < min(8 * count, _YOUNG))
        stop = count
        if count > 1:
            self._history.heartbeat()
            stop = min(count, start + live.block_length(transactions, replaces is not None))
        block, appended, leaving = rows.span(start, stop), None, None

        def with_block() -> History:
            nonlocal appended
            appended = appended or self.history.appended(block)
            return appended

        if replaces is not None and (is_replacing := replaces[start:stop] > 0).any():
            leaving = with_block().read(replaces[start:stop][is_replacing]), is_replacing
        done, is_settled, looked = live.insert(
            block, leaving, transactions, self.last_number, with_block
        )
        if appended and start + done == stop:
            self.history = appended
        else:
            self._append(block.span(0, done))
        if replaces is not None and leaving:
            gone = replaces[start : start + done]
            self.history = self.history.without(gone[gone > 0])
        if not is_settled:
            live.settle(self.history, self.last_number)
        work.rescans += live.prefut.rescans - rescans
        work.looks, work.looks_saved = work.looks + looked, work.looks_saved + (not looked)
        return start + done

    def _append(self, rows: Rows) -> None:
        self._unwritten.append(rows)
        count = len(rows)
        self.transactions, self.last_number = self.transactions + count, self.last_number + count
        unwritten = self.last_number - self._history.last_number
        if len(self._unwritten) >= _MOST_UNWRITTEN or unwritten >= BLOCK // 2:
            self.history = self.history

    def _jump_to(self, history: History, work: Work) -> None:
        live, self.incremental, self.history = self.incremental, None, history
        before = live.closed_sets() if live else self._mined
        may_fit = live and (history.transactions > _YOUNG or self._limits.max_size)
        if not (may_fit and self._build(False)):
            self._mine_in_bulk()
        after = self.incremental.closed_sets() if self.incremental else self._mined
        work.jump = Jump(before.maximal(), after.maximal())
        work.rescans += 1

    def _resume(self, is_young: bool) -> bool:
        """Go back from mining in bulk, if the trie may fit now. Failures wait ever longer."""
        mined, self._wait = self._mined, self._wait - 1
        is_too_large = is_young and 2 * len(mined.family) > MOST_NODES_WHILE_YOUNG
        if is_too_large or self._wait > 0 or self._raised:
            return False
        if self._build(is_young, mined.min_count):
            self._wait = self._longest_wait = 0
        elif not is_young:
            self._wait = self._longest_wait = min(2 * self._longest_wait + 2, _LONGEST_WAIT)
        return self.incremental is not None

    def _build(self, is_young: bool, level: int = 0) -> bool:
        with suppress(TooManySetsError):
            arguments = self.history, self._thresholds, self._limits, is_young, level
            self.incremental, self._mined = Incremental(*arguments), _NO_SETS
        return self.incremental is not None

    def _mine_in_bulk(self) -> None:
        history, thresholds, limits = self.history, self._thresholds, self._limits
        self._counts = counts = history.item_counts()
        min_count = thresholds.min_count(history.transactions)
        if top_k := thresholds.top_k:
            roomy = Limits(max(DEFAULT_MAX_ITEMSETS, 4 * top_k), limits.max_size)
            if limits.max_size and limits.max_itemsets < roomy.max_itemsets:
                # The search meets closed sets of every size, which can be far more than these.
                min_count = Model(history, thresholds, roomy).mined().answer().min_count
            else:
                min_count = find_threshold(history, counts, min_count, top_k, limits.max_size)
        mine = self._mine_within_size if limits.max_size else partial(mine_closed, history, counts)
        closed = mine(min_count, limits)
        self._mined, self._raised = closed, None
        if closed.min_count > min_count:
            self._raised = list_from_history(closed, Rows.join(list(history)), min_count, limits)

    def _mine_within_size(self, min_count: int, limits: Limits) -> ClosedSets:
        """Under a size limit every frequent set of that size is closed, so closing saves little:
        raise the threshold by quarters until all frequent sets fit."""
        while True:
            with suppress(TooManySetsError):
                fixed = Thresholds(Fraction(0), min_count, Fraction(1))
                return Incremental(self.history, fixed, limits).closed_sets()
            min_count += min_count // 4 + 1
