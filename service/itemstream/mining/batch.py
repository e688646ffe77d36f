"""Transactions in columns, with their own dictionary of items."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.items import DROPPED, Numbering, RawItem
from itemstream.mining.rows import Ints, Longs, Rows


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Each row is a transaction, as indexes into `names`. Either may repeat an item."""

    names: Sequence[str]
    rows: Rows

    @classmethod
    def of(cls, transactions: Iterable[Iterable[RawItem]]) -> Self:
        """Encode lists of items: names get their one spelling, and null and blank items go."""
        numbering = Numbering()
        rows = Rows(*numbering.encode(transactions))
        kept = rows.items != DROPPED
        return cls(numbering.names, rows if kept.all() else rows.keep_items(kept))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Put the dictionaries end to end as well. Merging them would repeat the miners' work."""
        names: list[str] = []
        parts = []
        for batch in batches:
            parts.append(Rows(batch.rows.offsets, batch.rows.items + len(names)))
            names += batch.names
        return cls(names, Rows.join(parts))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        """Pick transactions. The dictionary is shared, so it may now hold unused names."""
        return type(self)(self.names, self.rows.take(rows))

    def numbered_by(self, numbering: Numbering) -> Rows:
        """Give the rows in a numbering's numbers, adding to it only the names in use."""
        used, names = self._in_use()
        return self._renumbered(used, numbering.numbers(names))

    def without_unused_names(self) -> Self:
        used, names = self._in_use()
        return type(self)(list(names), self._renumbered(used, np.arange(len(used), dtype=np.int32)))

    def transactions(self) -> list[list[str]]:
        return self.rows.named(self.names)

    def _in_use(self) -> tuple[Longs, Iterator[str]]:
        in_use = np.zeros(len(self.names), np.bool_)
        in_use[self.rows.items.astype(np.intp)] = True  # Quicker than NumPy's own cast.
        used = np.flatnonzero(in_use)
        return used, map(self.names.__getitem__, used.tolist())

    def _renumbered(self, old: Longs, new: Ints) -> Rows:
        numbers = np.empty(len(self.names), np.int32)
        numbers[old] = new
        return Rows(self.rows.offsets, numbers.take(self.rows.items))
