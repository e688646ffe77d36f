"""Which itemsets to show first: those that sell together most above chance."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan
from typing import NamedTuple, Self

import numpy as np

from itemstream.answers.records import ItemsetRow
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs, Rows
from itemstream.mining.rules import Floats

# The lift of a set of hundreds of rare items is past the largest float.
_MAX_LOG_LIFT = np.log(1e300)


@dataclass(frozen=True, slots=True, eq=False)
class Interest:
    """Each itemset's lift, and the itemsets' indexes from the most interesting to the least.

    Pairs and longer sets lead, by how far their count exceeds what independent items would give.
    Sets that are not closed follow those that are, since a superset says more about the same
    transactions. Single items come last, by count.
    """

    lift: Floats  # NaN where the budget left one of the items without a row of its own.
    order: Longs

    @classmethod
    def of(cls, rows: Rows, counts: Longs, not_closed: Flags, transactions: int) -> Self:
        single = rows.lengths == 1
        log_support = np.log(counts / transactions)
        log_shares = np.full(rows.items.max(initial=0) + 1, np.nan)
        log_shares[rows.items[rows.offsets[:-1][single]]] = log_support[single]
        by_chance = np.add.reduceat(log_shares[rows.items], rows.offsets[:-1])
        lift = np.exp(np.minimum(log_support - by_chance, _MAX_LOG_LIFT))
        excess = counts * np.where(single | np.isnan(lift), 1, 1 - 1 / lift)
        tier = np.where(single, 2, not_closed)
        # Rounding lets equal sets tie, and so keep their order.
        return cls(lift, np.lexsort((-counts, -excess.round(6), tier)))

    def lifts(self, picks: Longs) -> list[float | None]:
        """Give some itemsets' lifts for display, without the noise of the logarithms."""
        return [
            None if isnan(lift) else float(f"{lift:.12g}") for lift in self.lift[picks].tolist()
        ]


class RankedItemset(NamedTuple):
    row: ItemsetRow
    lift: float | None


def rank(itemsets: Iterable[ItemsetRow], transactions: int) -> list[RankedItemset]:
    """Put all of a snapshot's rows in order of interest."""
    rows = list(itemsets)
    interest = Interest.of(
        Batch.of([row.items for row in rows]).rows,
        np.array([row.count for row in rows], np.int64),
        np.array([row.is_closed is False for row in rows], np.bool_),
        transactions,
    )
    ordered = map(rows.__getitem__, interest.order.tolist())
    return list(map(RankedItemset, ordered, interest.lifts(interest.order)))
