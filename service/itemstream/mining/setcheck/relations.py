"""Checks one transaction against the nodes that it meets, and acts on their five relations.

The trie leads it to them: it meets a node if it holds one of the node's generators. That leaves out
case 5, and case 4-2, in which what the two share is within a child that is met in its turn. Only
tracked items count as part of the transaction.
"""

from enum import IntEnum

import numpy as np

from itemstream.mining.bitmaps import WORDS
from itemstream.mining.counting import sort
from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.trie import Trie, subsets_of
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.setcheck.closures import enter, link_to_subsets
from itemstream.mining.setcheck.lattice import (
    NO_PARENT,
    Lattice,
    add_node,
    current_count,
    link,
    regrade,
    remove_node,
)


class Relation(IntEnum):
    """What the transaction is to the node: the paper's cases 1 to 5."""

    EQUIVALENT = 0
    SUPERSET = 1
    SUBSET = 2
    INTERSECTION = 3  # Case 4-1.
    EMPTY = 4


# RAISE adds one to the node's count. SPLIT makes what the two share a child, with one more.
SKIP, RAISE, SPLIT = range(3)
ACTIONS = {
    Relation.EQUIVALENT: RAISE,
    Relation.SUPERSET: RAISE,
    Relation.SUBSET: SPLIT,
    Relation.INTERSECTION: SPLIT,
    Relation.EMPTY: SKIP,
}


@kernel
def relation(transaction: int, node: int, shared: int) -> Relation:
    """The arguments are numbers of items."""
    if shared == node:
        return Relation.EQUIVALENT if shared == transaction else Relation.SUPERSET
    if shared == 0:
        return Relation.EMPTY
    return Relation.SUBSET if shared == transaction else Relation.INTERSECTION


@kernel
def insert(lattice: Lattice, trie: Trie, row: int, held: Ints, scratch: Ints) -> None:
    """Take the block's transaction `row`, which holds the trie's nodes `held`. Their stepped
    counts are raised already."""
    index, members, nodes, actions = np.uint64, trie.nodes, lattice.nodes, lattice.actions
    lattice.stamp += 1
    stamp, length = lattice.stamp, trie.row_ends[row + 1] - trie.row_ends[row]
    entering = later = 0  # Kept at the two ends of `scratch`.
    for place in range(len(held)):
        member = members[index(held[place])]
        closure = wide(member.closure)
        if closure == 0:
            scratch[index(entering)] = held[place]
            entering += member.stepped_count == lattice.level
            continue
        node = nodes[index(closure)]
        if node.checked != stamp:
            node.checked, node.successor = stamp, closure
            shared = wide(node.size)
            if shared > member.size:
                shared = _count_shared(trie.bitmaps, row, lattice.ranks, node.start, shared)
            action = actions[relation(length, wide(node.size), shared).value]
            if action == SPLIT:
                later += 1
                scratch[-later] = _split(lattice, trie, row, closure, member.stepped_count)
                nodes = lattice.nodes
                nodes[closure].successor = scratch[-later]
                node = nodes[closure]
            elif action == RAISE and not node.is_summed:
                node.count += 1
                if node.margin <= 0:
                    later += 1
                    scratch[-later] = closure
                elif 0 <= node.count - lattice.threshold <= 1:
                    regrade(lattice, closure)
        member.closure = node.successor
    for closure in scratch[len(scratch) - later :]:
        node = nodes[closure]
        if trie.max_size:
            _check_parents(lattice, trie, wide(closure))
        else:
            found = subsets_of(trie, lattice.ranks[node.start : node.start + node.size])
            link_to_subsets(lattice, trie, wide(closure), found)
    if entering:
        sort(scratch[:entering])  # Subsets first.
        for member in scratch[:entering]:
            enter(lattice, trie, wide(member), lattice.level)


@kernel
def _count_shared(bitmaps: Longs, row: int, ranks: Ints, start: int, size: int) -> int:
    shared = 0
    for place in range(np.uint64(start), np.uint64(start + size)):
        shared += bitmaps[np.uint64(ranks[place] * WORDS + (row >> 6))] >> (row & 63) & 1
    return shared


@kernel
def _split(lattice: Lattice, trie: Trie, row: int, index: int, count: int) -> int:
    node, bitmaps = lattice.nodes[index], trie.bitmaps
    shared, size = np.empty(node.size, np.int32), 0
    for rank in lattice.ranks[node.start : node.start + node.size]:
        shared[size] = rank
        size += bitmaps[rank * WORDS + (row >> 6)] >> (row & 63) & 1
    child = add_node(lattice, shared[:size], count)
    lattice.nodes[child].margin = 1
    link(lattice, index, child)
    return child


@kernel
def remove(lattice: Lattice, trie: Trie, held: Ints, scratch: Ints) -> int:
    """Take back transactions, which the paper does not do. They hold the trie's nodes `held`, whose
    stepped counts are lowered already. Put at the start of `scratch` those that are now below the
    level, and give their number."""
    index, members, nodes = np.uint64, trie.nodes, lattice.nodes
    lattice.stamp += 1
    stamp, unsure, leaving = lattice.stamp, 0, 0
    for place in range(len(held)):
        member = members[index(held[place])]
        closure = wide(member.closure)
        node = nodes[index(closure)]
        if closure and node.checked != stamp:
            node.checked, node.successor = stamp, closure
            if not node.is_summed:
                node.margin -= node.count - member.stepped_count
                node.count = member.stepped_count
                node.is_stale = node.count < lattice.level and not trie.max_size
                if node.margin <= 0:
                    scratch[unsure], unsure = closure, unsure + 1
                elif node.is_frequent and node.count <= lattice.threshold:
                    regrade(lattice, closure)
    for closure in scratch[:unsure]:
        parent = _check_parents(lattice, trie, wide(closure))
        if parent and not trie.max_size:
            _merge(lattice, wide(closure), parent)
    for place in range(len(held)):
        member = members[index(held[place])]
        while unsure and member.closure and not nodes[member.closure].is_live:
            member.closure = nodes[member.closure].successor
        scratch[index(leaving)] = held[place]
        leaving += (member.closure > 0) & (member.stepped_count < lattice.level)
    return leaving


@kernel
def _check_parents(lattice: Lattice, trie: Trie, index: int) -> int:
    """Make a node's margin exact. Give a parent that has the same count, or 0."""
    node, edges, equal = lattice.nodes[index], lattice.edges, 0
    node.margin, edge = NO_PARENT, node.first_parent
    while edge:
        count = current_count(lattice, trie, wide(edges[edge].parent))
        node.margin = min(node.margin, node.count - count)
        if count == node.count:
            equal = wide(edges[edge].parent)
        edge = edges[edge].next_parent
    regrade(lattice, index)
    return equal


@kernel
def _merge(lattice: Lattice, index: int, parent: int) -> None:
    """Undo a split: hand a node's children and generators to the parent that is now its closure."""
    nodes = lattice.nodes
    lattice.stamp += 1
    edge = nodes[parent].first_child
    while edge:
        nodes[lattice.edges[edge].child].visited = lattice.stamp
        edge = lattice.edges[edge].next_child
    edge = nodes[index].first_child
    while edge:
        child = wide(lattice.edges[edge].child)
        if nodes[child].visited != lattice.stamp:
            link(lattice, parent, child)
        edge = lattice.edges[edge].next_child
    remove_node(lattice, index)
    nodes[index].successor = parent
