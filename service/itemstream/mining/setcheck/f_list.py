"""The threshold after each step, and `f_list`: the frequent nodes with no frequent parent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from itemstream.mining.jit import kernel, wide
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows
from itemstream.mining.setcheck.lattice import NO_PARENT, Lattice, current_count, regrade
from itemstream.mining.structs import grown


@dataclass(frozen=True, slots=True, eq=False)
class Flips:
    """Sets that entered or left f_list, in order. `at` is the transaction that last moved each, or
    0 if none is known, and its count is the one that it had then."""

    sets: Family
    was_maximal: Flags
    is_maximal: Flags
    at: Longs

    @classmethod
    def take(cls, lattice: Lattice) -> "Flips":
        flips, items = _take_flips(lattice)
        own = flips[1:]
        sets = Family(Rows(flips["end"], items), own["count"])
        return cls(sets, own["was_maximal"], own["is_maximal"], own["at"])


@kernel
def settle(lattice: Lattice, trie: Trie, floor: int, ceiling: int, at: int) -> bool:
    """Move the threshold to `floor`, or to the count of the kth closed set if that is higher, and
    update f_list. Give False if the threshold would leave the range from the level to `ceiling`."""
    while True:
        threshold, top_k = lattice.threshold, lattice.top_k
        if not top_k or threshold < floor:
            wanted = floor
        elif lattice.passing >= top_k:
            wanted = _next_counts(lattice)[1]
        elif lattice.reaching < top_k and threshold > floor:
            wanted = max(_next_counts(lattice)[0], floor)
        else:
            wanted = threshold
        if wanted == threshold:
            update_f_list(lattice, trie, at)
            return True
        if not lattice.level <= wanted <= ceiling:
            return False
        lattice.threshold, nodes = wanted, lattice.nodes
        low, high = min(threshold, wanted), max(threshold, wanted)
        for index in range(1, lattice.size):
            if low <= nodes[index].count <= high:
                regrade(lattice, index)


@kernel
def _next_counts(lattice: Lattice) -> tuple[int, int]:
    """Give the nearest counts below and above the threshold among the sets that top-k counts."""
    below, above, threshold = 0, NO_PARENT, lattice.threshold
    for node in lattice.nodes[1 : lattice.size]:
        is_ranked = node.is_live & (node.size > 1) & (node.margin > 0)
        below = max(below, node.count * (is_ranked & (node.count < threshold)))
        above = min(above, node.count if is_ranked & (node.count > threshold) else above)
    return below, above


@kernel
def update_f_list(lattice: Lattice, trie: Trie, at: int) -> None:
    """Set-Checking's third step. It also frees the nodes that were removed."""
    if lattice.changed_count == 0:
        return
    nodes = lattice.nodes
    for index in lattice.changed[: lattice.changed_count]:
        node = nodes[index]
        node.is_changed = False
        is_maximal = node.is_frequent and node.frequent_parents == 0
        if is_maximal != node.is_listed:
            if node.flip > lattice.flip_count or lattice.flips[node.flip].node != index:
                _add_flip(lattice, trie, wide(index))
            flip = lattice.flips[node.flip]
            flip.count = current_count(lattice, trie, wide(index))
            flip.at, flip.is_maximal = at, is_maximal
            node.is_listed = is_maximal
            lattice.maximal += 1 if is_maximal else -1
        if not node.is_live:
            node.size, node.next_free, lattice.free_node = 0, lattice.free_node, index
    lattice.changed_count = 0


@kernel
def _add_flip(lattice: Lattice, trie: Trie, index: int) -> None:
    node, start = lattice.nodes[index], lattice.flips[lattice.flip_count].end
    node.flip = lattice.flip_count = lattice.flip_count + 1
    if node.flip >= len(lattice.flips) or start + node.size > len(lattice.flip_items):
        lattice.flips = grown(lattice.flips, lattice.flip_count + 1)
        lattice.flip_items = grown(lattice.flip_items, start + node.size)
    flip, items, ranks, tracked = (
        lattice.flips[node.flip],
        lattice.flip_items,
        lattice.ranks,
        trie.ranks,
    )
    flip.node, flip.end, flip.was_maximal = index, start + node.size, node.is_listed
    for place in range(node.size):
        items[start + place] = tracked[ranks[node.start + place]].item


@kernel
def _take_flips(lattice: Lattice) -> tuple[Any, Ints]:
    flips = lattice.flips[: lattice.flip_count + 1]
    items = lattice.flip_items[: flips[-1].end].copy()
    lattice.flip_count = 0
    return flips.copy(), items


@kernel
def essential_items(lattice: Lattice, trie: Trie) -> Flags:
    """Flag, among the items of `closed_sets`, those that are in every generator of their set."""
    flags, marks, end = np.full(lattice.rank_end, trie.max_size == 0), trie.ranks, 0
    for member in trie.nodes[1 : trie.size]:
        node = lattice.nodes[np.uint64(member.closure)]
        if node.size > member.size and node.grade:
            links = trie.links[member.links : member.links + member.size]
            for link in links:
                marks[link.rank].is_marked = True
            for place in range(node.start, node.start + node.size):
                flags[place] &= marks[lattice.ranks[place]].is_marked
            for link in links:
                marks[link.rank].is_marked = False
    kept = np.empty(len(flags), np.bool_)
    for node in lattice.nodes[1 : lattice.size]:
        for place in range(node.start, node.start + node.size * (node.grade > 0)):
            kept[end], end = flags[place], end + 1
    return kept[:end]


@kernel
def closed_sets(lattice: Lattice, trie: Trie) -> tuple[Longs, Ints, Longs, Flags]:
    """Give the frequent closed sets as rows of items, their counts, and which are in f_list."""
    offsets, items = np.zeros(lattice.size, np.int64), np.empty(lattice.rank_end, np.int32)
    counts, listed = np.empty(lattice.size, np.int64), np.empty(lattice.size, np.bool_)
    ranks, tracked, sets, end = lattice.ranks, trie.ranks, 0, 0
    for node in lattice.nodes[1 : lattice.size]:
        if node.grade or node.is_listed:
            for place in range(node.start, node.start + node.size):
                items[end], end = tracked[ranks[place]].item, end + 1
            counts[sets], listed[sets], offsets[sets + 1] = node.count, node.is_listed, end
            sets += 1
    return offsets[: sets + 1], items[:end], counts[:sets], listed[:sets]
