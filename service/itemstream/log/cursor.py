"""How far a reader of one log partition has come. Every reader numbers the events alike."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from itemstream.input.events import Events
from itemstream.log.entry import ARRIVAL_BITS, FOREVER, NO_TIME, LogEntry, Watermark

# A record that is dated too far ahead gets this plus the newest time so far. No period holds it,
# any other date is earlier, and `time % UNDATED` still tells its age.
UNDATED = 2**62


class Cursor(BaseModel):
    position: int = 0  # One past the last entry taken.
    last_arrival: int = 0
    newest: int = NO_TIME  # The latest time of any transaction that was believed.
    watermarks: dict[int, Watermark] = {}  # By input partition.

    def take(self, offset: int, entry: LogEntry) -> Events | None:
        """Give the entry's events as they are kept: with rising arrivals, and no watermarks."""
        self.position = offset + 1
        if entry.watermarks:
            known = self.watermarks | {one.partition: one for one in entry.watermarks}
            count = entry.watermarks[0].partition_count  # It falls if the input is made again.
            self.watermarks = {number: one for number, one in known.items() if number < count}
        if not (events := entry.events):
            return None
        arrivals = np.arange(len(events)) if events.arrivals is None else events.arrivals
        arrivals = arrivals + max(self.last_arrival + 1 - int(arrivals[0]), 0)
        self.last_arrival, self.newest = int(arrivals[-1]), max(self.newest, entry.newest)
        times = events.times
        if events.watermarks is not None:
            now = self.last_arrival >> ARRIVAL_BITS if self.newest == NO_TIME else self.newest
            times = np.where(events.watermarks == FOREVER, UNDATED + now, times)
        sources = None if events.ids is None else events.sources
        return replace(events, times=times, arrivals=arrivals, watermarks=None, sources=sources)
