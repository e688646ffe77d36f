"""Three brokers, of which one hangs or loses the lead."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import TopicPartition

from itemstream.client.connection import new_admin
from itemstream.client.offsets import written_ends
from itemstream.client.topics import describe_topic, topic_config
from tests.support.chaos import BROKER_FAULTS, INSTANCE_FAULTS, Chaos
from tests.support.cluster import NODES, Cluster, leader_of
from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def cluster(java_and_jars, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def deployment(cluster, tmp_path):
    cluster.wait_until_whole()
    with Deployment(cluster.bootstrap_servers, tmp_path, replicas=3) as deployment:
        yield deployment


def test_every_topic_gets_three_replicas_and_needs_two(deployment, tmp_path):
    names, baskets_file = deployment.names, tmp_path / "baskets.jsonl"
    baskets_file.write_text('["tea"]\n')
    assert deployment.run("produce", baskets_file).returncode == 0
    deployment.serve().wait_until_ready()

    own = [names.log, names.kept, names.ledger, names.snapshots, names.rejected]
    for topic in deployment.admin.describe_topics([names.input, *own, *names.row_topics]):
        assert {len(one["replica_nodes"]) for one in topic["partitions"]} == {3}, topic["name"]
        assert topic_config(deployment.admin, topic["name"])["min.insync.replicas"] == "2"
    for compacted in names.ledger, names.kept, names.snapshots:  # A broker may be away for a day.
        assert int(topic_config(deployment.admin, compacted)["delete.retention.ms"]) >= 86_400_000


def test_an_admin_call_outlasts_a_leader_that_hangs(cluster, deployment):
    where = TopicPartition(deployment.names.input, 0)
    deployment.create_input(1)
    deployment.send([["tea"]])
    assert written_ends(deployment.admin, [where]) == {where: 1}

    with cluster.hung(leader_of(deployment.admin, where.topic)):
        assert written_ends(deployment.admin, [where]) == {where: 1}
        for _ in range(10):  # Each new client draws one of the addresses.
            with new_admin(deployment.settings) as admin:
                assert describe_topic(admin, where.topic)


def test_an_admin_call_outlasts_a_coordinator_that_hangs(cluster, deployment):
    group = deployment.names.intake_group
    with new_admin(deployment.settings) as admin:
        assert admin.list_group_offsets(group) == {group: {}}
        [coordinator] = admin._manager.cluster._coordinators.values()
        # Waiting out the request's own timeout would use up the time for retries, and raise.
        with cluster.hung(coordinator):
            assert admin.list_group_offsets(group) == {group: {}}


def test_a_replaced_leader_is_not_believed_about_where_a_partition_ends(cluster, deployment):
    """Intake reads the ledger up to that end, so an old one would have records counted twice."""
    where = TopicPartition(deployment.names.input, 0)
    deployment.create_input(1)
    deployment.send([["tea"]])
    old = leader_of(deployment.admin, where.topic)
    others = [node for node in NODES if node != old]
    with new_admin(cluster.settings(old)) as admin, ThreadPoolExecutor() as pool:
        assert written_ends(admin, [where]) == {where: 1}
        # Any listed broker may be the one that is asked. Once it hears the news, it unlists itself.
        is_listed, choose = admin._manager.cluster.broker_metadata, admin._manager.least_loaded_node
        admin._manager.least_loaded_node = lambda: old if is_listed(old) else choose()
        with cluster.hung(old):
            deployment.send([["jam"]])
            assert leader_of(deployment.admin, where.topic) != old
            frozen = cluster.hung(*others)  # So the old leader wakes, and hears no news.
            frozen.__enter__()
        try:
            answer = pool.submit(written_ends, admin, [where])
            time.sleep(2)
        finally:
            frozen.__exit__(None, None, None)
        assert answer.result() == {where: 2}


@pytest.mark.timeout(900)
def test_snapshots_go_on_and_stay_exact_through_each_kind_of_fault(cluster, tmp_path):
    """The short form of `make chaos`."""
    cluster.wait_until_whole()
    with Chaos(cluster, tmp_path, session_timeout_seconds=3) as chaos:

        def show():
            done = chaos.deployment.run("show", scope="north")
            assert done.returncode == 0, done.stderr

        for number, kind in enumerate(INSTANCE_FAULTS):
            chaos.strike_alone(kind, number % len(chaos.instances))
        for number, kind in enumerate(BROKER_FAULTS):
            chaos.strike_alone(kind, number, meanwhile=show)
        chaos.assert_exact()
