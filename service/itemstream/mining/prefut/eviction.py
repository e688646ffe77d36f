"""Copies a trie without the sets that turned small (cases 3 and 6). It reads no history."""

import numpy as np

from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.hashing import entry_of
from itemstream.mining.prefut.pairs import pair_key, set_pair_count
from itemstream.mining.prefut.trie import (
    Trie,
    add_item,
    add_set,
    register,
    superset,
)
from itemstream.mining.rows import Ints, Longs


@kernel
def small_share(trie: Trie, least: int) -> float:
    """Estimate the share of the nodes that are below a count."""
    sample, small = trie.nodes[1 : trie.size : trie.size // 200 + 1], 0
    for node in sample:
        small += node.count < least
    return small / (len(sample) + 1)


@kernel
def kept_items(trie: Trie, least: int) -> Ints:
    """Closing up the ranks copies every pair's count, so small items go only if a third are."""
    items, kept = np.empty(trie.rank_end, np.int32), 0
    for rank in trie.ranks[1 : trie.rank_end]:
        items[kept], kept = rank.item, kept + (trie.item_counts[rank.item] >= least)
    if 3 * kept >= 2 * (trie.rank_end - 1):
        kept = trie.rank_end - 1
        for place in range(kept):
            items[place] = trie.ranks[place + 1].item
    return items[:kept]


@kernel
def copy_kept(old: Trie, new: Trie, items: Ints, least: int) -> Longs:
    """Fill a new trie from one with no rows waiting. Give each old rank's new one. If every item is
    kept, the two must share their triangle."""
    new.item_counts, new.rank_of = old.item_counts.copy(), np.zeros(len(old.rank_of), np.int32)
    new.pair_level, new.peak = old.pair_level, max(old.peak, least - 1)
    copies, new_rank = np.zeros(old.size, np.int64), np.zeros(old.rank_end, np.int64)
    for item in items:
        rank = old.rank_of[item]
        single, copy = old.ranks[rank].node, add_item(new, wide(item))
        copies[single], new.nodes[copy].closure = copy, old.nodes[single].closure
        new_rank[rank] = new.rank_of[item]
    if new.rank_end == old.rank_end:
        new.more_pairs, new.hashed_pairs = old.more_pairs.copy(), old.hashed_pairs
    else:
        _copy_pairs(old, new, items)
    # One size at a time, so that a set's subsets are there before it.
    size, found = 0, True
    while found:
        size, found = size + 1, False
        for index in range(old.size):
            if old.nodes[index].size == size and copies[index]:
                _copy_extensions(old, new, index, copies, new_rank, least)
                found = True
        for index in new.to_extend[: new.to_extend_count]:
            register(new, wide(index))
        new.to_extend_count = 0
    return new_rank


@kernel
def _copy_pairs(old: Trie, new: Trie, items: Ints) -> None:
    index, ranks = np.uint64, np.empty(len(items), np.int64)
    for high in range(len(items)):
        ranks[high] = old.rank_of[items[high]]
        source, target = pair_key(ranks[high], wide(0)), pair_key(high + 1, wide(1))
        if source < len(old.triangle):
            for low in range(high):
                new.triangle[index(target + low)] = old.triangle[index(source + ranks[index(low)])]
            continue
        for low in range(high):
            count = entry_of(old.more_pairs, source + ranks[low]).value
            if count:
                set_pair_count(new, target + low, count)


@kernel
def _copy_extensions(
    old: Trie, new: Trie, index: int, copies: Longs, new_rank: Longs, least: int
) -> None:
    node, parent = old.nodes[index], copies[index]
    if not new.nodes[parent].is_extended:  # Removals have made it a leaf.
        return
    first = new.nodes[parent].links
    for place in range(node.start, node.start + node.extensions):
        rank, value = new_rank[old.extension_ranks[place]], old.extension_values[place]
        is_child = place < node.start + node.children
        count = old.nodes[value].count if is_child else value
        link = first
        while link < first + node.size and superset(new, wide(new.links[link].subset), rank):
            link += 1
        if link < first + node.size:
            continue
        if node.size == 1 and count < new.pair_level:
            set_pair_count(new, pair_key(wide(new.links[first].rank), rank), count)
            continue
        copy = add_set(new, parent, rank, count, is_child and count >= least)
        if copy:
            copies[value], new.nodes[copy].closure = copy, old.nodes[value].closure
