"""One test's own topics on a real broker, and the commands that it runs against them."""

import contextlib
import json
import subprocess
import sys
import uuid
from functools import cached_property

from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client.connection import new_admin, new_consumer, new_producer
from itemstream.client.topics import describe_topic
from itemstream.ledger.names import Names
from itemstream.settings.kafka import KafkaSettings
from tests.support.service import ITEMSTREAM, Instance, as_flags, environment
from tests.support.waiting import eventually

QUICK = {"snapshot_seconds": 0.5, "session_timeout_seconds": 4}


class Deployment:
    """Ends its processes on exit, and prints their logs, which pytest shows for a failed test."""

    def __init__(self, bootstrap_servers, folder, replicas=1):
        unique = f"t{uuid.uuid4().hex[:10]}"
        self.kafka = {
            "bootstrap_servers": bootstrap_servers,
            "input_topic": f"{unique}-baskets",
            "output_topic": f"{unique}-itemsets",
        }
        self.settings = KafkaSettings(**self.kafka)
        self.names = Names.of(self.settings)
        self.folder = folder
        self.replicas = replicas
        self.instances = []
        self._clients = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for instance in self.instances:
            instance.kill()
            log = instance.log_file.read_text()[-20_000:]
            print(f"An instance's log is in {instance.log_file}")
            print(f"--- {instance.log_file}\n{log}", file=sys.stderr)
        self._clients.close()

    @cached_property
    def admin(self):
        return self._clients.enter_context(new_admin(self.settings))

    @cached_property
    def producer(self):
        producer = new_producer(self.settings, linger_ms=5)
        self._clients.callback(producer.abandon)
        return producer

    def create_topic(self, topic, partitions=1, **configs):
        """Name a config with underscores for its dots: retention_ms=1000."""
        configs = {name.replace("_", "."): str(value) for name, value in configs.items()}
        wanted = {
            "num_partitions": partitions,
            "replication_factor": self.replicas,
            "configs": configs,
        }
        self.admin.create_topics({topic: wanted}, wait_for_metadata=True)

    def create_input(self, partitions=3, **configs):
        self.create_topic(self.names.input, partitions, **configs)

    def configure(self, topic, configs):
        self.admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, configs)])

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])
        eventually(lambda: describe_topic(self.admin, topic) is None, f"{topic} to go")

    def send(self, values, **record):
        """Write to the input topic, and wait for the acknowledgements.

        Bytes and None go as they are, and the rest as JSON. `record` may hold a key, a partition
        or a timestamp_ms.
        """
        encoded = (
            v if v is None or isinstance(v, bytes) else json.dumps(v).encode() for v in values
        )
        futures = [self.producer.send(self.names.input, value, **record) for value in encoded]
        self.producer.flush()
        return [future.get(60) for future in futures]

    def records(self, topic, **config):
        """Read all that a topic now holds, by default as a read_committed reader sees it."""
        facts = describe_topic(self.admin, topic)
        if facts is None:
            return []
        partitions = [TopicPartition(topic, number) for number in range(facts.partitions)]
        found = []
        with new_consumer(self.settings, fetch_max_wait_ms=50, **config) as consumer:
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends = consumer.end_offsets(partitions)
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for partition, records in consumer.poll(100).items():
                    found += [record for record in records if record.offset < ends[partition]]
        return found

    def rows(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def serve(self, env=None, wrapper=(), **settings):
        """Start an instance with its own port and state folder: serve(min_count=2)."""
        folder = self.folder / f"instance-{len(self.instances) + 1}"
        instance = Instance(folder, self.kafka | QUICK | settings, env, wrapper)
        self.instances.append(instance)
        return instance.start()

    def run(self, command, *arguments, env=None, **settings):
        """Run another command on these topics to its end, and give the CompletedProcess."""
        return subprocess.run(
            [*ITEMSTREAM, command, *map(str, arguments), *as_flags(self.kafka | settings)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment(env),
            timeout=180,
        )
