"""Has Kafka's log cleaner leave what it leaves of an old transaction: a batch with no records."""

from contextlib import closing

from kafka import TopicPartition
from kafka.protocol.consumer import FetchRequest
from kafka.record.memory_records import MemoryRecords

from itemstream.client.connection import new_producer
from itemstream.client.transactions import Writer
from tests.support.waiting import eventually

EAGER_CLEANING = {
    "segment.ms": "100",
    "delete.retention.ms": "100",
    "min.cleanable.dirty.ratio": "0",
}


def leave_an_empty_marker(deployment, topic, key, value):
    """Abort a transaction in a compacted topic, then write this record until that is cleaned."""
    deployment.configure(topic, EAGER_CLEANING)
    name = f"{deployment.names.group_id}.dead"
    with closing(Writer(deployment.settings, name, 30)) as dead:
        transaction = dead.transaction()
        transaction.__enter__()
        dead.send(topic, 0, b"aborted", b"aborted")
        dead.confirm()
        Writer(deployment.settings, name, 30).close()

    def is_cleaned():
        producer.send(topic, value, key, partition=0).get(30)  # Only closed segments are cleaned.
        return has_empty_marker(deployment, TopicPartition(topic, 0))

    with new_producer(deployment.settings) as producer:
        eventually(is_cleaned, "the log cleaner", interval=0.2)


def has_empty_marker(deployment, where):
    """Fetch the partition's batches as they are. No consumer shows them."""
    manager, offset = deployment.admin._manager, 0
    (topic,) = deployment.admin.describe_topics([where.topic])
    leaders = {one["partition_index"]: one["leader_id"] for one in topic["partitions"]}

    async def fetch():
        place = FetchRequest.FetchTopic.FetchPartition(
            partition=where.partition, fetch_offset=offset, partition_max_bytes=2**20
        )
        wanted = FetchRequest.FetchTopic(topic=where.topic, partitions=[place])
        request = FetchRequest(replica_id=-1, topics=[wanted], max_version=11)
        return await manager.send(request, leaders[where.partition])

    while True:
        records = MemoryRecords(manager.run(fetch).responses[0].partitions[0].records or b"")
        batches = list(iter(records.next_batch, None))
        if not batches or any(one.is_control_batch and not one.records_count for one in batches):
            return bool(batches)
        offset = batches[-1].next_offset
