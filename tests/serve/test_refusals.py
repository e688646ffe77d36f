"""The service stops with a cause and a remedy, where going on would make its counts untrue."""

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client import lean_fetch
from itemstream.client.offsets import first_offsets, written_ends
from itemstream.output.records import Gap
from itemstream.serve import recovery
from itemstream.serve.miner.upkeep import Upkeep
from itemstream.tools.reset import reset


@pytest.fixture
def running(deployment, start):
    """A service that has counted three transactions."""
    deployment.create_input(1)
    deployment.send([["tea"]] * 3)
    service = start(min_count=1)
    service.snapshot(3)
    return service


def configure(deployment, topic, configs):
    deployment.admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, configs)])


def test_settings_that_would_change_what_history_means_are_refused(running, start):
    running.stop()
    for changed, expected in [
        ({"input_topic": "other"}, '-baskets" and is now "other"'),
        ({"items_path": "skus"}, '--items-path was "items" and is now "skus"'),
        ({"scope_path": "store"}, '--scope-path was not set and is now "store"'),
        ({"id_path": "id"}, "--id-path was not set"),
        ({"id_path": "id", "version_path": "v"}, "--version-path was not set"),
        ({"group_id": "other"}, "--group-id was"),
        ({"log_partitions": 4}, "--log-partitions is 4, but the log"),
    ]:
        message = start(**changed).refusal()
        assert expected in message
        assert "itemstream reset" in message

    start(min_count=1, batch_size=7, max_basket_items=99).snapshot(3)


def test_expired_input_stops_it_until_the_gap_is_accepted_and_manifests_then_say_so(
    running, deployment, start, check
):
    running.stop()
    deployment.send([["lost"]] * 4 + [["jam"]] * 2)
    deployment.admin.delete_records({TopicPartition(deployment.names.input, 0): 7})

    message = start(min_count=1).refusal()
    assert "at offset 3: it now starts at 7" in message
    assert "--accept-gaps" in message

    accepting = start(min_count=1, accept_gaps=True)
    manifest = accepting.snapshot(5)
    accepting.stop()
    check(manifest, [["tea"]] * 3 + [["jam"]] * 2, count=1)
    gap = Gap(
        topic=deployment.names.input, partition=0, first_offset=3, last_offset=6, reason="expired"
    )
    assert (manifest.input_gaps, manifest.gaps) == (1, [gap])

    deployment.send([["jam"]])
    assert start(min_count=1).snapshot(6).gaps == [gap]


def test_a_damaged_batch_stops_it_and_skipping_that_loses_nothing_else(
    deployment, start, check, monkeypatch
):
    deployment.create_input(1)
    for basket in (["tea"], ["damaged"], ["jam"]):
        deployment.send([basket])
    monkeypatch.setattr(lean_fetch._SealedBatch, "validate_crc", lambda one: one.base_offset != 1)
    monkeypatch.setattr(recovery, "_LONGEST_PAUSE_SECONDS", 0)

    message = start(min_count=1).refusal()
    assert f"{deployment.names.input}[0] cannot be read from offset 1 to 1" in message
    assert "--accept-gaps" in message

    deployment.admin.delete_records({TopicPartition(deployment.names.input, 0): 2})
    manifest = start(min_count=1, accept_gaps=True).snapshot(2)
    check(manifest, [["tea"], ["jam"]], count=1)
    assert [(gap.first_offset, gap.last_offset) for gap in manifest.gaps] == [(1, 1)]


def test_a_recreated_input_is_never_read_on_from_the_old_offset(running, deployment, start, check):
    deployment.delete_topic(deployment.names.input)
    deployment.create_input(1)
    deployment.send([["jam"]] * 5)

    assert "was deleted and created again" in running.refusal()

    manifest = start(min_count=1, accept_gaps=True).snapshot(8)
    check(manifest, [["tea"]] * 3 + [["jam"]] * 5, count=1)
    assert [gap.reason for gap in manifest.gaps] == ["recreated"]


def test_a_lost_log_stops_it_and_a_reset_begins_again_with_higher_ids(
    running, deployment, start, reader
):
    before = running.snapshot(3)
    deployment.delete_topic(deployment.names.log)
    deployment.create_topic(deployment.names.log, retention_ms=-1)

    assert "was deleted and created again, and the history" in running.refusal()
    assert "itemstream reset" in start(accept_gaps=True).refusal()

    reset(reader, 30, lambda: None)
    assert start(min_count=1, exclude=["tea"]).snapshot(3).snapshot_id > before.snapshot_id


def test_lost_manifests_are_published_again_with_ids_that_still_rise(
    running, deployment, start, caplog
):
    before = running.snapshot(3)
    running.stop()
    deployment.delete_topic(deployment.names.snapshots)
    after = start(min_count=1).snapshot(3)

    assert (after.digest, after.changes_reset) == (before.digest, True)
    assert after.snapshot_id > before.snapshot_id
    assert "snapshot ids jump ahead" in caplog.text


def test_a_log_that_could_lose_history_is_refused(running, deployment, start):
    log = deployment.names.log
    configure(deployment, log, {"retention.ms": "604800000"})
    message = running.refusal()
    assert f"{log} has retention.ms=604800000" in message
    assert "--add-config retention.ms=-1" in message

    configure(deployment, log, {"retention.ms": "-1", "retention.bytes": "1000000000"})
    assert "retention.bytes=1000000000" in start().refusal()

    configure(deployment, log, {"retention.bytes": "-1"})
    mended = start(min_count=1)
    mended.snapshot(3)

    deployment.admin.create_partitions({log: 2})
    assert "was made with 1 partitions and now has 2" in mended.refusal()


@pytest.mark.parametrize("kind", ["log", "rejected"])
def test_a_wrongly_compacted_topic_is_refused_from_the_first_start(deployment, start, kind):
    topic = getattr(deployment.names, kind)
    deployment.create_input(1)
    deployment.create_topic(topic, cleanup_policy="compact", retention_ms=-1)

    assert f"{topic} has cleanup.policy=compact" in start().refusal()


def test_history_that_someone_else_removed_stops_it_even_with_a_checkpoint(
    running, deployment, start, monkeypatch
):
    log = TopicPartition(deployment.names.log, 0)
    running.stop()
    monkeypatch.setattr(Upkeep, "attend", lambda *_, **__: None)
    deployment.send([["jam"]])
    later = start(min_count=1)
    later.snapshot(4)
    later.stop()
    needed = first_offsets(deployment.admin, [log])[log]
    deployment.admin.delete_records(ends := written_ends(deployment.admin, [log]))
    message = start().refusal()
    assert f"from offset {needed} " in message
    assert f"but it runs from {ends[log]} " in message

    deployment.delete_topic(deployment.names.ledger)
    assert "does not say what they mean" in start().refusal()


def test_the_deletion_of_the_checkpoints_stops_it_until_a_reset(running, deployment, start, reader):
    running.stop()
    service = start(min_count=1).wait_until_ready()
    deployment.delete_topic(deployment.names.kept)

    for message in service.refusal(), start(accept_gaps=True).refusal():
        assert deployment.names.kept in message
        assert "itemstream reset" in message
    assert [one.transactions for one in reader.manifests()] == [3]

    reset(reader, 30, lambda: None)
    start(min_count=1).snapshot(3)


def test_checkpoints_that_kafka_could_drop_are_refused(running, deployment, start):
    running.stop()
    configure(deployment, deployment.names.kept, {"cleanup.policy": "compact,delete"})
    assert f"{deployment.names.kept} has cleanup.policy=compact,delete" in start().refusal()


def test_a_row_that_its_topic_refuses_stops_it_and_is_not_dropped(deployment, start, reader):
    deployment.create_input(1)
    deployment.create_topic(deployment.names.itemsets, max_message_bytes=100)
    deployment.send([["tea"]])

    assert "Raise the topic's max.message.bytes" in start(min_count=1).refusal()
    assert reader.manifests() == []

    configure(deployment, deployment.names.itemsets, {"max.message.bytes": "1000000"})
    assert start(min_count=1).snapshot(1).rows == 1


def test_what_the_broker_cannot_grant_is_explained(deployment, start):
    deployment.create_input(1)

    message = start(replication_factor=3).refusal()
    assert "--replication-factor" in message
    assert "only 1 broker(s) are registered" in message
