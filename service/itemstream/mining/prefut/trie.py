"""Pre-FUT's trie: the large and pre-large generators, and their negative border, with counts.

A generator is a set whose count is below that of each of its subsets. Only generators are
extended, so a 40-item order that is placed twice adds its items and pairs, not 2^40 sets. Those
pairs are leaves: each has the count of one of its subsets, its witness.

Items are ranks here, from 1, the commonest first. A node's path has its highest rank first.
0 stands for no node, link or rank.
"""

import numpy as np

from itemstream.mining.bitmaps import WORDS, aligned_bitmaps
from itemstream.mining.jit import kernel, prefetch, wide
from itemstream.mining.prefut.hashing import EMPTY_TABLE, entry_of, with_room
from itemstream.mining.rows import Ints
from itemstream.mining.structs import Struct, grown, records

_DEEPEST = 64  # A set of n items is tracked only with its 2^n subsets.


class Trie(Struct):
    nodes = records(
        count="i8",
        stepped_count="i8",  # The count after the transaction that the lattice is at.
        closure="i4",  # Its node in the lattice.
        size="i4",
        links="i4",  # Its first link. It has one for each item, in the order of its path.
        start="i4",  # Its extensions by one lower rank: `children` nodes, then border sets.
        children="i4",
        extensions="i4",
        room="i4",
        first_superset="i4",  # The links to it from extended nodes, and how many they are.
        supersets="i4",
        first_leaf="i4",  # The leaves that it is the witness of.
        next_leaf="i4",
        is_extended="?",
    )
    size = 0
    # `subset` is the node `owner` without the item `rank`.
    links = records(rank="i4", subset="i4", owner="i4", next="i4")
    link_count = 0
    supersets = EMPTY_TABLE  # From a node and a rank to the extended node that has both.
    superset_count = 0
    extension_ranks = np.zeros(0, np.int32)
    extension_values = np.zeros(0, np.int64)  # A child's node, or a border set's count.
    extension_end = 0
    border_size = 0
    peak = 0  # No set in the border had a higher count at the last look,
    border_peaks = np.zeros(0, np.int64)  # and none among each node's extensions.
    to_extend = np.zeros(0, np.int32)  # Generators that have no candidates yet.
    to_extend_count = 0
    max_size = 0  # If above 0, all sets up to this size are tracked, generators or not.
    most_nodes = 0
    most_border = 0
    is_full = False  # One of those two was passed, and the counts are no longer whole.

    item_counts = np.zeros(0, np.int64)
    rank_of = np.zeros(0, np.int32)
    ranks = records(item="i4", node="i4", is_in_block="?", is_marked="?", covers="i8")
    rank_end = 0

    # See pairs.py.
    triangle = np.zeros(0, np.uint16)
    more_pairs = EMPTY_TABLE
    hashed_pairs = 0
    pair_level = 0
    due_pairs = np.zeros(0, np.int64)
    due_count = 0

    # See blocks.py.
    bitmaps = np.zeros(0, np.int64)
    path = np.zeros(0, np.int64)
    masks = np.zeros(0, np.int64)
    row_ends = np.zeros(0, np.int64)
    row_ranks = np.zeros(0, np.int32)
    block_ranks = np.zeros(0, np.int32)
    block_rank_count = 0
    touched = records(node="i4", gain="i2", loss="i2", has_leaves="?")
    touched_count = 0
    is_counted = False  # `touched` has the gains of the last batch.
    stack = np.zeros(0, np.int32)

    # See border.py.
    waiting_offsets = np.zeros(0, np.int64)
    waiting_items = np.zeros(0, np.int32)
    waiting_signs = np.zeros(0, np.int8)
    waiting = 0
    c = 0


def new_trie(max_size: int, most_nodes: int, most_border: int) -> Trie:
    trie = Trie()
    _initialise(trie, max_size, most_nodes, most_border)
    return trie


@kernel
def _initialise(trie: Trie, max_size: int, most_nodes: int, most_border: int) -> None:
    trie.max_size, trie.most_nodes, trie.most_border = max_size, most_nodes, most_border
    trie.size = trie.link_count = trie.rank_end = trie.pair_level = 1
    _enlarge(trie, trie.size)
    trie.supersets = with_room(trie.supersets, trie.size)
    trie.more_pairs = with_room(trie.more_pairs, trie.size)
    trie.ranks = grown(trie.ranks, trie.size)
    trie.bitmaps, trie.masks = aligned_bitmaps(trie.size), aligned_bitmaps(trie.size + 3)
    trie.path = aligned_bitmaps(trie.size + _DEEPEST)
    for word in range(WORDS):
        trie.path[word] = -1  # Every transaction holds the empty set.


@kernel
def _enlarge(trie: Trie, links: int) -> None:
    trie.nodes, trie.links = grown(trie.nodes, trie.size), grown(trie.links, links)
    trie.border_peaks = grown(trie.border_peaks, trie.size)
    trie.to_extend = grown(trie.to_extend, trie.size)
    trie.touched, trie.stack = grown(trie.touched, trie.size), grown(trie.stack, trie.size)


@kernel
def superset(trie: Trie, node: int, rank: int) -> int:
    """Give the extended node that has one more rank than this one, or 0."""
    return wide(entry_of(trie.supersets, node << 32 | rank).value)


@kernel
def add_item(trie: Trie, item: int) -> int:
    rank = trie.rank_end
    trie.rank_end += 1
    trie.ranks = grown(trie.ranks, trie.rank_end)
    if len(trie.bitmaps) < WORDS * trie.rank_end:
        trie.bitmaps = aligned_bitmaps(trie.rank_end * 9 // 8 + 8)
    node = add_node(trie, wide(0), rank, trie.item_counts[item])
    trie.rank_of[item], trie.ranks[rank].item, trie.ranks[rank].node = rank, item, node
    register(trie, node)
    return node


@kernel
def add_node(trie: Trie, parent: int, rank: int, count: int) -> int:
    """Track a set whose subsets are all extended. The caller lists it under its parent."""
    index, first, size = trie.size, trie.link_count, trie.nodes[parent].size + 1
    trie.size, trie.link_count = index + 1, first + size
    trie.is_full |= index > trie.most_nodes
    if index >= len(trie.nodes) or first + size > len(trie.links):
        _enlarge(trie, first + size)
    nodes, links = trie.nodes, trie.links
    nodes[index].count, nodes[index].size, nodes[index].links = count, size, first
    for place in range(size):
        link = links[first + place]
        link.owner, link.rank, link.subset = index, rank, parent
        if place < size - 1:
            inherited = links[nodes[parent].links + place]
            link.rank = inherited.rank
            link.subset = superset(trie, wide(inherited.subset), rank)
    return index


@kernel
def classify(trie: Trie, index: int) -> None:
    """Make a node the leaf of a subset with its count, or else queue it to be extended."""
    nodes, links = trie.nodes, trie.links
    node = nodes[index]
    if node.size == trie.max_size:
        return
    for link in range(node.links, node.links + node.size * (trie.max_size == 0)):
        witness = nodes[links[link].subset]
        if witness.count == node.count:
            node.next_leaf, witness.first_leaf = witness.first_leaf, index
            return
    trie.to_extend[trie.to_extend_count] = index
    trie.to_extend_count += 1


@kernel
def register(trie: Trie, index: int) -> None:
    """Mark a node as extended, and let each of its subsets find it."""
    nodes, links = trie.nodes, trie.links
    node = nodes[index]
    node.is_extended = True
    trie.superset_count += node.size
    if 2 * len(trie.supersets) < 3 * trie.superset_count:
        trie.supersets = with_room(trie.supersets, trie.superset_count)
    for place in range(node.links, node.links + node.size):
        link = links[place]
        subset, key = nodes[link.subset], wide(link.subset) << 32 | link.rank
        link.next, subset.first_superset = subset.first_superset, place
        subset.supersets += 1
        entry = entry_of(trie.supersets, key)
        entry.key, entry.value = key, index


@kernel
def add_set(trie: Trie, parent: int, rank: int, count: int, is_tracked: bool) -> int:
    """Add an extension to a node. Give its own node, or 0 if it goes to the border."""
    node = trie.nodes[parent]
    if node.extensions == node.room:
        _move_extensions(trie, parent)
    place = node.start + node.extensions
    trie.extension_ranks[place], trie.extension_values[place] = rank, count
    node.extensions += 1
    trie.border_size += 1
    if is_tracked:
        return promote(trie, parent, place)
    trie.border_peaks[parent] = max(trie.border_peaks[parent], count)
    trie.is_full |= trie.border_size > trie.most_border
    return 0


@kernel
def _move_extensions(trie: Trie, parent: int) -> None:
    node, start = trie.nodes[parent], trie.extension_end
    node.room = 2 * node.room + 2
    trie.extension_end += node.room
    if trie.extension_end > len(trie.extension_ranks):
        trie.extension_ranks = grown(trie.extension_ranks, trie.extension_end)
        trie.extension_values = grown(trie.extension_values, trie.extension_end)
    ranks, values = trie.extension_ranks, trie.extension_values
    for place in range(node.extensions):
        old = node.start + place
        ranks[start + place], values[start + place] = ranks[old], values[old]
    node.start = start


@kernel
def promote(trie: Trie, parent: int, place: int) -> int:
    """Turn the border set at this place into a child."""
    ranks, values = trie.extension_ranks, trie.extension_values
    rank = wide(ranks[place])
    index = add_node(trie, parent, rank, values[place])
    node = trie.nodes[parent]
    first = node.start + node.children
    ranks[place], values[place] = ranks[first], values[first]
    ranks[first], values[first] = rank, index
    node.children += 1
    trie.border_size -= 1
    classify(trie, index)
    return index


@kernel
def subsets_of(trie: Trie, itemset: Ints) -> Ints:
    """Give the nodes that lie within a set of tracked ranks. The next walk overwrites them."""
    nodes, ranks, found = trie.nodes, trie.ranks, trie.stack
    extension_ranks, extension_values = trie.extension_ranks, trie.extension_values
    for place in range(len(itemset)):
        found[place], ranks[itemset[place]].is_marked = ranks[itemset[place]].node, True
    done, size = 0, len(itemset)
    while done < size:
        node = nodes[np.uint64(found[np.uint64(done)])]
        for place in range(np.uint64(node.start), np.uint64(node.start + node.children)):
            found[np.uint64(size)] = extension_values[place]
            prefetch(nodes, extension_values[place])
            size += ranks[np.uint64(extension_ranks[place])].is_marked
        done += 1
    for rank in itemset:
        ranks[rank].is_marked = False
    return found[:size]
