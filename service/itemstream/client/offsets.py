"""Where partitions begin and end, and reading one to an end that no open transaction hides."""

import time
from collections.abc import Callable, Iterable, Iterator

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord
from kafka.protocol.consumer import OffsetSpec

from itemstream.client.connection import new_consumer
from itemstream.client.topics import describe_topic
from itemstream.settings.kafka import KafkaSettings

Offsets = dict[TopicPartition, int]
STALL_SECONDS = 150  # Longer than a dead miner's open transaction can hold readers back.


def first_offsets(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    return _list(admin, partitions, OffsetSpec.EARLIEST, "read_uncommitted")


def stable_ends(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    """Give the offsets that a reader of committed records can reach now."""
    return _list(admin, partitions, OffsetSpec.LATEST, "read_committed")


def written_ends(admin: KafkaAdminClient, partitions: Iterable[TopicPartition]) -> Offsets:
    """Give the offsets after all that was written, open transactions included."""
    return _list(admin, partitions, OffsetSpec.LATEST, "read_uncommitted")


def offset_at(admin: KafkaAdminClient, where: TopicPartition, time: int) -> int:
    """Give the offset of the first record stamped at this time or later, or else the end."""
    end = stable_ends(admin, [where])[where]
    found = _list(admin, [where], time, "read_uncommitted")[where]
    return end if found < 0 else min(found, end)


def delete_before(admin: KafkaAdminClient, where: TopicPartition, offset: int) -> None:
    if first_offsets(admin, [where])[where] < offset:
        admin.delete_records({where: offset})


def was_written_to(admin: KafkaAdminClient, topic: str) -> bool:
    facts = describe_topic(admin, topic)
    partitions = [TopicPartition(topic, n) for n in range(facts.partitions if facts else 0)]
    return any(written_ends(admin, partitions).values())


def scan(
    consumer: KafkaConsumer,
    where: TopicPartition,
    start: int,
    end: int,
    check: Callable[[], None] = lambda: None,
) -> Iterator[ConsumerRecord]:
    """Yield the committed records from `start` up to but without `end`.

    An open transaction before `end` is waited for. `check` is called meanwhile, and may raise.
    """
    consumer.assign([where])
    consumer.seek(where, start)
    position, stalls_at = start, time.monotonic() + STALL_SECONDS
    # Markers and aborted records leave gaps, so only the position tells when the end has come.
    while position < end:
        check()
        # A poll that finds only markers waits out its time, so that is kept short.
        yield from (one for one in consumer.poll(20).get(where, ()) if one.offset < end)
        if (reached := consumer.position(where, 1000) or position) > position:
            position, stalls_at = reached, time.monotonic() + STALL_SECONDS
        elif time.monotonic() > stalls_at:
            raise errors.KafkaTimeoutError(
                f"{where.topic}[{where.partition}] gave nothing past offset {position} for "
                f"{STALL_SECONDS} s"
            )


def read_settled(
    settings: KafkaSettings,
    admin: KafkaAdminClient,
    where: TopicPartition,
    check: Callable[[], None],
    start: int = 0,
) -> tuple[dict[bytes, bytes], int]:
    """Give the newest committed value of each key, and the offset to go on from.

    A dead writer's open transaction can hide later commits, so this waits until it is settled.
    """
    end = written_ends(admin, [where])[where]
    if end <= start:
        return {}, start
    start = max(start, first_offsets(admin, [where])[where])
    with new_consumer(settings, fetch_max_wait_ms=100) as consumer:
        records = scan(consumer, where, start, end, check)
        return {one.key: one.value for one in records if None not in (one.key, one.value)}, end


def _list(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition], spec: int, isolation: str
) -> Offsets:
    answers = admin.list_partition_offsets(dict.fromkeys(partitions, spec), isolation)
    return {partition: answer.offset for partition, answer in answers.items()}
