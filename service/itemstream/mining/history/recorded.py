"""A miner's transactions at one moment, with their items' names. Any thread may read them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from itemstream.mining.counting import count_sets
from itemstream.mining.history.index import Query
from itemstream.mining.history.segments import History
from itemstream.mining.items import RawItem, as_list, item_name
from itemstream.mining.rows import Longs, Rows
from itemstream.mining.spellings import IndexedNumbering


class Recorded(NamedTuple):
    """Its methods take sets, none of them empty, as rows of indexes into `names`."""

    history: History
    numbering: IndexedNumbering

    def __reduce__(self) -> tuple[Any, ...]:
        # History's scratch files go with the process, so a pickle holds the transactions.
        return _recorded, (list(self.history), self.numbering.names)

    def difference(self, other: Self) -> Self:
        return self._replace(history=self.history.difference(other.history))

    def holding(self, names: Sequence[str], sets: Rows) -> Self:
        """Keep the transactions that hold any of the sets."""
        query = Query(self.numbered(names, sets))
        return self._replace(history=self.history.where(lambda one: one.holders(query)))

    def count_sets(self, names: Sequence[str], sets: Rows) -> Longs:
        return count_sets(self.history, self.numbered(names, sets))[0]

    def count_in_steps(self, items: Iterable[RawItem]) -> Iterator[int]:
        """Give an itemset's count in parts, a segment's work each, so a caller can give up."""
        numbers = {self.numbering.find(name) for name in map(item_name, as_list(items)) if name}
        if not numbers:
            yield self.history.transactions
        elif None not in numbers:
            query = Query(Rows(np.array([0, len(numbers)]), np.array(list(numbers), np.int32)))
            for segment in self.history.segments:
                yield int(np.count_nonzero(segment.holders(query)))

    def numbered(self, names: Sequence[str], sets: Rows) -> Rows:
        """Give the sets in history's numbers. An unknown name gets one that no item has there."""
        used, unseen = np.flatnonzero(np.bincount(sets.items)), len(self.numbering.names)
        found = (self.numbering.find(names[each]) for each in used.tolist())
        numbers = np.empty(len(names), np.int32)
        numbers[used] = [unseen if number is None else number for number in found]
        return Rows(sets.offsets, numbers[sets.items])


def _recorded(parts: list[Rows], names: list[str]) -> Recorded:
    return Recorded(reduce(History.appended, parts, History()), IndexedNumbering(names))
