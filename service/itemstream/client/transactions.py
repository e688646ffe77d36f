"""Kafka transactions that commit everything that was sent, or raise."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from kafka import TopicPartition, errors
from kafka.structs import ConsumerGroupMetadata, OffsetAndMetadata

from itemstream.client.connection import new_producer
from itemstream.client.delivery import Deliveries
from itemstream.client.failures import causes
from itemstream.client.packing import Run
from itemstream.errors import ItemstreamError
from itemstream.output.records import Location
from itemstream.settings.kafka import KafkaSettings

# Readers wait behind a dead writer's transaction until it times out, unless a successor takes
# over its id. So only writers that have successors are given long.
SHORT_SECONDS = 10
LONG_SECONDS = 600
# While a broker hangs, a write can go unanswered for 30 s. The cluster has replaced that broker by
# this time, so beginning again is quicker.
_SILENCE_SECONDS = 15
# Kafka's own default. Log entries are split to fit, and the limits on a basket bound a row.
MAX_MESSAGE_BYTES = 1_048_588
_TOO_LARGE = errors.MessageSizeTooLargeError, errors.RecordListTooLargeError


class Writer:
    """The holder of one transactional id. After any error it is spent, and must be closed.

    Making one fences the id's last holder, and settles the transaction that it left open.
    """

    def __init__(self, settings: KafkaSettings, transactional_id: str, timeout_seconds: int):
        self._producer = new_producer(
            settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=timeout_seconds * 1000,
            max_block_ms=_SILENCE_SECONDS * 1000,
        )
        self._deliveries = Deliveries(
            self._producer, patience=min(timeout_seconds, _SILENCE_SECONDS)
        )
        self._topics: set[str] = set()
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._producer.abandon()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._topics.clear()
        self._producer.begin_transaction()
        try:
            yield
            self.confirm()
        except errors.KafkaError as error:
            if not any(isinstance(cause, _TOO_LARGE) for cause in causes(error)):
                raise
            raise ItemstreamError(
                f"A record is too large for the topic {' or '.join(sorted(self._topics))}, and "
                f"nothing was dropped. Raise the topic's max.message.bytes to {MAX_MESSAGE_BYTES}."
            ) from None
        self._producer.commit_transaction()

    def send(self, topic: str, partition: int, key: bytes | None, value: bytes) -> None:
        self.send_all(topic, partition, key, [value])

    def delete(self, topic: str, partition: int, key: bytes) -> None:
        """Have compaction remove a key's records."""
        self._deliveries.send(topic, partition, key, None)

    def send_all(
        self, topic: str, partition: int, key: bytes | None, values: Iterable[bytes]
    ) -> "Receipt":
        unsent = iter(values)
        if (first := next(unsent, None)) is None:
            return Receipt(topic, partition, [])
        self._topics.add(topic)
        runs = self._deliveries.send_all(topic, partition, key, chain([first], unsent))
        return Receipt(topic, partition, runs)

    def send_positions(
        self, positions: dict[TopicPartition, int], member: ConsumerGroupMetadata, note: str = ""
    ) -> None:
        """Add a group's offsets, which the broker refuses from a member of a past generation.

        `note` is stored with one of them.
        """
        # A successor waits for the transactions that have written something, so write first.
        self.confirm()
        offsets = {
            where: OffsetAndMetadata(offset, "" if number else note, -1)
            for number, (where, offset) in enumerate(positions.items())
        }
        self._producer.send_offsets_to_transaction(offsets, member)

    def confirm(self) -> None:
        """Wait until the broker has every record. A commit can succeed with some of them lost."""
        self._deliveries.confirm()


class Receipt(NamedTuple):
    """Where some records went. It can say so once the writer has confirmed them."""

    topic: str
    partition: int
    runs: list[Run]

    def location(self) -> Location | None:
        if not self.runs:
            return None
        first, last = self.runs[0].first_offset, self.runs[-1].last_offset
        return Location(self.topic, self.partition, first, last)
