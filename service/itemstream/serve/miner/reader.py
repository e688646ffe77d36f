"""Feeds one view's tasks from the log. Each view has its own, so no restore holds up another."""

from collections.abc import Collection

from kafka import KafkaConsumer, TopicPartition

from itemstream.ledger.feed import feed, hold_back, seek
from itemstream.ledger.names import Names
from itemstream.output.latest import LatestReports
from itemstream.output.records import Manifest, parse_record
from itemstream.serve.miner.task import Task
from itemstream.serve.progress import Reached

FETCH = {"max_poll_records": 200, "max_partition_fetch_bytes": 2**21, "fetch_max_bytes": 2**24}


class ViewReader:
    """It also reads the manifests of the view's other `homes`, for the API to know their scopes."""

    def __init__(
        self, consumer: KafkaConsumer, names: Names, homes: Collection[int], latest: LatestReports
    ) -> None:
        self._consumer, self._names, self._homes, self._latest = consumer, names, homes, latest
        self._timestamps: dict[int, int] = {}
        self._unread = consumer.end_offsets([TopicPartition(names.snapshots, n) for n in homes])

    def assign(self, tasks: list[Task]) -> None:
        consumer, names = self._consumer, self._names
        elsewhere = set(self._homes) - {task.partition for task in tasks}
        manifests = {TopicPartition(names.snapshots, number) for number in elsewhere}
        unread = manifests - consumer.assignment()
        logs = [self._log(number) for task in tasks for number in task.stream.positions]
        consumer.assign([*manifests, *logs])
        if unread:
            consumer.seek_to_beginning(*unread)
        for task in tasks:
            seek(consumer, names.log, task.stream)

    def knows_other_scopes(self) -> bool:
        """Tell whether it has read the manifests that the other homes had when it was made."""
        consumer = self._consumer
        self._unread = {
            where: end
            for where, end in self._unread.items()
            if where in consumer.assignment() and (consumer.position(where, 0) or 0) < end
        }
        return not self._unread

    def poll(self, tasks: list[Task], seconds: float) -> bool:
        """Hand on what has come, and say whether there was anything."""
        consumer = self._consumer
        polled = consumer.poll(1000 * seconds)
        for where, records in polled.items():
            if where.topic == self._names.log:
                self._timestamps[where.partition] = records[-1].timestamp
                continue
            for record in filter(lambda record: record.value, records):
                self._latest.note_manifest(parse_record(Manifest, record.value, where.topic))
        for task in tasks:
            feed(consumer, self._names.log, task.stream, polled)
            task.advance()
            hold_back(consumer, self._names.log, task.stream)
        return bool(polled)

    def reached(self, tasks: list[Task]) -> list[Reached]:
        return [
            Reached(self._log(n), offset, self._timestamps.get(n, 0), task.records_per_offset)
            for task in tasks
            for n, offset in task.stream.positions.items()
        ]

    def _log(self, number: int) -> TopicPartition:
        return TopicPartition(self._names.log, number)
