"""Kafka loses or drops records, and leaves topics that look sound."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from itemstream.demo.broker_local import LocalBroker
from tests.support.deployment import Deployment
from tests.support.exactness import Witness
from tests.support.traffic import Order
from tests.support.waiting import eventually

TEA = Order(("tea",))
# What each deployment loses: the ends of its partitions' folder names.
LOSSES = {
    "all": ["*"],
    "log and manifests": [".log-0", ".snapshots-0"],
    "checkpoint": [".log.kept-0"],
    "positions": [".ledger-1"],
    "manifests": [".snapshots-0"],
}


@pytest.fixture(scope="module")
def after_a_lost_disk(java_and_jars, tmp_path_factory):
    """Deployments that had each counted three baskets, when their only replicas were lost."""
    broker = LocalBroker(tmp_path_factory.mktemp("broker"))
    folders = [tmp_path_factory.mktemp("lost") for _ in LOSSES]

    def count_three(folder):
        with Deployment(broker.bootstrap_servers, folder) as deployment:
            deployment.create_input(1)
            instance = deployment.serve(min_count=1)
            for count in 1, 2, 3:  # Intake's last commit comes after the first snapshot.
                deployment.send([["tea"]])
                Witness(deployment, min_count=1).wait_for_answer([TEA] * count)
            instance.stop()
        del deployment.admin, deployment.producer  # They are closed, and are made again.
        return deployment

    broker.start()
    try:
        with ThreadPoolExecutor() as pool:
            deployments = dict(zip(LOSSES, pool.map(count_three, folders), strict=True))
        broker.stop()
        for loss, ends in LOSSES.items():
            for end in ends:
                pattern = f"kafka-data/{deployments[loss].names.itemsets}{end}"
                assert list(map(shutil.rmtree, broker.data_dir.glob(pattern)))
        broker.start()
        yield deployments
    finally:
        broker.kill()


def refusal(deployment, **settings):
    instance = deployment.serve(**settings)
    assert instance.wait_for_exit(40) == 1
    return instance.log.splitlines()[-1]


def first_new_manifest(deployment, **settings):
    deployment.serve(min_count=1, **settings)
    return eventually(Witness(deployment).manifests, "a manifest")[0]


@pytest.mark.parametrize("loss", ["log and manifests", "positions"])
def test_a_partition_that_has_lost_history_stops_it(after_a_lost_disk, loss):
    with after_a_lost_disk[loss] as deployment:
        assert "Kafka has lost records" in refusal(deployment)


def test_a_lost_checkpoint_stops_it(after_a_lost_disk):
    with after_a_lost_disk["checkpoint"] as deployment:
        message = refusal(deployment)
        assert deployment.names.kept in message
        assert "itemstream reset" in message


def test_the_loss_of_everything_stops_it_and_after_a_reset_ids_still_rise(after_a_lost_disk):
    with after_a_lost_disk["all"] as deployment:
        message = refusal(deployment)
        assert "Kafka has lost records" in message
        assert "itemstream reset" in message

        assert deployment.run("reset", yes=True).returncode == 0
        assert first_new_manifest(deployment).snapshot_id > 3


def test_lost_manifests_do_not_begin_again_at_snapshot_1(after_a_lost_disk):
    with after_a_lost_disk["manifests"] as deployment:
        assert f"Delete the topic {deployment.names.snapshots}" in refusal(deployment)

        deployment.delete_topic(deployment.names.snapshots)
        manifest = first_new_manifest(deployment)
        assert (manifest.transactions, manifest.snapshot_id > 3) == (3, True)


def test_rows_that_outlive_their_whole_history_are_not_given_ids_again(deployment):
    names = deployment.names
    deployment.create_input(1)
    deployment.send([["tea"]])
    before = first_new_manifest(deployment)
    deployment.instances[0].stop()
    assert f"{names.log} has 1 replica" in deployment.instances[0].log
    for topic in names.log, names.kept, names.ledger, names.snapshots:
        deployment.delete_topic(topic)

    assert first_new_manifest(deployment).snapshot_id > before.snapshot_id
    assert "holds rows of an earlier history" in deployment.instances[1].log


def test_a_compacted_input_stops_it_until_the_gap_is_accepted(deployment):
    topic = deployment.names.input
    deployment.create_input(1)
    deployment.send([["tea"]], key=b"store")
    running = deployment.serve(min_count=1).wait_until_ready()
    deployment.configure(topic, {"cleanup.policy": "compact,delete"})
    assert running.wait_for_exit(40) == 1
    assert f"{topic} is compacted" in running.log
    assert "--id-path @key" in refusal(deployment)

    accepting = deployment.serve(min_count=1, accept_gaps=True).wait_until_ready()
    accepting.stop()
    deployment.send([["tea"]], key=b"store")
    deployment.serve(min_count=1)  # The gap is on record, so the flag can go.
    witness = Witness(deployment, min_count=1)
    witness.wait_for_answer([TEA] * 2)
    assert [gap.reason for gap in witness.manifests()[0].gaps] == ["compacted"]


@pytest.mark.parametrize("path", ["@key", "@key.id"])
def test_a_compacted_input_whose_key_is_the_id_has_no_gap(deployment, path):
    deployment.create_input(1, cleanup_policy="compact")
    deployment.send([["tea"]], key=b'{"id":1}')
    assert first_new_manifest(deployment, id_path=path).input_gaps == 0
