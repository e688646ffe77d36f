"""Set-Checking's lattice (Chang, Tsai, Li and Lin): the closed sets, linked to their subsets.

It holds every closed set whose count reaches its `level`, which is at or a little below the
threshold. A child is a subset, and following children reaches every closed subset. 0 stands for no
node or edge.
"""

import numpy as np

from itemstream.mining.bitmaps import count_bits, load
from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.blocks import CAME, WENT, holders_of
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.structs import Struct, grown, records

NO_PARENT = 2**62


class Lattice(Struct):
    nodes = records(
        count="i8",  # The paper's Sup.
        # At most its count less that of any parent. Only removals lower that. At 0 it is not
        # closed, which lasts only under a size limit.
        margin="i8",
        checked="i8",  # The last transaction that it was checked against.
        visited="i8",
        block="i8",  # The last block that held it.
        start="i8",  # Where its items lie in `ranks`.
        size="i4",
        successor="i4",  # The closure, after that transaction, of the generators that it holds.
        next_free="i4",
        first_child="i4",
        first_parent="i4",
        frequent_parents="i4",
        flip="i4",
        gain="i2",  # In that block.
        loss="i2",
        grade="i1",  # 1 if it is closed and has the threshold's count, 2 if it has more.
        is_live="?",
        is_frequent="?",
        is_listed="?",  # In f_list.
        is_changed="?",
        is_summed="?",  # It takes the block's transactions in one sum.
        is_stale="?",  # It fell below the level, where its closure may not be a node.
    )
    size = 0
    free_node = 0
    ranks = np.zeros(0, np.int32)
    rank_end = 0
    edges = records(
        parent="i4",
        child="i4",
        next_child="i4",
        previous_child="i4",
        next_parent="i4",
        previous_parent="i4",
    )
    edge_end = 0
    free_edge = 0
    actions = np.zeros(0, np.int64)  # By relation.
    stamp = 0
    itemset = np.zeros(0, np.int32)  # Scratch, with room for every rank.
    placed = 0  # The trie's nodes from here on are new.
    has_removed = False

    level = 0
    threshold = 0
    top_k = 0
    frequent = 0  # How many nodes are frequent, closed too, and maximal too.
    closed = 0
    maximal = 0
    closed_items = 0
    reaching = 0  # Closed sets of two or more items that reach the threshold, and that pass it.
    passing = 0

    changed = np.zeros(0, np.int32)  # Nodes that may have entered or left f_list.
    changed_count = 0
    flips = records(node="i8", count="i8", at="i8", end="i8", was_maximal="?", is_maximal="?")
    flip_count = 0
    flip_items = np.zeros(0, np.int32)


@kernel
def initialise(lattice: Lattice, actions: Longs, level: int, top_k: int) -> None:
    lattice.actions, lattice.top_k = actions, top_k
    lattice.level = lattice.threshold = level
    lattice.size = lattice.edge_end = lattice.placed = 1
    lattice.nodes = grown(lattice.nodes, lattice.size)
    lattice.edges = grown(lattice.edges, lattice.size)
    lattice.flips = grown(lattice.flips, lattice.size)


@kernel
def current_count(lattice: Lattice, trie: Trie, index: int) -> int:
    """Within a block, a summed node's `count` is still the one from before it."""
    node = lattice.nodes[index]
    if not node.is_summed:
        return wide(node.count)
    holders = holders_of(trie.bitmaps, lattice.ranks, node.start, wide(node.size))
    came, went = holders & load(trie.masks, CAME), holders & load(trie.masks, WENT)
    return wide(node.count) + count_bits(came) - count_bits(went)


@kernel
def add_node(lattice: Lattice, itemset: Ints, count: int) -> int:
    index = lattice.free_node
    if index:
        lattice.free_node = lattice.nodes[index].next_free
    else:
        index, lattice.size = lattice.size, lattice.size + 1
        if lattice.size > len(lattice.nodes):
            lattice.nodes = grown(lattice.nodes, lattice.size)
            lattice.changed = grown(lattice.changed, lattice.size)
    if lattice.rank_end + len(itemset) > len(lattice.ranks):
        _compact_ranks(lattice, len(itemset))
    nodes, ranks, start = lattice.nodes, lattice.ranks, lattice.rank_end
    nodes[index] = nodes[0]
    node = nodes[index]
    node.count, node.margin, node.is_live = count, NO_PARENT, True
    node.start, node.size = start, len(itemset)
    for place in range(len(itemset)):
        ranks[start + place] = itemset[place]
    lattice.rank_end += len(itemset)
    regrade(lattice, index)
    return index


@kernel
def _compact_ranks(lattice: Lattice, more: int) -> None:
    nodes, old, needed = lattice.nodes[: lattice.size], lattice.ranks, more
    for node in nodes:
        needed += node.size
    ranks, end = np.empty(2 * needed, np.int32), 0
    for node in nodes:
        for place in range(node.size):
            ranks[end + place] = old[node.start + place]
        node.start, end = end, end + node.size
    lattice.ranks, lattice.rank_end = ranks, end


@kernel
def remove_node(lattice: Lattice, index: int) -> None:
    """Its slot is freed once f_list has seen it go."""
    node = lattice.nodes[index]
    node.is_live = False
    regrade(lattice, index)
    while node.first_child:
        _unlink(lattice, wide(node.first_child))
    while node.first_parent:
        _unlink(lattice, wide(node.first_parent))
    _note_change(lattice, index)


@kernel
def link(lattice: Lattice, parent: int, child: int) -> None:
    index = lattice.free_edge
    if index:
        lattice.free_edge = lattice.edges[index].next_child
    else:
        index, lattice.edge_end = lattice.edge_end, lattice.edge_end + 1
        if lattice.edge_end > len(lattice.edges):
            lattice.edges = grown(lattice.edges, lattice.edge_end)
    edges, above, below = lattice.edges, lattice.nodes[parent], lattice.nodes[child]
    edge = edges[index]
    edge.parent, edge.next_child, edge.previous_child = parent, above.first_child, 0
    edge.child, edge.next_parent, edge.previous_parent = child, below.first_parent, 0
    edges[above.first_child].previous_child = edges[below.first_parent].previous_parent = index
    above.first_child = below.first_parent = index
    below.frequent_parents += above.is_frequent
    if above.is_frequent and below.frequent_parents == 1:
        _note_change(lattice, child)


@kernel
def _unlink(lattice: Lattice, index: int) -> None:
    edges = lattice.edges
    edge = edges[index]
    above, below = lattice.nodes[edge.parent], lattice.nodes[edge.child]
    edges[edge.next_child].previous_child = edge.previous_child
    edges[edge.previous_child].next_child = edge.next_child
    edges[edge.next_parent].previous_parent = edge.previous_parent
    edges[edge.previous_parent].next_parent = edge.next_parent
    if above.first_child == index:
        above.first_child = edge.next_child
    if below.first_parent == index:
        below.first_parent = edge.next_parent
    below.frequent_parents -= above.is_frequent
    edge.next_child, lattice.free_edge = lattice.free_edge, index


@kernel
def regrade(lattice: Lattice, index: int) -> None:
    """Bring the tallies up to date with a node's count, and tell its children if it turned
    frequent or stopped being so."""
    nodes = lattice.nodes
    node = nodes[index]
    is_frequent = node.is_live and node.count >= lattice.threshold
    grade = (1 + (node.count > lattice.threshold)) * (is_frequent and node.margin > 0)
    came = int(grade > 0) - int(node.grade > 0)
    lattice.closed += came
    lattice.closed_items += came * node.size
    if node.size > 1:
        lattice.reaching += came
        lattice.passing += int(grade > 1) - int(node.grade > 1)
    node.grade = grade
    if is_frequent != node.is_frequent:
        node.is_frequent, change = is_frequent, 1 if is_frequent else -1
        lattice.frequent += change
        _note_change(lattice, index)
        edges, edge = lattice.edges, node.first_child
        while edge:
            child = wide(edges[edge].child)
            nodes[child].frequent_parents += change
            if nodes[child].frequent_parents == is_frequent:  # Its first came, or its last went.
                _note_change(lattice, child)
            edge = edges[edge].next_child


@kernel
def _note_change(lattice: Lattice, index: int) -> None:
    node = lattice.nodes[index]
    if not node.is_changed:
        node.is_changed, lattice.changed[lattice.changed_count] = True, index
        lattice.changed_count += 1
