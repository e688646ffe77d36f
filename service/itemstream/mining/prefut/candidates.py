"""The kernels of a rescan: promote border sets, and make their candidates (`Trie_gen`)."""

import numpy as np

from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.blocks import rank_rows
from itemstream.mining.prefut.pairs import count_pairs
from itemstream.mining.prefut.trie import (
    Trie,
    add_item,
    add_set,
    promote,
    register,
    superset,
)
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.structs import grown


@kernel
def border_counts(trie: Trie, least: int) -> tuple[Ints, Longs]:
    """Give the untracked items that reach a count, and their counts followed by those of the
    longer border sets that do. It also renews the peak."""
    item_counts, rank_of, values = trie.item_counts, trie.rank_of, trie.extension_values
    items = np.empty(len(rank_of) + 1, np.int32)
    counts = np.empty(len(items) + trie.border_size, np.int64)
    index, peaks, peak, end = np.uint64, trie.border_peaks, trie.pair_level - 1, 0
    for item in range(len(rank_of)):
        count = item_counts[item] * (rank_of[item] == 0)
        peak = max(peak, count)
        if count >= least:
            items[end], counts[end], end = item, count, end + 1
    items = items[:end]
    for parent in range(trie.size):
        if peaks[parent] >= least:
            node, peaks[parent] = trie.nodes[parent], 0
            for place in range(
                index(node.start + node.children), index(node.start + node.extensions)
            ):
                count = counts[index(end)] = values[place]
                end, peaks[parent] = end + (count >= least), max(peaks[parent], count)
        peak = max(peak, peaks[parent])
    trie.peak = peak
    return items, counts[:end]


@kernel
def add_items(trie: Trie, items: Ints) -> None:
    for item in items:
        add_item(trie, wide(item))


@kernel
def count_new_pairs(trie: Trie, offsets: Longs, items: Ints, from_rank: int) -> None:
    for first in range(0, len(offsets) - 1, BLOCK):
        block = offsets[first : first + BLOCK + 1]
        rank_rows(trie, block, items)
        count_pairs(trie, np.ones(len(block) - 1, np.int8), from_rank)


@kernel
def promote_border(trie: Trie, first: int, stop: int, least: int) -> None:
    """Promote the border sets that reach a count, among the extensions of some nodes."""
    for parent in range(first, stop):
        if trie.border_peaks[parent] >= least:
            trie.border_peaks[parent], node = least - 1, trie.nodes[parent]
            for place in range(node.start + node.children, node.start + node.extensions):
                if trie.extension_values[place] >= least:
                    promote(trie, parent, place)


@kernel
def make_candidates(trie: Trie) -> tuple[Ints, Longs, Ints, Longs, Ints]:
    """Extend the queued generators. A candidate is made once, by the last of its subsets to be
    extended. Give the nodes that made any, then as rows their items and the items that they add."""
    queued = trie.to_extend[: trie.to_extend_count]
    trie.to_extend_count = 0
    makers, own, added = np.empty(len(queued), np.int32), queued[:0].copy(), queued[:0].copy()
    own_ends, added_ends = np.zeros(len(queued) + 1, np.int64), np.zeros(len(queued) + 1, np.int64)
    nodes, links, ranks, made = trie.nodes, trie.links, trie.ranks, 0
    for index in queued:
        node, end = nodes[index], added_ends[made]
        first, stop = node.links, node.links + node.size
        rarest = first
        for link in range(first, stop):
            if nodes[links[link].subset].supersets < nodes[links[rarest].subset].supersets:
                rarest = link
        subset = nodes[links[rarest].subset]
        if len(added) < end + subset.supersets or len(own) < own_ends[made] + node.size:
            added, own = (
                grown(added, end + subset.supersets),
                grown(own, own_ends[made] + node.size),
            )
        sibling = subset.first_superset
        while sibling:
            rank, link = wide(links[sibling].rank), first
            while link < stop and (
                link == rarest or superset(trie, wide(links[link].subset), rank)
            ):
                link += 1
            added[end], sibling = ranks[rank].item, links[sibling].next
            end += link == stop
        register(trie, wide(index))
        if end > added_ends[made]:
            for place in range(node.size):
                own[own_ends[made] + place] = ranks[links[first + place].rank].item
            makers[made], made = index, made + 1
            own_ends[made], added_ends[made] = own_ends[made - 1] + node.size, end
        if trie.border_size + end > trie.most_border:
            trie.is_full = True
            break
    return (
        makers[:made],
        own_ends[: made + 1],
        own[: own_ends[made]],
        added_ends[: made + 1],
        added[: added_ends[made]],
    )


@kernel
def add_candidates(
    trie: Trie, makers: Ints, offsets: Longs, items: Ints, counts: Longs, least: int
) -> None:
    """List counted candidates under their prefixes, and promote those that reach a count."""
    rank_of = trie.rank_of
    for each, maker in enumerate(makers):
        node = trie.nodes[maker]
        last = trie.links[node.links + node.size - 1]
        prefix, last_rank = wide(last.subset), wide(last.rank)
        for candidate in range(offsets[each], offsets[each + 1]):
            parent, rank = wide(maker), wide(rank_of[items[candidate]])
            if rank > last_rank:
                parent, rank = superset(trie, prefix, rank), last_rank
            add_set(trie, parent, rank, counts[candidate], counts[candidate] >= least)
        if trie.is_full:
            return
