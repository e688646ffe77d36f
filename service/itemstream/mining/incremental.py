"""Both papers at work: Pre-FUT counts a block, and Set-Checking steps through it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from itemstream.mining.answer import Answer, Maximal, expand
from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.bulk.top_k import estimate
from itemstream.mining.history.segments import History
from itemstream.mining.jit import kernel
from itemstream.mining.limits import Limits, TooManySetsError
from itemstream.mining.prefut.blocks import Signs
from itemstream.mining.prefut.border import count_batch
from itemstream.mining.prefut.updater import PreFut
from itemstream.mining.rows import ClosedSets, Family, Flags, Longs, Rows
from itemstream.mining.setcheck import closures, f_list, relations, steps
from itemstream.mining.setcheck.f_list import Flips
from itemstream.mining.setcheck.lattice import Lattice, initialise
from itemstream.mining.thresholds import Thresholds

_COMING, _GOING = np.ones(BLOCK, np.int8), np.full(BLOCK, -1, np.int8)
_MOST_FLIPS = 32  # Blocks whose flips `maximal` holds, before it is read from the lattice again.


class Tallies(NamedTuple):
    level: int
    threshold: int
    frequent: int
    closed: int
    closed_items: int
    maximal: int
    flips: int


class Incremental:
    """The trie and the lattice of one history. Any method may raise TooManySetsError."""

    def __init__(
        self,
        history: History,
        thresholds: Thresholds,
        limits: Limits,
        is_young: bool = False,
        level: int = 0,
    ) -> None:
        """`level` is the threshold, if that is known."""
        self._thresholds, self._limits = thresholds, limits
        self.prefut = PreFut(thresholds, limits, history)
        self.prefut.set_young(is_young)
        self.journal: list[Flips] = []
        self.maximal, self._flipped = Maximal(Rows.join([]), (), limits), 0
        self._floor, self._same_floor = 0, range(0)  # The numbers of transactions that give it.
        floor = thresholds.min_count(history.transactions)
        if thresholds.top_k and not level:
            level = estimate(history, self.prefut.item_counts(), floor, thresholds.top_k)
        level = max(level, floor)
        self.prefut.rescan_if_needed(history, level)
        self._lattice = Lattice()
        actions = np.array([relations.ACTIONS[each] for each in relations.Relation])
        initialise(self._lattice, actions, level, thresholds.top_k or 0)
        self._lower_level(level)
        self.settle(history, 0)
        self.journal.clear()
        self._evict(history.transactions, BLOCK)

    def block_length(self, transactions: int, is_replacing: bool) -> int:
        """The trie must hold all that reaches a block's first threshold by its end. So keep short
        the blocks of a young stream, whose threshold rises fast."""
        thresholds, length = self._thresholds, BLOCK >> is_replacing
        # The nearer counts are to 100%, the more sets a small rise of the threshold passes.
        share = self.tallies.threshold / max(transactions, 1)
        if thresholds.top_k or thresholds.min_count(transactions + length) > thresholds.floor:
            return min(length, max(int(transactions * (1 - share) ** 2 / 3), length // 4))
        return length

    def insert(
        self,
        rows: Rows,
        leaving: tuple[Rows, Flags] | None,
        transactions: int,
        last_number: int,
        with_rows: Callable[[], History],
    ) -> tuple[int, bool, bool]:
        """Take at most a block. `leaving` has rows that go, and flags those that replace them.

        Give how many rows were taken, whether `settle` can be left out, and whether the border
        was looked at.
        """
        level, threshold, count = self.tallies.level, self.tallies.threshold, len(rows)
        looked, may_need_rescan = count_batch(self.prefut.trie, rows.offsets, rows.items, level)
        if may_need_rescan:
            self.prefut.rescan_if_needed(with_rows(), level, count)
        if leaving is None:
            signs, floors = _COMING[:count], self._floors(transactions, count)
        else:
            rows, signs, floors = self._interleaved(rows, *leaving, transactions)
        ceiling = int(floors[-1])
        if self._thresholds.top_k:  # A guess, which changes only the cost.
            ceiling = max(ceiling, threshold + 2 + 2 * threshold * count // max(transactions, 1))
        arguments = rows.offsets, rows.items, signs, floors, last_number, ceiling
        done, is_settled = steps.step(self._lattice, self.prefut.trie, *arguments)
        self._take_stock(is_settled)
        if leaving is not None:
            done = int(np.count_nonzero(signs[:done] > 0))
        if may_need_rescan and is_settled:
            self._evict(transactions + count, count)
        return done, is_settled, looked

    def remove(self, rows: Rows) -> None:
        """Take out transactions. Call `settle` after the last."""
        for start in range(0, len(rows), BLOCK):
            block = rows.span(start, min(start + BLOCK, len(rows)))
            steps.retract(self._lattice, self.prefut.trie, block.offsets, block.items)

    def settle(self, history: History, at: int) -> None:
        """Find the threshold, tracking sets from lower counts until it lies among them."""
        floor, fall = self._thresholds.min_count(history.transactions), 0
        while not steps.settle_at_rest(self._lattice, self.prefut.trie, floor, at):
            level = _tallies(self._lattice)[0]
            fall = min(2 * fall or level // 40, level // 6) + 1
            level = max(level - fall, floor) if self._thresholds.top_k else floor
            self.prefut.rescan_if_needed(history, level)
            self._lower_level(level)
        self._take_stock(True)
        self._evict(history.transactions, 1)

    def answer(self) -> Answer:
        is_essential = f_list.essential_items(self._lattice, self.prefut.trie)
        return expand(self.closed_sets(), self._limits, is_essential)

    def closed_sets(self) -> ClosedSets:
        offsets, items, counts, listed = f_list.closed_sets(self._lattice, self.prefut.trie)
        return ClosedSets(Family(Rows(offsets, items), counts), listed, self.tallies.threshold)

    def _floors(self, transactions: int, more: int) -> Longs:
        """Give the least threshold after each of so many more transactions."""
        floors, start, thresholds = np.empty(more, np.int64), 0, self._thresholds
        while start < more:
            if transactions + start + 1 not in self._same_floor:
                self._floor = thresholds.min_count(first := transactions + start + 1)
                self._same_floor = range(first, thresholds.most_transactions(self._floor) + 1)
            floors[start:] = self._floor
            start = self._same_floor.stop - transactions - 1
        return floors

    def _interleaved(
        self, rows: Rows, gone: Rows, is_replacing: Flags, transactions: int
    ) -> tuple[Rows, Signs, Longs]:
        """Put each row that goes after the one that replaces it. The two make one step."""
        order = np.argsort(np.append(np.arange(len(rows)), is_replacing.nonzero()), kind="stable")
        sizes = np.cumsum(~is_replacing)
        floors = self._floors(transactions - 1, int(sizes[-1]) + 1)[sizes]
        floors = np.append(floors * ~is_replacing, floors[is_replacing])[order]
        signs = np.append(_COMING[: len(rows)], _GOING[: len(gone)])[order]
        return Rows.join([rows, gone]).take(order), signs, floors

    def _evict(self, transactions: int, batch: int) -> None:
        new_ranks = self.prefut.evict(self.tallies.level, transactions, batch)
        if new_ranks is not None:
            closures.follow_copy(self._lattice, self.prefut.trie, new_ranks)

    def _lower_level(self, level: int) -> None:
        members, counts = closures.lower_level(self._lattice, self.prefut.trie, level)
        members = members[np.argsort(-counts, kind="stable")]
        closures.enter_all(self._lattice, self.prefut.trie, members)

    def _take_stock(self, is_settled: bool) -> None:
        tallies = self.tallies = Tallies._make(_tallies(self._lattice))
        limits = self._limits
        if tallies.flips:
            self.journal.append(flips := Flips.take(self._lattice))
            earlier, since = self.maximal.earlier, (*self.maximal.flips, flips)
            self._flipped += tallies.flips
            if len(since) > _MOST_FLIPS or self._flipped > 2 * tallies.maximal:
                earlier, since, self._flipped = self.closed_sets().maximal().sets, (), 0
            self.maximal = Maximal(earlier, since, limits)
        sets = tallies.frequent if limits.max_size else tallies.closed
        if is_settled and (sets > limits.max_itemsets or tallies.closed_items > limits.max_items):
            raise TooManySetsError


@kernel
def _tallies(lattice: Lattice) -> tuple[int, int, int, int, int, int, int]:
    sets = lattice.frequent, lattice.closed, lattice.closed_items, lattice.maximal
    return lattice.level, lattice.threshold, *sets, lattice.flip_count
