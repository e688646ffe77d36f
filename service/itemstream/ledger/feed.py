"""Feeds streams of log entries from a Kafka consumer."""

import time
from collections.abc import Iterator, Mapping, Sequence

from kafka import KafkaConsumer, TopicPartition, errors

from itemstream.client.offsets import STALL_SECONDS
from itemstream.log.entry import LogEntry
from itemstream.log.stream import LogRecord, Stream


def seek(consumer: KafkaConsumer, log: str, stream: Stream) -> None:
    for number, offset in stream.positions.items():
        consumer.seek(TopicPartition(log, number), offset)


def feed(
    consumer: KafkaConsumer,
    log: str,
    stream: Stream,
    polled: Mapping[TopicPartition, Sequence[LogRecord]],
) -> None:
    for number in stream.positions:
        where = TopicPartition(log, number)
        stream.add(number, polled.get(where, ()), consumer.position(where, 0) or 0)


def hold_back(consumer: KafkaConsumer, log: str, stream: Stream) -> None:
    """Read only the partitions that the stream has room for. Call it after taking from that."""
    own = {TopicPartition(log, number) for number in stream.positions}
    ahead = {TopicPartition(log, number) for number in stream.far_ahead()}
    consumer.resume(*(own & consumer.paused()) - ahead)
    consumer.pause(*ahead)


def entries_before(
    consumer: KafkaConsumer, log: str, stream: Stream, end: int
) -> Iterator[tuple[int, LogEntry]]:
    consumer.assign([TopicPartition(log, number) for number in stream.positions])
    seek(consumer, log, stream)
    stalls_at = time.monotonic() + STALL_SECONDS
    while stream.reached < end:
        before = stream.positions
        feed(consumer, log, stream, consumer.poll(20))
        yield from (pair for pair in stream.take() if pair[0] < end)
        hold_back(consumer, log, stream)
        if stream.positions != before:
            stalls_at = time.monotonic() + STALL_SECONDS
        elif time.monotonic() > stalls_at:
            raise errors.KafkaTimeoutError(f"{log} gave nothing for {STALL_SECONDS} s")
