"""An index of a segment by item, and the search in it for the rows that hold some itemsets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.counting import list_holders, ranked, ranking
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Flags, Ints, Longs, Rows

Shorts = NDArray[np.uint16]
MOST_ROWS = 1 << 16


class Index(NamedTuple):
    """The rows that hold `items[i]` are `rows[starts[i]:starts[i + 1]]`. All three rise."""

    items: Ints
    starts: Ints
    rows: Shorts

    @classmethod
    def of(cls, rows: Rows) -> "Index":
        starts, holders = list_holders(rows.offsets, rows.items, int(rows.items.max(initial=0)) + 1)
        items = np.flatnonzero(starts[1:] > starts[:-1])
        starts = np.append(starts[items], len(holders))
        return cls(items.astype(np.int32), starts.astype(np.int32), holders.astype(np.uint16))


class Query:
    """Itemsets, none empty, to look up in one segment after another."""

    def __init__(self, sets: Rows) -> None:
        self._items = np.flatnonzero(np.bincount(sets.items)).astype(np.int32)
        self._rank_of = ranking(self._items)
        self._sets = sets.offsets, self._rank_of[sets.items]

    def index_of(self, rows: Rows) -> Index:
        """Index, by the query's items alone, rows that are still in memory."""
        index = Index.of(ranked(rows, self._rank_of))
        return index._replace(items=self._items[index.items])

    def holders(self, index: Index, rows: int) -> Flags:
        return _holders(*index, rows, self._items, *self._sets)


@kernel
def _holders(
    listed: Ints, starts: Ints, lists: Shorts, rows: int, items: Ints, offsets: Longs, ranks: Ints
) -> Flags:
    """Walk the list of each set's rarest item, and test the others in bitmaps, made on demand."""
    index, words = np.uint64, (rows + 63) >> 6
    first, stop = _find_lists(listed, starts, items)
    found = np.zeros(rows, np.bool_)
    bitmaps, bitmap_of = np.empty(len(items) * words, np.int64), np.full(len(items), -1, np.int64)
    others, used = np.empty(len(items), np.int64), 0
    for each in range(len(offsets) - 1):
        own = ranks[offsets[each] : offsets[each + 1]]
        rarest, size = own[0], 0
        for rank in own:
            if stop[rank] - first[rank] < stop[rarest] - first[rarest]:
                rarest = rank
        if stop[rarest] == first[rarest]:
            continue
        for rank in own:
            if rank == rarest:
                continue
            if bitmap_of[rank] < 0:
                bitmap_of[rank] = used
                bitmaps[used : used + words] = 0
                for row in lists[first[rank] : stop[rank]]:
                    bitmaps[index(used + (row >> 6))] |= 1 << (row & 63)
                used += words
            others[size] = bitmap_of[rank]
            size += 1
        for row in lists[first[rarest] : stop[rarest]]:
            word = -1
            for other in range(size):
                word &= bitmaps[index(others[other] + (row >> 6))]
            found[row] |= word >> (row & 63) & 1
    return found


@kernel
def _find_lists(listed: Ints, starts: Ints, items: Ints) -> tuple[Longs, Longs]:
    first, stop = np.zeros(len(items), np.int64), np.zeros(len(items), np.int64)
    for each in range(len(items) if len(listed) else 0):
        place, left = 0, len(listed)
        while left > 1:
            half = left >> 1
            place += half * (listed[np.uint64(place + half)] <= items[each])
            left -= half
        if listed[place] == items[each]:
            first[each], stop[each] = starts[place], starts[place + 1]
    return first, stop
