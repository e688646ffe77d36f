"""Kernels that follow the trie's links: the paper's Trie_gen, and its reverse.

Node n's set is `ranks[offsets[n]:offsets[n + 1]]`, falling, and `subsets` gives beside each rank
the node without it. `above` lists each node's tracked supersets, oldest first: see `Trie`.
"""

import numpy as np

from itemstream.mining.jit import kernel
from itemstream.mining.rows import Flags, Ints, Longs

Above = tuple[Longs, Longs, Ints, Longs]  # Starts, sizes, the added ranks, the nodes.


@kernel
def trie_gen(
    nodes: Longs, offsets: Longs, ranks: Ints, subsets: Ints, above: Above, items: int, limit: int
) -> tuple[Longs, Ints, Ints, Ints]:
    """Extend each node by every rank that gives a set whose other subsets are older nodes.

    So each candidate is found once, from its newest subset. Gives where each node's candidates
    start, the ranks that they add, and their parents and last ranks in the trie. It stops after
    the node that makes them more than `limit`.
    """
    index = np.uint64
    starts, sizes, added, supersets = above
    most = 0
    for node in nodes:
        most += min(sizes[subsets[offsets[node]]], sizes[subsets[offsets[node + 1] - 1]])
    most = min(most, limit) + items + 1
    found, parents = np.empty(most, np.int32), np.empty(most, np.int32)
    labels, found_starts = np.empty(most, np.int32), np.zeros(len(nodes) + 1, np.int64)
    stamps, sibling = np.zeros(items, np.int64), np.empty(items, np.int32)
    size = stamp = 0
    for each in range(len(nodes)):
        node, end = nodes[each], size
        last = offsets[node + 1] - 1
        for link in range(last, offsets[node] - 1, -1):
            start, end, stamp = starts[subsets[link]], size, stamp + 1
            stop = start + sizes[subsets[link]]
            while stop > start and supersets[index(stop - 1)] >= node:
                stop -= 1
            if link == last:
                for place in range(index(start), index(stop)):
                    stamps[index(added[place])] = stamp
                    sibling[index(added[place])] = supersets[place]
                continue
            # A rank's stamp keeps up only while every subset so far can be extended by it.
            for place in range(index(start), index(stop)):
                rank = found[index(end)] = added[place]
                keeps_up = stamps[index(rank)] == stamp - 1
                stamps[index(rank)] += keeps_up
                end += keeps_up
            if end == size:
                break
        for new in range(size, end):
            parents[new] = node if found[new] < ranks[last] else sibling[found[new]]
            labels[new] = min(found[new], ranks[last])
        size = found_starts[each + 1] = end
        stamp += 1
        if size > limit:
            found_starts = found_starts[: each + 2]
            break
    return found_starts, found[:size], parents[:size], labels[:size]


@kernel
def link_subsets(
    parents: Ints,
    labels: Ints,
    size: int,
    offsets: Longs,
    ranks: Ints,
    subsets: Ints,
    above: Above,
    singles: Ints,
) -> tuple[Ints, Ints]:
    """Give the ranks and the subsets of new sets of `size` items."""
    starts, _, added, supersets = above
    new_ranks = np.empty(len(parents) * size, np.int32)
    new_subsets = np.empty(len(parents) * size, np.int32)
    for new in range(len(parents)):
        own, label = offsets[parents[new]], labels[new]
        for link in range(size - 1):
            subset = singles[label]
            if size > 2:
                place = np.uint64(starts[subsets[own + link]])
                while added[place] != label:
                    place += np.uint64(1)
                subset = supersets[place]
            new_ranks[new * size + link], new_subsets[new * size + link] = ranks[own + link], subset
        new_ranks[new * size + size - 1], new_subsets[new * size + size - 1] = label, parents[new]
    return new_ranks, new_subsets


@kernel
def keep_their_subsets(
    parents: Ints,
    labels: Ints,
    offsets: Longs,
    subsets: Ints,
    above: Above,
    kept: Flags,
    items: int,
) -> Flags:
    """Flag the border sets, of three items or more and grouped by parent, that lose no subset."""
    index = np.uint64
    starts, sizes, added, supersets = above
    whole, lost_by = np.zeros(len(parents), np.bool_), np.full(items + 1, -1, np.int32)
    for each in range(len(parents)):
        parent = parents[each]
        if each == 0 or parent != parents[each - 1]:
            for subset in subsets[offsets[parent] : offsets[parent + 1]]:
                for place in range(index(starts[subset]), index(starts[subset] + sizes[subset])):
                    lost = not kept[index(supersets[place])]
                    lost_by[index((added[place] + 1) * lost)] = parent
        whole[each] = lost_by[labels[each] + 1] != parent
    return whole
