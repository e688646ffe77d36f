"""Counts a batch in the trie, and in its border only once the safety number is spent."""

import numpy as np

from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.blocks import Signs, load_block, walk
from itemstream.mining.prefut.pairs import count_pairs, list_due_pairs
from itemstream.mining.prefut.trie import Trie, classify
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.structs import grown


@kernel
def safety_number(trie: Trie, large: int) -> int:
    """Give f: how many transactions can follow the last look before an untracked set can have the
    count `large`. Every such set has a subset in the border, so the border's peak bounds it."""
    return large - 1 - trie.peak


@kernel
def count_batch(trie: Trie, offsets: Longs, items: Ints, large: int) -> tuple[bool, bool]:
    """Add at most a block of transactions. Say whether the border was looked at, and whether a
    rescan may be needed."""
    has_new_item = count_items(trie, items) >= large
    signs = np.ones(len(offsets) - 1, np.int8)
    is_safe = trie.c + len(signs) <= safety_number(trie, large)  # The paper's t + c <= f.
    if is_safe:
        wait(trie, offsets, items, signs)
    else:
        look(trie)
    load_block(trie, offsets, items, signs)
    walk(trie, True, not is_safe)
    if not is_safe:
        count_pairs(trie, signs, wide(0))
        list_due_pairs(trie)
    for entry in trie.touched[: trie.touched_count]:
        if entry.has_leaves:
            _check_leaves(trie, entry.node)
    return (
        not is_safe,
        has_new_item or trie.peak >= large or trie.to_extend_count > 0 or trie.is_full,
    )


@kernel
def discount_batch(trie: Trie, offsets: Longs, items: Ints) -> None:
    """Take at most a block of transactions out of the border, and list the nodes that they hold.
    A few wait for the next look. For many, a second walk would cost more than that saves."""
    for item in items:
        trie.item_counts[np.uint64(item)] -= 1
    signs = np.full(len(offsets) - 1, -1, np.int8)
    if 4 * len(signs) >= BLOCK:
        look(trie)
        _count_in_border(trie, offsets, items, signs)
    else:
        wait(trie, offsets, items, signs)
        load_block(trie, offsets, items, signs)
        walk(trie, False, False)


@kernel
def _count_in_border(trie: Trie, offsets: Longs, items: Ints, signs: Signs) -> None:
    load_block(trie, offsets, items, signs)
    walk(trie, False, True)
    count_pairs(trie, signs, wide(0))
    list_due_pairs(trie)


@kernel
def count_items(trie: Trie, items: Ints) -> int:
    """Give the highest count among these items that are not tracked."""
    end = 0
    for item in items:
        end = max(end, item + 1)
    if end > len(trie.rank_of):
        trie.item_counts, trie.rank_of = grown(trie.item_counts, end), grown(trie.rank_of, end)
    index, counts, rank_of, peak = np.uint64, trie.item_counts, trie.rank_of, 0
    for item in items:
        counts[index(item)] += 1
        peak = max(peak, counts[index(item)] * (rank_of[index(item)] == 0))
    return peak


@kernel
def _check_leaves(trie: Trie, witness: int) -> None:
    """A leaf that its witness has outgrown needs another, or has become a generator."""
    nodes = trie.nodes
    node = nodes[witness]
    leaf, node.first_leaf = wide(node.first_leaf), 0
    while leaf:
        following = wide(nodes[leaf].next_leaf)
        if nodes[leaf].count == node.count:
            nodes[leaf].next_leaf, node.first_leaf = node.first_leaf, leaf
        else:
            classify(trie, leaf)
        leaf = following


@kernel
def wait(trie: Trie, offsets: Longs, items: Ints, signs: Signs) -> None:
    """Keep the rows whose sign is not 0 for the next look."""
    if trie.waiting + len(signs) > BLOCK:
        look(trie)
    rows = trie.waiting
    trie.waiting_offsets = grown(trie.waiting_offsets, rows + len(offsets))
    trie.waiting_signs = grown(trie.waiting_signs, rows + len(offsets))
    end = trie.waiting_offsets[rows]
    trie.waiting_items = grown(trie.waiting_items, end + len(items))
    kept_offsets, kept_items, kept_signs = (
        trie.waiting_offsets,
        trie.waiting_items,
        trie.waiting_signs,
    )
    for row in range(len(signs)):
        if signs[row]:
            for place in range(offsets[row], offsets[row + 1]):
                kept_items[end], end = items[place], end + 1
            kept_signs[rows], kept_offsets[rows + 1] = signs[row], end
            rows += 1
            trie.c += signs[row] > 0
    trie.waiting = rows


@kernel
def look(trie: Trie) -> None:
    """Count the waiting transactions in the border."""
    if trie.waiting:
        offsets, signs = (
            trie.waiting_offsets[: trie.waiting + 1],
            trie.waiting_signs[: trie.waiting],
        )
        _count_in_border(trie, offsets, trie.waiting_items, signs)
        trie.waiting = trie.c = 0
