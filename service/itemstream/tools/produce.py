"""Sends plain records to the input topic, and makes sure of each."""

import logging
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from kafka import errors

from itemstream.client.connection import access_denied, new_admin, new_producer
from itemstream.client.topics import describe_topic
from itemstream.errors import ItemstreamError
from itemstream.settings.kafka import KafkaSettings

logger = logging.getLogger(__name__)

_MAX_UNCONFIRMED = 20_000
_MAX_UNCONFIRMED_BYTES = 32_000_000


class Sender:
    def __init__(self, settings: KafkaSettings, partitions_if_new: int) -> None:
        self.confirmed = 0
        self._settings = settings
        self._partitions_if_new = partitions_if_new
        self._unconfirmed: deque[tuple[Any, int]] = deque()
        self._unconfirmed_bytes = 0

    def send(self, records: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Send keys and values, and return once Kafka has them all. Keyless ones take turns."""
        topic = self._settings.input_topic
        try:
            self._send(records, self._count_partitions())
        except errors.AuthorizationError as error:
            raise access_denied(error) from None
        except errors.KafkaError as error:
            raise ItemstreamError(
                f"Kafka did not take a record for {topic}: {error}. The first {self.confirmed:,} "
                "are there, and some later ones may be. Sending them again would count them "
                "twice, unless the service has --id-path."
            ) from None

    def _send(self, records: Iterable[tuple[bytes | None, bytes]], partitions: int) -> None:
        topic = self._settings.input_topic
        # Other programs read this topic too, and every client knows gzip.
        producer = new_producer(self._settings, compression_type="gzip")
        try:
            try:
                for number, (key, value) in enumerate(records):
                    partition = None if key else number % partitions
                    future = producer.send(topic, value, key, partition=partition)
                    self._unconfirmed.append((future, len(value)))
                    self._unconfirmed_bytes += len(value)
                    self._confirm(leaving=_MAX_UNCONFIRMED)
            except ItemstreamError:
                self._confirm(leaving=0)  # So that the caller can say how far it got.
                raise
            self._confirm(leaving=0)
        finally:
            producer.abandon()

    def _confirm(self, leaving: int) -> None:
        """Check the oldest sends, waiting for them while too many are open."""
        while self._unconfirmed and (
            self._unconfirmed[0][0].is_done
            or len(self._unconfirmed) > leaving
            or self._unconfirmed_bytes > _MAX_UNCONFIRMED_BYTES
        ):
            future, size = self._unconfirmed.popleft()
            future.get()
            self._unconfirmed_bytes -= size
            self.confirmed += 1

    def _count_partitions(self) -> int:
        topic = self._settings.input_topic
        with closing(new_admin(self._settings)) as admin:
            facts = describe_topic(admin, topic)
            if facts:
                return facts.partitions
            shape = {"num_partitions": self._partitions_if_new}
            try:
                admin.create_topics({topic: shape}, wait_for_metadata=True)
                logger.info("Created the topic %s, which did not exist.", topic)
            except errors.TopicAlreadyExistsError:
                return self._count_partitions()
        return self._partitions_if_new
