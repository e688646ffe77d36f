"""Hooks lean records into the client, by its private names."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from itemstream.client.lean_records import lean_records
from itemstream.client.patches.consumer import Fetch

# Fetches are limited in compressed bytes. What lies past this much of one is fetched again.
_MOST_OPENED_BYTES = 16_000_000


class _SealedBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Passes for a batch of one record, whose value is the batch and its uncompressed body."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        self._maybe_uncompress()
        value = self, bytes(memoryview(self._buffer)[self._pos :])
        # The position moves past this offset, and must not pass a batch that then fails to open.
        yield DefaultRecord(len(self._buffer), self.base_offset - 1, 0, 0, None, value, [])


class _LeanFetch(Fetch):
    """Leaves checksums, markers and aborted transactions to the library, and opens the rest."""

    def _unpack_records(self, where: Any, batches: Any, *deserializers: None) -> Iterator[Any]:
        batch: Any = None

        def next_batch() -> Any:
            nonlocal batch
            batch = None
            if self.bytes_read < _MOST_OPENED_BYTES:
                batch = batches.next_batch()
            if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
                batch.__class__ = _SealedBatch
            return batch

        sealed = SimpleNamespace(next_batch=next_batch)
        try:
            for whole in super()._unpack_records(where, sealed, *deserializers):
                is_sealed = isinstance(whole.value, tuple)  # Formats before Kafka 0.11 are not.
                for record in lean_records(where.partition, *whole.value) if is_sealed else [whole]:
                    self.next_fetch_offset = record.offset + 1
                    yield record
        except Exception as error:  # Each codec has errors of its own.
            place = f"at offset {self.next_fetch_offset}"
            if isinstance(batch, DefaultRecordBatch):
                place = f"from offset {batch.base_offset} to {batch.last_offset}"
            raise errors.CorruptRecordError(
                f"{where.topic}[{where.partition}] cannot be read {place} ({error})"
            ) from None


def read_lean_records(consumer: KafkaConsumer) -> None:
    """Have `poll` give LeanRecords, which cost a third of the library's."""
    consumer._fetcher.PartitionRecords = _LeanFetch
