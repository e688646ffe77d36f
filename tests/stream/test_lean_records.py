"""Intake's own reading of record batches gives what the client's does."""

import random
from contextlib import closing

import pytest
from kafka import TopicPartition

from itemstream.stream.connection import new_consumer, new_producer
from itemstream.stream.lean_fetch import read_lean_records
from itemstream.stream.lean_records import LeanRecord
from itemstream.stream.offsets import stable_ends
from itemstream.stream.transactions import Writer
from tests.support.waiting import eventually


def polls(deployment, where, start, *, lean):
    """Give each record's fields, and check that the position follows the records."""
    end, found = stable_ends(deployment.admin, [where])[where], []
    with new_consumer(deployment.settings, fetch_max_wait_ms=20) as consumer:
        if lean:
            read_lean_records(consumer)
        consumer.assign([where])
        consumer.seek(where, start)
        while consumer.position(where) < end:
            records = consumer.poll(20, max_records=7).get(where, [])
            assert all(isinstance(record, LeanRecord) == lean for record in records)
            assert len(records) < 7 or consumer.position(where) == records[-1].offset + 1
            found += [[getattr(one, field) for field in LeanRecord._fields] for one in records]
    return found


@pytest.mark.parametrize("timestamps", ["CreateTime", "LogAppendTime"])
def test_every_kind_of_record_reads_as_the_client_reads_it(deployment, timestamps):
    rng = random.Random(1)
    deployment.create_input(1, message_timestamp_type=timestamps)
    where = TopicPartition(deployment.names.input, 0)
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        with new_producer(deployment.settings, compression_type=codec) as producer:
            for _ in range(40):
                key, value = (rng.randbytes(rng.choice([0, 1, 63, 64, 9000])) for _ in "kv")
                key, value = rng.choice([(key, value), (None, value), (key, None)])
                headers = [("name", rng.randbytes(70))] * rng.randrange(3)
                producer.send(where.topic, value, key, headers, 0, rng.randrange(1, 2**40))
    transactional_id = f"{where.topic}.upstream"
    with closing(Writer(deployment.settings, transactional_id, 30)) as writer:
        writer.transaction().__enter__()  # It is left open, and the next writer aborts it.
        writer.send_all(*where, None, [b"aborted"] * 10)
        writer.confirm()
    with closing(Writer(deployment.settings, transactional_id, 30)) as writer, writer.transaction():
        writer.send_all(*where, None, [b"committed"] * 10)
    eventually(lambda: stable_ends(deployment.admin, [where])[where] == 222, "both markers")

    expected = polls(deployment, where, 3, lean=False)
    assert len(expected) == 207
    assert polls(deployment, where, 3, lean=True) == expected
