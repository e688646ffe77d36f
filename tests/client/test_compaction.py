"""What the log cleaner leaves of an aborted transaction stops no reader."""

from kafka import TopicPartition

from itemstream.client.connection import new_consumer
from itemstream.client.lean_fetch import read_lean_records
from itemstream.client.offsets import read_settled, scan, written_ends
from tests.support.compaction import leave_an_empty_marker


def test_every_consumer_passes_an_empty_marker(deployment):
    where = TopicPartition(deployment.names.input, 0)
    deployment.create_input(1, cleanup_policy="compact")
    leave_an_empty_marker(deployment, where.topic, b"key", b"kept")

    values, _ = read_settled(deployment.settings, deployment.admin, where, lambda: None)
    assert values == {b"key": b"kept"}
    with new_consumer(deployment.settings) as consumer:
        read_lean_records(consumer)
        end = written_ends(deployment.admin, [where])[where]
        assert {record.value for record in scan(consumer, where, 0, end)} == {b"kept"}
