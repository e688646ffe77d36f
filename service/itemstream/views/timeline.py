"""Any set's exact count in each hour, day, week or month that a scope keeps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from itemstream.log.cursor import UNDATED
from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.batch import Batch
from itemstream.mining.items import Numbering
from itemstream.mining.rows import Ints, Longs, Rows
from itemstream.store.baskets import TIME, Baskets
from itemstream.store.names import ANY_SCOPE
from itemstream.views.windows import Bounds, Calendar

_UTC = ZoneInfo("UTC")
_STEP_BLOCKS = 16
_calendar = lru_cache(256)(Calendar)


class Source(NamedTuple):
    """One store's baskets, with a view's names for their items."""

    baskets: Baskets
    numbering: Numbering
    renaming: Ints | None = None  # From the store's numbers to the numbering's, or to -1.

    def items_of(self, rows: Longs) -> Rows:
        stored = self.baskets.items_of(rows)
        if self.renaming is None:
            return stored
        items = self.renaming[stored.items]
        return Rows(stored.offsets, items).keep_items(items >= 0)

    def places_in(self, items: Sequence[str]) -> Ints | None:
        """Give each stored item's place among these, or -1. Give None if one of them is unknown."""
        numbers = [number for number in map(self.numbering.find, items) if number is not None]
        places = np.full(len(self.numbering.names) + 1, -1, np.int32)
        places[numbers] = range(len(numbers))
        if len(numbers) < len(items):
            return None
        return places if self.renaming is None else places[self.renaming]


class Period(NamedTuple):
    contents: str  # It changes with the baskets.
    late: int
    is_closed: bool


@dataclass(frozen=True, eq=False)
class Timeline:
    """One scope's transactions at one moment. It never changes, and any thread may ask it."""

    sources: Sequence[Source] = ()
    scope: int = ANY_SCOPE
    zone: ZoneInfo = _UTC
    earliest: int = FOREVER  # The times of the view's first and last transaction.
    latest: int = NO_TIME
    kept_from: int = NO_TIME  # Transactions dated before this may be gone.
    windows: Mapping[Bounds, Period] = field(default_factory=dict)  # A calendar's.
    is_landmark: bool = False

    def knows(self, item: str) -> bool:
        """Tell whether a basket from outside the window may have the item."""
        is_stored = any(source.numbering.find(item) is not None for source in self.sources)
        return is_stored and not self.is_landmark and item in self._items

    def periods(self, by: str, since: int = 0, until: int = FOREVER) -> Iterator[Bounds]:
        """Give the periods that are kept whole and overlap these times, the newest first."""
        calendar, time = _calendar(by, self.zone), min(self.latest, until - 1)
        while time >= max(self.earliest, self.kept_from, since):
            period = calendar.period(time)
            if self.kept_from != NO_TIME and period.start < self.kept_from:
                return
            yield period
            time = period.start - 1

    def batches(self, period: Bounds) -> Iterator[Batch]:
        for source in self.sources:
            for rows in filter(len, source.baskets.select(self.scope, *period)):
                yield Batch(source.numbering.names[:], source.items_of(rows))

    def count_in_steps(self, items: Sequence[str], edges: Longs) -> Iterator[Longs]:
        """Count between rising times, in parts of a little work each, so a caller can give up.

        Each part has two rows: the transactions that hold all the distinct items, and all of them.
        """
        for source in self.sources:
            baskets, places = source.baskets, source.places_in(items)
            for rows in baskets.select(self.scope, int(edges[0]), int(edges[-1]), _STEP_BLOCKS):
                times, part = baskets.rows[rows, TIME], np.zeros((2, len(edges) - 1), np.int64)
                part[1] = _tally(times, edges)
                if places is not None:
                    part[0] = _tally(times[baskets.holding(rows, places, len(items))], edges)
                yield part

    @cached_property
    def _items(self) -> set[str]:
        batches = self.batches(Bounds(self.kept_from, UNDATED))
        return {name for batch in batches for name in batch.without_unused_names().names}


def _tally(times: Longs, edges: Longs) -> Longs:
    # Times come nearly in order, which makes this sort quick.
    return np.diff(np.searchsorted(np.sort(times, kind="stable"), edges))
