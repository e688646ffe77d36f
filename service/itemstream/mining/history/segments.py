"""The transactions that a rescan may need: all but the newest lie on disk, in segments."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from itemstream.errors import UsageError
from itemstream.mining.history.files import SegmentFile
from itemstream.mining.history.index import MOST_ROWS, Query
from itemstream.mining.rows import Flags, Ints, Longs, Rows

# Items plus transactions in a segment. It bounds a short history in memory, at half a megabyte.
SEGMENT_WEIGHT = 1 << 17


@dataclass(frozen=True, slots=True, eq=False)
class Segment:
    """Transactions with consecutive numbers. `live` is None until one of them is removed."""

    first: int
    length: int
    store: Rows | SegmentFile
    live: Flags | None = None

    def read(self) -> Rows:
        return self.store if isinstance(self.store, Rows) else self.store.read()

    def live_flags(self) -> Flags:
        return np.ones(self.length, np.bool_) if self.live is None else self.live.copy()

    def read_live(self) -> Rows:
        return self.read() if self.live is None else self.store.take(np.flatnonzero(self.live))

    def holders(self, query: Query) -> Flags:
        """Flag the live rows that hold any of the query's sets."""
        store = self.store
        index = query.index_of(store) if isinstance(store, Rows) else store.index()
        found = query.holders(index, self.length)
        return found if self.live is None else found & self.live


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """The live transactions, numbered from 1. A change gives a new History, so that a snapshot
    can go on reading its own."""

    directory: Path | None = None
    heartbeat: Callable[[], None] = lambda: None
    segments: tuple[Segment, ...] = ()
    transactions: int = 0
    last_number: int = 0
    in_memory: bool = False  # The last segment could not be written to disk.

    @property
    def disk_bytes(self) -> int:
        return sum(one.store.size for one in self.segments if isinstance(one.store, SegmentFile))

    def __iter__(self) -> Iterator[Rows]:
        for segment in self.segments:
            self.heartbeat()
            yield segment.read_live()

    def sample(self, stride: int) -> Iterator[Rows]:
        """Give one in every `stride` transactions of each segment, and read no others."""
        for segment in self.segments:
            self.heartbeat()
            yield segment.store.take(np.flatnonzero(segment.live_flags())[::stride].copy())

    def holding(self, sets: Rows) -> Iterator[Rows]:
        """Give the transactions that hold any of these sets, found through the index."""
        query = Query(sets)
        for segment in self.segments:
            self.heartbeat()
            if len(rows := np.flatnonzero(segment.holders(query))):
                yield segment.store.take(rows)

    def where(self, wanted: Callable[[Segment], Flags]) -> Self:
        """Keep, under the same numbers, the live transactions that are flagged in each segment."""
        segments, transactions = [], 0
        for segment in self.segments:
            live = wanted(segment) & segment.live_flags()
            if count := int(np.count_nonzero(live)):
                segments.append(replace(segment, live=None if count == len(live) else live))
                transactions += count
        return replace(self, segments=tuple(segments), transactions=transactions)

    def difference(self, other: "History") -> Self:
        """Leave out the transactions whose numbers are live in the other."""
        return self.where(lambda segment: ~other._live_in(segment))

    def _live_in(self, other: Segment) -> Flags:
        """Flag the rows of another history's segment whose numbers are live here."""
        flags = np.zeros(other.length, np.bool_)
        begin = bisect_right(self.segments, other.first, key=lambda one: one.first + one.length)
        for segment in self.segments[begin:]:
            shift = segment.first - other.first
            low, high = max(shift, 0), min(shift + segment.length, other.length)
            if low >= high:
                break
            flags[low:high] = segment.live_flags()[low - shift : high - shift]
        return flags

    def item_counts(self) -> Longs:
        counts = np.zeros(0, np.int64)
        for rows in self:
            more = np.bincount(rows.items, minlength=len(counts))
            more[: len(counts)] += counts
            counts = more
        return counts

    def appended(self, rows: Rows) -> Self:
        history, start = self, 0
        while start < len(rows):
            stop = int(np.searchsorted(rows.offsets, rows.offsets[start] + SEGMENT_WEIGHT))
            stop = min(stop, start + min(SEGMENT_WEIGHT, MOST_ROWS // 2), len(rows))
            history = history._extended(rows.span(start, stop))
            start = stop
        return history

    def _extended(self, rows: Rows) -> Self:
        kept, added = self.segments, len(rows)
        first, live = self.last_number + 1, None
        if kept and self._has_room(last := kept[-1]) and last.first + last.length == first:
            kept, first, rows = kept[:-1], last.first, Rows.join([last.read(), rows])
            if last.live is not None:
                live = np.concatenate([last.live, np.ones(added, np.bool_)])
        segment, in_memory = Segment(first, len(rows), rows, live), self.in_memory
        if not self._has_room(segment):
            segment = replace(segment, store=self._on_disk(rows))
            in_memory = segment.store is rows
        return replace(
            self,
            segments=(*kept, segment),
            transactions=self.transactions + added,
            last_number=self.last_number + added,
            in_memory=in_memory,
        )

    def _on_disk(self, rows: Rows) -> Rows | SegmentFile:
        try:
            return SegmentFile(rows, self.directory)
        except OSError:
            return rows  # A full disk costs memory, not results.

    def _has_room(self, segment: Segment) -> bool:
        """A look-up pays for each segment, so a long history has larger ones."""
        store, weight = segment.store, SEGMENT_WEIGHT * min(1 + self.transactions // 10**6, 4)
        return (
            isinstance(store, Rows)
            and len(store) + len(store.items) < weight
            and len(store) < MOST_ROWS // 2
        )

    def rewritten(self, new_item: Ints | None = None) -> Self:
        """Empty the rows that were removed, and give every item its new number, if any."""
        segments = []
        for segment in self.segments:
            if segment.live is not None or new_item is not None:
                self.heartbeat()
                rows = segment.read()
                rows = rows.keep_items(segment.live_flags().repeat(rows.lengths))
                rows = rows if new_item is None else Rows(rows.offsets, new_item[rows.items])
                is_on_disk = isinstance(segment.store, SegmentFile)
                segment = replace(segment, store=self._on_disk(rows) if is_on_disk else rows)
            segments.append(segment)
        return replace(self, segments=tuple(segments))

    def read(self, numbers: Longs) -> Rows:
        """Give the transactions with these numbers, in this order."""
        groups = list(self._by_segment(numbers))
        found = Rows.join([self.segments[index].store.take(rows) for index, rows in groups])
        is_rising = (numbers[1:] > numbers[:-1]).all()
        return found if is_rising else found.take(np.argsort(np.argsort(numbers)))

    def without(self, numbers: Longs) -> Self:
        segments: list[Segment | None] = list(self.segments)
        for index, rows in self._by_segment(numbers):
            segment = self.segments[index]
            live = segment.live_flags()
            live[rows] = False
            segments[index] = replace(segment, live=live) if live.any() else None
        kept = tuple(segment for segment in segments if segment is not None)
        return replace(self, segments=kept, transactions=self.transactions - len(numbers))

    def require_live(self, numbers: Longs) -> None:
        for _ in self._by_segment(numbers):
            pass

    def _by_segment(self, numbers: Longs) -> Iterator[tuple[int, Longs]]:
        """Give each segment's index and its rows that have these numbers, all in rising order."""
        if not len(numbers):
            return
        numbers = np.sort(numbers)
        starts = numbers.searchsorted([segment.first for segment in self.segments]).tolist()
        if starts[:1] != [0] or (numbers[1:] == numbers[:-1]).any():
            raise _not_live(numbers)
        for index, (start, stop) in enumerate(pairwise([*starts, len(numbers)])):
            if start == stop:
                continue
            segment, group = self.segments[index], numbers[start:stop]
            rows = group - segment.first
            if rows[-1] >= segment.length or not (segment.live is None or segment.live[rows].all()):
                raise _not_live(group)
            yield index, rows


def _not_live(numbers: Sequence[int] | Longs) -> UsageError:
    return UsageError(
        "Only a live transaction can be removed, and only once. That does not hold for all "
        f"the given numbers from {numbers[0]} to {numbers[-1]}."
    )
