"""Under top-k, a list that leaves out long sets that are not closed has lost no count."""

from functools import reduce
from itertools import pairwise
from operator import and_

import numpy as np

from itemstream.mining.listing import Listing
from itemstream.mining.rows import Longs, Rows


def best_longer_counts(listing: Listing, to_size: int, sets: Rows) -> Longs:
    """Give each set the highest count of a listed superset of over `to_size` items, or 0."""
    longer = np.flatnonzero(listing.rows.lengths > to_size)
    longer = longer[np.argsort(listing.counts[longer])]
    rows, holders = listing.rows.take(longer), [0] * len(listing.names)
    places = np.arange(len(rows)).repeat(rows.lengths)
    for place, item in zip(places.tolist(), rows.items.tolist(), strict=True):
        holders[item] |= 1 << place
    bits = [holders[item] for item in sets.items.tolist()]
    best = [reduce(and_, bits[a:b]).bit_length() for a, b in pairwise(sets.offsets.tolist())]
    return np.append(0, listing.counts[longer])[best]
