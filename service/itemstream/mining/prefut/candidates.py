"""Kernels that grow the trie by a level: the paper's Trie_gen, and what follows from it.

`starts` and `labels` are the trie's children, as in `Trie.children`.
"""

import numpy as np

from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs

UNKNOWN = -1


@kernel
def trie_gen(
    first: int, link_starts: Longs, links: Ints, starts: Longs, labels: Ints, ranks: int, limit: int
) -> tuple[Longs, Ints]:
    """Extend each node from `first` on by every rank that leaves all subsets tracked.

    Those are the ranks that each of the node's subsets has as a child. It stops, with `limit` + 1
    candidates, as soon as there are too many.
    """
    nodes = len(link_starts) - 1
    most = 0
    for node in range(first, nodes):
        most += node - ranks - starts[links[link_starts[node + 1] - 1]]
    offsets = np.zeros(nodes + 1, np.int64)
    found = np.empty(min(most, limit + 1), np.int32)
    cursors = np.empty(link_starts[nodes] - link_starts[nodes - 1], np.int64)
    size = 0
    for node in range(first, nodes):
        own = link_starts[node]
        for link in range(len(cursors)):
            cursors[link] = starts[links[own + link]]
        # The last link is the parent, whose earlier children are the only ones to try.
        for sibling in range(cursors[-1], node - ranks):
            rank, everywhere = labels[sibling], True
            for link in range(len(cursors) - 1):
                place, stop = cursors[link], starts[links[own + link] + 1]
                while place < stop and labels[place] < rank:
                    place += 1
                cursors[link] = place
                if place == stop or labels[place] != rank:
                    everywhere = False
                    break
            if everywhere:
                found[size] = rank
                size += 1
                if size > limit:
                    return offsets, found
        offsets[node + 1] = size
    return offsets, found[:size]


@kernel
def find_known(
    offsets: Longs, candidates: Ints, old_node: Longs, old_rank: Ints, starts: Longs, labels: Ints
) -> Longs:
    """Give each candidate's place among an older trie's extensions, or UNKNOWN.

    `old_node` and `old_rank` map to that trie, with UNKNOWN for what it lacked, and keep order.
    """
    places = np.full(len(candidates), UNKNOWN, np.int64)
    for node in range(len(offsets) - 1):
        if old_node[node] == UNKNOWN:
            continue
        place, stop = starts[old_node[node]], starts[old_node[node] + 1]
        for candidate in range(offsets[node], offsets[node + 1]):
            rank = old_rank[candidates[candidate]]
            while place < stop and labels[place] < rank:
                place += 1
            if place < stop and labels[place] == rank:
                places[candidate] = place
    return places


@kernel
def link_subsets(
    parents: Ints,
    added: Ints,
    size: int,
    link_starts: Longs,
    links: Ints,
    starts: Longs,
    labels: Ints,
    ranks: int,
) -> Ints:
    """Give, for each new set of `size` items, its `size` subsets that are one item shorter."""
    found = np.empty(len(parents) * size, np.int32)
    for new in range(len(parents)):
        found[new * size] = added[new]  # Stands for a pair, whose parent has no links.
        found[new * size + size - 1] = parents[new]
        own = link_starts[parents[new]]
        for link in range(link_starts[parents[new] + 1] - own):
            low, high = starts[links[own + link]], starts[links[own + link] + 1]
            while low < high:
                middle = (low + high) >> 1
                if labels[middle] < added[new]:
                    low = middle + 1
                else:
                    high = middle
            found[new * size + link] = ranks + low
    return found
