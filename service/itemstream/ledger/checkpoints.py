"""Checkpoints: the log's records that are still kept, as segments in a compacted topic.

Each ends in a head, which lists the segments and says where the log goes on. Any instance that has
read the log that far would write the same, and the log is then trimmed up to it.
"""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import chain, groupby, takewhile
from typing import NamedTuple

import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from pydantic import BaseModel

from itemstream.client.connection import new_consumer
from itemstream.client.offsets import delete_before, first_offsets, scan, written_ends
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.errors import ItemstreamError, StaleError
from itemstream.input.events import Events
from itemstream.ledger.names import Names
from itemstream.log.codec import decode, encode
from itemstream.log.entry import Deletion, Erasure, LogEntry
from itemstream.log.routing import in_pieces
from itemstream.mining.rows import Longs
from itemstream.settings.kafka import KafkaSettings
from itemstream.store.segments import joined_for_keeping, without
from itemstream.store.store import Deleted, StoreState
from itemstream.views.view import ViewState

_HEAD = b"head"
_FETCH = {"fetch_max_wait_ms": 20, "max_partition_fetch_bytes": 2**22, "max_poll_records": 200}
_SMALL_BYTES = 200_000
_MOST_SMALL = 8  # So many small segments at the end are then joined.
_NEAR_OFFSETS = 8
_WRITING_SECONDS = 10  # The longest that a live writer is expected to take between two segments.


class Segment(NamedTuple):
    key: int
    offset: int
    first: int  # The arrivals of its first and last records.
    last: int
    size: int


class Purge(NamedTuple):
    """Deleted records that compaction has yet to remove."""

    since: int
    offset: int  # They are gone once the record at this offset is.
    is_erasure: bool
    # A rejected record cannot be tied to a customer, so an erasure takes all before this offset.
    rejected_end: int = 0


class Checkpoint(BaseModel):
    store: StoreState = StoreState()
    views: dict[str, ViewState] = {}
    segments: list[Segment] = []  # By arrival.
    next_key: int = 0
    purges: list[Purge] = []

    @property
    def position(self) -> int:
        return self.store.cursor.position


class Checkpoints:
    """Those of one log partition. `check` is called during long work, and may raise."""

    def __init__(
        self,
        settings: KafkaSettings,
        admin: KafkaAdminClient,
        partition: int,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._settings, self._admin, self._check = settings, admin, check
        self._names, self.partition = Names.of(settings), partition
        self.log = TopicPartition(self._names.log, partition)
        self._kept = TopicPartition(self._names.kept, partition)
        self.rejected = TopicPartition(self._names.rejected, 0)
        self._clients = ExitStack()

    def close(self) -> None:
        self._clients.close()

    def newest(self) -> Checkpoint | None:
        return self._find_head()[0]

    def records(self, segments: Sequence[Segment]) -> Iterator[Events]:
        """Give each segment's records. Raise StaleError if a later checkpoint has replaced one."""
        for run in _near_each_other(segments):
            wanted = {one.offset: one for one in run}
            for record in self._scan(self._kept, run[0].offset, run[-1].offset + 1):
                if wanted.pop(record.offset, None) and (events := decode(record.value).events):
                    yield events
            if wanted and (newest := self.newest()) and set(wanted.values()) & set(newest.segments):
                raise ItemstreamError(
                    f"{self._kept.topic}[{self.partition}] has lost the baskets at offset "
                    f"{min(wanted)}. Bring back a replica that has them, or start afresh with "
                    "`itemstream reset`."
                )
            if wanted:
                raise StaleError("A newer checkpoint has replaced the one that was being read.")

    def entries(self, start: int, end: int) -> Iterator[tuple[int, LogEntry]]:
        for record in self._scan(self.log, start, end):
            yield record.offset, decode(record.value, record.key, record.timestamp)

    def save(
        self, state: Checkpoint, deleted: Sequence[Deleted], labels: dict[str, str]
    ) -> Checkpoint:
        """Move the log up to a state's position into segments, less what was `deleted`.

        Give the newest checkpoint, which may be another instance's later one.
        """
        with closing(self._writer()) as writer:
            found, orphans = self._find_head()
            base, end = found or Checkpoint(), state.position
            if base.position > end or (base.position, base.views) == (end, state.views):
                return base
            deleted = [one for one in deleted if one.offset >= base.position]
            gone = np.concatenate([np.empty(0, np.int64), *(one.arrivals for one in deleted)])
            gone.sort()
            cursor = base.store.cursor.model_copy()
            fresh = filter(None, (cursor.take(*pair) for pair in self.entries(base.position, end)))
            head = base.model_copy(
                update={"store": state.store, "views": state.views, "segments": []}
            )
            for is_rewritten, old, more in _runs(base.segments, gone, fresh):
                if is_rewritten:
                    parts = (without(one, gone) for one in chain(self.records(old), more))
                    self._write_segments(writer, head, joined_for_keeping(parts, labels))
                else:
                    head.segments += old
            dropped = orphans | {one.key for one in base.segments}
            self._write_head(writer, head, dropped, self._purge_for(deleted))
            return head

    def begin(self, records: Iterable[Events], finish: Callable[[], Checkpoint]) -> Checkpoint:
        """Write the first checkpoint from other records than the log's, unless there is one."""
        # A view of all scopes has another instance try too, and each would fence the other.
        seen, quiet_at = 0, 0.0
        while (end := self._end_of(self._kept)) > seen or time.monotonic() < quiet_at:
            if end > seen:
                seen, quiet_at = end, time.monotonic() + _WRITING_SECONDS
            self._check()
            time.sleep(1)
        with closing(self._writer()) as writer:
            found, orphans = self._find_head()
            if found:
                return found
            self._write_segments(writer, head := Checkpoint(), joined_for_keeping(records, {}))
            head = finish().model_copy(
                update={"segments": head.segments, "next_key": head.next_key}
            )
            self._write_head(writer, head, orphans, None)
            return head

    def follow_purges(self) -> Checkpoint | None:
        """Drop the purges that are done. Writing the head also lets the broker close its file."""
        with closing(self._writer()) as writer:
            head, orphans = self._find_head()
            if head and head.purges:
                left = self._unfinished(head.purges)
                done, head.purges = head.purges[: len(head.purges) - len(left)], left
                if end := max((one.rejected_end for one in done), default=0):
                    delete_before(self._admin, self.rejected, min(end, self._end_of(self.rejected)))
                self._write_head(writer, head, orphans, None)
            return head

    def _unfinished(self, purges: list[Purge]) -> list[Purge]:
        for number, purge in enumerate(purges):  # Compaction goes in order.
            if any(self._scan(self._kept, purge.offset, purge.offset + 1)):
                return purges[number:]
        return []

    def log_deletion(self, deletion: Deletion) -> int:
        """Give its offset."""
        value = encode(LogEntry(deletion=deletion))
        with closing(self._writer()) as writer, writer.transaction():
            receipt = writer.send_all(self._names.log, self.partition, None, [value])
        return receipt.runs[0].first_offset

    @cached_property
    def _consumer(self) -> KafkaConsumer:
        return self._clients.enter_context(new_consumer(self._settings, **_FETCH))

    def _purge_for(self, deleted: Sequence[Deleted]) -> Purge | None:
        if erasures := [one.deletion.at for one in deleted if isinstance(one.deletion, Erasure)]:
            return Purge(
                min(erasures), 0, True, 0 if self.partition else self._end_of(self.rejected)
            )
        times = [one.deletion.at for one in deleted if len(one.arrivals)]
        return Purge(min(times), 0, False) if times else None

    def _writer(self) -> Writer:
        return Writer(
            self._settings, self._names.transactional_id_for(self.partition), SHORT_SECONDS
        )

    def _scan(self, where: TopicPartition, start: int, end: int) -> Iterator[ConsumerRecord]:
        return scan(self._consumer, where, start, end, self._check) if start < end else iter(())

    def _find_head(self) -> tuple[Checkpoint | None, set[int]]:
        """Give the newest, and the keys of any segments after it, which a crash has left."""
        end, orphans = self._end_of(self._kept), set[int]()
        for record in self._backwards(end):
            if record.key != _HEAD:
                orphans.add(int(record.key))
            elif record.value:  # An empty one marks a purge, and its head may lie past `end`.
                return _parsed(record.value, self._kept.topic), orphans
        # Compaction may have removed the head for one that was written meanwhile.
        return (None, orphans) if end == self._end_of(self._kept) else self._find_head()

    def _backwards(self, end: int) -> Iterator[ConsumerRecord]:
        first, length = first_offsets(self._admin, [self._kept])[self._kept], 2
        while end > first:
            start = max(end - length, first)
            yield from reversed(list(self._scan(self._kept, start, end)))
            end, length = start, min(2 * length, 64)

    def _end_of(self, where: TopicPartition) -> int:
        return written_ends(self._admin, [where])[where]

    def _write_segments(self, writer: Writer, head: Checkpoint, parts: Iterable[Events]) -> None:
        for part in parts:
            pieces = list(in_pieces(LogEntry(part)))
            with writer.transaction():
                receipts = [
                    writer.send_all(self._names.kept, self.partition, b"%d" % key, [value])
                    for key, (_, value) in enumerate(pieces, head.next_key)
                ]
            for (entry, value), receipt in zip(pieces, receipts, strict=True):
                assert entry.events is not None and entry.events.arrivals is not None
                first, last = entry.events.arrivals[[0, -1]].tolist()
                offset = receipt.runs[0].first_offset
                head.segments.append(Segment(head.next_key, offset, first, last, len(value)))
                head.next_key += 1

    def _write_head(
        self, writer: Writer, head: Checkpoint, dropped: set[int], purge: Purge | None
    ) -> None:
        with writer.transaction():
            for key in dropped - {one.key for one in head.segments}:
                writer.delete(self._names.kept, self.partition, b"%d" % key)
            if purge:  # The head itself replaces this record, so compaction will remove it.
                receipt = writer.send_all(self._names.kept, self.partition, _HEAD, [b""])
                writer.confirm()
                head.purges = [*head.purges, purge._replace(offset=receipt.runs[0].first_offset)]
            value = zlib.compress(head.model_dump_json().encode())
            writer.send(self._names.kept, self.partition, _HEAD, value)


def log_everywhere(
    settings: KafkaSettings, partitions: int, deletions: Iterable[Deletion], writer_name: str
) -> None:
    """Each deletion reaches all the log's partitions, or none."""
    names = Names.of(settings)
    with closing(
        Writer(settings, names.transactional_id_for(writer_name), SHORT_SECONDS)
    ) as writer:
        for deletion in deletions:
            with writer.transaction():
                for partition in range(partitions):
                    writer.send(names.log, partition, None, encode(LogEntry(deletion=deletion)))


def _parsed(value: bytes, topic: str) -> Checkpoint:
    try:
        return Checkpoint.model_validate_json(zlib.decompress(value))
    except (ValueError, TypeError, zlib.error) as error:
        raise ItemstreamError(
            f"The checkpoint in {topic} cannot be read. If a newer itemstream wrote it, upgrade. "
            "If not, start afresh with `itemstream reset`."
        ) from error


def _near_each_other(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Cut them into runs that one pass over the topic reads in this order."""
    run: list[Segment] = []
    for segment in segments:
        if run and not 0 < segment.offset - run[-1].offset <= _NEAR_OFFSETS:
            yield run
            run = []
        run.append(segment)
    if run:
        yield run


def _runs(
    segments: list[Segment], gone: Longs, fresh: Iterator[Events]
) -> Iterator[tuple[bool, list[Segment], Iterable[Events]]]:
    """Give runs of segments, each with whether it is written again and the records to add to it."""

    def has_lost(segment: Segment) -> bool:
        return bool(gone.searchsorted(segment.first) < gone.searchsorted(segment.last, "right"))

    small = len(list(takewhile(lambda one: one.size < _SMALL_BYTES, reversed(segments))))
    end = len(segments) - (small if small >= _MOST_SMALL else 0)
    for is_rewritten, run in groupby(segments[:end], has_lost):
        yield is_rewritten, list(run), ()
    yield True, segments[end:], fresh
