"""Many lists of numbers in two flat arrays, the form that kernels take."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def offsets_of(lengths: NDArray[np.integer[Any]] | Flags) -> Longs:
    """Give where each row starts, then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def gathered(starts: Longs, lengths: Longs) -> tuple[Longs, Longs]:
    """Put runs of places end to end. Give their offsets, and the places."""
    offsets = offsets_of(lengths)
    places = (starts - offsets[:-1]).repeat(lengths)
    places += np.arange(len(places))
    return offsets, places


def row_keys(matrix: Ints) -> NDArray[np.bytes_]:
    """Pack each row into bytes that sort as the row does."""
    return matrix.astype(">u4").view(f"S{4 * matrix.shape[1]}").ravel()


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Row `r` is `items[offsets[r]:offsets[r + 1]]`. Offsets start at 0. Never changed in place."""

    offsets: Longs
    items: Ints

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        offsets, total = [np.zeros(1, np.int64)], 0
        for part in parts:
            offsets.append(part.offsets[1:] + total)
            total += len(part.items)
        items = np.concatenate([np.empty(0, np.int32), *(part.items for part in parts)])
        return cls(np.concatenate(offsets), items)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    def span(self, start: int, stop: int) -> Self:
        if start == 0 and stop == len(self):
            return self
        offsets = self.offsets[start : stop + 1]
        return type(self)(offsets - offsets[0], self.items[offsets[0] : offsets[-1]])

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        starts = self.offsets[rows]
        offsets, places = gathered(starts, self.offsets[rows + 1] - starts)
        return type(self)(offsets, self.items.take(places))

    def keep_items(self, kept: Flags) -> Self:
        """Keep every row, and within rows the entries of `items` that are flagged."""
        return type(self)(offsets_of(kept)[self.offsets], self.items[kept])

    def named(self, names: Sequence[str]) -> list[list[str]]:
        flat = list(map(names.__getitem__, self.items.tolist()))
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """Itemsets, as rows of item numbers, with their counts."""

    sets: Rows
    counts: Longs

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        counts = np.concatenate([part.counts for part in parts])
        return cls(Rows.join([part.sets for part in parts]), counts)

    def __len__(self) -> int:
        return len(self.counts)

    def where(self, kept: Flags) -> Self:
        if kept.all():
            return self
        return type(self)(self.sets.take(np.flatnonzero(kept)), self.counts[kept])

    def named(self, names: Sequence[str]) -> dict[frozenset[str], int]:
        return dict(zip(map(frozenset, self.sets.named(names)), self.counts.tolist(), strict=True))


@dataclass(frozen=True, slots=True, eq=False)
class ClosedSets:
    """Every closed set with a count of `min_count` or more, and which are maximal there."""

    family: Family
    is_maximal: Flags
    min_count: int

    def maximal(self) -> Family:
        return self.family.where(self.is_maximal)
