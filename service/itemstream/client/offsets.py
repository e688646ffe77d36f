"""Where partitions begin and end, and reading one to an end that no open transaction hides."""

import time
from collections.abc import Callable, Iterable

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.protocol.consumer import OffsetSpec

from itemstream.client.connection import new_consumer
from itemstream.settings.kafka import KafkaSettings

Offsets = dict[TopicPartition, int]
_STALL_SECONDS = 60


def first_offsets(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    return _list(admin, partitions, OffsetSpec.EARLIEST, "read_uncommitted")


def stable_ends(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    """Give the offsets that a reader of committed records can reach now."""
    return _list(admin, partitions, OffsetSpec.LATEST, "read_committed")


def written_ends(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    """Give the offsets after all that was written, open transactions included."""
    return _list(admin, partitions, OffsetSpec.LATEST, "read_uncommitted")


def read_settled(
    settings: KafkaSettings,
    admin: KafkaAdminClient,
    partition: TopicPartition,
    check: Callable[[], None],
    start: int = 0,
) -> tuple[dict[bytes, bytes], int]:
    """Give the newest committed value of each key, and the offset to go on from.

    A dead writer's open transaction can hide later commits, so this waits until it is settled.
    """
    values: dict[bytes, bytes] = {}
    end = written_ends(admin, [partition])[partition]
    if end <= start:
        return values, start
    position = max(start, first_offsets(admin, [partition])[partition])
    with new_consumer(settings, fetch_max_wait_ms=100) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, position)
        stalls_at = time.monotonic() + _STALL_SECONDS
        while position < end:
            check()
            for record in consumer.poll(20).get(partition, ()):
                if record.key is not None and record.value is not None:
                    values[record.key] = record.value
            if (reached := consumer.position(partition, 1000)) > position:
                position, stalls_at = reached, time.monotonic() + _STALL_SECONDS
            elif time.monotonic() > stalls_at:
                raise errors.KafkaTimeoutError(f"{partition.topic} gives nothing past {position}.")
    return values, position


def _list(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition], spec: OffsetSpec, isolation: str
) -> Offsets:
    answers = admin.list_partition_offsets(dict.fromkeys(partitions, spec), isolation)
    return {partition: answer.offset for partition, answer in answers.items()}
