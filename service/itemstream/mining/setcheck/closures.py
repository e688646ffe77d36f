"""Puts a set into the lattice when its count in the trie reaches the level. No history is read.

Every node of the trie that reaches the level points to its closure. Closures follow from the
counts alone: if {tea} and {tea, jam} have one count, then whatever holds tea holds jam.
"""

import numpy as np

from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.trie import Trie, subsets_of
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.setcheck.lattice import Lattice, add_node, link, regrade, remove_node
from itemstream.mining.structs import grown


@kernel
def enter(lattice: Lattice, trie: Trie, member: int, count: int) -> None:
    """Give a node of the trie its closure. Those with higher counts must have theirs."""
    members, links, nodes = trie.nodes, trie.links, lattice.nodes
    own = members[member]
    if own.closure and not nodes[own.closure].is_stale:
        return
    if len(lattice.itemset) < trie.rank_end:
        lattice.itemset = grown(lattice.itemset, trie.rank_end)
    itemset = lattice.itemset[: own.size]
    is_own_closure = own.closure == 0
    for place in range(own.size):
        step = links[own.links + place]
        itemset[place] = step.rank
        if own.size == 1 or trie.max_size:
            continue
        closure = members[step.subset].closure
        subset = nodes[closure]
        is_own_closure &= subset.size == own.size - 1 and subset.count > count
        if subset.count == count and not own.closure:
            for rank in lattice.ranks[subset.start : subset.start + subset.size]:
                if rank == step.rank:
                    own.closure = closure
                    return
    if is_own_closure:
        index = add_node(lattice, itemset, count)
        own.closure = index
        link_to_immediate_subsets(lattice, trie, index, member)
    else:
        index = _close(lattice, trie, member, count)
    nodes, edges = lattice.nodes, lattice.edges
    edge = nodes[index].first_child
    while edge:
        child = nodes[edges[edge].child]
        child.margin = min(child.margin, child.count - count)
        if child.margin == 0:
            regrade(lattice, wide(edges[edge].child))
        edge = edges[edge].next_child


@kernel
def _close(lattice: Lattice, trie: Trie, own: int, count: int) -> int:
    """Add to a set the closures of its subsets until it stops growing. It then takes the place of
    the nodes within it that have its count. Give its node, or 0 if it had one already."""
    members, nodes, ranks, marks = trie.nodes, lattice.nodes, lattice.ranks, trie.ranks
    itemset, size, before = lattice.itemset, wide(members[own].size), 0
    found = trie.stack[:size]
    for place in range(size):
        found[place] = trie.links[members[own].links + place].subset
    lattice.stamp += 1
    while True:
        for place in range(size):
            marks[itemset[place]].is_marked = True
        for member in found:
            node = nodes[np.uint64(members[np.uint64(member)].closure)]
            if node.size > members[np.uint64(member)].size and node.visited != lattice.stamp:
                node.visited = lattice.stamp
                for place in range(node.start, node.start + node.size):
                    if not marks[ranks[place]].is_marked:
                        marks[ranks[place]].is_marked = True
                        itemset[size], size = ranks[place], size + 1
        for place in range(size):
            marks[itemset[place]].is_marked = False
        if size == before:
            break
        found, before = subsets_of(trie, itemset[:size]), size
    index = 0
    for member in found:
        if nodes[members[member].closure].size == size:
            index = wide(members[member].closure)
    is_new = index == 0
    if is_new:
        index = add_node(lattice, itemset[:size], count)
    nodes = lattice.nodes
    nodes[index].is_stale = False
    for member in found:
        closure = wide(members[member].closure)
        if closure == 0 or nodes[closure].count == count:
            members[member].closure = index
            if closure != index and nodes[closure].is_live:
                remove_node(lattice, closure)
    if is_new:
        link_to_subsets(lattice, trie, index, found)
    return index * is_new


@kernel
def link_to_immediate_subsets(lattice: Lattice, trie: Trie, index: int, member: int) -> None:
    """Link a node that is its own only generator."""
    members, links = trie.nodes, trie.links
    own = members[member]
    for place in range(own.links, own.links + own.size * (own.size > 1)):
        link(lattice, index, wide(members[links[place].subset].closure))


@kernel
def link_to_subsets(lattice: Lattice, trie: Trie, index: int, found: Ints) -> None:
    """Link a node to the largest of its closed subsets. `found` are the trie's nodes within it."""
    members, links, marks, left = trie.nodes, trie.links, trie.ranks, len(found)
    node = lattice.nodes[index]
    # Each round links up to 64 nodes, and keeps the members that lie within none of them.
    while left:
        for rank in lattice.ranks[node.start : node.start + node.size]:
            marks[rank].covers = 0
        bit, kept = 1, left
        for each in range(left - 1, -1, -1):
            member, covers = members[np.uint64(found[each])], -1
            for place in range(np.uint64(member.links), np.uint64(member.links + member.size)):
                covers &= marks[np.uint64(links[place].rank)].covers
            if covers or member.closure == index or member.closure == 0:
                continue
            if bit:
                link(lattice, index, wide(member.closure))
                child = lattice.nodes[member.closure]
                for rank in lattice.ranks[child.start : child.start + child.size]:
                    marks[rank].covers |= bit
                bit <<= 1
            else:
                kept -= 1
                found[kept] = found[each]
        found, left = found[kept:left], left - kept


@kernel
def follow_copy(lattice: Lattice, trie: Trie, new_ranks: Longs) -> None:
    """Go over to a trie that was copied without its small sets."""
    lattice.placed = trie.size
    for node in lattice.nodes[: lattice.size]:
        for place in range(node.start, node.start + node.size):
            lattice.ranks[place] = new_ranks[lattice.ranks[place]]


@kernel
def lower_level(lattice: Lattice, trie: Trie, level: int) -> tuple[Longs, Longs]:
    """Give the trie's nodes that must now enter, and their counts."""
    lattice.level, lattice.placed = level, trie.size
    members, nodes, size = trie.nodes, lattice.nodes, 0
    found, counts = np.empty(trie.size, np.int64), np.empty(trie.size, np.int64)
    for index in range(1, trie.size):
        member = members[index]
        if member.count >= level and (not member.closure or nodes[member.closure].is_stale):
            found[size], counts[size], size = index, member.count, size + 1
    return found[:size], counts[:size]


@kernel
def enter_all(lattice: Lattice, trie: Trie, members: Longs) -> None:
    for member in members:
        enter(lattice, trie, member, trie.nodes[member].count)


@kernel
def raise_level(lattice: Lattice, trie: Trie, level: int) -> None:
    lattice.level = level
    members = trie.nodes
    for index in range(1, trie.size):
        if members[index].count < level and members[index].closure:
            leave(lattice, trie, index)


@kernel
def leave(lattice: Lattice, trie: Trie, member: int) -> None:
    closure, trie.nodes[member].closure = wide(trie.nodes[member].closure), 0
    if lattice.nodes[closure].is_live:
        remove_node(lattice, closure)
