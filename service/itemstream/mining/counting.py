"""Kernels that count items and itemsets in rows of transactions.

`rank_of` maps an item to its rank in the trie, or to -1. Its last entry is -1 and stands for every
later item too.
"""

import numpy as np

from itemstream.mining.jit import kernel, popcount
from itemstream.mining.rows import Ints, Longs

# Transactions are counted a block at a time, as one bitmap for each item.
WORDS = 16
BLOCK = 64 * WORDS


@kernel
def distinct_items(offsets: Longs, items: Ints, catalogue_size: int) -> tuple[Longs, Ints]:
    """Copy rows without their repeated and their dropped (negative) items."""
    last_row = np.full(catalogue_size, -1, np.int32)
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept = np.empty(len(items), np.int32)
    size = 0
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            item = items[place]
            if item >= 0 and last_row[item] != row:
                last_row[item] = row
                kept[size] = item
                size += 1
        kept_offsets[row + 1] = size
    return kept_offsets, kept[:size]


@kernel
def count_items(items: Ints, rank_of: Ints, counts: Longs, sign: int) -> int:
    """Add to each item's count. Give the highest count among the untracked items that changed."""
    peak = 0
    for item in items:
        counts[item] += sign
        peak = max(peak, counts[item] * (rank_of[min(item, len(rank_of) - 1)] < 0))
    return peak


@kernel
def count_itemset(offsets: Longs, items: Ints, wanted: Ints) -> int:
    """Count the rows that hold all the `wanted` items, which are distinct."""
    long_patterns = wanted.max() + 1
    is_wanted = np.zeros(long_patterns + 1, np.int8)
    for item in wanted:
        is_wanted[item] = 1
    count = 0
    for row in range(len(offsets) - 1):
        found = 0
        for place in range(offsets[row], offsets[row + 1]):
            found += is_wanted[min(items[place], long_patterns)]
        count += found == len(wanted)
    return count


@kernel
def count_extensions(
    offsets: Longs,
    items: Ints,
    rank_of: Ints,
    ranks: int,
    parent: Ints,
    label: Ints,
    starts: Longs,
    extensions: Ints,
) -> Longs:
    """Count each trie node's itemset joined with each of its extensions.

    Those of node `n` are the ranks `extensions[starts[n]:starts[n + 1]]`. The cost depends little
    on how many of the sets a transaction holds, so long baskets are as cheap as short ones.
    """
    counts = np.zeros(len(extensions), np.int64)
    nodes = np.empty(len(starts) - 1, np.int32)
    extended = 0
    for node in range(len(nodes)):
        nodes[extended] = node
        extended += starts[node] < starts[node + 1]
    bitmaps = np.zeros((ranks + 1) * WORDS, np.int64)
    for first in range(0, len(offsets) - 1, BLOCK):
        block = offsets[first : first + BLOCK + 1]
        _flip_bits(block, items, rank_of, bitmaps)
        _count_block(bitmaps, nodes[:extended], parent, label, starts, extensions, counts)
        if len(bitmaps) < 8 * (block[-1] - block[0]):
            bitmaps[:] = 0
        else:
            _flip_bits(block, items, rank_of, bitmaps)
    return counts


@kernel
def count_triangle(
    offsets: Longs, items: Ints, rank_of: Ints, from_rank: int, ranks: int, sign: int, counts: Longs
) -> int:
    """Add to the triangular counts of all pairs whose higher rank is `from_rank` or more. Give the
    highest of those counts."""
    index, peak = np.uint64, 0
    bitmaps = np.empty((ranks + 1) * WORDS, np.int64)
    for first in range(0, len(offsets) - 1, BLOCK):
        bitmaps[:] = 0
        _flip_bits(offsets[first : first + BLOCK + 1], items, rank_of, bitmaps)
        for high in range(from_rank, ranks):
            row, own = high * (high - 1) >> 1, (high + 1) * WORDS
            for low in range(high):
                other, shared = (low + 1) * WORDS, 0
                for word in range(WORDS):
                    shared += popcount(bitmaps[index(own + word)] & bitmaps[index(other + word)])
                counts[index(row + low)] += sign * shared
                peak = max(peak, counts[index(row + low)])
    return peak


@kernel
def _flip_bits(offsets: Longs, items: Ints, rank_of: Ints, bitmaps: Longs) -> None:
    """Untracked items share the first bitmap, which nothing reads: that saves a branch."""
    last = np.uint32(len(rank_of) - 1)
    for row in range(len(offsets) - 1):
        word, bit = WORDS + (row >> 6), 1 << (row & 63)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            rank = rank_of[min(np.uint32(items[place]), last)]
            bitmaps[np.uint64(rank * WORDS + word)] ^= bit


@kernel
def _count_block(
    bitmaps: Longs,
    nodes: Ints,
    parent: Ints,
    label: Ints,
    starts: Longs,
    extensions: Ints,
    counts: Longs,
) -> None:
    # Unsigned indexes spare Numba's test for negative ones, which would stop vectorisation.
    index = np.uint64
    holders = np.empty(WORDS, np.int64)
    for node in nodes:
        for word in range(WORDS):
            holders[word] = -1
        ancestor = node
        while ancestor >= 0:
            bitmap = (label[index(ancestor)] + 1) * WORDS
            for word in range(WORDS):
                holders[word] &= bitmaps[index(bitmap + word)]
            ancestor = parent[index(ancestor)]
        occupied = 0
        for word in range(WORDS):
            occupied |= (holders[word] != 0) << word
        places = range(index(starts[node]), index(starts[node + 1]))
        if popcount(occupied) > 3:
            for place in places:
                bitmap, shared = (extensions[place] + 1) * WORDS, 0
                for word in range(WORDS):
                    shared += popcount(holders[word] & bitmaps[index(bitmap + word)])
                counts[place] += shared
            continue
        while occupied:
            word = popcount((occupied & -occupied) - 1)
            occupied &= occupied - 1
            bits = holders[word]
            for place in places:
                counts[place] += popcount(
                    bits & bitmaps[index((extensions[place] + 1) * WORDS + word)]
                )
