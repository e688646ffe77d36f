"""Finds the trie's sets in a block of transactions, given as a bitmap for each rank.

A walk leaves out every branch that no transaction holds. So one basket costs only the sets that it
holds, and a full block costs one pass over the trie, however long its baskets are.
"""

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.bitmaps import WORDS, Bitmap, any_bits, count_bits, load, store
from itemstream.mining.jit import kernel, prefetch, wide
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.structs import grown

Signs = NDArray[np.int8]  # 1 for a transaction that comes, -1 for one that goes.
# The trie's masks: the rows that a walk counts as gains, and as losses. Then those of them
# that the lattice has taken so far.
GAINS, LOSSES, CAME, WENT = range(4)


@kernel
def rank_rows(trie: Trie, offsets: Longs, items: Ints) -> None:
    """Put rows in `row_ends` and `row_ranks`, less their untracked items."""
    trie.row_ends = grown(trie.row_ends, len(offsets))
    trie.row_ranks = grown(trie.row_ranks, offsets[-1] - offsets[0] + 1)
    index, ends, kept, rank_of, size = np.uint64, trie.row_ends, trie.row_ranks, trie.rank_of, 0
    for row in range(len(offsets) - 1):
        for place in range(index(offsets[row]), index(offsets[row + 1])):
            rank = kept[index(size)] = rank_of[index(items[place])]
            size += rank > 0
        ends[row + 1] = size


@kernel
def load_block(trie: Trie, offsets: Longs, items: Ints, signs: Signs) -> None:
    index, bitmaps, ranks, masks = np.uint64, trie.bitmaps, trie.ranks, trie.masks
    for word in range(len(masks)):
        masks[word] = 0
    for rank in trie.block_ranks[: trie.block_rank_count]:
        ranks[index(rank)].is_in_block = False
        store(bitmaps, rank, load(masks, GAINS))
    rank_rows(trie, offsets, items)
    trie.block_ranks = grown(trie.block_ranks, trie.rank_end)
    ends, kept, present, distinct = trie.row_ends, trie.row_ranks, trie.block_ranks, 0
    for row in range(len(signs)):
        word, bit = row >> 6, 1 << (row & 63)
        masks[(GAINS if signs[row] > 0 else LOSSES) * WORDS + word] |= bit
        for place in range(index(ends[row]), index(ends[row + 1])):
            rank = present[index(distinct)] = kept[place]
            bitmaps[index(rank * WORDS + word)] |= bit
            distinct += not ranks[index(rank)].is_in_block
            ranks[index(rank)].is_in_block = True
    trie.block_rank_count = distinct


@kernel
def walk(trie: Trie, counts_nodes: bool, counts_border: bool) -> None:
    """List in `touched` the nodes that the block holds. Nodes count only its gains."""
    index, nodes, touched, stack = np.uint64, trie.nodes, trie.touched, trie.stack
    bitmaps, path, singles, peaks = trie.bitmaps, trie.path, trie.ranks, trie.border_peaks
    ranks, values = trie.extension_ranks, trie.extension_values
    gains, losses = load(trie.masks, GAINS), load(trie.masks, LOSSES)
    found, peak = 0, trie.peak
    for rank in trie.block_ranks[: trie.block_rank_count]:
        at, holders, top = wide(singles[rank].node), load(bitmaps, rank), 0
        while True:
            node = nodes[index(at)]
            store(path, node.size, holders)
            gained, lost = holders & gains, holders & losses
            gain, loss = count_bits(gained), count_bits(lost) if any_bits(lost) else 0
            node.count += gain * counts_nodes  # Cases 1 to 6.
            entry, found = touched[index(found)], found + 1
            entry.node, entry.gain, entry.loss, entry.has_leaves = (
                at,
                gain,
                loss,
                node.first_leaf > 0,
            )
            border = index(node.start + node.children)
            for place in range(index(node.start), border):
                prefetch(nodes, values[place])
                stack[index(top)] = place
                top += any_bits(holders & load(bitmaps, ranks[place]))
            end = index(node.start + node.extensions)
            if counts_border and border < end:
                for place in range(border, end if loss else border):
                    values[place] -= count_bits(lost & load(bitmaps, ranks[place]))
                if gain:
                    highest = 0
                    for place in range(border, end):
                        values[place] += count_bits(gained & load(bitmaps, ranks[place]))
                        highest = max(highest, values[place])
                    peaks[index(at)], peak = highest, max(peak, highest)
            if top == 0:
                break
            top -= 1
            child = index(stack[index(top)])
            at = values[child]
            holders = load(path, nodes[index(at)].size - 1) & load(bitmaps, ranks[child])
    trie.peak, trie.touched_count, trie.is_counted = peak, found, counts_nodes


@kernel
def holders_of(bitmaps: Longs, ranks: Ints, start: int, size: int) -> Bitmap:
    """Give the block's rows that hold all of `ranks[start:start + size]`."""
    holders = load(bitmaps, ranks[start])
    for place in range(np.uint64(start + 1), np.uint64(start + size)):
        holders = holders & load(bitmaps, ranks[place])
    return holders
