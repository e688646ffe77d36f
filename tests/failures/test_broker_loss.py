"""The broker dies, or a connection does, at the worst moment: inside a commit."""

import pytest

from itemstream.demo.broker_local import LocalBroker, free_port
from tests.support.deployment import Deployment
from tests.support.exactness import Witness
from tests.support.relay import Relay
from tests.support.traffic import Traffic, baskets


@pytest.fixture
def relayed(java_and_jars, tmp_path):
    """A broker of the test's own, which has all its clients come through a relay."""
    port = free_port()
    with Relay(port) as relay:
        advertised = {"advertised.listeners": f"PLAINTEXT://{relay.address}"}
        broker = LocalBroker(tmp_path / "broker", port, properties=advertised)
        broker.start()
        try:
            with Deployment(relay.address, tmp_path) as deployment:
                yield broker, relay, deployment
        finally:
            broker.kill()


def test_a_commit_counts_once_whether_it_or_its_answer_is_lost(relayed):
    broker, relay, deployment = relayed
    witness = Witness(deployment)
    deployment.create_input()
    instance = deployment.serve(**witness.flags).wait_until_ready()
    with Traffic(deployment, baskets()) as traffic:
        for stage, delivered, kills_the_broker in [
            ("intake", False, False),
            ("miner", True, False),
            ("intake", True, True),
            ("miner", False, True),
        ]:
            witness.wait_for_snapshots_by(instance)
            strike = broker.kill if kills_the_broker else lambda: None
            sprung = relay.cut_next_commit(f".{stage}.", delivered=delivered, strike=strike)
            instance.wait_for(sprung.is_set, f"a commit of the {stage}")
            if kills_the_broker:
                broker.start()
        witness.wait_for_snapshots_by(instance)
    witness.assert_exact(traffic.sent)
    assert instance.metric("itemstream_transactions_total") == len(traffic.sent)
    instance.stop()
