"""One view's way into the stores: which baskets it can see, and what it calls their items."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from itemstream.input.cleaning import Cleaner
from itemstream.log.cursor import UNDATED
from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.batch import Batch
from itemstream.mining.items import Numbering
from itemstream.mining.rows import Flags, Ints, Longs, Rows
from itemstream.settings.views import ViewSettings
from itemstream.store.baskets import NO_PICKS, ORDER, PARTITION_BITS, ROW, TIME, Baskets, Picks
from itemstream.store.names import ANY_SCOPE
from itemstream.store.store import Store
from itemstream.store.table import Table
from itemstream.views.timeline import Source


def shares(codes: Longs) -> list[tuple[int, Longs]]:
    """Give each code that occurs, with its places in ascending order."""
    if not len(codes) or (codes == codes[0]).all():
        return [(int(code), np.arange(len(codes))) for code in codes[:1]]
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return [(int(codes[places[0]]), places) for places in groups]


class Selector:
    """It sees only rows that the view has been told of, and that arrived from `from_arrival`."""

    def __init__(
        self,
        settings: ViewSettings,
        stores: Sequence[Store],
        from_arrival: int,
        directory: Path | None,
        heartbeat: Callable[[], None],
    ) -> None:
        self.settings, self.directory, self.heartbeat = settings, directory, heartbeat
        self.stores = {store.partition: store for store in stores}
        self.cleaner = Cleaner.of(settings)
        self._from_order, self._passed_over = from_arrival << PARTITION_BITS, NO_TIME
        # For each row, its number in the miner that holds it, if any does.
        self._numbers = {number: Table(1, directory) for number in self.stores}
        self._names = Numbering()
        self._renamed: dict[int, tuple[object, Ints]] = {}  # A store's dictionary in those names.

    def baskets(self, partition: int) -> Baskets:
        now = self.stores[partition].table(self.settings.items.fold_case).now()
        seen = now.rows[: len(self._numbers[partition])]
        return now._replace(rows=seen, from_order=self._from_order)

    def select(self, scope: int = ANY_SCOPE, start: int = 0, end: int = FOREVER) -> Iterator[Picks]:
        for baskets in map(self.baskets, self.stores):
            for rows in filter(len, baskets.select(scope, start, end)):
                self.heartbeat()
                yield baskets.picks(rows)

    def select_all(self, scope: int = ANY_SCOPE, start: int = 0, end: int = FOREVER) -> Picks:
        return np.concatenate([NO_PICKS, *self.select(scope, start, end)])

    def see(self, partition: int, rows: int) -> None:
        self._numbers[partition].fill(rows - len(self._numbers[partition]), 0)

    def visible(self, picks: Picks) -> Picks:
        if not self._from_order:
            return picks
        is_early = picks[:, ORDER] < self._from_order
        self._passed_over = int(
            (picks[is_early, TIME] % UNDATED + 1).max(initial=self._passed_over)
        )
        return picks.compress(~is_early, axis=0)

    def follow_compaction(self, partition: int, kept: Flags) -> None:
        self._numbers[partition] = self._numbers[partition].filtered(kept)

    def whole_from(self, scope: str) -> int:
        """Give the time before which some of a scope's baskets may be missing, or NO_TIME."""
        times = [self._passed_over]
        for state in (store.state for store in self.stores.values()):
            own = state.scopes_whole_from
            times.append(state.whole_from)
            times += [own.get(scope, NO_TIME)] if self.settings.by_scope else own.values()
        return max(times)

    def extent(self) -> tuple[int, int]:
        """Give the times of the earliest and the latest basket, in any scope."""
        fold_case = self.settings.items.fold_case
        extents = [store.table(fold_case).extent() for store in self.stores.values()]
        return min(one[0] for one in extents), max(one[1] for one in extents)

    def numbers(self, picks: Picks) -> Longs:
        numbers = np.empty(len(picks), np.int64)
        for partition, places in self._by_store(picks):
            numbers[places] = self._numbers[partition].rows[picks[places, ROW], 0]
        return numbers

    def number(self, picks: Picks, first: int) -> None:
        for partition, places in self._by_store(picks):
            self._numbers[partition].rows[picks[places, ROW], 0] = first + places

    def batch(self, picks: Picks) -> Batch:
        """Give the baskets with their items as the view counts them."""
        groups, parts = self._by_store(picks), []
        for partition, places in groups:
            rows = self.baskets(partition).items_of(picks[places, ROW])
            if self.cleaner.changes_nothing and len(self.stores) == 1:
                return Batch(self.stores[partition].items.names, rows)
            items = self._renaming(partition)[rows.items]
            parts.append(Rows(rows.offsets, items).keep_items(items >= 0))
        rows = Rows.join(parts)
        if len(parts) > 1:
            rows = rows.take(np.argsort(np.concatenate([places for _, places in groups])))
        return Batch(self._names.names, rows)

    def sources(self) -> list[Source]:
        """Give the baskets as they are now, for other threads."""
        if self.cleaner.changes_nothing:
            return [Source(self.baskets(n), one.items.numbering) for n, one in self.stores.items()]
        renamings = {number: self._renaming(number) for number in self.stores}
        return [Source(self.baskets(n), self._names, one) for n, one in renamings.items()]

    def _by_store(self, picks: Picks) -> list[tuple[int, Longs]]:
        return shares(picks[:, ORDER] & (1 << PARTITION_BITS) - 1)

    def _renaming(self, partition: int) -> Ints:
        items = self.stores[partition].items
        known, numbers = self._renamed.get(partition, (items, np.empty(0, np.int32)))
        if known is not items:  # The store has dropped the names that are out of use.
            numbers = numbers[:0]
        if new := items.names[len(numbers) :]:
            numbers = np.append(numbers, self._names.numbers(map(self.cleaner.name, new)))
        self._renamed[partition] = items, numbers
        return numbers
