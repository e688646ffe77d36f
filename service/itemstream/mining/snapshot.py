"""The answer at one moment."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itemstream.errors import UsageError
from itemstream.mining.closed import ClosedSets
from itemstream.mining.counting import count_itemset
from itemstream.mining.history import History
from itemstream.mining.items import Catalogue, RawItem, as_list, item_name
from itemstream.mining.lattice import Lattice
from itemstream.mining.rows import Longs

if TYPE_CHECKING:
    import pandas


class Itemset(NamedTuple):
    """The flags refer to the snapshot's `min_count`, and are None where that is not known."""

    items: tuple[str, ...]
    count: int  # type: ignore[assignment]
    is_closed: bool | None
    is_maximal: bool | None


class Snapshot:
    """Exact itemsets and counts. It never changes, and any thread may read it.

    If `complete` is false, `frequent` holds only the sets of up to `complete_to_size` items.
    `closed` and `maximal` hold sets of any size, judged at `maximal_min_count`, which is
    `min_count` unless even they would not fit the budget.
    """

    def __init__(
        self,
        lattice: Lattice,
        beyond: ClosedSets | None,
        history: History,
        catalogue: Catalogue,
        item_counts: Longs,
        max_size: int | None,
    ) -> None:
        nodes = np.flatnonzero(lattice.is_frequent)
        self._family = lattice.trie.family(nodes, lattice.support)
        self._is_closed, self._is_maximal = lattice.is_closed[nodes], lattice.f_list[nodes]
        self._beyond, self._depth = beyond, lattice.trie.depth
        self._history, self._catalogue, self._names = history, catalogue, catalogue.names

        self.transactions = history.transactions
        self.min_count = lattice.min_count
        self.max_size = max_size
        self.maximal_min_count = self.min_count if beyond is None else beyond.min_count
        self.complete = beyond is None or (
            beyond.min_count == self.min_count
            and int(beyond.family.sets.lengths.max(initial=0)) <= self._depth
        )
        self.complete_to_size = None if self.complete else self._depth
        self.best_item: tuple[str, int] | None = None
        if best := int(item_counts.max(initial=0)):
            tied = np.flatnonzero(item_counts == best).tolist()
            self.best_item = min(map(self._names.__getitem__, tied)), best

    @cached_property
    def frequent(self) -> dict[frozenset[str], int]:
        return self._family.named(self._names)

    @cached_property
    def closed(self) -> dict[frozenset[str], int]:
        family = self._beyond.family if self._beyond else self._family.where(self._is_closed)
        return family.named(self._names)

    @cached_property
    def maximal(self) -> dict[frozenset[str], int]:
        family = self._beyond.maximal() if self._beyond else self._family.where(self._is_maximal)
        return family.named(self._names)

    @cached_property
    def itemsets(self) -> list[Itemset]:
        """The frequent sets, shortest first, then any closed ones past `complete_to_size`."""
        sets = map(tuple, map(sorted, self._family.sets.named(self._names)))
        columns = self._family.counts.tolist(), self._is_closed.tolist(), self._is_maximal.tolist()
        listed = list(map(Itemset._make, zip(sets, *columns, strict=True)))
        if self._beyond is None:
            return listed
        # The trie saw no supersets of its longest sets, so their flags come from the closed sets.
        depth = self._depth
        return [
            *(each for each in listed if len(each.items) < depth),
            *(self._judged(each.items, each.count) for each in listed if len(each.items) == depth),
            *(self._judged(each, n) for each, n in self.closed.items() if len(each) > depth),
        ]

    def _judged(self, items: Iterable[str], count: int) -> Itemset:
        key, names = frozenset(items), tuple(sorted(items))
        if count < self.maximal_min_count:
            return Itemset(names, count, None, None)
        if key in self.maximal and self.maximal_min_count > self.min_count:
            return Itemset(names, count, True, None)
        return Itemset(names, count, key in self.closed, key in self.maximal)

    def count(self, items: Iterable[RawItem]) -> int:
        """Count any itemset, frequent or not, in one pass over history."""
        return sum(self.count_in_steps(items))

    def count_in_steps(self, items: Iterable[RawItem]) -> Iterator[int]:
        """Give the parts of `count`, each under a millisecond's work, so a caller can give up."""
        numbers = {self._catalogue.find(name) for name in map(item_name, as_list(items)) if name}
        if not numbers:
            yield self.transactions
        elif None not in numbers:
            wanted = np.array(list(numbers), np.int32)
            for segment in self._history.segments:
                rows = segment.read_live()
                yield count_itemset(rows.offsets, rows.items, wanted)

    def to_pandas(self) -> "pandas.DataFrame":
        """Give `frequent` as the columns `support` and `itemsets`, as mlxtend takes them."""
        try:
            import pandas
        except ImportError:
            raise UsageError(
                "to_pandas() needs pandas. Install it, or itemstream's `pandas` extra."
            ) from None
        supports = self._family.counts / max(self.transactions, 1)
        itemsets = pandas.Series(list(self.frequent), dtype=object)
        return pandas.DataFrame({"support": supports, "itemsets": itemsets})
