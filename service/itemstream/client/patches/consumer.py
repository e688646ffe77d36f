"""The consumer's mends."""

from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher


class Fetch(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The batches that one fetch brought from one partition."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        # The log cleaner can empty a marker's batch (KAFKA-7467), and the library then fails on it.
        return bool(batch.is_control_batch and batch.records_count and next(batch).abort)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """A consumer that reads compacted transactions, and finishes every join that it begins."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._fetcher.PartitionRecords = Fetch

    def poll(self, *arguments: Any, **options: Any) -> Any:
        # A join that new partitions set off forgets its reason, and so is never taken up again.
        if self._coordinator.rejoining:
            self._coordinator.request_rejoin()
        return super().poll(*arguments, **options)
