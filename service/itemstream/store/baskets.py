"""The resolved baskets. A row never changes: an edit marks it as gone, and adds another."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from itemstream.log.cursor import UNDATED
from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Flags, Ints, Longs, Rows
from itemstream.store.names import ANY_SCOPE
from itemstream.store.table import Table

# ORDER is the basket's arrival, followed by its log partition in PARTITION_BITS. GONE is the
# version of the table in which it went. START and STOP locate its items.
ORDER, GONE, TIME, SCOPE, DIGEST, CUSTOMER, START, STOP = range(8)
PARTITION_BITS = 8
# Picks describe some baskets to a view. They have the columns up to DIGEST, with ROW for GONE.
Picks = Longs
ROW = GONE
NO_PICKS: Picks = np.empty((0, DIGEST + 1), np.int64)
BLOCK_ROWS = 4096
CHUNK_ROWS = 128 * BLOCK_ROWS
LEAST_WASTE = 1 << 20  # Rows and items that are gone, before it is worth copying the others.


class NewBaskets(NamedTuple):
    items: Rows
    arrivals: Longs
    times: Longs
    scopes: Longs
    digests: Longs  # Equal for equal baskets of one id, and otherwise different.
    customers: Longs | int = 0


class Baskets(NamedTuple):
    """The table at one moment. It never changes, and any thread may read it."""

    rows: Longs
    items: Ints
    blocks: Longs  # The least and the greatest time in each BLOCK_ROWS rows.
    version: int
    from_order: int = 0  # Those that arrived before are left out.

    def select(
        self, scope: int = ANY_SCOPE, start: int = 0, end: int = FOREVER, blocks: int | None = None
    ) -> Iterator[Longs]:
        """Give the rows of a scope's baskets from `start` to before `end`, by so many blocks."""
        step = blocks * BLOCK_ROWS if blocks else CHUNK_ROWS
        for first in range(0, len(self.rows), step):
            some = self.rows[first : first + step], self.blocks[first // BLOCK_ROWS :], BLOCK_ROWS
            yield first + _select(*some, self.version, self.from_order, scope, start, end)

    def picks(self, rows: Longs) -> Picks:
        picks = self.rows.take(rows, axis=0)[:, : DIGEST + 1]
        picks[:, ROW] = rows
        return picks

    def items_of(self, rows: Longs) -> Rows:
        return Rows(*_gather(self.rows, self.items, np.ascontiguousarray(rows)))

    def holding(self, rows: Longs, places: Ints, size: int) -> Flags:
        """Flag the rows that hold a set of this size. `places` has each item's in it, or -1."""
        return _holding(self.rows, self.items, rows, places, size)


class Delta(NamedTuple):
    added: Picks = NO_PICKS
    removed: Picks = NO_PICKS
    kept: Flags | None = None  # Or else the table was compacted, and kept these rows.


class BasketTable:
    def __init__(self, partition: int, directory: Path | None) -> None:
        self._partition = partition
        self._rows, self._items = Table(STOP + 1, directory), Table(1, directory, np.int32)
        self._blocks: Longs = np.empty((0, 2), np.int64)
        self._version = self._waste = 0
        self._extent: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def now(self) -> Baskets:
        return Baskets(self._rows.rows, self._items.rows.ravel(), self._blocks, self._version)

    def standing(self) -> Flags:
        standing: Flags = self._rows.rows[:, GONE] == FOREVER
        return standing

    @property
    def is_wasteful(self) -> bool:
        return self._waste > max(LEAST_WASTE, (len(self) + len(self._items)) // 2)

    def extent(self) -> tuple[int, int]:
        """Give the times of the earliest and the latest basket."""
        if self._extent is None:
            now = self.now()
            self._extent = FOREVER, NO_TIME
            for rows in now.select(end=UNDATED):
                self._extent = _widened(self._extent, now.rows[rows, TIME])
        return self._extent

    def change(self, removed: Longs, new: NewBaskets | None = None, counted_from: int = 0) -> Delta:
        """Take rows out, and append baskets. Those dated before `counted_from` are gone at once."""
        first, self._version = len(self), self._version + 1
        removed = removed[self._rows.rows[removed, GONE] == FOREVER]
        added = np.empty(0, np.int64)
        if new is not None and len(new.times):
            self._append(new)
            added = np.arange(first, len(self))
            is_expired = new.times % UNDATED < counted_from
            self._mark_gone(added[is_expired])
            added = added[~is_expired]
        self._mark_gone(removed)
        now = self.now()
        delta = Delta(now.picks(added), now.picks(removed))
        if self._extent is not None:
            came, went = (_widened((FOREVER, NO_TIME), picks[:, TIME]) for picks in delta[:2])
            earliest, latest = self._extent
            is_narrower = went[0] == earliest < came[0] or went[1] == latest > came[1]
            self._extent = None if is_narrower else (min(earliest, came[0]), max(latest, came[1]))
        return delta

    def compact(self) -> Flags:
        """Copy the standing baskets to new files, and flag their old rows."""
        old, kept = self.now(), self.standing()
        self._rows, self._items = self._rows.emptied(), self._items.emptied()
        self._blocks, self._waste = self._blocks[:0], 0
        for rows in old.select():
            self._append_rows(old.rows[rows], old.items_of(rows))
        return kept

    def _append(self, new: NewBaskets) -> None:
        rows = np.empty((len(new.times), STOP + 1), np.int64)
        rows[:, ORDER] = new.arrivals << PARTITION_BITS | self._partition
        rows[:, GONE], rows[:, TIME], rows[:, SCOPE] = FOREVER, new.times, new.scopes
        rows[:, DIGEST], rows[:, CUSTOMER] = new.digests, new.customers
        self._append_rows(rows, new.items)

    def _append_rows(self, rows: Longs, items: Rows) -> None:
        offsets, block = items.offsets + len(self._items), len(self) // BLOCK_ROWS
        rows[:, START], rows[:, STOP] = offsets[:-1], offsets[1:]
        times = np.append(self._rows.rows[block * BLOCK_ROWS :, TIME], rows[:, TIME])
        self._rows.append(rows)
        self._items.append(items.items[:, None])
        starts = np.arange(0, len(times), BLOCK_ROWS)
        blocks = np.column_stack([one.reduceat(times, starts) for one in (np.minimum, np.maximum)])
        self._blocks = np.concatenate([self._blocks[:block], blocks])

    def _mark_gone(self, rows: Longs) -> None:
        if len(rows):
            table = self._rows.rows
            table[rows, GONE] = self._version
            self._waste += len(rows) + int((table[rows, STOP] - table[rows, START]).sum())


def _widened(extent: tuple[int, int], times: Longs) -> tuple[int, int]:
    times = times[times < UNDATED]
    return int(times.min(initial=extent[0])), int(times.max(initial=extent[1]))


@kernel
def _select(
    rows: Longs,
    blocks: Longs,
    block_rows: int,
    version: int,
    from_order: int,
    scope: int,
    start: int,
    end: int,
) -> Longs:
    found, count = np.empty(len(rows), np.int64), 0
    for block, first in enumerate(range(0, len(rows), block_rows)):
        if blocks[block, 0] < end and blocks[block, 1] >= start:
            for row in range(first, min(first + block_rows, len(rows))):
                found[count] = row
                count += (
                    (scope == ANY_SCOPE or rows[row, SCOPE] == scope)
                    and start <= rows[row, TIME] < end
                    and rows[row, GONE] > version
                    and rows[row, ORDER] >= from_order
                )
    return found[:count]


@kernel
def _gather(table: Longs, items: Ints, rows: Longs) -> tuple[Longs, Ints]:
    index, offsets = np.uint64, np.zeros(len(rows) + 1, np.int64)
    for each, row in enumerate(rows):
        offsets[each + 1] = offsets[each] + table[row, STOP] - table[row, START]
    gathered = np.empty(offsets[-1], np.int32)
    for each, row in enumerate(rows):
        old, new = table[row, START], offsets[each]
        for place in range(offsets[each + 1] - new):
            gathered[index(new + place)] = items[index(old + place)]
    return offsets, gathered


@kernel
def _holding(table: Longs, items: Ints, rows: Longs, places: Ints, size: int) -> Flags:
    holds, last_seen_in = np.empty(len(rows), np.bool_), np.full(size, -1)
    for each, row in enumerate(rows):
        found = 0
        for at in range(table[row, START], table[row, STOP]):
            place = places[items[np.uint64(at)]]
            if place >= 0 and last_seen_in[place] != each:
                last_seen_in[place] = each
                found += 1
        holds[each] = found == size
    return holds
