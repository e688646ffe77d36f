"""The ledger's stored format."""

import pytest

from itemstream.errors import ItemstreamError
from itemstream.ledger.records import Position
from itemstream.ledger.store import Ledger
from itemstream.output.records import Gap

HEAD_V1 = (
    b'{"version":1,"landmark":{"meaning":{"items_path":"items","where":[]},"input_id":"in",'
    b'"start_offsets":{"0":5,"1":7},"log_id":"log","log_partitions":2,"snapshots_id":"snap",'
    b'"gaps":[{"topic":"t","partition":0,"first_offset":1,"last_offset":4,"reason":"expired"}]},'
    b'"last_snapshot_id":9}'
)


def test_version_1_is_read_and_a_later_one_is_refused(deployment):
    topic = deployment.names.ledger
    deployment.create_topic(topic, 2)

    def write(partition, key, value):
        deployment.producer.send(topic, value, key, partition=partition).get(60)

    write(0, b"landmark", HEAD_V1)
    write(1, b"position/log/in/0", b'{"offset":40,"memo":"1 2 3 4"}')
    write(1, b"position/an-earlier-log/in/1", b'{"offset":99,"memo":null}')
    ledger = Ledger(deployment.settings, deployment.admin)
    head = ledger.read()

    assert (head.last_snapshot_id, head.generation.log_partitions) == (9, 2)
    assert head.generation.gaps == (
        Gap(topic="t", partition=0, first_offset=1, last_offset=4, reason="expired"),
    )
    assert ledger.positions(head.generation, [0, 1, 2]) == {
        0: Position(offset=40, watermark=(2, 3, 4)),
        1: Position(offset=7),
        2: Position(offset=0),
    }

    write(0, b"landmark", b'{"version":4}')
    with pytest.raises(ItemstreamError, match="newer itemstream"):
        ledger.read()
