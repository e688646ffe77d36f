"""A miner's transactions at one moment, with their items' names. Any thread may read them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from itemstream.mining.history.index import Query
from itemstream.mining.history.segments import History
from itemstream.mining.rows import Rows
from itemstream.mining.spellings import IndexedNumbering


class Recorded(NamedTuple):
    history: History
    numbering: IndexedNumbering

    def difference(self, other: Self) -> Self:
        return self._replace(history=self.history.difference(other.history))

    def holding(self, names: Sequence[str], sets: Rows) -> Self:
        """Keep the transactions that hold any of these sets of indexes into `names`."""
        unseen = len(self.numbering.names)
        used, places = np.unique(sets.items, return_inverse=True)
        found = (self.numbering.find(names[each]) for each in used.tolist())
        numbers = np.array([unseen if one is None else one for one in found], np.int32)
        query = Query(Rows(sets.offsets, numbers[places]))
        return self._replace(history=self.history.where(lambda one: one.holders(query)))
