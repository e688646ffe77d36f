"""Turns input records into entries of the log and the rows of the rejected topic."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from itemstream.client.lean_records import LeanRecord
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.diagnosis import Diagnosis
from itemstream.input.extractor import Extractor
from itemstream.input.rejections import Rejection
from itemstream.input.times import LATEST_TIME
from itemstream.log.entry import LogEntry, Watermark
from itemstream.log.watermarks import WatermarkTracker
from itemstream.mining.batch import Batch
from itemstream.output.records import RejectedRow
from itemstream.serve.intake.registry_wait import RegistryWait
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
    retractions: int = 0
    items: int = 0
    rejected: list[RejectedRow] = field(default_factory=list)
    entries: list[LogEntry] = field(default_factory=list)

    def entries_with(self, watermarks: tuple[Watermark, ...]) -> list[LogEntry]:
        *earlier, last = self.entries or [LogEntry()]
        return [*earlier, replace(last, watermarks=watermarks)]


class Batcher:
    """Gathers records until a batch is full or old. Small polls are read together."""

    def __init__(
        self,
        settings: ServeSettings,
        wait: RegistryWait,
        note_sales: Callable[[Batch], None] = lambda _: None,
    ) -> None:
        self._note_sales = note_sales
        self._service = settings.service
        self._topic = settings.kafka.input_topic
        self._wait = wait
        self._decoder = Decoder(settings.registry, self._topic, wait.keep_alive)
        self._extractor = Extractor(settings.input, self._decoder)
        self._diagnosis = Diagnosis(settings.input)
        self.start(WatermarkTracker(0, {}, 0))

    @property
    def assumed_zone(self) -> bool:
        return self._extractor.times.assumed_zone

    def start(self, tracker: WatermarkTracker) -> None:
        """Forget what was gathered."""
        self._tracker = tracker
        self._batch = MicroBatch()
        self._unread: list[LeanRecord] = []
        self._unread_bytes = 0
        self._closes_at = math.inf

    @property
    def room(self) -> int:
        if len(self._batch.rejected) >= _MOST_REJECTED or self._batch.items >= _MOST_ITEMS:
            return 0
        return self._service.batch_size - self._batch.records

    @property
    def is_empty(self) -> bool:
        return not self._batch.records

    @property
    def seconds_left(self) -> float:
        return max(self._closes_at - time.monotonic(), 0)

    def add(self, records: list[LeanRecord]) -> None:
        """Take the next records of one partition."""
        if self.is_empty:
            self._closes_at = time.monotonic() + self._service.longest_batch_seconds
        self._batch.records += len(records)
        self._unread += records
        self._unread_bytes += sum([len(record.value) for record in records if record.value])
        if len(self._unread) >= _READ_AT_ONCE or self._unread_bytes >= _READ_AT_ONCE_BYTES:
            self._read()

    def close(self) -> MicroBatch:
        if self._unread:
            self._read()
        batch = self._batch
        self.start(self._tracker)
        return batch

    def _read(self) -> None:
        records, self._unread, batch = self._unread, [], self._batch
        self._unread_bytes = 0
        partitions, _, stamps, keys, values, headers = zip(*records, strict=True)
        sources, timestamps = np.array(partitions, np.int64), np.array(stamps, np.int64)
        extract = partial(self._extractor.read, values, keys, timestamps, headers)
        extraction = self._wait.outlast(partial(self._decoder.vouched_for, values, extract))
        self._diagnosis.observe(values, keys, extraction)
        topic = self._topic
        batch.filtered += extraction.filtered
        batch.retractions += extraction.retractions
        batch.rejected += [_row(topic, records[one.index], one) for one in extraction.rejections]
        events, accepted = extraction.events, extraction.accepted
        if not len(events):
            return
        self._note_sales(events.baskets)
        batch.items += len(events.baskets.rows.items)
        sources, timestamps = sources[accepted], timestamps[accepted]
        events = replace(
            events,
            watermarks=self._tracker.observe(events, sources, timestamps, now_milliseconds()),
            sources=sources,
            timestamps=None if events.ids is None else timestamps.clip(0, LATEST_TIME),
        )
        batch.entries.append(LogEntry(events))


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
