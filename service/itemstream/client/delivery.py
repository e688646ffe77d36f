"""Sends records and makes sure of each. The library's flush and commit pass over a lost one."""

from collections import deque
from typing import Any

from kafka import KafkaProducer

# Nothing else bounds the producer's buffer.
_MOST_UNCONFIRMED = 20_000
_MOST_UNCONFIRMED_BYTES = 32_000_000


class Deliveries:
    """Raises the error of the first record that fails. The `confirmed` before it have arrived.

    A wait ends after `patience` seconds, or by default when the producer gives up.
    """

    def __init__(self, producer: KafkaProducer, patience: float | None = None) -> None:
        self.confirmed = 0
        self._producer = producer
        self._patience = patience
        self._unconfirmed: deque[tuple[Any, int]] = deque()
        self._unconfirmed_bytes = 0

    def send(
        self, topic: str, partition: int | None, key: bytes | None, value: bytes | None
    ) -> Any:
        """Give the record's future. This waits only while too many records are unconfirmed."""
        future, size = self._producer.send(topic, value, key, None, partition), len(value or b"")
        unconfirmed = self._unconfirmed
        unconfirmed.append((future, size))
        self._unconfirmed_bytes += size
        while unconfirmed and (
            unconfirmed[0][0].is_done
            or len(unconfirmed) > _MOST_UNCONFIRMED
            or self._unconfirmed_bytes > _MOST_UNCONFIRMED_BYTES
        ):
            self._confirm_oldest()
        return future

    def confirm(self) -> None:
        """Wait until the broker has every record."""
        self._producer.flush(self._patience)
        while self._unconfirmed:
            self._confirm_oldest()

    def _confirm_oldest(self) -> None:
        future, size = self._unconfirmed[0]
        if not future.succeeded():
            future.get(self._patience)
        self._unconfirmed.popleft()
        self._unconfirmed_bytes -= size
        self.confirmed += 1
