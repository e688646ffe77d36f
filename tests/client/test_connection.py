"""The client's traps, each held to a real broker."""

import logging
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import TopicPartition, errors
from kafka.structs import MemberState

from itemstream.client.connection import (
    BrokerUnreachableError,
    new_admin,
    new_consumer,
    new_producer,
    wait_for_broker,
)
from itemstream.client.topics import describe_topic, topic_config
from itemstream.demo.broker_local import free_port
from itemstream.settings.kafka import KafkaSettings
from tests.support.deployment import Deployment
from tests.support.relay import Relay
from tests.support.waiting import eventually


def test_a_misspelt_topic_is_not_created(deployment):
    misspelt = deployment.names.input
    with new_consumer(deployment.settings) as consumer:
        consumer.assign([TopicPartition(misspelt, 0)])
        with pytest.raises(errors.KafkaTimeoutError):
            consumer.end_offsets([TopicPartition(misspelt, 0)], timeout_ms=500)
    with (
        new_producer(deployment.settings, max_block_ms=500) as producer,
        pytest.raises(errors.KafkaTimeoutError),
    ):
        producer.send(misspelt, b"[]").get(1)
    assert describe_topic(deployment.admin, misspelt) is None


def test_a_consumer_sees_no_aborted_records_and_skips_no_deleted_ones(deployment):
    deployment.create_input(partitions=1)
    partition = TopicPartition(deployment.names.input, 0)
    with new_producer(deployment.settings, transactional_id=partition.topic) as producer:
        producer.init_transactions()
        for value, end in (
            (b"no", producer.abort_transaction),
            (b"yes", producer.commit_transaction),
        ):
            producer.begin_transaction()
            producer.send(partition.topic, value).get(30)
            end()
    eventually(lambda: deployment.records(partition.topic), "the commit's marker")
    assert [record.value for record in deployment.records(partition.topic)] == [b"yes"]
    assert len(deployment.records(partition.topic, isolation_level="read_uncommitted")) == 2

    deployment.admin.delete_records({partition: 2})
    with new_consumer(deployment.settings) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        with pytest.raises(errors.OffsetOutOfRangeError):
            consumer.poll(30_000)


def test_a_recreated_topic_has_another_id_and_inherited_settings_are_read(deployment):
    topic = deployment.names.input
    deployment.create_input(partitions=2, retention_ms=-1)
    before = describe_topic(deployment.admin, topic)
    config = topic_config(deployment.admin, topic)
    assert (before.partitions, config["retention.ms"], config["cleanup.policy"]) == (
        2,
        "-1",
        "delete",
    )
    deployment.delete_topic(topic)
    with pytest.raises(errors.UnknownTopicOrPartitionError):
        topic_config(deployment.admin, topic)
    deployment.create_input(partitions=2)
    assert describe_topic(deployment.admin, topic).id != before.id


def test_a_join_for_new_partitions_is_finished_by_a_later_poll(deployment):
    topic = deployment.names.input
    deployment.create_input(partitions=1)
    config = {"group_id": topic, "auto_offset_reset": "earliest", "metadata_max_age_ms": 100}
    with new_consumer(deployment.settings, **config) as consumer:
        consumer.subscribe([topic])
        eventually(lambda: consumer.poll(500) or consumer.assignment(), "a first assignment")
        generation = consumer.group_metadata().generation_id
        deployment.admin.create_partitions({topic: 2})
        eventually(lambda: len(consumer.partitions_for_topic(topic)) == 2, "the new partition")

        def has_begun_to_join():
            consumer.poll(0)
            return consumer.group_metadata().state != MemberState.STABLE

        eventually(has_begun_to_join, "a join")
        eventually(lambda: consumer.group_metadata().generation_id > generation, "its answer")
        eventually(lambda: consumer.poll(500) or len(consumer.assignment()) == 2, "its end", 20)


def test_a_commit_ends_whatever_becomes_of_the_broker(own_broker, tmp_path):
    with Deployment(own_broker.bootstrap_servers, tmp_path) as deployment:
        deployment.create_input(partitions=1)
        topic = deployment.names.input

        def open_transaction(name):
            producer = new_producer(deployment.settings, transactional_id=name, max_block_ms=90_000)
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(topic, name.encode()).get(30)
            return producer

        frozen = open_transaction("frozen")
        frozen.config["max_block_ms"] = 300
        own_broker.send_signal(signal.SIGSTOP)
        with pytest.raises(errors.KafkaTimeoutError, match="did not confirm a commit"):
            frozen.commit_transaction()
        frozen.abandon()
        own_broker.send_signal(signal.SIGCONT)

        # Here the library alone drops the request, when the coordinator refuses the connection.
        restarted = open_transaction("restarted")
        own_broker.stop()
        starting = threading.Thread(target=own_broker.start)
        starting.start()
        restarted.commit_transaction()
        starting.join()
        restarted.close()
        eventually(
            lambda: b"restarted" in [record.value for record in deployment.records(topic)],
            "the committed record",
        )


@pytest.mark.parametrize("connect", [new_admin, new_consumer, new_producer])
def test_a_missing_broker_is_named_and_leaves_no_thread(connect):
    address = f"127.0.0.1:{free_port()}"
    threads = set(threading.enumerate())
    with pytest.raises(BrokerUnreachableError, match=f"{address} does not answer.*ECONNREFUSED"):
        connect(KafkaSettings(bootstrap_servers=address), bootstrap_timeout_ms=300)
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_peer_that_says_nothing_does_not_hold_a_client_for_ever(protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        settings = KafkaSettings(bootstrap_servers=address, security_protocol=protocol)
        with pytest.raises(BrokerUnreachableError):
            new_admin(settings, bootstrap_timeout_ms=300)


def test_waiting_for_a_broker_says_so_and_can_be_given_up(caplog):
    settings = KafkaSettings(bootstrap_servers=f"127.0.0.1:{free_port()}")
    assert wait_for_broker(settings, lambda: "Waiting for a broker" in caplog.text) is None
    assert settings.bootstrap_servers in caplog.text


def test_a_broker_that_comes_back_gets_a_line_in_the_log(broker, caplog):
    caplog.set_level(logging.INFO, "itemstream")
    wait_for_broker(KafkaSettings(bootstrap_servers=broker), lambda: False).close()
    assert "answers again" not in caplog.text

    port = free_port()
    with ThreadPoolExecutor() as pool:
        settings = KafkaSettings(bootstrap_servers=f"127.0.0.1:{port}")
        waiting = pool.submit(wait_for_broker, settings, lambda: False)
        eventually(lambda: "Waiting for a broker" in caplog.text, "the outage to be noticed")
        with Relay(int(broker.partition(":")[2]), port):
            waiting.result().close()
    assert f"Kafka at 127.0.0.1:{port} answers again" in caplog.text


def test_a_silent_address_does_not_keep_a_client_from_the_others(broker):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        addresses = [f"127.0.0.1:{silent.getsockname()[1]}"] * 4 + [broker]
        for connect in new_admin, new_consumer, new_producer:
            connect(KafkaSettings(bootstrap_servers=addresses)).close()
