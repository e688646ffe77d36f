"""Counting by the definition: find the baskets that hold an itemset, and what else they hold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Items = tuple[str, ...]


class Recount(NamedTuple):
    items: Items
    times: int
    extensions: dict[str, int]  # The count with each further item, where that is frequent.


class Tally:
    """Baskets, less the items that are too rare to be in any frequent itemset."""

    def __init__(self, baskets: Sequence[Items], min_count: int, also: Iterable[str]) -> None:
        """`also` names items to keep however rare they are, so that their counts can be told."""
        self.transactions = len(baskets)
        self._min_count = min_count
        totals = Counter(chain.from_iterable(baskets))
        self._names = sorted({name for name, n in totals.items() if n >= min_count} | set(also))
        self._numbers = numbers = {name: number for number, name in enumerate(self._names)}
        kept = (numbers.get(name, -1) for name in chain.from_iterable(baskets))
        items = np.fromiter(kept, np.int32)
        owners = np.repeat(np.arange(len(baskets)), np.fromiter(map(len, baskets), np.int64))
        self._items, self._owners = items[items >= 0], owners[items >= 0]
        self._starts = np.searchsorted(self._owners, np.arange(len(baskets) + 1))

    def recount(self, itemsets: Iterable[Items]) -> Iterator[Recount]:
        """Count the empty set and then each of these, whose items are sorted."""
        everything = _Holders(self._items, self._owners, self.transactions)
        yield self._result((), everything)
        # In sorted order each set shares a prefix with the last, whose holders are still at hand.
        path: list[tuple[str, _Holders]] = []
        for items in sorted(itemsets):
            while path and tuple(name for name, _ in path) != items[: len(path)]:
                path.pop()
            for name in items[len(path) :]:
                path.append((name, self._narrow(path[-1][1] if path else everything, name)))
            yield self._result(items, path[-1][1])

    def _narrow(self, holders: "_Holders", name: str) -> "_Holders":
        baskets = holders.owners[holders.items == self._numbers[name]]
        starts, lengths = self._starts[baskets], self._starts[baskets + 1] - self._starts[baskets]
        places = np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)
        return _Holders(self._items[places], self._owners[places], len(baskets))

    def _result(self, items: Items, holders: "_Holders") -> Recount:
        counts = np.bincount(holders.items)
        frequent = np.flatnonzero(counts >= self._min_count)
        names = map(self._names.__getitem__, frequent.tolist())
        pairs = zip(names, counts[frequent].tolist(), strict=True)
        return Recount(items, holders.baskets, {name: n for name, n in pairs if name not in items})


class _Holders(NamedTuple):
    """Every item of some baskets, each beside the number of its basket."""

    items: NDArray[np.int32]
    owners: NDArray[np.int64]
    baskets: int
