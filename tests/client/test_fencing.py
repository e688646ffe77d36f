"""The guards against the client's traps, each held to the real broker."""

import threading
from contextlib import closing

import pytest
from kafka import TopicPartition, errors

from itemstream.client.group import GroupMember
from itemstream.client.offsets import read_settled
from itemstream.client.transactions import Writer


@pytest.fixture
def where(deployment):
    deployment.create_input(1)
    return TopicPartition(deployment.names.input, 0)


def writer(deployment, name):
    return closing(Writer(deployment.settings, f"{deployment.names.group_id}.{name}", 30))


def test_a_replaced_writer_commits_nothing(deployment, where):
    with writer(deployment, "w") as old, pytest.raises(errors.KafkaError), old.transaction():
        old.send(*where, b"k", b"old")
        old.confirm()
        with writer(deployment, "w") as new, new.transaction():
            new.send(*where, b"k", b"new")

    written = deployment.records(where.topic, isolation_level="read_uncommitted")
    assert [record.value for record in written] == [b"old", b"new"]
    values, _ = read_settled(deployment.settings, deployment.admin, where, lambda: None)
    assert values == {b"k": b"new"}
    assert [record.value for record in deployment.records(where.topic)] == [b"new"]


def test_a_member_that_has_left_its_group_commits_nothing(deployment, where):
    with closing(
        GroupMember(deployment.settings, deployment.names.intake_group, [where], 10)
    ) as membership:
        assignment = membership.join(lambda: None)
        assert assignment.partitions == (where,)
        assert membership.holds(assignment)
    assert not membership.holds(assignment)

    with writer(deployment, "w") as zombie, pytest.raises(errors.KafkaError), zombie.transaction():
        zombie.send(*where, b"k", b"twice")
        zombie.send_positions({where: 1}, assignment.member)
    assert deployment.records(where.topic) == []


def test_a_read_waits_for_a_commit_that_an_open_transaction_hides(deployment, where):
    polls, waited = [], threading.Event()

    with writer(deployment, "dead") as dead, writer(deployment, "live") as live:
        hanging = dead.transaction()
        hanging.__enter__()
        dead.send(*where, b"a", b"never committed")
        dead.confirm()
        with live.transaction():
            live.send(*where, b"b", b"committed")

        def settle_later():
            polls.append(None)
            if len(polls) == 10:
                with writer(deployment, "dead"):
                    waited.set()

        values, _ = read_settled(deployment.settings, deployment.admin, where, settle_later)
    assert waited.is_set()
    assert values == {b"b": b"committed"}
