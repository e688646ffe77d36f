"""Itemsets with counts and links to their subsets: what the trie and the lattice both are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.jit import kernel
from itemstream.mining.rows import Family, Flags, Ints, Longs, Rows

Array = TypeVar("Array", bound=NDArray[Any])


def with_room(array: Array, length: int) -> Array:
    """Copy an array to the start of a longer one."""
    grown = np.empty((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return cast(Array, grown)


def appended(array: Array, values: NDArray[Any]) -> Array:
    """Give a longer array, in the spare room behind this one if it has some. The array must own
    its memory, or be the last that this gave. Earlier ones stay as they were."""
    size, room = len(array) + len(values), array.base
    if room is None or len(room) < size:
        room = with_room(array, size + size // 2)
    room[len(array) : size] = values
    return cast(Array, room[:size])


def appended_rows(rows: Rows, more: Rows) -> Rows:
    offsets = appended(rows.offsets, more.offsets[1:] + len(rows.items))
    return Rows(offsets, appended(rows.items, more.items))


@dataclass(frozen=True, eq=False)
class Nodes:
    """Link i leads from the node `supersets[i]` to `subsets[i]`, or nowhere if that is -1. Links
    reach every node's subsets, directly or through others. It never changes."""

    items: Ints  # By rank.
    rank_of: Ints  # By item; see counting.py.
    sets: Rows  # Of ranks.
    counts: Longs
    supersets: Ints
    subsets: Ints

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def best_superset(self) -> Longs:
        return best_superset(self.supersets, self.subsets, self.counts)

    def is_closed(self, min_count: int) -> Flags:
        return (self.counts >= min_count) & (self.best_superset < self.counts)

    def is_maximal(self, min_count: int) -> Flags:
        return (self.counts >= min_count) & (self.best_superset < min_count)

    def spell(self, nodes: Longs) -> Rows:
        sets = self.sets.take(nodes)
        return Rows(sets.offsets, self.items[sets.items])

    def family(self, nodes: Longs) -> Family:
        return Family(self.spell(nodes), self.counts[nodes])


@kernel
def best_superset(supersets: Ints, subsets: Ints, counts: Longs) -> Longs:
    """Give the highest count among each node's supersets."""
    index = np.uint64
    best = np.zeros(len(counts) + 1, np.int64)
    for link in range(len(subsets)):
        subset = index(subsets[link] + 1)
        best[subset] = max(best[subset], counts[index(supersets[link])])
    return best[1:]
