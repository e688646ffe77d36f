"""The count of every pair of tracked items: the largest part of the negative border."""

from typing import Self

import numpy as np

from itemstream.mining.counting import BLOCK, count_triangle
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs, Rows

_FREE = -1
# The sign bit of a count marks a pair that the trie tracks, so a maximum skips it for nothing.
_TRACKED = -(2**63)
_COUNT = 2**63 - 1
_LOW_RANK = 2**32 - 1
# Counting a cell from two bitmaps takes about as long as adding this many occurrences of pairs.
_CELL_COST = 4


class TooManyPairsError(Exception):
    """More distinct pairs occur than the budget allows. The counts are no longer usable."""


class PairCounts:
    """A triangular array while that is small enough, else a hash table of the pairs that occur."""

    def __init__(self, ranks: int, limit: int) -> None:
        self._ranks, self._limit, self._used = ranks, limit, 0
        triangle = ranks * (ranks - 1) // 2
        # A cell of the triangle takes a quarter of the memory of a hashed pair.
        self._keys: Longs = np.full(0 if triangle <= limit else 2, _FREE, np.int64)
        self._counts: Longs = np.zeros(len(self._keys) or triangle, np.int64)

    def add(self, rows: Rows, rank_of: Ints, sign: int = 1, from_rank: int = 0) -> int:
        """Count the pairs with an item of `from_rank` or above. Give the highest untracked count
        among them."""
        lengths = rows.lengths
        occurrences = int(lengths @ lengths) // 2
        cells = (self._ranks**2 - from_rank**2) // 2 * -(-len(rows) // BLOCK)
        if len(self._keys):
            self._reserve(occurrences if sign > 0 else 0)
        elif occurrences > _CELL_COST * cells:  # Long baskets, or few items.
            return count_triangle(
                rows.offsets, rows.items, rank_of, from_rank, self._ranks, sign, self._counts
            )
        room = self._limit - self._used
        peak, added = _count_pairs(
            rows.offsets, rows.items, rank_of, from_rank, sign, self._keys, self._counts, room
        )
        self._note_added(added)
        return peak

    def carry_over(self, old: Self, new_rank: Ints) -> None:
        """Take the counts of `old`. `new_rank` keeps the order of its ranks, or drops with -1."""
        if len(self._keys):
            self._reserve(int(np.count_nonzero(old._counts)))
        ranks = new_rank.astype(np.int64)
        self._note_added(
            _carry_over(old._keys, old._counts, ranks, self._keys, self._counts, self._limit)
        )

    def reaching(self, count: int) -> int:
        """Say how many untracked pairs have at least this count."""
        return int(np.count_nonzero(self._counts >= count))

    def track(self, count: int) -> tuple[Rows, Longs]:
        """Mark the pairs that have at least this count. Give, for each rank, the lower ranks that
        it forms them with, and their counts."""
        slots = np.flatnonzero(self._counts >= count)
        if len(self._keys):
            slots = slots[np.argsort(self._keys[slots])]
            starts = np.arange(self._ranks + 1) << 32
            keys = self._keys[slots]
        else:
            starts = np.arange(self._ranks + 1) * np.arange(-1, self._ranks) // 2
            keys = slots
        offsets = np.searchsorted(keys, starts)
        lower = keys - np.repeat(starts[:-1], np.diff(offsets))
        counts = self._counts[slots]
        self._counts[slots] |= _TRACKED
        return Rows(offsets, lower.astype(np.int32)), counts

    def peak(self) -> int:
        return int(self._counts.max(initial=0))

    def _note_added(self, added: int) -> None:
        self._used += added
        if self._used > self._limit:
            raise TooManyPairsError

    def _reserve(self, more: int) -> None:
        needed = min(self._used + more, self._limit + 1) * 3 // 2 + 1
        if needed > len(self._keys):
            keys = np.full(1 << needed.bit_length(), _FREE, np.int64)
            counts = np.zeros(len(keys), np.int64)
            _rehash(self._keys, self._counts, keys, counts)
            self._keys, self._counts = keys, counts


@kernel
def _slot(keys: Longs, key: int) -> int:
    """Find the key's slot in the hash table, or the free one where it belongs."""
    slot = (key * 0x2545F4914F6CDD1D >> 29) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != _FREE:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@kernel
def _count_pairs(
    offsets: Longs,
    items: Ints,
    rank_of: Ints,
    from_rank: int,
    sign: int,
    keys: Longs,
    counts: Longs,
    room: int,
) -> tuple[int, int]:
    index = np.uint64
    ranks = np.empty(len(items) + 1, np.int64)
    peak = added = 0
    for row in range(len(offsets) - 1):
        size = wanted = 0
        for place in range(index(offsets[row]), index(offsets[row + 1])):
            rank = rank_of[index(min(items[place], len(rank_of) - 1))]
            ranks[index(size)] = rank
            size += rank >= 0
            wanted += rank >= from_rank
        if 0 < wanted < size:
            _move_to_front(ranks, size, from_rank)
        for first in range(wanted):
            for second in range(first + 1, size):
                high = max(ranks[index(first)], ranks[index(second)])
                low = min(ranks[index(first)], ranks[index(second)])
                if len(keys):
                    slot = _slot(keys, high << 32 | low)
                    added += keys[slot] == _FREE
                    keys[slot] = high << 32 | low
                    if added > room:
                        return peak, added
                else:
                    slot = (high * (high - 1) >> 1) + low
                counts[index(slot)] += sign
                peak = max(peak, counts[index(slot)])
    return peak, added


@kernel
def _move_to_front(ranks: Longs, size: int, from_rank: int) -> None:
    front = 0
    for place in range(size):
        if ranks[place] >= from_rank:
            ranks[front], ranks[place] = ranks[place], ranks[front]
            front += 1


@kernel
def _carry_over(
    old_keys: Longs, old_counts: Longs, new_rank: Longs, keys: Longs, counts: Longs, room: int
) -> int:
    added = old_high = old_low = 0
    for old_slot in range(len(old_counts)):
        if len(old_keys):
            old_high, old_low = old_keys[old_slot] >> 32, old_keys[old_slot] & _LOW_RANK
        elif old_low + 1 < old_high:
            old_low += 1
        else:
            old_high, old_low = old_high + 1, 0
        count = old_counts[old_slot] & _COUNT
        if (len(old_keys) or len(keys)) and count == 0:
            continue
        high, low = new_rank[old_high], new_rank[old_low]
        if high < 0 or low < 0:
            continue
        if len(keys):
            slot = _slot(keys, high << 32 | low)
            keys[slot] = high << 32 | low
            added += 1
            if added > room:
                break
        else:
            slot = (high * (high - 1) >> 1) + low
        counts[slot] = count
    return added


@kernel
def _rehash(old_keys: Longs, old_counts: Longs, keys: Longs, counts: Longs) -> None:
    for old_slot in range(len(old_keys)):
        if old_keys[old_slot] != _FREE:
            slot = _slot(keys, old_keys[old_slot])
            keys[slot], counts[slot] = old_keys[old_slot], old_counts[old_slot]
