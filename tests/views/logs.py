"""Records, and an intake without Kafka that turns them into a batch log."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from itemstream.input.events import Events
from itemstream.log.codec import decode
from itemstream.log.entry import LogEntry
from itemstream.log.routing import pack
from itemstream.log.watermarks import WATERMARK_INTERVAL_MS, WatermarkTracker
from itemstream.mining.batch import Batch
from itemstream.settings.mining import MiningSettings
from itemstream.settings.window import WindowSettings
from itemstream.views.view import View

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
COUNT_ALL = MiningSettings(min_count=1)


def at(text):
    return int(datetime.fromisoformat(text if "+" in text else text + "Z").timestamp() * 1000)


MONDAY, TODAY = at("2011-03-07T00:00"), at("2024-05-01T12:00")


class Record(NamedTuple):
    items: object  # A string stands for its letters, and None retracts.
    id: str | None = None
    time: int = 0
    scope: str | None = "all"
    partition: int = 0


def events_of(records):
    with_ids = records[0].id is not None
    return Events(
        Batch.of([list(record.items or ()) for record in records]),
        np.array([record.time for record in records], np.int64),
        [record.scope for record in records],
        [record.id for record in records] if with_ids else None,
        np.array([record.items is None for record in records]) if with_ids else None,
    )


class Intake:
    """Appends to `log`, which several of them may share. The wall clock is `now`."""

    def __init__(self, window, owned=(0,), count=None, log=None, now=TODAY, memos=None):
        self.window, self.owned, self.count = window, owned, count or len(owned)
        self.log, self.now = [] if log is None else log, now
        self.progress = WatermarkTracker(window, memos or dict.fromkeys(owned), now)

    def send(self, records=(), unread=(), mark=True):
        """Log one batch. The partitions in `unread` have records that are still to be read."""
        self.now += WATERMARK_INTERVAL_MS
        events = reached = None
        marks = ()
        if records:
            events = events_of(records)
        if records and self.window.is_timed:
            partitions = np.array([record.partition for record in records])
            reached = self.progress.observe(
                events, partitions, np.full(len(records), self.now), self.now
            )
        if mark and self.window.is_timed:
            ends = {number: int(number in unread) for number in self.owned}
            marks = self.progress.marks(self.now, self.count, dict.fromkeys(self.owned, 0), ends)
        for _, value in pack(LogEntry(events, reached, marks), 1, scoped=True):
            # Transaction markers take offsets too.
            self.log.append((self.log[-1][0] + 2 if self.log else 0, decode(value)))

    def stay_quiet(self, seconds=14):
        for _ in range(seconds * 1000 // WATERMARK_INTERVAL_MS):
            self.send()


class Pipeline(Intake):
    """An intake, and a stepping scope set that takes each entry as it is logged."""

    def __init__(self, owned=(0,), count=None, now=TODAY, **window):
        super().__init__(WindowSettings(**window), owned, count, now=now)
        self.scopes = View(self.window, COUNT_ALL)
        self.scopes.catch_up()
        self.finals = {}

    def send(self, records=(), **options):
        super().send(records, **options)
        return self.mine()

    def mine(self):
        applied = self.scopes.apply(self.log)
        for closed in applied.closed:
            assert (closed.scope, closed.bounds.start) not in self.finals
            self.finals[closed.scope, closed.bounds.start] = singles(closed.miner)
        return applied

    def held(self, scope="all"):
        return singles(self.scopes.scopes[scope].miner)


def singles(miner):
    """Spell the items that a miner holds, each as often as it occurs."""
    frequent = miner.snapshot().frequent
    return "".join(sorted(min(each) * count for each, count in frequent.items() if len(each) == 1))
