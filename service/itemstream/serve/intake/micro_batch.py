"""Turns input records into entries of the log and the rows of the rejected topic."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from itemstream.client.lean_records import LeanRecord
from itemstream.input.cleaning import Cleaner
from itemstream.input.diagnosis import Diagnosis
from itemstream.input.extractor import Extractor
from itemstream.input.rejections import Rejection
from itemstream.log.entry import LogEntry, Watermark
from itemstream.log.watermarks import WatermarkTracker
from itemstream.output.records import RejectedRow
from itemstream.settings.serve import ServeSettings
from itemstream.timer import now_milliseconds

_READ_AT_ONCE = 15_000  # Each such part has its own dictionary of items, and fills a log record.
_READ_AT_ONCE_BYTES = 16_000_000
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
    entries: list[LogEntry] = field(default_factory=list)

    def marked_entries(self, marks: tuple[Watermark, ...]) -> list[LogEntry]:
        *earlier, last = self.entries or [LogEntry()]
        return [*earlier, replace(last, marks=marks)]


class Batcher:
    """Gathers records until a batch is full or old. Small polls are read together."""

    def __init__(self, settings: ServeSettings) -> None:
        self._settings = settings
        self._extractor = Extractor(settings.input)
        self._diagnosis = Diagnosis(settings.input)
        self._cleaner = Cleaner(settings.counting.main.items)
        self.start(None)

    def start(self, progress: WatermarkTracker | None) -> None:
        """Forget what was gathered. `progress` follows the event time of a timed window."""
        self._progress = progress
        self._batch = MicroBatch()
        self._unread: list[LeanRecord] = []
        self._unread_bytes = 0
        self._closes_at = math.inf

    @property
    def room(self) -> int:
        if len(self._batch.rejected) >= _MOST_REJECTED or self._batch.items >= _MOST_ITEMS:
            return 0
        return self._settings.service.batch_size - self._batch.records

    @property
    def is_empty(self) -> bool:
        return not self._batch.records

    @property
    def seconds_left(self) -> float:
        return max(self._closes_at - time.monotonic(), 0)

    def add(self, records: list[LeanRecord]) -> None:
        if self.is_empty:
            self._closes_at = time.monotonic() + self._settings.service.longest_batch_seconds
        self._batch.records += len(records)
        self._unread += records
        self._unread_bytes += sum([len(record.value) for record in records if record.value])
        if len(self._unread) >= _READ_AT_ONCE or self._unread_bytes >= _READ_AT_ONCE_BYTES:
            self._read()

    def close(self) -> MicroBatch:
        if self._unread:
            self._read()
        batch = self._batch
        self.start(self._progress)
        return batch

    def _read(self) -> None:
        records, self._unread, batch = self._unread, [], self._batch
        self._unread_bytes = 0
        values = [record.value for record in records]
        keys = [record.key for record in records]
        timestamps = np.array([record.timestamp for record in records], np.int64)
        extraction = self._extractor.read(values, keys, timestamps)
        self._diagnosis.observe(values, keys, extraction)
        topic = self._settings.kafka.input_topic
        batch.filtered += extraction.filtered
        batch.rejected += [_row(topic, records[one.index], one) for one in extraction.rejections]
        events, accepted = extraction.events, extraction.accepted
        events = replace(events, baskets=self._cleaner.baskets(events.baskets))
        if not len(events):
            return
        reached = None
        batch.items += len(events.baskets.rows.items)
        if self._progress:
            partitions = np.array([record.partition for record in records], np.int64)
            sources = partitions[accepted], timestamps[accepted]
            reached = self._progress.observe(events, *sources, now_milliseconds())
        batch.entries.append(LogEntry(events, reached))


def _row(topic: str, record: LeanRecord, rejection: Rejection) -> RejectedRow:
    value = record.value
    return RejectedRow(
        reason=rejection.reason,
        message=rejection.message,
        topic=topic,
        partition=record.partition,
        offset=record.offset,
        value_start=None if value is None else value[:_VALUE_START_BYTES].decode(errors="replace"),
    )
