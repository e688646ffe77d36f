"""Transactions in columns, with their own dictionary of items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.items import DROPPED, Catalogue, RawItem
from itemstream.mining.rows import Rows


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Each row is a transaction, as indexes into `names`. A row may repeat an item."""

    names: Sequence[str]
    rows: Rows

    @classmethod
    def of(cls, transactions: Iterable[Iterable[RawItem]]) -> Self:
        """Encode lists of items: names get their one spelling, and null and blank items go."""
        catalogue = Catalogue()
        rows = Rows(*catalogue.encode(transactions))
        kept = rows.items != DROPPED
        return cls(catalogue.names, rows if kept.all() else rows.keep_items(kept))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        catalogue = Catalogue()
        parts = [batch.numbered_by(catalogue) for batch in batches]
        return cls(catalogue.names, Rows.join(parts))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        """Pick transactions. The dictionary is shared, so it may now hold unused names."""
        return type(self)(self.names, self.rows.take(rows))

    def numbered_by(self, catalogue: Catalogue) -> Rows:
        """Give the rows in a catalogue's numbers, adding to it only the names in use."""
        in_use = np.zeros(len(self.names), np.bool_)
        in_use[self.rows.items] = True
        used = np.flatnonzero(in_use)
        numbers = np.empty(len(self.names), np.int32)
        numbers[used] = catalogue.numbers(map(self.names.__getitem__, used.tolist()))
        return Rows(self.rows.offsets, numbers[self.rows.items])

    def transactions(self) -> list[list[str]]:
        return self.rows.named(self.names)
