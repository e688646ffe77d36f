"""The count of every pair of tracked items: the largest part of the negative border."""

from collections.abc import Iterable
from math import isqrt
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.bitmaps import BLOCK, WORDS, count_bits, load
from itemstream.mining.counting import block_bitmaps
from itemstream.mining.jit import kernel, prefetch
from itemstream.mining.rows import Flags, Ints, Longs, Rows

_Cells = NDArray[np.uint16]
_Number = TypeVar("_Number", int, Longs)
MOST_LEVEL = 0xFFFF
_FREE = -1
# Counting a cell from two bitmaps takes about as long as adding this many occurrences of pairs.
_CELL_COST = 0.6
_IN_FLIGHT = 2048  # Cells that are fetched ahead. Waiting for each in turn is six times slower.


class TooManyPairsError(Exception):
    """More pairs occur, or reach the level, than allowed. The counts are no longer usable."""


class Pairs(NamedTuple):
    high: Longs
    low: Ints
    counts: Longs


class PairCounts:
    """Counts pairs until they reach `level`, and then reports each once, for the trie to count.

    So a cell needs only 16 bits, and nothing searches the cells. Those of reported pairs go on
    counting, modulo 2^16. A pair's key is its place in a triangle, to which each new rank adds a
    row. Past the triangle's limit, the keys that occur are hashed.
    """

    def __init__(self, level: int, limit: int) -> None:
        self.level = min(level, MOST_LEVEL)
        self._limit, self._hashed = limit, 0
        self._triangle_ranks = isqrt(32 * limit)  # About as much memory as a full hash table.
        self._ranks = 0
        self._triangle: _Cells = np.zeros(0, np.uint16)
        self._keys: Longs = np.full(2, _FREE, np.int64)
        self._cells: _Cells = np.zeros(2, np.uint16)
        self._reported: Longs = np.empty(0, np.int64)  # Sorted keys.

    @property
    def reported(self) -> int:
        return len(self._reported)

    def add(self, parts: Iterable[Rows], ranks: int, from_rank: int, most: int) -> Pairs:
        """Count, in ranked rows, the pairs with a rank of `from_rank` or above. Report those that
        reach the level. It is an error if more than `most` do."""
        self._resize(ranks)
        keys = passes = np.empty(0, np.int64)
        for rows in parts:
            # Within so few rows, no cell can pass the level twice.
            for start in range(0, len(rows), MOST_LEVEL):
                span = rows.span(start, min(start + MOST_LEVEL, len(rows)))
                found = self._count(span, from_rank, 1, most)
                if not len(passes):
                    keys = passes = np.sort(found)
                elif len(found):
                    passes = np.sort(np.concatenate([passes, found]))
                    keys = passes[np.diff(passes, prepend=-1) > 0]
                    if len(keys) > most:
                        raise TooManyPairsError
        has_wrapped, keys = len(keys) < len(passes), self._report(keys)
        counts = (self._read(keys) - np.uint16(self.level)).astype(np.int64) + self.level
        if has_wrapped:
            counts += (passes.searchsorted(keys, "right") - passes.searchsorted(keys) - 1) << 16
        return Pairs(*_ranks_of(keys), counts)

    def remove(self, rows: Rows) -> None:
        self._count(rows, 0, -1, 0)

    def move_level(self, level: int) -> Pairs:
        """Report the pairs that a lower level brings. Only this reads every cell."""
        level, keys = min(level, MOST_LEVEL), np.empty(0, np.int64)
        if level < self.level:
            direct = np.flatnonzero(self._triangle[: _row_start(self._ranks)] >= level)
            keys = self._report(np.concatenate([direct, np.sort(self._keys[self._cells >= level])]))
        self.level = level
        return Pairs(*_ranks_of(keys), self._read(keys).astype(np.int64))

    def prune(self, kept: Flags, high: Ints, low: Ints) -> None:
        """Close up the `kept` ranks. Only the given pairs, in new ranks, remain reported."""
        self._reported = np.sort(_row_start(high.astype(np.int64)) + low)
        if kept.all():
            return
        old = np.flatnonzero(kept)
        moved, end = old[old < self._triangle_ranks], _row_start(self._ranks)
        _close_up(self._triangle, moved)
        self._triangle[_row_start(len(moved)) : end] = 0
        self._ranks = len(old)
        self._resize(len(old))
        used = np.flatnonzero(self._cells)
        old_high, old_low = _ranks_of(self._keys[used])
        stay, new_rank = kept[old_high] & kept[old_low], np.cumsum(kept) - 1
        keys = _row_start(new_rank[old_high[stay]]) + new_rank[old_low[stay]]
        self._rehash(keys, self._cells[used[stay]], 0)

    def _count(self, rows: Rows, from_rank: int, sign: int, most: int) -> Longs:
        ranks, lengths = self._ranks, rows.lengths
        occurrences = int(lengths @ lengths) // 2
        if from_rank:
            share = np.count_nonzero(rows.items >= from_rank) / max(len(rows.items), 1)
            occurrences = int(occurrences * min(2 * share, 1))
        cells = _row_start(ranks) - _row_start(from_rank)
        found, size = np.empty(min(most, cells) + 1, np.int64), 0
        level = self.level if sign > 0 else -1
        blocks = range(0, len(rows), BLOCK)
        if ranks <= self._triangle_ranks and occurrences > _CELL_COST * cells * len(blocks):
            for start in blocks:  # Long baskets, or few items.
                bitmaps = block_bitmaps(rows.offsets[start : start + BLOCK + 1], rows.items, ranks)
                size = _count_cells(bitmaps, from_rank, sign, level, self._triangle, found, size)
                if size > most:
                    raise TooManyPairsError
            return found[:size]
        if sign > 0 and ranks > self._triangle_ranks:
            hashed_ranks = rows.keep_items(rows.items >= max(self._triangle_ranks, from_rank))
            self._reserve(int(lengths @ hashed_ranks.lengths))
        tables, room = (self._triangle, self._keys, self._cells), self._limit - self._hashed
        size, hashed = _count_occurrences(
            rows.offsets, rows.items, from_rank, sign, level, *tables, room, found
        )
        self._hashed += hashed
        if size > most or hashed > room:
            raise TooManyPairsError
        return found[:size]

    def _report(self, keys: Longs) -> Longs:
        """Keep, of sorted keys, those that were not reported before."""
        if len(self._reported):
            keys = keys[self._reported.take(self._reported.searchsorted(keys), mode="clip") != keys]
        if len(keys):
            self._reported = np.concatenate([self._reported, keys])
            self._reported.sort(kind="stable")  # Merges the two runs.
        return keys

    def _read(self, keys: Longs) -> _Cells:
        return _read(keys, self._triangle, self._keys, self._cells)

    def _resize(self, ranks: int) -> None:
        """The system gives memory to spare rows only once they are written to, so take many."""
        room = self._triangle_ranks
        while room >= 4 * ranks > 0:
            room //= 4
        if ranks and not _row_start(room) <= len(self._triangle) <= _row_start(4 * room + 3):
            old, self._triangle = self._triangle, np.zeros(_row_start(room), np.uint16)
            used = min(_row_start(self._ranks), len(old))
            self._triangle[:used] = old[:used]
        self._ranks = ranks

    def _reserve(self, more: int) -> None:
        if min(self._hashed + more, self._limit + 1) * 3 // 2 >= len(self._keys):
            used = np.flatnonzero(self._cells)
            self._rehash(self._keys[used], self._cells[used], more)

    def _rehash(self, keys: Longs, cells: _Cells, more: int) -> None:
        slots = 1 << (min(len(keys) + more, self._limit + 1) * 3 // 2 + 1).bit_length()
        self._keys, self._cells = np.full(slots, _FREE, np.int64), np.zeros(slots, np.uint16)
        self._hashed = _write(keys, cells, self._triangle, self._keys, self._cells)


def _row_start(high: _Number) -> _Number:
    return high * (high - 1) // 2


def _ranks_of(keys: Longs) -> tuple[Longs, Ints]:
    high = (np.sqrt(2 * keys + 1) + 0.5).astype(np.int64)
    high -= _row_start(high) > keys
    return high, (keys - _row_start(high)).astype(np.int32)


@kernel
def _slot(keys: Longs, key: int) -> int:
    """Find the key's slot in the hash table, or the free one where it belongs."""
    slot = (key * 0x2545F4914F6CDD1D >> 29) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != _FREE:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@kernel
def _count_occurrences(
    offsets: Longs,
    items: Ints,
    from_rank: int,
    sign: int,
    level: int,
    triangle: _Cells,
    keys: Longs,
    cells: _Cells,
    room: int,
    found: Longs,
) -> tuple[int, int]:
    """Give how many keys went into `found`, and how many into the hash table. It stops when either
    is too many."""
    index = np.uint64
    coming, size = np.empty(_IN_FLIGHT + len(items), np.int64), 0
    reached = hashed = row = 0
    for first in range(len(items) + 1):
        if size >= _IN_FLIGHT or first == len(items):
            for key in coming[:size]:
                if key < len(triangle):
                    count = triangle[index(key)] = (triangle[index(key)] + sign) & MOST_LEVEL
                else:
                    slot = _slot(keys, key)
                    hashed, keys[slot] = hashed + (keys[slot] == _FREE), key
                    count = cells[slot] = (cells[slot] + sign) & MOST_LEVEL
                    if hashed > room:
                        return reached, hashed
                if count == level:
                    found[reached], reached = key, reached + 1
                    if reached == len(found):
                        return reached, hashed
            size = 0
        if first == len(items) or items[first] < from_rank:
            continue
        while offsets[index(row + 1)] <= first:
            row += 1
        # With all ranks wanted, each meets those after it. Else it meets all lower ones.
        own = np.int64(items[first])
        for second in range(
            index(offsets[row] if from_rank else first + 1), index(offsets[row + 1])
        ):
            high, low = max(own, items[second]), min(own, items[second])
            coming[index(size)] = key = (high * (high - 1) >> 1) + low
            prefetch(triangle, key)
            size += int((from_rank == 0) | (low < own))
    return reached, hashed


@kernel
def _count_cells(
    bitmaps: Longs, from_rank: int, sign: int, level: int, triangle: _Cells, found: Longs, size: int
) -> int:
    """Count one block from its bitmaps. Give the new size of `found`, and stop if it is full."""
    index = np.uint64
    for high in range(from_rank, len(bitmaps) // WORDS):
        row, own = high * (high - 1) >> 1, load(bitmaps, high)
        for low in range(high):
            shared, count = sign * count_bits(own & load(bitmaps, low)), triangle[index(row + low)]
            triangle[index(row + low)] = count + shared
            if (level - 1 - count) & MOST_LEVEL < shared:
                found[size], size = row + low, size + 1
                if size == len(found):
                    return size
    return size


@kernel
def _read(wanted: Longs, triangle: _Cells, keys: Longs, cells: _Cells) -> _Cells:
    counts = np.empty(len(wanted), np.uint16)
    for each, key in enumerate(wanted):
        counts[each] = triangle[key] if key < len(triangle) else cells[_slot(keys, key)]
    return counts


@kernel
def _write(new: Longs, counts: _Cells, triangle: _Cells, keys: Longs, cells: _Cells) -> int:
    """Give how many of the new keys were hashed."""
    hashed = 0
    for each, key in enumerate(new):
        if key < len(triangle):
            triangle[key] = counts[each]
        else:
            slot = _slot(keys, key)
            keys[slot], cells[slot], hashed = key, counts[each], hashed + 1
    return hashed


@kernel
def _close_up(triangle: _Cells, kept: Longs) -> None:
    index = np.uint64
    for high in range(len(kept)):
        row, old_row = high * (high - 1) >> 1, kept[high] * (kept[high] - 1) >> 1
        for low in range(high):
            triangle[index(row + low)] = triangle[index(old_row + kept[index(low)])]
