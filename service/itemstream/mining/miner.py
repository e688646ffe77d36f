"""The public face of the mining core."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from itemstream.errors import UsageError
from itemstream.mining.batch import Batch
from itemstream.mining.counting import distinct_items
from itemstream.mining.history.recorded import Recorded
from itemstream.mining.history.segments import History
from itemstream.mining.items import RawItem
from itemstream.mining.limits import Limits
from itemstream.mining.matrices import refusing_matrices
from itemstream.mining.model import Model
from itemstream.mining.prefut.border import safety_number
from itemstream.mining.rows import Ints, Longs, Rows
from itemstream.mining.snapshot import Snapshot
from itemstream.mining.spellings import IndexedNumbering
from itemstream.mining.summary import Summary, Work
from itemstream.mining.thresholds import DEFAULT_MAX_ITEMSETS, Support, Thresholds, positive

_SPARE_NAMES = 20_000


class Stats(NamedTuple):
    rescans: int  # Since the last bulk mine.
    trie_nodes: int
    border_sets: int  # Without the pairs that are below S_l.
    lattice_nodes: int
    history_bytes: int  # On disk.
    history_in_memory: bool  # The disk refused history, which is now kept in memory.
    items: int
    safety_left: int


class Miner:
    """Keeps the frequent, closed and maximal itemsets of a stream exact and current.

    A set is frequent when its count is at least `min_count` and `min_support` of the transactions.
    `top_k` raises that threshold to the count of the Nth commonest closed set of two or more items,
    and makes `min_count` 10 unless it is given. With none of the three, `top_k` is 1,000.
    `lower_support` is Pre-FUT's S_l, and changes only the cost. At most `max_itemsets` sets are
    held, and a Snapshot says if that limited it. Sets longer than `max_size` are ignored.

    History lies in scratch files under `directory`, by default the temporary folder. `heartbeat`
    is called often during long work. Discard a miner whose update was interrupted.

    >>> miner = Miner(min_count=2)
    >>> miner.update([["tea", "jam"], ["tea"]]).frequent
    1
    >>> miner.snapshot().maximal
    {frozenset({'tea'}): 2}
    """

    def __init__(
        self,
        min_support: Support | None = None,
        min_count: int | None = None,
        *,
        top_k: int | None = None,
        lower_support: Support | None = None,
        max_itemsets: int = DEFAULT_MAX_ITEMSETS,
        max_size: int | None = None,
        directory: Path | str | None = None,
        heartbeat: Callable[[], None] | None = None,
        deferred: bool = False,
    ) -> None:
        max_itemsets = positive("max_itemsets", max_itemsets)
        max_size = None if max_size is None else positive("max_size", max_size)
        self._thresholds = Thresholds.parse(
            min_support, min_count, lower_support, top_k, max_itemsets
        )
        self._limits = Limits(max_itemsets, max_size, self._thresholds.top_k)
        self._numbering, self._review_numbering_at = IndexedNumbering(), _SPARE_NAMES
        folder = None if directory is None else Path(directory)
        self._defer_at(History(folder, heartbeat or (lambda: None)))
        if not deferred:
            self._model.mined()

    @property
    def transactions(self) -> int:
        return self._model.transactions

    @property
    def last_number(self) -> int:
        """The newest transaction's number. They count from 1, and are never used again."""
        return self._model.last_number

    def update(self, transactions: Iterable[Iterable[RawItem]]) -> Summary:
        """Add one micro-batch. If an item is refused, nothing is added."""
        return self._insert(*self._numbering.encode(refusing_matrices(transactions)), None)

    def apply(self, batch: Batch, replaces: Longs | None = None) -> Summary:
        """Add a batch. As row i comes, the transaction numbered `replaces[i]` goes, unless 0."""
        rows = batch.numbered_by(self._numbering)
        return self._insert(np.array(rows.offsets, np.int64), rows.items, replaces)

    def retract(self, numbers: Iterable[int] | Longs) -> Summary:
        """Remove transactions by number, in one step."""
        if not isinstance(numbers, np.ndarray):
            numbers = np.array(list(numbers))
        if len(numbers) and numbers.dtype.kind not in "iu":
            raise UsageError("Transactions are removed by their numbers, which are whole: 1, 2, 3.")
        numbers = numbers.astype(np.int64)
        model, before = self._model, self._model.history
        if not model.is_mined:
            model.history = before.without(numbers)
            if len(numbers) and len(self._numbering.names) >= self._review_numbering_at:
                self._forget_unused_items(model.history.item_counts())
            return Summary(self.transactions, Work(), stepped=False)
        if not len(numbers):
            return self._summary(Work())
        return self._summary(model.move_to(before.without(numbers), before.read(numbers)))

    def defer(self) -> None:
        """Only record changes from now on. `catch_up` or `snapshot` then mines them in bulk."""
        self._defer_at(self._model.history)

    def catch_up(self) -> Summary:
        was_mined = self._model.is_mined
        return self._summary(Work(rescans=not was_mined), was_mined)

    def snapshot(self) -> Snapshot:
        model = self._model.mined()
        return Snapshot(model.answer(), self.recorded(), model.item_counts, self._limits)

    def stats(self) -> Stats:
        history, live = self._model.history, self._model.incremental
        stored = history.disk_bytes, history.in_memory, len(self._numbering.names)
        if not live:
            return Stats(0, 0, 0, 0, *stored, 0)
        trie, tallies = live.prefut.state(), live.tallies
        safety_left = max(safety_number(live.prefut.trie, tallies.level) - trie.c, 0)
        return Stats(
            live.prefut.rescans, trie.nodes, trie.border, tallies.closed, *stored, safety_left
        )

    def purge(self) -> None:
        """Write history again without the items of the transactions that were removed."""
        self._model.history = self._model.history.rewritten()

    def recorded(self) -> Recorded:
        return Recorded(self._model.history, self._numbering)

    def follow(self, recorded: Recorded) -> None:
        """Hold some of another miner's transactions. Add none while the numbering is shared.

        From one call to the next, only those that came and went are mined.
        """
        if self._model.is_mined and recorded.numbering is self._numbering:
            old, new = self._model.history, recorded.history
            for rows in new.difference(old):
                self._model.insert(rows, None)
            self._model.move_to(new, Rows.join(list(old.difference(new))))
        else:
            self.defer()
        self._model.history, self._numbering = recorded

    def _defer_at(self, history: History) -> None:
        self._model = Model(history, self._thresholds, self._limits)

    def _insert(self, offsets: Longs, items: Ints, replaces: Longs | None) -> Summary:
        rows = Rows(*distinct_items(offsets, items, len(self._numbering.names)))
        if replaces is not None:
            replaces = np.asarray(replaces, np.int64)
            self._check_replacements(replaces, len(rows))
        if not self._model.is_mined:
            self._model.history = self._model.history.appended(rows)
            return self.retract(() if replaces is None else replaces[replaces > 0])
        return self._summary(self._model.insert(rows, replaces))

    def _check_replacements(self, replaces: Longs, rows: int) -> None:
        removed = replaces[replaces != 0]
        if (
            len(replaces) != rows
            or (replaces > self.last_number + np.arange(rows)).any()
            or len(np.unique(removed)) < len(removed)
        ):
            raise UsageError("Each row replaces one earlier transaction, each once, or has a 0.")
        self._model.history.require_live(removed[removed <= self.last_number])

    def _summary(self, work: Work, stepped: bool = True) -> Summary:
        model, names = self._model.mined(), self._numbering.names
        summary = Summary(
            model.transactions, work, stepped and not work.jump, *model.totals(), names
        )
        if len(names) >= self._review_numbering_at:
            self._forget_unused_items(model.item_counts)
        return summary

    def _forget_unused_items(self, item_counts: Longs) -> None:
        """Items that have left a window would otherwise fill memory, one name at a time."""
        names, used = self._numbering.names, np.flatnonzero(item_counts)
        if 2 * len(used) < len(names):
            new_item = np.zeros(len(names), np.int32)
            new_item[used] = np.arange(len(used))
            self._numbering = IndexedNumbering(map(names.__getitem__, used.tolist()))
            was_mined = self._model.is_mined
            self._defer_at(self._model.history.rewritten(new_item))
            if was_mined:
                self._model.mined()
        self._review_numbering_at = 2 * len(self._numbering.names) + _SPARE_NAMES
