"""What one record of the log says. All times are epoch milliseconds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itemstream.input.events import Events
from itemstream.mining.rows import Longs

VERSION = 2
NO_TIME = -1
FOREVER = 2**63 - 1


class Watermark(NamedTuple):
    """How far one input partition has come, as its intake saw it at the wall-clock time `at`."""

    partition: int
    partition_count: int  # Of the input topic, so that a partition not yet heard from is awaited.
    time: int
    idle: bool  # It has been quiet, and all that it held at `at` is in the log.
    at: int


class BatchHeader(NamedTuple):
    """Announces a micro-batch that is spread over partitions. Its offset is the batch's number."""

    parts: dict[int, int]  # How many entries the batch has in each partition.
    newest: int  # The time of its newest transaction.


@dataclass(frozen=True, slots=True, eq=False)
class LogEntry:
    """Events, then the watermarks that hold once they are taken. Or else a header."""

    events: Events | None = None
    watermarks: tuple[Watermark, ...] = ()
    header: BatchHeader | None = None
    version: int = VERSION
    # Never stored. A reader puts this in place of transactions, up to that time, that are gone.
    lost_until: int = NO_TIME

    def __len__(self) -> int:
        return 0 if self.events is None else len(self.events)

    @property
    def believed_times(self) -> Longs:
        """The transactions' times, but for those dated too far ahead."""
        events = self.events
        if events is None:
            return np.empty(0, np.int64)
        believed = np.ones(len(events), np.bool_)
        if events.watermarks is not None:
            believed &= events.watermarks != FOREVER
        if events.retracts is not None:
            believed &= ~events.retracts
        return events.times[believed]

    @property
    def newest(self) -> int:
        return self.header.newest if self.header else int(self.believed_times.max(initial=NO_TIME))

    def take(self, rows: Longs, watermarks: tuple[Watermark, ...]) -> "LogEntry":
        """Pick events by their rows, which ascend."""
        if self.events is None or not len(rows):
            return LogEntry(watermarks=watermarks)
        events = self.events if len(rows) == len(self) else self.events.take(rows)
        return LogEntry(events, watermarks)


Entries = list[tuple[int, LogEntry]]  # Each after its offset.
