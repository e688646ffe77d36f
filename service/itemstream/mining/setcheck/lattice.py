"""Set-Checking (Chang, Tsai, Li and Lin): closed and maximal sets after every transaction.

The paper's lattice holds every closed set, which has no bound. This one holds the closure of each
set in Pre-FUT's trie, and shares the trie's subset links. A closure is kept as the items that it
adds to its set, among those that make a tracked set. That is exact for every frequent set, since
what closes a frequent set is frequent too.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.jit import kernel
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows

_Nodes = NDArray[np.uint32]


class Relation(IntEnum):
    """The paper's five relations of a new transaction to a node."""

    EQUIVALENT = 1
    SUPERSET = 2
    SUBSET = 3
    INTERSECTION = 4
    EMPTY = 5


class _Shape(NamedTuple):
    rank_of: Ints
    parent: Ints
    label: Ints
    child_starts: Longs
    link_starts: Longs
    links: Ints
    ranks: int


class _Closures(NamedTuple):
    """Node n's closure adds the ranks `added[starts[n]:starts[n] + sizes[n]]` to its set."""

    starts: Longs
    sizes: Ints
    added: Ints


class _Status(NamedTuple):
    support: Longs
    frequent_supersets: Ints  # Those that are one item longer.
    f_list: Flags  # The maximal frequent sets.
    flipped_at: Longs  # The transaction that last moved a node into or out of f_list, or 0.
    flipped_count: Longs


@dataclass(frozen=True, slots=True, eq=False)
class Steps:
    """Transactions to take one at a time. Row i of `leaving` goes as row i of `arriving` comes,
    wherever `replaces` is set."""

    arriving: Rows
    leaving: Rows
    replaces: Flags
    first_number: int
    rises: Flags  # The steps at which the threshold rises by one.


@dataclass(frozen=True, slots=True, eq=False)
class Flips:
    """The sets that entered or left f_list during some steps, with the count at the last flip."""

    sets: Family
    was_maximal: Flags
    is_maximal: Flags
    at: Longs


class Lattice:
    def __init__(self, trie: Trie, support: Longs, min_count: int) -> None:
        """Seed a node for each tracked set, from the counts alone."""
        self.trie, self.min_count = trie, min_count
        self._shape = _Shape(
            trie.rank_of,
            trie.parent,
            trie.label,
            trie.child_starts,
            trie.subsets.offsets,
            trie.subsets.items,
            len(trie.items),
        )
        supersets = _count_frequent_supersets(self._shape, support, min_count)
        self.support = support
        self.f_list = (support >= min_count) & (supersets == 0)
        self._status = _Status(
            support, supersets, self.f_list, np.zeros_like(support), np.zeros_like(support)
        )
        self._closures: _Closures | None = None

    @property
    def is_frequent(self) -> Flags:
        return self.support >= self.min_count

    @property
    def is_closed(self) -> Flags:
        return np.logical_not(self._current_closures().sizes)

    def maximal(self) -> Family:
        return self.trie.family(np.flatnonzero(self.f_list), self.support)

    def take(self, steps: Steps) -> Flips:
        """Step through transactions. The trie must track every set that turns frequent."""
        status, before = self._status, self.f_list.copy()
        # A removal can widen a closure, which takes the counts: they are seeded again on demand.
        removes = bool(steps.replaces.any())
        closures = _no_closures(len(before)) if removes else self._current_closures()
        self.min_count = _take_steps(
            self._shape,
            closures,
            status,
            (steps.arriving.offsets, steps.arriving.items),
            (steps.leaving.offsets, steps.leaving.items),
            steps.replaces,
            steps.rises,
            steps.first_number,
            self.min_count,
        )
        self._closures = None if removes else closures
        nodes = np.flatnonzero(status.flipped_at > 0)
        at = status.flipped_at[nodes]
        status.flipped_at[nodes] = 0
        sets = self.trie.family(nodes, status.flipped_count)
        return Flips(sets, before[nodes], self.f_list[nodes], at)

    def _current_closures(self) -> _Closures:
        if self._closures is None:
            self._closures = _Closures(*_seed_closures(self._shape, self.support))
        return self._closures


def _no_closures(nodes: int) -> _Closures:
    return _Closures(np.empty(0, np.int64), np.zeros(nodes, np.int32), np.empty(0, np.int32))


@kernel
def relation(node_size: int, transaction_size: int, shared: int) -> Relation:
    if shared == 0:
        return Relation.EMPTY
    if shared == node_size:
        return Relation.EQUIVALENT if shared == transaction_size else Relation.SUPERSET
    return Relation.SUBSET if shared == transaction_size else Relation.INTERSECTION


@kernel
def _count_frequent_supersets(shape: _Shape, support: Longs, min_count: int) -> Ints:
    link_starts, links = shape.link_starts, shape.links
    supersets = np.zeros(len(support), np.int32)
    for node in range(len(support)):
        if support[node] >= min_count:
            for link in range(link_starts[node], link_starts[node + 1]):
                supersets[links[link]] += 1
    return supersets


@kernel
def _seed_closures(shape: _Shape, support: Longs) -> tuple[Longs, Ints, Ints]:
    """An item is in a set's closure if adding it keeps the count."""
    link_starts, links, parent, label = shape.link_starts, shape.links, shape.parent, shape.label
    starts = np.zeros(len(support) + 1, np.int64)
    for node in range(len(support)):
        for link in range(link_starts[node], link_starts[node + 1]):
            if support[links[link]] == support[node]:
                starts[links[link] + 1] += 1
    for node in range(len(support)):
        starts[node + 1] += starts[node]
    sizes, added = np.zeros(len(support), np.int32), np.empty(starts[-1], np.int32)
    for node in range(len(support)):
        ancestor = node
        for link in range(link_starts[node + 1] - 1, link_starts[node] - 1, -1):
            subset = links[link]
            if support[subset] == support[node]:
                added[starts[subset] + sizes[subset]] = label[ancestor]
                sizes[subset] += 1
            ancestor = parent[ancestor]
    return starts, sizes, added


@kernel
def _take_steps(
    shape: _Shape,
    closures: _Closures,
    status: _Status,
    arriving: tuple[Longs, Ints],
    leaving: tuple[Longs, Ints],
    replaces: Flags,
    rises: Flags,
    first_number: int,
    min_count: int,
) -> int:
    support, closure_sizes = status.support, closures.sizes
    held_at = np.full(shape.ranks + 1, -1, np.int64)
    visited = np.empty(len(support) + 1, np.uint32)
    crossed = np.empty(3 * len(support), np.int64)  # Negated nodes fell below the threshold.
    for step in range(len(replaces)):
        crossings = 0
        if replaces[step]:
            for place in range(_visit(shape, leaving, step, 2 * step, held_at, visited)):
                node = visited[place]
                if support[node] == min_count:
                    crossed[crossings] = ~np.int64(node)
                    crossings += 1
                support[node] -= 1
        size = arriving[0][step + 1] - arriving[0][step]
        for place in range(_visit(shape, arriving, step, 2 * step + 1, held_at, visited)):
            node = visited[place]
            support[node] += 1
            if support[node] == min_count:
                crossed[crossings] = node
                crossings += 1
            # A visited set that is its own closure lies within the transaction, and stays closed.
            if closure_sizes[node]:
                _check_set(shape, closures, node, size, held_at, 2 * step + 1)
        if rises[step]:
            for each in range(len(support)):
                if support[each] == min_count:
                    crossed[crossings] = ~each
                    crossings += 1
            min_count += 1
        if crossings:
            _update_f_list(shape, status, crossed[:crossings], min_count, first_number + step)
    return min_count


@kernel
def _visit(
    shape: _Shape, rows: tuple[Longs, Ints], row: int, stamp: int, held_at: Longs, visited: _Nodes
) -> int:
    """List the tracked subsets of a transaction, and stamp its ranks. No other node can change."""
    index = np.uint64
    offsets, items = rows
    rank_of, label, starts, ranks = shape.rank_of, shape.label, shape.child_starts, shape.ranks
    found = done = 0
    for place in range(offsets[row], offsets[row + 1]):
        rank = rank_of[index(min(items[index(place)], len(rank_of) - 1))]
        held_at[rank] = stamp
        visited[index(found)] = rank
        found += rank >= 0
    while done < found:
        node = visited[index(done)]
        for child in range(index(ranks + starts[node]), index(ranks + starts[index(node + 1)])):
            visited[index(found)] = child
            found += held_at[np.uint32(label[child])] == stamp
        done += 1
    return found


@kernel
def _check_set(
    shape: _Shape, closures: _Closures, node: int, size: int, held_at: Longs, stamp: int
) -> None:
    """Compare the closure of a set within the transaction to that transaction, of `size` items."""
    added, start = closures.added, closures.starts[node]
    shared = 0
    for place in range(start, start + closures.sizes[node]):
        if held_at[added[place]] == stamp:
            added[start + shared] = added[place]
            shared += 1
    own = max(shape.link_starts[node + 1] - shape.link_starts[node], 1)
    found = relation(own + closures.sizes[node], size, own + shared)
    if found in (Relation.SUBSET, Relation.INTERSECTION):
        closures.sizes[node] = shared  # What the two share becomes a node of its own.


@kernel
def _update_f_list(
    shape: _Shape, status: _Status, crossed: Longs, min_count: int, number: int
) -> None:
    """Only a set that crossed the threshold, or a subset one item shorter, can enter or leave."""
    link_starts, links = shape.link_starts, shape.links
    support, supersets, f_list, flipped_at, flipped_count = status
    for entry in crossed:
        node = max(entry, ~entry)
        for link in range(link_starts[node], link_starts[node + 1]):
            supersets[links[link]] += 1 if entry >= 0 else -1
    for entry in crossed:
        node = max(entry, ~entry)
        for link in range(link_starts[node], link_starts[node + 1] + 1):
            each = links[link] if link < link_starts[node + 1] else node
            if f_list[each] != (support[each] >= min_count and supersets[each] == 0):
                f_list[each] = not f_list[each]
                flipped_at[each], flipped_count[each] = number, support[each]
