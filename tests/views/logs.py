"""Records, and an intake without Kafka that turns them into a log."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from itemstream.input.events import NO_VERSION, Events
from itemstream.input.quantities import ONE
from itemstream.log.codec import decode
from itemstream.log.entry import ARRIVAL_BITS, LogEntry
from itemstream.log.routing import pack
from itemstream.log.watermarks import WatermarkTracker
from itemstream.mining.batch import Batch
from itemstream.output.driver import Round, ViewDriver
from itemstream.output.manifest import Provenance
from itemstream.serve.intake.pacing import INTERVAL_MS
from itemstream.settings.views import ViewSettings
from itemstream.store.store import Store
from itemstream.views.view import View

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
IDLE_SECONDS = 5


def at(text):
    return int(datetime.fromisoformat(text if "+" in text else text + "Z").timestamp() * 1000)


MONDAY, TODAY = at("2011-03-07T00:00"), at("2024-05-01T12:00")


def counting(**settings):
    """Give a view's settings. By default it lists every itemset."""
    return ViewSettings(**{"min_count": 1} | settings)


class Record(NamedTuple):
    items: object  # A string stands for its letters, and None retracts.
    id: str | None = None
    time: int = 0
    scope: str | None = "all"
    partition: int = 0
    sent: int | None = None  # Its Kafka timestamp. By default, the moment it is read.
    version: int = NO_VERSION
    customer: str = ""
    spares: str = ""  # The scope that a tombstone leaves alone.
    basket: str | None = None  # With this it is a line. A blank `id` then retracts the basket.
    quantity: object = 1


def line(basket, item, quantity=1, time=MONDAY, **fields):
    """Without an item, it retracts."""
    return Record(item and [item], time=time, basket=basket, quantity=quantity, **fields)


def events_of(records):
    with_ids, are_lines = records[0].id is not None, records[0].basket is not None
    retracts = np.array([record.items is None for record in records])
    return Events(
        Batch.of([list(record.items or ()) for record in records]),
        np.array([record.time for record in records], np.int64),
        [record.scope for record in records],
        [record.id for record in records] if with_ids else None,
        retracts if with_ids or retracts.any() else None,
        np.array([record.version for record in records]) if with_ids else None,
        [record.basket for record in records] if are_lines else None,
        np.array([int(Decimal(one.quantity) * ONE) for one in records]) if are_lines else None,
        [record.spares for record in records],
        [record.customer for record in records],
    )


class Intake:
    """Appends to `log`, which several of them may share. The wall clock is `now`."""

    def __init__(self, owned=(0,), count=None, log=None, now=TODAY, states=None):
        self.owned, self.count = owned, count or len(owned)
        self.log, self.now = [] if log is None else log, now
        self.tracker = WatermarkTracker(IDLE_SECONDS, states or dict.fromkeys(owned), now)

    def entry(self, records=(), unread=(), mark=True):
        """Make one batch. The partitions in `unread` have records that are still to be read."""
        self.now += INTERVAL_MS
        events, watermarks = None, ()
        if records:
            events = events_of(records)
            sources = np.array([record.partition for record in records])
            timestamps = np.array([record.sent or self.now for record in records])
            own = self.tracker.observe(events, sources, timestamps, self.now)
            events = replace(events, watermarks=own, sources=sources, timestamps=timestamps)
        if mark:
            ends = {number: int(number in unread) for number in self.owned}
            positions = dict.fromkeys(self.owned, 0)
            watermarks = self.tracker.watermarks(self.now, self.count, positions, ends)
        return LogEntry(events, watermarks)

    def send(self, records=(), **options):
        entry = self.entry(records, **options)
        for _, value in pack([entry], 1, self.now << ARRIVAL_BITS, scoped=True):
            self.append(decode(value, None, self.now))

    def append(self, entry):
        # Transaction markers take offsets too.
        self.log.append((self.log[-1][0] + 2 if self.log else 0, entry))

    def stay_quiet(self, seconds=14):
        for _ in range(seconds * 1000 // INTERVAL_MS):
            self.send()


def feed(store, entries, *drivers):
    """Take entries into a store and its views. Give what each change did to the first view."""
    applied = [[one.take(changes) for one in drivers] for changes in store.apply(entries)]
    return [each[0] for each in applied]


class Pipeline(Intake):
    """An intake, a store and a live view, which publishes after each entry."""

    def __init__(self, owned=(0,), count=None, now=TODAY, has_time_path=True, **settings):
        super().__init__(owned, count, now=now)
        self.settings = counting(**settings)
        self.store = Store(folds=[self.settings.items.fold_case], has_time_path=has_time_path)
        self.view = View(self.settings, [self.store])
        self.driver = ViewDriver(self.view, Provenance(log_partition=0))
        self.driver.go_live()
        self.finals = {}  # The newest of each.
        self.manifests, self.closings, self.late = [], [], 0

    def send(self, records=(), **options):
        super().send(records, **options)
        return self.mine()

    def mine(self):
        """Give what the last of the new entries did."""
        applied = feed(self.store, self.log, self.driver)
        self.late += sum(one.late for one in applied)
        for scope in sorted(self.driver.unpublished()):
            for report, snapshot in self.driver.drafts(scope, Round(0)):
                self.manifests.append(report.manifest)
                if report.manifest.final:
                    self.closings.append((scope, report.manifest.window_start))
                    self.finals[self.closings[-1]] = singles(snapshot)
        return applied[-1] if applied else None

    def held(self, scope="all"):
        return singles(self.view.scopes[scope].current().held.miner.snapshot())


def singles(snapshot):
    """Spell the items that a snapshot holds, each as often as it occurs."""
    frequent = snapshot.frequent
    return "".join(sorted(min(each) * count for each, count in frequent.items() if len(each) == 1))


def series(timeline, items, periods):
    """Give a set's count, and the number of baskets, in each of some consecutive periods."""
    if not periods:
        return []
    edges = np.array([periods[0].start, *(one.end for one in periods)])
    return sum(timeline.count_in_steps(items, edges), np.zeros((2, len(periods)))).T.tolist()
