"""Sends plain records to the input topic, and makes sure of each."""

from collections.abc import Iterable

from kafka import errors

from itemstream.client.connection import access_denied, new_admin, new_producer
from itemstream.client.delivery import Deliveries
from itemstream.client.topics import ensure_topic
from itemstream.errors import ItemstreamError
from itemstream.settings.kafka import KafkaSettings


class Sender:
    def __init__(self, settings: KafkaSettings, partitions_if_new: int) -> None:
        self.confirmed = 0
        self._settings = settings
        self._partitions_if_new = partitions_if_new

    def send(self, records: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Send keys and values, and return once Kafka has them all. Keyless ones take turns."""
        topic = self._settings.input_topic
        try:
            with new_admin(self._settings) as admin:
                partitions = ensure_topic(admin, topic, self._partitions_if_new).partitions
            self._send(records, partitions)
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
        deliveries = Deliveries(producer)
        try:
            for number, (key, value) in enumerate(records):
                deliveries.send(topic, None if key else number % partitions, key, value)
            deliveries.confirm()
        except ItemstreamError:
            deliveries.confirm()  # So that the caller can say how far it got.
            raise
        finally:
            self.confirmed += deliveries.confirmed
            producer.abandon()
