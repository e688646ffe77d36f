"""A view's watermark: event time as the log tells it, from those of the input partitions.

It says when a period closes and where a span ends. It never decides what a basket is.
"""

import numpy as np
from pydantic import BaseModel

from itemstream.log.entry import FOREVER, NO_TIME, LogEntry, Watermark
from itemstream.log.watermarks import WITNESSES
from itemstream.mining.rows import Flags
from itemstream.views.windows import Window

DAY_MS = 86_400_000
CORRECTION_MS = 7 * DAY_MS
# Allows for intakes whose wall clocks differ a little, and for records on their way.
_MARGIN_MS = 1_000


class EventTime(BaseModel):
    """Idle partitions are not waited for, so the watermark is a guess, and `settled` is not.

    That a partition was idle speaks of the past: it may have filled up since, while its intake was
    down. So a step is first proposed, and is taken once each idle partition is still idle later.
    """

    watermark: int = NO_TIME  # Windows slide and move on by this. It never goes back.
    closing: int = NO_TIME  # Windows close by this. It goes back when an idle partition wakes.
    settled: int = NO_TIME  # Every input partition has passed this. History counts back from it.
    kept_from: int = NO_TIME  # The view no longer follows the baskets dated before this.
    newest: int = NO_TIME  # The latest time of any transaction that was believed.
    # A record is current if, when it is read, it is in the window that the wall clock would give.
    has_current: bool = False
    current_run: int = 0  # How many came in a row. Once they are enough, the stream is live.
    has_lines: bool = False
    partitions: dict[int, Watermark] = {}
    proposal: tuple[int, int] | None = None  # A time, and the wall-clock time it was proposed at.
    daily: list[tuple[int, int]] = []  # Wall-clock times of the last week, and the watermark then.

    def catch_up(self, newest: int, watermarks: tuple[Watermark, ...], window: Window) -> None:
        """Begin from where a store is, without the entries that led there."""
        if not watermarks or self.partitions == {one.partition: one for one in watermarks}:
            self.newest = max(self.newest, newest)
            return
        if newest > self.newest and window.expiry(newest) > watermarks[0].at:
            self.has_current, self.current_run = True, WITNESSES
        self.newest = max(self.newest, newest)
        self.advance(LogEntry(watermarks=watermarks), window)
        # No later watermark may come to confirm a proposal.
        if self.proposal and self.watermark == NO_TIME:
            self.watermark = min(self.proposal[0], max(one.time for one in watermarks))

    def advance(self, entry: LogEntry, window: Window) -> None:
        if entry.events is not None:
            self._note_events(entry, window)
        if entry.watermarks:
            self._note(entry.watermarks)
            self._step(window)
            self._settle()
            self.closing = max(self.closing, self.settled)
            self.watermark = max(self.watermark, self.closing)

    def _note_events(self, entry: LogEntry, window: Window) -> None:
        self.newest = max(self.newest, entry.newest)
        if self.current_run < WITNESSES:
            now = max((one.at for one in [*self.partitions.values(), *entry.watermarks]), default=0)
            self._note_ages(window.expiries(entry.believed_times) <= (now or FOREVER - 1))
        events = entry.events
        self.has_lines |= events is not None and events.basket_ids is not None
        if events is None or events.sources is None or events.watermarks is None:
            return
        self.closing = max(min(self.closing, int(events.watermarks.min())), self.settled)
        for source in np.flatnonzero(np.bincount(events.sources)).tolist():
            if source in self.partitions:
                self.partitions[source] = self.partitions[source]._replace(idle=False)

    def _note_ages(self, is_old: Flags) -> None:
        self.has_current |= not is_old.all()
        runs = np.diff([-1 - self.current_run, *np.flatnonzero(is_old).tolist(), len(is_old)]) - 1
        self.current_run = int(runs.max() if runs.max() >= WITNESSES else runs[-1])

    def _note(self, watermarks: tuple[Watermark, ...]) -> None:
        before = filter(None, (self.partitions.get(one.partition) for one in watermarks))
        if any(one.partition_count > watermarks[0].partition_count for one in before):
            self.partitions.clear()  # The topic was made again, and the lost ones will not report.
        self.partitions.update((one.partition, one) for one in watermarks)

    def _has_all_partitions(self) -> bool:
        return len(self.partitions) >= max(one.partition_count for one in self.partitions.values())

    def _step(self, window: Window) -> None:
        if not self._has_all_partitions():
            self.proposal = None
            return
        partitions = self.partitions.values()
        now = max(one.at for one in partitions)
        busy = [one.time for one in partitions if not one.idle]
        idle_at = [one.at for one in partitions if one.idle]
        target = min(busy) if busy else min(min(idle_at), self._resting_point(window))
        if not idle_at:
            self.closing, self.proposal = target, None
            return
        if self.proposal is not None and min(idle_at) >= self.proposal[1] + _MARGIN_MS:
            self.closing, self.proposal = max(self.closing, self.proposal[0]), None
        self.closing = min(self.closing, target)
        if self.proposal is None or self.proposal[1] > now:  # Or a wall clock was set back.
            self.proposal = (target, now) if target > max(self.closing, self.settled) else None

    def _resting_point(self, window: Window) -> int:
        """Give how far a quiet stream's watermark follows the wall clock."""
        if self.newest == NO_TIME:
            return NO_TIME
        agreed = max(one.time for one in self.partitions.values())
        end = window.end_of_old_data(self.newest, agreed)
        is_live = self.current_run >= WITNESSES or (self.has_current and end >= self.newest)
        return window.expiry(self.newest) if is_live else end

    def _settle(self) -> None:
        partitions = self.partitions.values()
        if self._has_all_partitions():
            # A line in good order, such as a return, may yet belong to a basket of days ago.
            passed = min(one.time for one in partitions) - self.has_lines * CORRECTION_MS
            self.settled = max(self.settled, passed)
        now = max(one.at for one in partitions)
        while self.daily and self.daily[0][0] + CORRECTION_MS <= now:
            self.settled = max(self.settled, self.daily.pop(0)[1])
        if not self.daily or self.daily[-1][0] + DAY_MS <= now:
            self.daily.append((now, self.closing))
