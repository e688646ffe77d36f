"""Three real brokers on 127.0.0.1, each of them a controller too."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from kafka import errors

from itemstream.client.connection import new_admin
from itemstream.demo.broker_local import HOST, LocalBroker, free_port, new_cluster_id
from itemstream.settings.kafka import KafkaSettings
from tests.support.waiting import eventually

NODES = (1, 2, 3)
# Topics get Kafka's own defaults: one replica, and one in sync.
_REPLICATED = {
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.state.log.num.partitions": "3",
    "leader.imbalance.check.interval.seconds": "5",  # Or a broker that is back would lead nothing.
}


class Cluster:
    """`brokers` holds a LocalBroker for each node id. `properties` go to all of them."""

    def __init__(self, folder, properties=None):
        cluster_id, controllers = new_cluster_id(), {node: free_port() for node in NODES}
        voters = ",".join(f"{node}@{HOST}:{port}" for node, port in controllers.items())
        self.brokers = {}
        for node in NODES:
            port = free_port()
            listeners = f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controllers[node]}"
            own = {
                "node.id": str(node),
                "listeners": listeners,
                "advertised.listeners": listeners,
                "controller.quorum.voters": voters,
            }
            self.brokers[node] = LocalBroker(
                folder / f"broker-{node}",
                port,
                properties=_REPLICATED | own | (properties or {}),
                cluster_id=cluster_id,
            )
        self.bootstrap_servers = ",".join(one.bootstrap_servers for one in self.brokers.values())

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as pool:  # None is ready until a majority runs.
                list(pool.map(LocalBroker.start, self.brokers.values()))
            self.wait_until_whole()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for broker in self.brokers.values():
            broker.kill()

    def settings(self, *nodes):
        """Name only these brokers to a client."""
        return KafkaSettings(bootstrap_servers=[self.brokers[n].bootstrap_servers for n in nodes])

    @contextmanager
    def hung(self, *nodes):
        """These take connections and never answer, as in a long pause or on a failing disk."""
        for node in nodes:
            self.brokers[node].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for node in nodes:
                self.brokers[node].send_signal(signal.SIGCONT)

    def wait_until_whole(self):
        """Wait until every broker is listed, and every replica is in sync."""

        def is_whole():
            with suppress(errors.KafkaError):
                listed = admin.describe_cluster()["brokers"]
                partitions = [
                    one for topic in admin.describe_topics() for one in topic["partitions"]
                ]
                return sum(not one["is_fenced"] for one in listed) == len(NODES) and all(
                    len(one["isr_nodes"]) == len(one["replica_nodes"]) for one in partitions
                )
            return False

        with new_admin(self.settings(*NODES)) as admin:
            eventually(is_whole, "every replica to be in sync", seconds=180, interval=0.2)


def leader_of(admin, topic, partition=0):
    (facts,) = admin.describe_topics([topic])
    return next(p["leader_id"] for p in facts["partitions"] if p["partition_index"] == partition)
