"""A batch that is small in Kafka, and vast once it is decompressed."""

from itemstream.client.connection import new_producer
from tests.support.exactness import Witness
from tests.support.traffic import Order


def test_a_batch_past_the_limit_stops_it_and_a_higher_limit_loses_nothing(deployment):
    witness, topic = Witness(deployment, min_count=1), deployment.names.input
    deployment.create_input(1)
    deployment.send([["tea"]])
    vast = dict.fromkeys(["batch_size", "max_request_size"], 10**8) | {"linger_ms": 60_000}
    with new_producer(deployment.settings, **vast) as producer:
        sent = [producer.send(topic, b'["jam"]' + b" " * 500_000) for _ in range(140)]
        producer.flush()
    assert sent[-1].get().offset == 140

    instance = deployment.serve(**witness.flags)
    assert instance.wait_for_exit(30) == 1
    last_line = instance.log.splitlines()[-1]
    assert f"{topic}[0] from offset 1 to 140" in last_line
    assert "--max-batch-bytes" in last_line

    instance.start(max_batch_bytes=10**8)
    witness.wait_for_answer([Order(("tea",))] + [Order(("jam",))] * 140)
