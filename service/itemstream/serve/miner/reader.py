"""Reads the log into the stores, once for all the views of an instance."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from itemstream.ledger.names import Names
from itemstream.log.codec import decode
from itemstream.log.entry import Entries
from itemstream.output.latest import LatestReports
from itemstream.output.records import Manifest, parse_record
from itemstream.serve.progress import Progress, Reached
from itemstream.store.store import Store
from itemstream.views.view import ViewState

if TYPE_CHECKING:
    from itemstream.serve.miner.task import Task

FETCH = {"max_poll_records": 200, "max_partition_fetch_bytes": 2**21, "fetch_max_bytes": 2**24}


@dataclass(slots=True)
class Feed:
    """A store, and how far its log partition has been read."""

    store: Store
    views: dict[str, ViewState]  # As its last checkpoint has them.
    reached: int  # Unlike the store's position, this also passes markers.
    source: str  # What its restore started from.
    timestamp: int = 0
    records_per_offset: float = 1  # A guess, as the log is measured in batches.


class LogReader:
    """It also reads the manifests of the views' other homes, for the API to know their scopes."""

    def __init__(
        self,
        consumer: KafkaConsumer,
        names: Mapping[str, Names],
        latest: LatestReports,
        progress: Progress,
    ) -> None:
        self.feeds: dict[int, Feed] = {}
        self._consumer, self._latest, self._progress = consumer, latest, progress
        self._log = next(iter(names.values())).log
        self._manifests = {
            (view, number): TopicPartition(names[view].snapshots, number)
            for view, numbers in latest.placement.homes.items()
            for number in numbers
        }
        self._unread = consumer.end_offsets(list(self._manifests.values()))

    def assign(self, tasks: Collection["Task"]) -> None:
        consumer, own = self._consumer, {(task.name, task.partition) for task in tasks}
        manifests = {where for home, where in self._manifests.items() if home not in own}
        unread = manifests - consumer.assignment()
        consumer.assign([*manifests, *(TopicPartition(self._log, number) for number in self.feeds)])
        if unread:
            consumer.seek_to_beginning(*unread)
        for number, feed in self.feeds.items():
            consumer.seek(TopicPartition(self._log, number), feed.reached)

    def keep_only(self, owned: Collection[int], tasks: Collection["Task"]) -> None:
        """Drop the stores of other instances' partitions that no task selects from."""
        needed = {*owned, *(number for task in tasks for number in task.feeds)}
        self.feeds = {number: feed for number, feed in self.feeds.items() if number in needed}

    def knows_other_scopes(self) -> bool:
        """Tell whether it has read the manifests that the other homes had when it was made."""
        consumer = self._consumer
        self._unread = {
            where: end
            for where, end in self._unread.items()
            if where in consumer.assignment() and (consumer.position(where, 0) or 0) < end
        }
        return not self._unread

    def poll(self, tasks: Collection["Task"], seconds: float) -> None:
        polled = self._consumer.poll(1000 * seconds)
        for where in [one for one in polled if one.topic != self._log]:
            for record in filter(lambda record: record.value, polled[where]):
                self._latest.note_manifest(parse_record(Manifest, record.value, where.topic))
        for task in tasks:  # One that had nothing to restore must not take news as history.
            task.go_live_if_restored()
        for number, feed in self.feeds.items():
            where = TopicPartition(self._log, number)
            if records := polled.get(where):
                self._take(feed, records, [task for task in tasks if number in task.feeds])
            feed.reached = max(feed.reached, self._consumer.position(where, 0) or 0)
        for task in tasks:
            task.go_live_if_restored()

    def reached(self, tasks: Collection["Task"]) -> list[Reached]:
        return [
            Reached(
                TopicPartition(self._log, number),
                one.reached,
                one.timestamp,
                one.records_per_offset,
            )
            for task in tasks
            for number, one in task.feeds.items()
        ]

    def _take(self, feed: Feed, records: list[ConsumerRecord], tasks: Collection["Task"]) -> None:
        entries = [(one.offset, decode(one.value, one.key, one.timestamp)) for one in records]
        number, end, feed.timestamp = (
            feed.store.partition,
            entries[-1][0] + 1,
            records[-1].timestamp,
        )
        if count := sum(len(entry) for _, entry in entries):
            feed.records_per_offset = max(count / (end - feed.reached), 1)
        # A task goes live between two entries, and counts only those that are news.
        stops = {self._progress.counted_to.get(number, 0)}
        stops.update(task.restore_to[number] for task in tasks)
        for stop in [*sorted(one for one in stops if feed.reached < one < end), end]:
            self._apply(feed, [pair for pair in entries if pair[0] < stop], tasks)
            feed.reached = stop
            for task in tasks:
                task.go_live_if_restored()

    def _apply(self, feed: Feed, entries: Entries, tasks: Collection["Task"]) -> None:
        counted_to, store, began = self._progress.counted_to, feed.store, time.monotonic()
        for changes in store.apply(entries):
            is_news = store.position > counted_to.get(store.partition, 0)
            for task in tasks:
                task.take(changes, began, is_news=is_news)
                began = time.monotonic()
        counted_to[store.partition] = max(counted_to.get(store.partition, 0), store.position)
