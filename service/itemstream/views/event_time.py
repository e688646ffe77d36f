"""Event time as the log tells it: the least that every input partition has reached."""

from pydantic import BaseModel

from itemstream.log.entry import FOREVER, NO_TIME, LogEntry, Watermark
from itemstream.views.windows.rules import WindowRules

# Allows for intakes whose wall clocks differ a little, and for records on their way.
_MARGIN_MS = 1_000


class EventTime(BaseModel):
    """Only marks move `time`, and never backward.

    An idle mark speaks of the past: its partition may have filled up since, while its intake was
    down. So a step is first proposed, and is taken once each idle partition is still idle later.
    """

    time: int = NO_TIME
    newest: int = NO_TIME  # The latest time of any transaction that was believed.
    marks: dict[int, Watermark] = {}
    proposal: tuple[int, int] | None = None  # A time, and the wall-clock time it was proposed at.

    def advance(self, entry: LogEntry, rules: WindowRules) -> None:
        if entry.events is not None and entry.reached is not None:
            believed = entry.reached != FOREVER
            if entry.events.retracts is not None:
                believed &= ~entry.events.retracts
            self.newest = int(entry.events.times.max(initial=self.newest, where=believed))
        if entry.marks:
            self._note(entry.marks)
            self._step(rules)

    def _note(self, marks: tuple[Watermark, ...]) -> None:
        before = [self.marks[mark.partition] for mark in marks if mark.partition in self.marks]
        if any(mark.partition_count > marks[0].partition_count for mark in before):
            self.marks.clear()  # The topic was made again, and the lost partitions will not report.
        self.marks.update((mark.partition, mark) for mark in marks)

    def _step(self, rules: WindowRules) -> None:
        marks = self.marks.values()
        if len(marks) < max(mark.partition_count for mark in marks):
            self.proposal = None
            return
        now = max(mark.at for mark in marks)
        busy = [mark.reached for mark in marks if not mark.idle]
        idle_at = [mark.at for mark in marks if mark.idle]
        if busy:
            target = min(busy)
        elif self.newest == NO_TIME:
            target = NO_TIME
        else:
            # A quiet stream follows the wall clock, but only until its last window has closed:
            # what comes after a pause in loading old data is then still in time.
            target = min(min(idle_at), rules.expiry(self.newest))
        if not idle_at:
            self.time, self.proposal = max(self.time, target), None
            return
        if self.proposal is not None and min(idle_at) >= self.proposal[1] + _MARGIN_MS:
            self.time, self.proposal = max(self.time, min(target, self.proposal[0])), None
        if self.proposal is None or self.proposal[1] > now:  # Or a wall clock was set back.
            self.proposal = (target, now) if target > self.time else None
