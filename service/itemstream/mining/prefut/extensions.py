"""A list of extensions for each trie node, all in one arena, which grows in place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from itemstream.mining.jit import kernel
from itemstream.mining.nodes import appended, with_room
from itemstream.mining.rows import Flags, Ints, Longs
from itemstream.mining.thresholds import MOST_COUNT

_VACANT = -1


class Extensions(NamedTuple):
    """Each is a node's set with one more rank, and a value: its count, or its own node."""

    nodes: Ints
    ranks: Ints
    values: Longs

    @classmethod
    def join(cls, parts: Sequence["Extensions"]) -> "Extensions":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def none(cls) -> "Extensions":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))

    def pick(self, which: Flags | Longs) -> "Extensions":
        which = which.nonzero()[0] if which.dtype == np.bool_ else which
        return Extensions(self.nodes[which], self.ranks[which], self.values[which])


class ExtensionLists:
    """Node n's extensions are the `sizes[n]` from `starts[n]` on, in the order they were added
    unless some were removed. A list that outgrows its room moves to the arena's end."""

    def __init__(self) -> None:
        self.starts: Longs = np.empty(0, np.int64)
        self.sizes: Longs = np.empty(0, np.int64)
        self._rooms: Longs = np.empty(0, np.int64)
        self.arena = Extensions.none()
        self._end = self._total = 0

    def __len__(self) -> int:
        return self._total

    def add_nodes(self, nodes: int) -> None:
        zeros = np.zeros(nodes, np.int64)
        self.starts, self.sizes = appended(self.starts, zeros), appended(self.sizes, zeros)
        self._rooms = appended(self._rooms, zeros)

    def add(self, new: Extensions, below: int = MOST_COUNT) -> None:
        """Add those with a value below the given one."""
        if not len(new.nodes):
            return
        lists = self.starts, self.sizes, self._rooms
        coming, end, added = _plan(self.sizes, self._rooms, self._end, new.nodes, new.values, below)
        if end > len(self.arena.nodes):
            room, (nodes, ranks, values) = end + end // 2, self.arena
            self.arena = Extensions(
                with_room(nodes, room), with_room(ranks, room), with_room(values, room)
            )
        _add(*lists, *self.arena, self._end, *new, below, coming)
        self._end, self._total = end, self._total + added

    def reaching(self, value: int) -> Longs:
        """Give the places in the arena that have at least this value, in rising order."""
        return np.flatnonzero(self.arena.values[: self._end] >= value)

    def remove(self, places: Longs) -> Extensions:
        removed = self.arena.pick(places)
        _remove(self.starts, self.sizes, *self.arena, places)
        self._total -= len(places)
        return removed


@kernel
def _plan(
    sizes: Longs, rooms: Longs, end: int, nodes: Ints, values: Longs, below: int
) -> tuple[Ints, int, int]:
    """Give how many extensions come to each node, the arena's new end, and how many in all."""
    coming, added = np.zeros(len(sizes), np.int32), 0
    for new, node in enumerate(nodes):
        if values[new] < below:
            coming[node], added = coming[node] + 1, added + 1
            over = sizes[node] + coming[node] - rooms[node]
            end += (over > 0) + (over == 1) * (rooms[node] + sizes[node])
    return coming, end, added


@kernel
def _add(
    starts: Longs,
    sizes: Longs,
    rooms: Longs,
    nodes: Ints,
    ranks: Ints,
    values: Longs,
    end: int,
    new_nodes: Ints,
    new_ranks: Ints,
    new_values: Longs,
    below: int,
    coming: Ints,
) -> None:
    for new in range(len(new_nodes)):
        if new_values[new] >= below:
            continue
        node = new_nodes[new]
        start, size = starts[node], sizes[node]
        if size + coming[node] > rooms[node]:
            starts[node], rooms[node] = end, 2 * size + coming[node]
            for place in range(rooms[node]):
                values[end + place] = _VACANT
            for place in range(size):
                nodes[end + place], ranks[end + place] = node, ranks[start + place]
                values[end + place], values[start + place] = values[start + place], _VACANT
            start, end = end, end + rooms[node]
        place = start + size
        nodes[place], ranks[place], values[place] = node, new_ranks[new], new_values[new]
        sizes[node] += 1
        coming[node] -= 1


@kernel
def _remove(
    starts: Longs, sizes: Longs, nodes: Ints, ranks: Ints, values: Longs, places: Longs
) -> None:
    """The last of its list fills each gap, so the rising `places` are taken backwards."""
    for each in range(len(places) - 1, -1, -1):
        place = places[each]
        sizes[nodes[place]] -= 1
        last = starts[nodes[place]] + sizes[nodes[place]]
        ranks[place], values[place] = ranks[last], values[last]
        values[last] = _VACANT
