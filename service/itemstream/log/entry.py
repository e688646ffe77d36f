"""What one record of the batch log says. All times are epoch milliseconds."""

from dataclasses import dataclass
from typing import NamedTuple

from itemstream.input.events import Events
from itemstream.mining.rows import Longs

NO_TIME = -1
FOREVER = 2**63 - 1


class Watermark(NamedTuple):
    """How far one input partition has come, as its intake saw it at the wall-clock time `at`."""

    partition: int
    partition_count: int  # Of the input topic, so that a partition not yet heard from is awaited.
    reached: int
    idle: bool  # It has been quiet, and all that it held at `at` is in the log.
    at: int


@dataclass(frozen=True, slots=True, eq=False)
class LogEntry:
    """Events, then the marks that hold once they are taken.

    With a timed window, `reached` has the time that each event's input partition had reached
    before it, or FOREVER for an event dated too far ahead to believe.
    """

    events: Events | None = None
    reached: Longs | None = None
    marks: tuple[Watermark, ...] = ()

    def __len__(self) -> int:
        return 0 if self.events is None else len(self.events)

    def take(self, rows: Longs, marks: tuple[Watermark, ...]) -> "LogEntry":
        """Pick events by their rows, which ascend."""
        if self.events is None or not len(rows):
            return LogEntry(marks=marks)
        if len(rows) == len(self):
            return LogEntry(self.events, self.reached, marks)
        reached = None if self.reached is None else self.reached[rows]
        return LogEntry(self.events.take(rows), reached, marks)
