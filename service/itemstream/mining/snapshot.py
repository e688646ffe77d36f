"""The answer at one moment."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.answer import Answer
from itemstream.mining.history.recorded import Recorded
from itemstream.mining.items import ItemCounts, RawItem
from itemstream.mining.limits import Limits
from itemstream.mining.listing import ABSENT, UNKNOWN, Listing
from itemstream.mining.recount import recount
from itemstream.mining.rows import Family, Floats, Longs, Rows
from itemstream.mining.subsets import expected_counts

_FLAGS = {1: True, 0: False}


class Itemset(NamedTuple):
    """The flags refer to the snapshot's `min_count`, and are None where that is not known."""

    items: tuple[str, ...]
    count: int  # type: ignore[assignment]
    is_closed: bool | None
    is_maximal: bool | None


class Columns(NamedTuple):
    """Rows of indexes into `names`, with flags of 1, 0 or UNKNOWN."""

    names: Sequence[str]
    sets: Rows
    counts: Longs
    closed: NDArray[np.int8]
    maximal: NDArray[np.int8]


class Snapshot:
    """Exact itemsets and counts. It never changes, and any thread may read it.

    If `complete` is false, `frequent` holds only the sets of up to `complete_to_size` items.
    `closed` and `maximal` hold sets of any size, judged at `maximal_min_count`, which is
    `min_count` unless even they would not fit the budget.
    """

    def __init__(self, answer: Answer, recorded: Recorded, counts: Longs, limits: Limits) -> None:
        self.min_count, self._closed, self._family, to_size, self._closures = answer
        self._names = recorded.numbering.names
        self._item_counts = np.append(counts, 0)  # The last stands for items never seen.

        self.recorded, self.transactions = recorded, recorded.history.transactions
        self.max_size = limits.max_size
        self.maximal_min_count = self._closed.min_count
        self._is_longer = self._closed.family.sets.lengths > to_size
        self.complete = self._closures is not None and not self._is_longer.any()
        self.complete_to_size = None if self.complete else to_size
        # Under top-k, a list that leaves out only long sets that are not closed loses no count.
        self.abridged = bool(limits.top_k and self.complete_to_size) and (
            self._closures is not None
        )
        self.best_item: tuple[str, int] | None = None
        if best := int(counts.max(initial=0)):
            tied = np.flatnonzero(counts == best).tolist()
            self.best_item = min(map(self._names.__getitem__, tied)), best

    @cached_property
    def frequent(self) -> dict[frozenset[str], int]:
        return self._family.named(self._names)

    @cached_property
    def closed(self) -> dict[frozenset[str], int]:
        return self._closed.family.named(self._names)

    @cached_property
    def maximal(self) -> dict[frozenset[str], int]:
        return self._closed.maximal().named(self._names)

    @cached_property
    def itemsets(self) -> list[Itemset]:
        """The frequent sets, shortest first, then any closed ones past `complete_to_size`."""
        columns = self.columns()
        sets = map(tuple, map(sorted, columns.sets.named(columns.names)))
        flags = [map(_FLAGS.get, each.tolist()) for each in (columns.closed, columns.maximal)]
        return list(map(Itemset._make, zip(sets, columns.counts.tolist(), *flags, strict=True)))

    def columns(self) -> Columns:
        """Give `itemsets` as arrays, with no Python object for each set."""
        family, closed, places = self._family, self._closed.family, self._closures
        ones, flags = np.ones(len(closed), np.int8), self._closed.is_maximal.astype(np.int8)
        if places is None:
            # A set that is maximal at a raised threshold may have a frequent superset.
            flags *= UNKNOWN
            known = Listing.build(self._names, closed.sets, closed.counts, ones, flags)
            places = known.locate(self._names, family.sets)
            is_closed, is_maximal = places != ABSENT, np.append(known.maximal, 0)[places]
        else:
            is_closed = closed.sets.lengths[places] == family.sets.lengths
            is_maximal = flags[places] * is_closed
        is_known = family.counts >= self.maximal_min_count
        rows = Family.join([family, closed.where(self._is_longer)])
        verdicts = (
            np.append(np.where(is_known, own, UNKNOWN), rest[self._is_longer]).astype(np.int8)
            for own, rest in ((is_closed, ones), (is_maximal, flags))
        )
        return Columns(self._names, rows.sets, rows.counts, *verdicts)

    @cached_property
    def listing(self) -> Listing:
        """`itemsets` as arrays, in an order that depends on nothing but their items."""
        return Listing.build(*self.columns())

    @cached_property
    def expected(self) -> Floats:
        """The count that chance would give each set of `listing`."""
        listing = self.listing
        expected = expected_counts(listing, self.transactions, self.complete_to_size)
        if len(longer := np.flatnonzero(np.isnan(expected))):
            expected[longer] = self.recount(listing.names, listing.rows.take(longer))[1]
        return expected

    def item_counts(self) -> ItemCounts:
        return ItemCounts(self.recorded.numbering, self._item_counts)

    def recount(self, names: Sequence[str], sets: Rows) -> tuple[Longs, Floats]:
        """Give the counts and the expected counts of any sets of indexes into `names`."""
        counts, sets = self._item_counts, self.recorded.numbered(names, sets)
        sets = Rows(sets.offsets, np.minimum(sets.items, len(counts) - 1))
        return recount(self.recorded.history, counts, sets)

    def count_sets(self, names: Sequence[str], sets: Rows) -> Longs:
        return self.recorded.count_sets(names, sets)

    def count(self, items: Iterable[RawItem]) -> int:
        """Count any itemset, frequent or not, through history's index."""
        return sum(self.recorded.count_in_steps(items))

    def __repr__(self) -> str:
        extent = "" if self.complete else " (abridged)" if self.abridged else " (partial)"
        return (
            f"<Snapshot: {self.transactions:,} transactions, {len(self._family):,} itemsets at a "
            f"count of {self.min_count:,} or more{extent}>"
        )
