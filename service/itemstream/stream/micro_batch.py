"""Turns input records into one entry of the log and the rows of the rejected topic."""

import math
import time
from dataclasses import dataclass, field

import numpy as np
from kafka.consumer.fetcher import ConsumerRecord

from itemstream.answers.records import RejectedRow
from itemstream.baskets.diagnosis import Diagnosis
from itemstream.baskets.events import Events
from itemstream.baskets.extractor import Extractor
from itemstream.baskets.rejections import Rejection
from itemstream.mining.rows import Longs
from itemstream.scopes.entry import LogEntry, Mark
from itemstream.scopes.progress import Progress
from itemstream.stream.settings import StreamSettings
from itemstream.stream.timer import now_milliseconds

READ_AT_ONCE = 5_000
# These keep a batch's transaction short, whatever --batch-size is.
_MOST_REJECTED = 2_000
_MOST_ITEMS = 2_000_000
_VALUE_START_BYTES = 256


@dataclass(slots=True)
class MicroBatch:
    records: int = 0
    filtered: int = 0
    items: int = 0
    rejected: list[RejectedRow] = field(default_factory=list)
    events: list[Events] = field(default_factory=list)
    reached: list[Longs] = field(default_factory=list)

    def entry(self, marks: tuple[Mark, ...]) -> LogEntry:
        events = Events.join(self.events) if self.events else None
        return LogEntry(events, np.concatenate(self.reached) if self.reached else None, marks)


class Batcher:
    """Gathers records until a batch is full or old. Small polls are read together."""

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._extractor = Extractor(settings)
        self._diagnosis = Diagnosis(settings)
        self.start(None)

    def start(self, progress: Progress | None) -> None:
        """Forget what was gathered. `progress` follows the event time of a timed window."""
        self._progress = progress
        self._batch = MicroBatch()
        self._unread: list[ConsumerRecord] = []
        self._closes_at = math.inf

    @property
    def room(self) -> int:
        if len(self._batch.rejected) >= _MOST_REJECTED or self._batch.items >= _MOST_ITEMS:
            return 0
        return self._settings.batch_size - self._batch.records

    @property
    def is_empty(self) -> bool:
        return not self._batch.records

    @property
    def seconds_left(self) -> float:
        return max(self._closes_at - time.monotonic(), 0)

    def add(self, records: list[ConsumerRecord]) -> None:
        if self.is_empty:
            self._closes_at = time.monotonic() + self._settings.longest_batch_seconds
        self._batch.records += len(records)
        self._unread += records
        if len(self._unread) >= READ_AT_ONCE:
            self._read()

    def close(self) -> MicroBatch:
        if self._unread:
            self._read()
        batch = self._batch
        self.start(self._progress)
        return batch

    def _read(self) -> None:
        records, self._unread, batch = self._unread, [], self._batch
        values = [record.value for record in records]
        keys = [record.key for record in records]
        timestamps = np.array([record.timestamp for record in records], np.int64)
        extraction = self._extractor.read(values, keys, timestamps)
        self._diagnosis.observe(values, keys, extraction)
        batch.filtered += extraction.filtered
        batch.rejected += [_row(records[one.index], one) for one in extraction.rejections]
        events, accepted = extraction.events, extraction.accepted
        if not len(events):
            return
        batch.events.append(events)
        batch.items += len(events.baskets.rows.items)
        if self._progress:
            partitions = np.array([record.partition for record in records], np.int64)
            sources = partitions[accepted], timestamps[accepted]
            batch.reached.append(self._progress.observe(events, *sources, now_milliseconds()))


def _row(record: ConsumerRecord, rejection: Rejection) -> RejectedRow:
    value = record.value
    return RejectedRow(
        reason=rejection.reason,
        message=rejection.message,
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        value_start=None if value is None else value[:_VALUE_START_BYTES].decode(errors="replace"),
    )
