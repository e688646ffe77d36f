"""Reads the log's partitions as one stream, for a view that counts every scope together.

Each micro-batch is put together again, in the order of its records. Batches come in the order of
their headers, which all lie in one partition, so the stream is a function of the log alone.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from itemstream.input.events import Events
from itemstream.log.codec import decode
from itemstream.log.entry import LogEntry
from itemstream.log.routing import batch_of, header_partition
from itemstream.log.start import LogStart
from itemstream.log.stream import LogRecord

# Entries of version 1 have no headers. They come first, under offsets that count up from here.
BEFORE_HEADERS = -(2**62)
_MOST_WAITING_BYTES = 8_000_000


class _Partition:
    def __init__(self, position: int, headerless_end: int) -> None:
        self.position = position  # All before this has been added.
        self.headerless_end = headerless_end
        self.headerless: deque[LogRecord] = deque()
        self.parts: dict[int, list[LogRecord]] = {}  # By batch.
        self.waiting_bytes = 0
        self.scopes: dict[str, None] = {}


class Merger:
    """A `Stream` that goes on from the offset `position`.

    `headerless_ends` says where the entries of version 1 end in each partition.
    """

    def __init__(
        self,
        starts: Sequence[LogStart],
        headerless_ends: Sequence[int],
        position: int,
        resume_at: Sequence[int] = (),
    ) -> None:
        self._home = header_partition(len(starts))
        self._position = position
        self._last_broken_batch = max(start.last_batch for start in starts)
        self._headers: deque[tuple[int, LogEntry]] = deque()
        self._partitions = []
        for number, (start, end) in enumerate(zip(starts, headerless_ends, strict=True)):
            # A batch's parts follow its header, so the headers' partition needs no note.
            known = position if number == self._home else resume_at[number] if resume_at else 0
            first = max(start.offset, known, end if position >= 0 else 0)
            self._partitions.append(_Partition(first, end))

    @property
    def positions(self) -> dict[int, int]:
        return dict(enumerate(partition.position for partition in self._partitions))

    @property
    def reached(self) -> int:
        if self._position < 0:
            return self._position
        return self._headers[0][0] if self._headers else self._partitions[self._home].position

    def resume_at(self) -> list[int]:
        return [
            min((parts[0].offset for parts in one.parts.values()), default=one.position)
            for one in self._partitions
        ]

    def far_ahead(self) -> set[int]:
        full = {
            number
            for number, one in enumerate(self._partitions)
            if one.waiting_bytes > _MOST_WAITING_BYTES
        }
        if self._position < 0:
            return full
        return full - self._awaited() if self._headers else full - {self._home}

    def add(self, number: int, records: Sequence[LogRecord], position: int, /) -> None:
        partition = self._partitions[number]
        partition.position = max(partition.position, position)
        for record in records:
            batch = batch_of(record.key)
            if record.offset < partition.headerless_end:
                partition.headerless.append(record)
            elif batch is not None and batch >= self._position and batch > self._last_broken_batch:
                partition.parts.setdefault(batch, []).append(record)
            else:
                if batch is None and number == self._home:
                    self._headers.append((record.offset, decode(record.value)))
                continue
            partition.waiting_bytes += len(record.value)

    def take(self) -> Iterator[tuple[int, LogEntry]]:
        if self._position < 0:
            yield from self._take_headerless()
        while self._position >= 0 and self._headers and not self._awaited():
            offset, entry = self._headers.popleft()
            self._position = offset + 1
            if entry.header is None:
                yield offset, entry
            elif offset <= self._last_broken_batch:
                yield offset, LogEntry(lost_until=entry.newest)
            else:
                yield offset, self._joined(offset, entry.header.parts)

    def _awaited(self) -> set[int]:
        """Give the partitions in which the next batch has parts that are yet to come."""
        offset, entry = self._headers[0]
        if entry.header is None or offset <= self._last_broken_batch:
            return set()
        return {
            number
            for number, count in entry.header.parts.items()
            if len(self._partitions[number].parts.get(offset, ())) < count
        }

    def _joined(self, batch: int, numbers: dict[int, int]) -> LogEntry:
        entries = []
        for partition in map(self._partitions.__getitem__, numbers):
            records = partition.parts.pop(batch)
            partition.waiting_bytes -= sum(len(record.value) for record in records)
            entries += [decode(record.value) for record in records]
        events = Events.join([entry.events for entry in entries if entry.events is not None])
        assert events.ranks is not None
        _, order = np.unique(events.ranks, return_index=True)  # A tombstone's copies share a rank.
        watermarks = next((entry.watermarks for entry in entries if entry.watermarks), ())
        return LogEntry(events.take(order), watermarks)

    def _take_headerless(self) -> Iterator[tuple[int, LogEntry]]:
        """Go by when the entries were written, which needs each partition's next one in hand."""
        partitions = self._partitions
        while all(one.headerless or one.position >= one.headerless_end for one in partitions):
            waiting = [one for one in partitions if one.headerless]
            if not waiting:
                self._position = partitions[self._home].headerless_end
                yield self._position - 1, LogEntry()
                return
            partition = min(waiting, key=lambda one: one.headerless[0].timestamp)
            record = partition.headerless.popleft()
            partition.waiting_bytes -= len(record.value)
            self._position += 1
            yield self._position - 1, _alone(decode(record.value), partition.scopes)


def _alone(entry: LogEntry, scopes: dict[str, None]) -> LogEntry:
    """Strip an entry of what speaks for other partitions, which may be ahead of it or behind.

    That is its watermarks, and the reach of its tombstones. `scopes` are its partition's so far.
    """
    events = entry.events
    if events is not None and events.scopes is not None:
        scopes.update(dict.fromkeys(filter(None, events.scopes)))
        if None in events.scopes:
            targets = [list(scopes) if name is None else [name] for name in events.scopes]
            rows = np.repeat(np.arange(len(events)), list(map(len, targets)))
            events = replace(events.take(rows), scopes=[name for some in targets for name in some])
    return LogEntry(events, version=entry.version)
