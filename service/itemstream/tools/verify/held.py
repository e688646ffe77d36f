"""Baskets, packed, since there may be tens of millions."""

import copy
from array import array
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_CHUNK_BASKETS = 200_000
Places = NDArray[np.integer[Any]]


class Numbers(dict[str, int]):
    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


class Held:
    """Baskets have places from 0, in the order in which they were added."""

    def __init__(self) -> None:
        self.numbers = Numbers()
        self._items, self._ends = array("H"), array("I", [0])
        self._chosen: Places | None = None

    @classmethod
    def of(cls, baskets: Iterable[Iterable[str]]) -> Self:
        held = cls()
        for basket in baskets:
            held.add(set(map(held.numbers.__getitem__, basket)))
        return held

    def __len__(self) -> int:
        return len(self._ends) - 1 if self._chosen is None else len(self._chosen)

    def add(self, basket: set[int]) -> int:
        if len(self.numbers) > 0xFFFF and self._items.typecode == "H":
            self._items = array("I", self._items)
        self._items.extend(basket)
        if len(self._items) > 0xFFFF_FFFF and self._ends.typecode == "I":
            self._ends = array("q", self._ends)
        self._ends.append(len(self._items))
        return len(self._ends) - 2

    def among(self, places: Places) -> Self:
        chosen = copy.copy(self)
        chosen._chosen = places
        return chosen

    def chunks(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """Give the baskets' items end to end, with their lengths, some at a time."""
        chosen = np.arange(len(self)) if self._chosen is None else self._chosen
        for first in range(0, len(chosen), _CHUNK_BASKETS):
            some = chosen[first : first + _CHUNK_BASKETS]
            starts, stops = np.asarray(self._ends)[np.stack([some, some + 1])].astype(np.int64)
            lengths = stops - starts
            at = np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
            yield np.asarray(self._items)[at].astype(np.int64), lengths
