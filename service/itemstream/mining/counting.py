"""Kernels that count items and itemsets in rows of transactions.

`rank_of` maps an item to its rank, or to -1. Its last entry is -1 and stands for every later item
too. Unsigned indexes spare Numba's test for negative ones, which would stop vectorisation.
"""

from collections.abc import Iterable

import numpy as np

from itemstream.mining.bitmaps import BLOCK, WORDS, aligned_bitmaps, count_bits, load
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs, Rows


def ranking(items: Ints) -> Ints:
    """Give the `rank_of` that numbers these items in their order."""
    rank_of = np.full(items.max(initial=-1) + 2, -1, np.int32)
    rank_of[items] = np.arange(len(items))
    return rank_of


def ranked(rows: Rows, rank_of: Ints, min_size: int = 0) -> Rows:
    """Turn items into ranks, dropping those with none, and the rows left under `min_size`."""
    return Rows(*_ranked(rows.offsets, rows.items, rank_of, min_size))


def count_sets(parts: Iterable[Rows], sets: Rows, added: Rows | None = None) -> tuple[Longs, Longs]:
    """Say how many rows hold each set, and how many with each item of its row of `added`."""
    added = added or Rows(np.zeros_like(sets.offsets), sets.items[:0])
    held, extended = np.zeros(len(sets), np.int64), np.zeros(len(added.items), np.int64)
    if len(sets):
        items = np.flatnonzero(np.bincount(np.append(sets.items, added.items))).astype(np.int32)
        rank_of = ranking(items)
        wanted = sets.offsets, rank_of[sets.items], added.offsets, rank_of[added.items]
        for part in parts:
            rows = ranked(part, rank_of, int(sets.lengths.min()))
            held += count_extended(rows.offsets, rows.items, len(items), *wanted, extended)
    return held, extended


@kernel
def sort(keys: Longs | Ints) -> None:
    """Shell sort, which compiles in a fraction of the time that Numba's own sort takes."""
    gap = len(keys)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 3 else 1
        for each in range(gap, len(keys)):
            key, place = keys[each], each
            while place >= gap and keys[place - gap] > key:
                keys[place], place = keys[place - gap], place - gap
            keys[place] = key


@kernel
def distinct_items(offsets: Longs, items: Ints, item_total: int) -> tuple[Longs, Ints]:
    """Copy rows without their repeated and their dropped (negative) items."""
    index, places = np.uint64, np.empty(item_total, np.uint32)  # Trusted only if `kept` agrees.
    kept_offsets, kept, size = np.zeros(len(offsets), np.int64), np.empty(len(items), np.int32), 0
    for row in range(len(offsets) - 1):
        start = size
        for place in range(index(offsets[row]), index(offsets[row + 1])):
            item = items[place]
            if item >= 0:
                seen = places[index(item)]
                if not (index(seen - start) < index(size - start) and kept[seen] == item):
                    kept[index(size)], places[index(item)], size = item, size, size + 1
        kept_offsets[row + 1] = size
    return kept_offsets, kept[:size]


@kernel
def _ranked(offsets: Longs, items: Ints, rank_of: Ints, min_size: int) -> tuple[Longs, Ints]:
    """One flat loop: a loop for each row would end on a branch that cannot be predicted."""
    index, last = np.uint64, np.uint32(len(rank_of) - 1)
    ranks, before = np.empty(len(items) + 1, np.int32), np.empty(len(items) + 1, np.int64)
    size = 0
    for place in range(len(items)):
        rank = rank_of[min(np.uint32(items[place]), last)]
        ranks[index(size)], before[place] = rank, size
        size += rank >= 0
    before[-1] = size
    kept_offsets, rows, dropped = np.zeros(len(offsets), np.int64), 0, 0
    for row in range(len(offsets) - 1):
        start, stop = before[index(offsets[row])], before[index(offsets[row + 1])]
        if min_size > 1:
            for place in range(index(start), index(stop)):
                ranks[place - index(dropped)] = ranks[place]
            dropped += (stop - start) * (stop - start < min_size)
        kept_offsets[index(rows + 1)] = stop - dropped
        rows += stop - start >= min_size
    return kept_offsets[: rows + 1], ranks[: kept_offsets[rows]]


@kernel
def list_holders(offsets: Longs, items: Ints, ranks: int) -> tuple[Longs, Longs]:
    """Give, rank by rank, the rows that hold it: where each list starts, and the lists."""
    index = np.uint64
    starts, rows_from = np.zeros(ranks + 2, np.int64), np.zeros(len(items) + 1, np.int32)
    for rank in items:
        starts[index(rank + 2)] += 1
    for rank in range(ranks):
        starts[rank + 2] += starts[rank + 1]
    for offset in offsets:
        rows_from[index(offset)] += 1
    holders, row = np.empty(len(items), np.int64), -1
    for place in range(len(items)):
        row, after = row + rows_from[place], index(items[place] + 1)
        holders[index(starts[after])] = row
        starts[after] += 1
    return starts[:-1], holders


@kernel
def block_bitmaps(offsets: Longs, items: Ints, ranks: int) -> Longs:
    """Give each rank's holders among at most BLOCK ranked rows."""
    bitmaps = aligned_bitmaps(ranks)
    _flip_bits(offsets, items, bitmaps)
    return bitmaps


@kernel
def _flip_bits(offsets: Longs, items: Ints, bitmaps: Longs) -> None:
    for row in range(len(offsets) - 1):
        word, bit = row >> 6, 1 << (row & 63)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            bitmaps[np.uint64(items[place] * WORDS + word)] ^= bit


@kernel
def count_extended(
    offsets: Longs,
    items: Ints,
    ranks: int,
    set_offsets: Longs,
    set_ranks: Ints,
    starts: Longs,
    extensions: Ints,
    counts: Longs,
) -> Longs:
    """Give how many rows hold each set, and add to the `counts` of its extensions by one rank.

    Those of set `n` lie from `starts[n]` to the next. The cost depends little on how many of
    the sets a transaction holds, so long baskets are as cheap as short ones.
    """
    index = np.uint64
    held = np.zeros(len(set_offsets) - 1, np.int64)
    bitmaps = block_bitmaps(offsets[:1], items, ranks)
    for first in range(0, len(offsets) - 1, BLOCK):
        block = offsets[first : first + BLOCK + 1]
        _flip_bits(block, items, bitmaps)
        for node in range(index(len(held))):
            start = index(set_offsets[node])
            holders = load(bitmaps, set_ranks[start])
            for place in range(start + index(1), index(set_offsets[node + index(1)])):
                holders = holders & load(bitmaps, set_ranks[place])
            total = count_bits(holders)
            held[node] += total
            for place in range(index(starts[node]), index(starts[node + index(total > 0)])):
                counts[place] += count_bits(holders & load(bitmaps, extensions[place]))
        if first + BLOCK >= len(offsets) - 1:
            break
        if len(bitmaps) < 16 * (block[-1] - block[0]):
            bitmaps[:] = 0
        else:
            _flip_bits(block, items, bitmaps)
    return held
