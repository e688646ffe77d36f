"""What one record of the log says. All times are epoch milliseconds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itemstream.input.events import Events
from itemstream.mining.rows import Longs

VERSION = 3
NO_TIME = -1
FOREVER = 2**63 - 1
# An event's arrival numbers it within its log partition. It starts from the wall clock, shifted by
# this many bits, so that arrivals in different partitions can be compared.
ARRIVAL_BITS = 12


class Watermark(NamedTuple):
    """How far one input partition has come, as its intake saw it at the wall-clock time `at`."""

    partition: int
    partition_count: int  # Of the input topic, so that a partition not yet heard from is awaited.
    time: int
    idle: bool  # It has been quiet, and all that it held at `at` is in the log.
    at: int


class Expiry(NamedTuple):
    """Old baskets stop counting, or are deleted with their records."""

    at: int
    counted_from: int = NO_TIME  # From here on in the log, no basket dated before this counts.
    kept_from: int = NO_TIME  # Those dated before this are deleted, with two exceptions:
    newest_kept: int = 0  # each scope's newest so many,
    ids_kept_from: int = FOREVER  # and those whose id has had a record since this arrival.


class Erasure(NamedTuple):
    """The baskets of these customers and those with these ids are deleted, in every scope."""

    at: int
    customers: list[str]
    ids: list[str]
    input_id: str
    # Input offsets that intake had not reached, by partition. It is logged again once it has.
    unread: list[list[int]]


Deletion = Expiry | Erasure


@dataclass(frozen=True, slots=True, eq=False)
class LogEntry:
    """Events, then the watermarks that hold once they are taken. Or else a deletion."""

    events: Events | None = None
    watermarks: tuple[Watermark, ...] = ()
    deletion: Deletion | None = None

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
        return int(self.believed_times.max(initial=NO_TIME))

    def take(self, rows: Longs, watermarks: tuple[Watermark, ...]) -> "LogEntry":
        """Pick events by their rows, which ascend."""
        if self.events is None or not len(rows):
            return LogEntry(watermarks=watermarks)
        events = self.events if len(rows) == len(self) else self.events.take(rows)
        return LogEntry(events, watermarks)


Entries = list[tuple[int, LogEntry]]  # Each after its offset.
