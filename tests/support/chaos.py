"""Two instances on three brokers under steady input, and the faults that can strike them."""

import bisect
import json
import random
import signal
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

from kafka import TopicPartition

from itemstream.client.connection import new_consumer
from itemstream.client.topics import describe_topic
from tests.support.cluster import NODES
from tests.support.compaction import EAGER_CLEANING
from tests.support.deployment import Deployment
from tests.support.exactness import Witness
from tests.support.traffic import STORES, Traffic, baskets
from tests.support.waiting import eventually

INSTANCE_FAULTS = "instance killed", "instance frozen", "instance restarted"
BROKER_FAULTS = "broker killed", "broker hung", "broker restarted"
# Markers must outlast a broker's absence, or Kafka never ends their transactions on its replica.
_CLEANING = EAGER_CLEANING | {"segment.ms": "2000", "delete.retention.ms": "60000"}
_PATIENCE_SECONDS = 180


class RecordedDeployment(Deployment):
    """Keeps every manifest as it comes, since the log cleaner soon takes it from the topic."""

    def __init__(self, cluster, folder):
        super().__init__(cluster.bootstrap_servers, folder, replicas=len(NODES))
        self.arrivals = defaultdict(list)  # For each scope, (transactions, time).
        self._manifests = []

    @contextmanager
    def recording(self):
        stop = threading.Event()
        thread = threading.Thread(target=self._record, args=[stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def records(self, topic, **config):
        kept = super().records(topic, **config)
        if topic != self.names.snapshots:
            return kept
        places = {(one.partition, one.offset) for one in kept}
        eventually(
            lambda: places <= {(one.partition, one.offset) for one in self._manifests[:]},
            "the last manifests to be recorded",
        )
        return self._manifests[:]

    def _record(self, stop):
        topic = self.names.snapshots
        count = describe_topic(self.admin, topic).partitions
        with new_consumer(self.settings, auto_offset_reset="earliest") as consumer:
            consumer.assign([TopicPartition(topic, number) for number in range(count)])
            while not stop.is_set():
                for record in (one for some in consumer.poll(100).values() for one in some):
                    manifest = json.loads(record.value)
                    arrival = manifest["transactions"], time.monotonic()
                    self.arrivals[manifest["scope"]].append(arrival)
                    self._manifests.append(record)


class Chaos:
    """Baskets have no ids, which would hide a record that is read twice.

    Each store has an input partition of its own, so its count tells which records have shown.
    """

    def __init__(self, cluster, folder, seed=0, **flags):
        self.cluster = cluster
        self.deployment = RecordedDeployment(cluster, folder)
        self.witness = Witness(self.deployment)
        self.rng = random.Random(seed)
        self.struck = []  # Each fault's kind, and the times when it began and was over.
        self._seed = seed
        self._flags = self.witness.flags | {"scope_path": "store", "log_partitions": 4} | flags
        self._sent_at = defaultdict(list)

    def __enter__(self):
        with ExitStack() as stack:
            deployment = stack.enter_context(self.deployment)
            deployment.create_input(len(STORES), min_insync_replicas=2)
            self.instances = [deployment.serve(**self._flags, checkpoint_seconds=5) for _ in "ab"]
            for instance in self.instances:
                instance.wait_until_ready()
            for topic in deployment.names.ledger, deployment.names.kept:
                deployment.configure(topic, _CLEANING)
            time_to_record = {"min.compaction.lag.ms": "90000"}
            deployment.configure(deployment.names.snapshots, _CLEANING | time_to_record)
            stack.enter_context(deployment.recording())
            self._input = stack.enter_context(ExitStack())
            self.traffic = self._input.enter_context(Traffic(deployment, self._orders(), 60))
            self.wait_for_snapshots()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure):
        return self._stack.__exit__(*failure)

    @contextmanager
    def fault(self, kind, number):
        """Strike that instance or broker, counted from 0, and mend it when the block ends."""
        began = time.monotonic()
        print(f"{time.strftime('%T', time.gmtime())} {kind}: {number + 1}", flush=True)
        is_broker = kind in BROKER_FAULTS
        victim = self.cluster.brokers[NODES[number]] if is_broker else self.instances[number]
        assert is_broker or victim.running, f"An instance ended by itself:\n{victim.log}"
        if kind.endswith(("frozen", "hung")):
            victim.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                victim.send_signal(signal.SIGCONT)
        else:
            if kind == "instance restarted":  # Until it listens, it has no handler for SIGTERM.
                victim.wait_for(lambda: victim.get("/healthz")[0], "its HTTP server")
            victim.kill() if kind.endswith("killed") else victim.stop()
            yield
            victim.start()
        if is_broker:
            self.cluster.wait_until_whole()
        self.struck.append((kind, began, time.monotonic()))

    def strike_alone(self, kind, number, meanwhile=lambda: None):
        """Require snapshots while the fault lasts, and health after it."""
        time.sleep(self.rng.random())
        with self.fault(kind, number):
            self.wait_for_snapshots()
            meanwhile()
        for instance in self.instances:
            instance.wait_until_ready()
        self.wait_for_snapshots()

    def wait_for_snapshots(self, of=all):
        """Wait until every store, or with `any` one, shows a basket that is not yet sent."""
        sent = {store: len(self._sent_at[store]) for store in STORES}

        def has_shown(store):
            arrivals = self.deployment.arrivals[store]
            return arrivals and arrivals[-1][0] > sent[store]

        eventually(lambda: of(map(has_shown, STORES)), "new snapshots", _PATIENCE_SECONDS)

    def assert_exact(self):
        """End the input, and hold every snapshot that was ever committed to the oracle."""
        self._input.close()
        self.witness.wait_for_answer(self.traffic.sent)
        for instance in self.instances:  # One that is still restoring would publish once more.
            instance.wait_until_ready().stop()
        self.witness.assert_history_is_exact(self.traffic.sent)

    def waits(self):
        """Give for each fault, by kind, the longest that a basket sent during it took to show."""
        waits = defaultdict(list)
        for kind, began, ended in self.struck:
            waits[kind].append(max(self._longest_wait(one, began, ended) for one in STORES))
        return waits

    def _longest_wait(self, store, began, ended):
        sent_at, arrivals = self._sent_at[store], self.deployment.arrivals[store]
        numbers = range(bisect.bisect(sent_at, began), bisect.bisect(sent_at, ended))
        waits = (arrivals[bisect.bisect(arrivals, (n + 1, 0))][1] - sent_at[n] for n in numbers)
        return max(waits, default=0)

    def _orders(self):
        for order in baskets(self._seed, STORES):
            self._sent_at[order.store].append(time.monotonic())
            yield order._replace(partition=STORES.index(order.store))
