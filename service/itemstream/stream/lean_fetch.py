"""Hooks lean records into the client, by its private names."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from itemstream.stream.lean_records import lean_records


class _SealedBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Passes for a batch of one record, whose value is the batch and its uncompressed body."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        self._maybe_uncompress()
        value = self, bytes(self._buffer[self._pos :])
        yield DefaultRecord(len(self._buffer), self.last_offset, 0, 0, None, value, [])


class _LeanFetch(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Leaves checksums, markers and aborted transactions to the library, and opens the rest."""

    def _unpack_records(self, where: Any, batches: Any, *deserializers: None) -> Iterator[Any]:
        def next_batch() -> Any:
            batch = batches.next_batch()
            if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
                batch.__class__ = _SealedBatch
            return batch

        sealed = SimpleNamespace(next_batch=next_batch)
        for whole in super()._unpack_records(where, sealed, *deserializers):
            is_sealed = isinstance(whole.value, tuple)  # Formats before Kafka 0.11 are not.
            for record in lean_records(where.partition, *whole.value) if is_sealed else [whole]:
                self.next_fetch_offset = record.offset + 1
                yield record


def read_lean_records(consumer: KafkaConsumer) -> None:
    """Have `poll` give LeanRecords, which cost a third of the library's."""
    consumer._fetcher.PartitionRecords = _LeanFetch
