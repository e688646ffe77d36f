"""Instances that freeze, join and leave under steady input."""

import signal

import pytest

from tests.support import datasets
from tests.support.exactness import Witness
from tests.support.faults import aborted_records, freeze_in_transaction
from tests.support.traffic import Order, Traffic, baskets


def owned(instance):
    return instance.metric("itemstream_owned_log_partitions", state="mining")


@pytest.mark.parametrize("stage", ["miner", "intake"])
def test_an_instance_that_wakes_after_a_takeover_commits_nothing_stale(deployment, stage):
    witness = Witness(deployment)
    deployment.create_input()
    frozen = deployment.serve(**witness.flags, session_timeout_seconds=2).wait_until_ready()
    with Traffic(deployment, baskets()) as traffic:
        witness.wait_for_snapshots_by(frozen)
        freeze_in_transaction(deployment, frozen, stage)
        successor = deployment.serve(**witness.flags)
        witness.wait_for_snapshots_by(successor)
        assert witness.manifests()[0].served_by == successor.url

        frozen.send_signal(signal.SIGCONT)
        frozen.wait_for(
            lambda: frozen.metric("itemstream_recoveries_total", stage=stage), "it to be fenced"
        )
        frozen.wait_until_ready()
        topic = deployment.names.log if stage == "intake" else deployment.names.itemsets
        assert aborted_records(deployment, topic)  # Before a stop trims them from the log.
        successor.stop()
        witness.wait_for_snapshots_by(frozen)
    witness.assert_exact(traffic.sent)


def test_countries_move_as_one_instance_becomes_three_and_then_one(deployment):
    invoices = [Order(tuple(items), land) for land, items in datasets.online_retail(True)]
    witness = Witness(deployment, min_support="3%", min_count=10, max_size=3)
    flags = witness.flags | {"scope_path": "store", "log_partitions": 6, "snapshot_seconds": 1}
    deployment.create_input()
    first = deployment.serve(**flags).wait_until_ready()
    with Traffic(deployment, invoices, per_second=150) as steady:
        witness.wait_for_snapshots_by(first)
        everyone = [first, deployment.serve(**flags), deployment.serve(**flags)]
        first.wait_for(lambda: [owned(one) for one in everyone] == [2, 2, 2], "an even share")
        witness.wait_for_snapshots_by(*everyone)
        assert {one.served_by for one in witness.manifests()} == {one.url for one in everyone}

        first.stop()
        everyone[1].kill()
        last = everyone[2]
        last.wait_for(lambda: owned(last) == 6, "all the partitions")
        witness.wait_for_snapshots_by(last)
        assert steady.running
    with Traffic(deployment, invoices[len(steady.sent) :], per_second=20_000) as rest:
        last.wait_for(lambda: not rest.running, "the rest of the year to be sent")
    witness.assert_exact(invoices)
    assert len(witness.manifests()) == 38
