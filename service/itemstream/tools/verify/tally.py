"""Counting by the definition: find the baskets that hold an itemset, and what else they hold."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.tools.verify.held import Held

Items = tuple[str, ...]
_Numbers = NDArray[np.integer[Any]]
_COUNTS_AT_ONCE = 20_000_000


class Recount(NamedTuple):
    items: Items
    times: int
    extensions: dict[str, int]  # The count with each further item, where that is frequent.


class Tally:
    """Baskets, less the items that are too rare to be in any frequent itemset."""

    def __init__(self, baskets: Held, min_count: int, also: Iterable[str]) -> None:
        """`also` names items to keep however rare they are, so that their counts can be told."""
        self._min_count = min_count
        known = list(baskets.numbers)
        totals = np.zeros(len(known), np.int64)
        for items, _ in baskets.chunks():
            totals += np.bincount(items, minlength=len(known))
        frequent = map(known.__getitem__, np.flatnonzero(totals >= min_count).tolist())
        self._names = sorted({*frequent, *also})
        self._numbers = {name: number for number, name in enumerate(self._names)}
        renumbered = np.full(len(known), -1)
        for name in self._numbers.keys() & baskets.numbers.keys():
            renumbered[baskets.numbers[name]] = self._numbers[name]
        self._chunks = []
        for items, lengths in baskets.chunks():
            kept = renumbered[items]
            starts = np.append(0, np.cumsum(kept >= 0))[np.append(0, np.cumsum(lengths))]
            narrow = kept[kept >= 0].astype(np.min_scalar_type(len(self._names)))
            self._chunks.append(_Chunk(narrow, starts))

    def recount(self, itemsets: Iterable[Items]) -> Iterator[Recount]:
        """Count the empty set and then each of these, whose items are sorted."""
        ordered, width = [(), *sorted(itemsets)], len(self._names)
        at_once = _COUNTS_AT_ONCE // (width + 1) + 1
        for first in range(0, len(ordered), at_once):
            some = ordered[first : first + at_once]
            numbered = [tuple(map(self._numbers.__getitem__, items)) for items in some]
            times, counts = np.zeros(len(some), np.int64), np.zeros((len(some), width), np.int64)
            for chunk in self._chunks:
                for row, (baskets, items) in enumerate(chunk.holders(numbered)):
                    times[row] += baskets
                    counts[row] += np.bincount(items, minlength=width)
            for itemset, total, with_each in zip(some, times.tolist(), counts, strict=True):
                frequent = np.flatnonzero(with_each >= self._min_count)
                names = map(self._names.__getitem__, frequent.tolist())
                pairs = zip(names, with_each[frequent].tolist(), strict=True)
                yield Recount(itemset, total, {name: n for name, n in pairs if name not in itemset})


class _Chunk(NamedTuple):
    items: _Numbers
    starts: _Numbers  # Where each basket starts in `items`, and then where the last ends.

    def holders(self, itemsets: Sequence[tuple[int, ...]]) -> Iterator[tuple[int, _Numbers]]:
        """Give, for each of some sorted sets, how many baskets hold it and all their items."""
        order = np.argsort(self.items, kind="stable")
        owners = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))[order]
        ordered = self.items[order].astype(np.int64)
        # In sorted order each set shares a prefix with the last, whose holders are still at hand.
        path: list[tuple[int, _Holders]] = []
        for itemset in itemsets:
            while path and tuple(item for item, _ in path) != itemset[: len(path)]:
                path.pop()
            for item in itemset[len(path) :]:
                if path:
                    baskets = path[-1][1].owners[path[-1][1].items == item]
                else:
                    baskets = owners[slice(*np.searchsorted(ordered, [item, item + 1]))]
                path.append((item, self._contents(baskets)))
            yield (
                (path[-1][1].baskets, path[-1][1].items)
                if path
                else (len(self.starts) - 1, self.items)
            )

    def _contents(self, baskets: _Numbers) -> "_Holders":
        starts = self.starts[baskets]
        lengths = self.starts[baskets + 1] - starts
        places = np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)
        return _Holders(self.items[places], np.repeat(baskets, lengths), len(baskets))


class _Holders(NamedTuple):
    """Every item of some baskets, each beside the number of its basket."""

    items: _Numbers
    owners: _Numbers
    baskets: int
