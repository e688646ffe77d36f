"""Which itemsets to show first: those that sell together most above chance."""

from dataclasses import dataclass
from math import isnan
from typing import Self

import numpy as np

from itemstream.mining.listing import NO, Listing
from itemstream.mining.rows import Longs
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
    def of(cls, listing: Listing, transactions: int) -> Self:
        rows, counts = listing.rows, listing.counts
        single = rows.lengths == 1
        log_support = np.log(counts / transactions)
        log_shares = np.full(len(listing.names), np.nan)
        log_shares[rows.items[rows.offsets[:-1][single]]] = log_support[single]
        by_chance = np.add.reduceat(log_shares[rows.items], rows.offsets[:-1])
        lift = np.exp(np.minimum(log_support - by_chance, _MAX_LOG_LIFT))
        excess = counts * np.where(single | np.isnan(lift), 1, 1 - 1 / lift)
        tier = np.where(single, 2, listing.closed == NO)
        # Rounding lets equal sets tie, and so keep their order.
        return cls(lift, np.lexsort((-counts, -excess.round(6), tier)))

    def lifts(self, picks: Longs) -> list[float | None]:
        """Give some itemsets' lifts for display, without the noise of the logarithms."""
        return [
            None if isnan(lift) else float(f"{lift:.12g}") for lift in self.lift[picks].tolist()
        ]
