"""An input topic that grows, and producers that abort."""

import itertools

from itemstream.client.connection import new_producer
from tests.support.exactness import Witness
from tests.support.faults import aborted_records
from tests.support.traffic import Order, Traffic, baskets


def test_partitions_that_are_added_are_read_from_their_start(deployment):
    witness, topic = Witness(deployment), deployment.names.input
    deployment.create_input(partitions=1)
    # From the latest records, so that a new partition could be taken to begin at its end.
    instance = deployment.serve(**witness.flags, start_from="latest").wait_until_ready()
    with Traffic(deployment, baskets()) as traffic:
        witness.wait_for_snapshots_by(instance)
        deployment.admin.create_partitions({topic: 4})
        instance.wait_for(
            lambda: {record.partition for record in deployment.records(topic)} == {0, 1, 2, 3},
            "input in every partition",
        )
    witness.assert_exact(traffic.sent)


def test_only_committed_upstream_transactions_count(deployment):
    witness, topic = Witness(deployment), deployment.names.input
    deployment.create_input()
    instance = deployment.serve(**witness.flags).wait_until_ready()
    committed, orders = [], baskets(seed=1)
    with (
        Traffic(deployment, baskets()) as traffic,
        new_producer(deployment.settings, transactional_id=topic) as upstream,
    ):
        upstream.init_transactions()
        for number in range(11):
            aborts = number % 2 == 0
            batch = [Order(("ghost",))] * 50 if aborts else list(itertools.islice(orders, 50))
            upstream.begin_transaction()
            for order in batch:
                upstream.send(topic, **order.record(), partition=number % 3)
            upstream.flush()
            if number == 4:  # The service goes on around a transaction that stays open.
                witness.wait_for_snapshots_by(instance)
            if aborts:
                upstream.abort_transaction()
            else:
                upstream.commit_transaction()
                committed += batch
    witness.assert_exact(traffic.sent + committed)
    assert aborted_records(deployment, topic) == 6 * 50
    instance.wait_for(lambda: not instance.metric("itemstream_intake_lag_records"), "a lag of 0")
