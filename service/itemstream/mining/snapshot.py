"""The answer at one moment."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.answer import Answer
from itemstream.mining.counting import count_sets
from itemstream.mining.history.index import Query
from itemstream.mining.history.item_counts import ItemCounts
from itemstream.mining.history.segments import History
from itemstream.mining.items import Numbering, RawItem, as_list, item_name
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


class CountableHistory:
    """The transactions behind a snapshot. It can be kept without keeping the snapshot's sets."""

    def __init__(self, history: History, numbering: Numbering) -> None:
        self._history, self._numbering = history, numbering

    def __getstate__(self) -> tuple[list[Rows], list[str]]:
        # History's scratch files go with the process, so a pickle holds the transactions.
        return list(self._history), self._numbering.names

    def __setstate__(self, state: tuple[list[Rows], list[str]]) -> None:
        self._history = reduce(History.appended, state[0], History())
        self._numbering = Numbering(state[1])

    def with_counts(self, item_counts: Longs) -> ItemCounts:
        return ItemCounts(self._numbering, item_counts)

    def holding(self, sets: Rows) -> Rows:
        """Give the transactions that hold any of these sets of item numbers."""
        return Rows.join(list(self._history.holding(sets)))

    def count_in_steps(self, items: Iterable[RawItem]) -> Iterator[int]:
        """Give an itemset's count in parts, a segment's work each, so a caller can give up."""
        numbers = {self._numbering.find(name) for name in map(item_name, as_list(items)) if name}
        if not numbers:
            yield self._history.transactions
        elif None not in numbers:
            query = Query(Rows(np.array([0, len(numbers)]), np.array(list(numbers), np.int32)))
            for segment in self._history.segments:
                yield int(np.count_nonzero(segment.holders(query)))

    def count_sets(self, names: Sequence[str], sets: Rows) -> Longs:
        """Count many sets at once. None is empty, and their items are indexes into `names`."""
        counts = np.zeros(len(sets), np.int64)
        used = np.flatnonzero(np.bincount(sets.items))
        numbers = np.full(len(names), -1, np.int32)
        found = (self._numbering.find(names[each]) for each in used.tolist())
        numbers[used] = [-1 if number is None else number for number in found]
        is_known = sets.keep_items(numbers[sets.items] < 0).lengths == 0
        known = sets.take(np.flatnonzero(is_known))
        counts[is_known] = count_sets(self._history, Rows(known.offsets, numbers[known.items]))[0]
        return counts

    def recount(self, names: Sequence[str], sets: Rows, item_counts: Longs) -> tuple[Longs, Floats]:
        unseen = len(item_counts) - 1
        found = map(self._numbering.find, names)
        numbers = np.array([unseen if one is None else min(one, unseen) for one in found], np.int32)
        return recount(self._history, item_counts, Rows(sets.offsets, numbers[sets.items]))


class Snapshot:
    """Exact itemsets and counts. It never changes, and any thread may read it.

    If `complete` is false, `frequent` holds only the sets of up to `complete_to_size` items.
    `closed` and `maximal` hold sets of any size, judged at `maximal_min_count`, which is
    `min_count` unless even they would not fit the budget.
    """

    def __init__(
        self,
        answer: Answer,
        history: History,
        numbering: Numbering,
        item_counts: Longs,
        limits: Limits,
    ) -> None:
        self.min_count, self._closed, self._family, to_size, self._closures = answer
        self._names = numbering.names
        self._item_counts = np.append(item_counts, 0)  # The last stands for items never seen.

        self.history = CountableHistory(history, numbering)
        self.transactions = history.transactions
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
        if best := int(item_counts.max(initial=0)):
            tied = np.flatnonzero(item_counts == best).tolist()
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
        return self.history.with_counts(self._item_counts)

    def recount(self, names: Sequence[str], sets: Rows) -> tuple[Longs, Floats]:
        """Give the counts and the expected counts of any sets of indexes into `names`."""
        return self.history.recount(names, sets, self._item_counts)

    def count_sets(self, names: Sequence[str], sets: Rows) -> Longs:
        """Count many sets, frequent or not, whose items are indexes into `names`."""
        return self.history.count_sets(names, sets)

    def count(self, items: Iterable[RawItem]) -> int:
        """Count any itemset, frequent or not, through history's index."""
        return sum(self.history.count_in_steps(items))

    def __repr__(self) -> str:
        extent = "" if self.complete else " (abridged)" if self.abridged else " (partial)"
        return (
            f"<Snapshot: {self.transactions:,} transactions, {len(self._family):,} itemsets at a "
            f"count of {self.min_count:,} or more{extent}>"
        )
