"""Sends records and makes sure of each. The library's flush and commit pass over a lost one."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

from kafka import KafkaProducer, errors

from itemstream.client.packing import Packer, Run

# Nothing else bounds the producer's buffer.
_MOST_UNCONFIRMED_RUNS = 20_000
_MOST_UNCONFIRMED_BYTES = 32_000_000
_PACKED_AT_ONCE = 500


class Deliveries:
    """Raises the error of the first record that fails. The `confirmed` before it have arrived.

    A wait ends after `patience` seconds with no answer, or else when the producer gives up.
    """

    def __init__(self, producer: KafkaProducer, patience: float | None = None) -> None:
        self.confirmed = 0
        self._producer, self._packer = producer, Packer(producer)
        self._patience = patience
        self._unconfirmed: deque[tuple[Run, int]] = deque()
        self._unconfirmed_bytes = 0

    def send(
        self, topic: str, partition: int | None, key: bytes | None, value: bytes | None
    ) -> None:
        """Wait only while too much is unconfirmed."""
        future = self._producer.send(topic, value, key, None, partition)
        self._follow(Run(future), len(value or b""))

    def send_all(
        self, topic: str, partition: int, key: bytes | None, values: Iterable[bytes]
    ) -> list[Run]:
        """Do the same for many values, at a fraction of the cost."""
        runs, unsent = [], iter(values)
        some = list(islice(unsent, _PACKED_AT_ONCE))
        while some:
            runs.append(run := self._packer.send(topic, partition, key, some))
            self._follow(run, sum(map(len, some[: run.count])) + run.count * len(key or b""))
            some[: run.count] = []
            some += islice(unsent, run.count)
        return runs

    def confirm(self) -> None:
        """Wait until the broker has every record."""
        while True:
            unanswered = self._unanswered()
            try:
                self._producer.flush(self._patience)
                break
            except errors.KafkaTimeoutError:
                if self._unanswered() == unanswered:  # A broker that is only slow gets more time.
                    raise
        while self._unconfirmed:
            self._confirm_oldest()

    def _unanswered(self) -> int:
        return sum(not run.futures[-1].is_done for run, _ in self._unconfirmed)

    def _follow(self, run: Run, size: int) -> None:
        unconfirmed = self._unconfirmed
        unconfirmed.append((run, size))
        self._unconfirmed_bytes += size
        while unconfirmed and (
            unconfirmed[0][0].futures[-1].is_done
            or len(unconfirmed) > _MOST_UNCONFIRMED_RUNS
            or self._unconfirmed_bytes > _MOST_UNCONFIRMED_BYTES
        ):
            self._confirm_oldest()

    def _confirm_oldest(self) -> None:
        run, size = self._unconfirmed[0]
        for future in run.futures:  # A split may add to these while the first is awaited.
            if not future.succeeded():
                future.get(self._patience)
        self._unconfirmed.popleft()
        self._unconfirmed_bytes -= size
        self.confirmed += run.count
