"""The second stage: from the log partitions that this instance owns to snapshots."""

import logging
import math
import time
from contextlib import closing, suppress

from kafka import KafkaConsumer, TopicPartition, errors

from itemstream.client.connection import new_consumer
from itemstream.client.group import Assignment
from itemstream.ledger.store import Head
from itemstream.monitoring import metrics
from itemstream.output.records import Manifest, parse_record
from itemstream.serve.instance import Instance
from itemstream.serve.miner.gauges import LogLag, show_progress, show_sizes
from itemstream.serve.miner.ownership import Ownership
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.task import LogPartition
from itemstream.serve.session import Session
from itemstream.timer import Timer, now_milliseconds

logger = logging.getLogger(__name__)

_IDLE_POLL_SECONDS = 0.2
_FETCH = {"max_poll_records": 200, "max_partition_fetch_bytes": 2**21, "fetch_max_bytes": 2**24}


def run_miner(session: Session, instance: Instance) -> None:
    """Work until an error or a stop. A stop publishes what is mined, and saves checkpoints."""
    with (
        new_consumer(session.settings.kafka, **_FETCH) as consumer,
        closing(Ownership(session)) as ownership,
        closing(_Stage(session, instance, consumer, ownership)) as stage,
    ):
        stage.run()


class _Stage:
    def __init__(
        self, session: Session, instance: Instance, consumer: KafkaConsumer, ownership: Ownership
    ) -> None:
        settings, names = session.settings, session.names
        self._session = session
        self._instance = instance
        self._consumer = consumer
        self._ownership = ownership
        self._claims: dict[int, Assignment] | None = None
        self._owned: dict[int, LogPartition] = {}
        self._schedule = Schedule(
            settings.service.snapshot_seconds, settings.service.longest_batch_seconds
        )
        self._lag = LogLag(instance.totals)
        self._topics = [names.log, names.ledger, names.snapshots, *names.row_topics]
        self._row_retention = min(map(session.topics.retention_seconds, names.row_topics))
        self._checking = Timer(min(5, self._row_retention / 8), due_now=False)
        self._checkpointing = Timer(settings.service.checkpoint_seconds, due_now=False)
        session.check_unchanged(*self._topics)
        session.stage.not_ready("joining its group")

    def run(self) -> None:
        while not self._session.stage.stopping():
            self._follow_claims()
            self._read()
            if self._checking.ticks():
                self._check_topics()
                self._renew_old_rows()
            if time.monotonic() >= self._schedule.due_at:
                self._publish()
            if not self._schedule.is_waiting and self._checkpointing.ticks():
                self._checkpoint()
            self._show_state()
        self._publish()
        self._checkpoint()

    def close(self) -> None:
        for number in list(self._owned):
            self._owned.pop(number).close()
        show_progress([])
        show_sizes([])
        self._lag.measure(self._consumer, [])

    def _follow_claims(self) -> None:
        claims, before = self._ownership.claims(), self._claims
        if claims is None or claims == before:
            return
        self._claims = claims
        for number in [one for one in self._owned if claims.get(one) != (before or {}).get(one)]:
            self._owned.pop(number).close()
        logger.info("This instance mines the log partitions %s.", sorted(claims))
        self._session.stage.not_ready("restoring")
        for number in sorted(claims.keys() - self._owned.keys()):
            metrics.OWNED_PARTITIONS.labels("restoring").inc()
            self._owned[number] = LogPartition(
                self._session, self._instance, self._schedule, number
            )
        self._assign()
        for partition in self._owned.values():
            partition.take(())  # There may be nothing to replay.
        show_sizes(self._owned.values())

    def _assign(self) -> None:
        """Read the owned partitions' logs, and for the API, the other partitions' manifests."""
        consumer, session = self._consumer, self._session
        others = {
            TopicPartition(session.names.snapshots, number)
            for number in range(session.landmark.log_partitions)
            if number not in self._owned
        }
        unread = others - consumer.assignment()
        consumer.assign([*others, *(partition.where for partition in self._owned.values())])
        if unread:
            consumer.seek_to_beginning(*unread)
        for partition in self._owned.values():
            consumer.seek(partition.where, partition.scopes.position)

    def _read(self) -> None:
        if self._claims is None:
            return self._session.stage.sleep(0.02)
        wait = min(max(self._schedule.due_at - time.monotonic(), 0), _IDLE_POLL_SECONDS)
        for where, records in self._consumer.poll(1000 * wait).items():
            if where.topic == self._session.names.log:
                self._lag.note(where, records[-1].timestamp)
                self._owned[where.partition].take(records)
                continue
            for record in filter(lambda record: record.value, records):
                self._instance.latest.note_manifest(
                    parse_record(Manifest, record.value, where.topic)
                )
        return None

    def _check_topics(self) -> None:
        # While the broker is away, the state is still good and the API can answer from it.
        with suppress(errors.RetriableError, errors.KafkaTimeoutError):
            self._session.check_unchanged(*self._topics)

    def _renew_old_rows(self) -> None:
        """Publish a quiet scope again when its rows have had half their time."""
        if math.isinf(self._row_retention):
            return
        for partition in self._mining():
            if partition.drafts.renew_older_than(now_milliseconds() - 500 * self._row_retention):
                self._schedule.publish_now(time.monotonic())

    def _publish(self) -> None:
        began = time.monotonic()
        if due := [partition for partition in self._mining() if partition.drafts]:
            self._session.check_unchanged(*self._topics)
            head = self._session.ledger.read()
            for partition in due:
                self._publish_partition(partition, head)
            metrics.SNAPSHOT_SECONDS.observe(time.monotonic() - began)
            show_sizes(self._owned.values())
        self._schedule.note_round(began, time.monotonic())

    def _publish_partition(self, partition: LogPartition, head: Head) -> None:
        number = partition.where.partition
        try:
            partition.publish(head)
        except errors.KafkaError:
            # Being fenced out of a partition that has moved on need not cost the others' state.
            if (self._ownership.claims() or {}).get(number) == (self._claims or {})[number]:
                raise
            self._owned.pop(number).close()

    def _checkpoint(self) -> None:
        began = time.monotonic()
        for partition in self._mining():
            partition.checkpoint()
        self._checkpointing.postpone(
            20 * (time.monotonic() - began)
        )  # Checkpoints grow with history.

    def _mining(self) -> list[LogPartition]:
        return [partition for partition in self._owned.values() if not partition.is_restoring]

    def _show_state(self) -> None:
        if self._claims is None:
            return
        if len(self._mining()) == len(self._owned):
            self._session.stage.ready()
        show_progress(self._owned.values())
        self._lag.measure(self._consumer, self._owned.values())
