"""Every basket's lines. A basket is put together again whenever one of them changes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from itemstream.input.encoder import MAX_BASKET_BYTES
from itemstream.input.quantities import netted
from itemstream.log.entry import FOREVER
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs, Rows, offsets_of
from itemstream.store.baskets import NewBaskets
from itemstream.store.groups import ARRIVAL, CUSTOMER, KEY_SCOPE, KEY_TIME, TIME, Groups
from itemstream.store.names import Items

MOST_LINES = 10_000
OVERSIZED = (
    f"A basket has more than {MOST_LINES:,} lines, or its items' names take more than "
    f"{MAX_BASKET_BYTES:,} bytes. Check that --basket-path names something like a receipt, and "
    "not a till or a day."
)
ITEM, QUANTITY = range(CUSTOMER + 1, CUSTOMER + 3)  # A line's further columns.
# In place of an item. A cancellation of the whole basket lies among its lines.
NO_ITEM, CANCELLATION, REMOVED = -1, -2, -3


class Assembled(NamedTuple):
    baskets: NewBaskets
    keys: Longs  # Of those baskets. The others that were asked for have come to nothing.
    oversized: int


class Lines(Groups):
    def __init__(self, directory: Path | None) -> None:
        super().__init__(QUANTITY + 1, directory)

    def count_cancelled(self, keys: Longs, news_from: int) -> int:
        """Count the baskets that had a line when they were first cancelled, from this arrival."""
        offsets, rows = self.members_of(keys)
        lines = self.members.rows[rows]
        is_cancellation = lines[:, ITEM] == CANCELLATION
        cancelled, begun = (
            np.minimum.reduceat(np.where(flags, lines[:, ARRIVAL], FOREVER), offsets[:-1])
            for flags in (is_cancellation, ~is_cancellation)
        )
        return int(np.count_nonzero((begun < cancelled) & (cancelled >= news_from)))

    def assemble(self, keys: Longs, items: Items, *, fold_case: bool) -> Assembled:
        """A basket has the time of its earliest line and the arrival of its newest."""
        offsets, rows = self.members_of(keys)
        lines, starts = self.members.rows[rows], offsets[:-1]
        is_line, has_item = lines[:, ITEM] >= NO_ITEM, lines[:, ITEM] >= 0
        times = np.minimum.reduceat(np.where(is_line, lines[:, TIME], FOREVER), starts)
        arrivals = np.maximum.reduceat(lines[:, ARRIVAL] * is_line, starts)
        is_cancellation = lines[:, ITEM] == CANCELLATION
        cancelled = np.minimum.reduceat(np.where(is_cancellation, lines[:, TIME], FOREVER), starts)
        self.keys.rows[keys, KEY_TIME] = np.where(times < FOREVER, times, cancelled)
        bought = Rows(offsets, lines[:, ITEM].astype(np.int32)).keep_items(has_item)
        bought = netted(items.folded(bought) if fold_case else bought, lines[has_item, QUANTITY])
        stands, counts = cancelled == FOREVER, np.add.reduceat(is_line, starts, dtype=np.int64)
        is_oversized = stands & ((counts > MOST_LINES) | _too_heavy(Batch(items.names, bought)))
        kept = np.flatnonzero(stands & (bought.lengths > 0) & ~is_oversized)
        kept = kept[np.argsort(arrivals[kept])]
        bought, scopes = bought.take(kept), self.keys.rows[keys[kept], KEY_SCOPE]
        baskets = NewBaskets(bought, arrivals[kept], times[kept], scopes, items.digests(bought))
        return Assembled(baskets, keys[kept], int(is_oversized.sum()))


def _too_heavy(baskets: Batch) -> Flags:
    """Flag those whose names would not fit in a record of the output."""
    baskets = baskets.without_unused_names()
    # JSON spells a character in at most six bytes, and puts three more around a name.
    heaviest = 6 * max(map(len, baskets.names), default=0) + 3
    if heaviest * baskets.rows.lengths.max(initial=0) <= MAX_BASKET_BYTES:
        return np.zeros(len(baskets), np.bool_)
    sizes = np.fromiter(map(len, map(to_json, baskets.names)), np.int64) + 1
    totals = np.diff(offsets_of(sizes[baskets.rows.items])[baskets.rows.offsets])
    return totals > MAX_BASKET_BYTES
