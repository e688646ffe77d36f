"""Finds near-identical baskets, such as a bot's, whose subsets take most of the top k."""

from typing import NamedTuple

import numpy as np

from itemstream.mining.counting import count_sets, ranked, ranking
from itemstream.mining.listing import YES
from itemstream.mining.rows import Rows
from itemstream.mining.snapshot import Snapshot

_LEAST_SHARED = 8  # Fewer items in common are a pattern, not a basket.


class Crowd(NamedTuple):
    items: list[str]  # Those that most of the baskets hold, the commonest in them first.
    baskets: int
    itemsets: int  # The top sets that owe most of their count to the baskets.
    top_itemsets: int  # The closed sets of two or more items: k, and any ties.


def find_crowd(snapshot: Snapshot, top_k: int | None) -> Crowd | None:
    """Follow one telling set to its baskets, so that ordinary data costs one look-up at most."""
    listing, total = snapshot.listing, snapshot.transactions
    top = np.flatnonzero((listing.closed == YES) & (listing.rows.lengths > 1))
    if top_k is None or len(top) < top_k:  # There is room, so nothing was pushed out.
        return None
    sets, counts, known = listing.rows.take(top), listing.counts[top], snapshot.item_counts()
    uses, starts = np.bincount(sets.items)[sets.items], sets.offsets[:-1]
    sets, history = snapshot.recorded.numbered(listing.names, sets), snapshot.recorded.history

    # A crowd's sets are made of the most used items, and are far commoner than chance.
    depth = np.minimum.reduceat(uses, starts)
    by_chance = np.add.reduceat(np.log2(known.counts[sets.items] / total), starts)
    surprise = np.log2(counts / total) - by_chance
    if np.median(surprise) < 1:
        return None
    telling = np.where(depth >= np.median(depth), surprise, -np.inf).argmax(0, keepdims=True)
    holders = Rows.join(list(history.holding(sets.take(telling))))
    shared = np.flatnonzero(2 * np.bincount(holders.items) > len(holders)).astype(np.int32)
    if len(shared) < _LEAST_SHARED:
        return None

    # A basket with over half of the items holds one of these pairs, or the odd item.
    pairs = Rows(np.append(np.arange(0, len(shared), 2), len(shared)), shared)
    near = Rows.join(list(history.holding(pairs)))
    common = ranked(near, ranking(shared)).lengths
    alike = near.take(np.flatnonzero(2 * common > near.lengths + len(shared) - common))
    owed = count_sets([alike], sets)[0]
    taken = int(np.count_nonzero(2 * owed > counts))
    if 2 * taken <= len(top) or 2 * len(alike) > total:
        return None
    held = np.bincount(alike.items)
    usual = np.flatnonzero(2 * held > len(alike)).tolist()
    usual.sort(key=lambda one: (-held[one], known.codes[one]))
    return Crowd([known.codes[one] for one in usual], len(alike), taken, len(top))
