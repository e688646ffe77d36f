"""A backlog, and a restore with no state folder, beside the last release's. Linux only.

The two take turns. Arguments give the millions of baskets to restore, and the rounds.
"""

import json
import shutil
import sys
import time

import numpy as np
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.demo.broker import trial_broker
from itemstream.input.events import Events
from itemstream.log.codec import encode
from itemstream.log.entry import LogEntry
from itemstream.mining.batch import Batch
from itemstream.tools.reader import Reader
from itemstream.views.warmup import compile_all
from tests.benchmarks.service import DEFAULTS, PATIENCE, Run, filled
from tests.benchmarks.timing import interleaved, ratios, spread
from tests.benchmarks.workloads import resampled
from tests.support.bulk import send_in_bulk
from tests.support.datasets import fimi
from tests.support.release import release_environment

RELEASE = "b6e1e78"
PROCESSOR = "itemstream_process_cpu_seconds_total"
# Baskets in an entry. A chain that sells 1,160 a second fills one for each of 12
# partitions twice a second.
LOGS = {"written live": 48, "written as a backlog": 15_000}


def compared(what, new, old):
    print(
        f"{what}: {spread(new, digits=1)} s against the release's {spread(old, digits=1)} s, "
        f"{spread(ratios(new, old))} times"
    )


def backlog(broker, rounds, count=1_000_000):
    orders = ({"id": n, "items": one} for n, one in enumerate(resampled("retail", count)))
    with filled(broker, []) as deployment:
        send_in_bulk(deployment, (json.dumps(order).encode() for order in orders))
        digests = set()

        def drain(env, id_path):
            run = Run(deployment, count, env=env, id_path=id_path, snapshot_seconds=2)
            run.instance.kill()
            digests.add(run.manifests[0].digest)
            return run.seconds

        for path in None, "id":
            sides = [
                lambda e=env, p=path: drain(e, p) for env in (None, release_environment(RELEASE))
            ]
            compared(
                f"a backlog of {count:,}, --id-path {path}", *interleaved(*sides, rounds=rounds)
            )
        assert len(digests) == 1


def entries(count, size):
    """Give a log as the release writes it. Without scopes, only its version differs from ours."""
    retail, rng = Batch.of(fimi("retail")), np.random.default_rng(1)
    for first in range(0, count, size):
        numbers = np.arange(first, min(first + size, count))
        times, baskets = (
            1_700_000_000_000 + 10 * numbers,
            retail.take(rng.integers(len(retail), size=len(numbers))),
        )
        value = encode(LogEntry(Events(baskets, times, watermarks=times - 20, sources=0 * times)))
        yield value[:4] + b"\2" + value[5:]


class Side:
    """A deployment that has mined a log, and then stopped."""

    def __init__(self, deployment, env, log, count):
        output = f"{deployment.names.itemsets}{len(deployment.instances)}"
        self.kafka = deployment.settings.model_copy(update={"output_topic": output})
        instance = self.instance = deployment.serve(
            env, output_topic=output, **DEFAULTS | {"session_timeout_seconds": 4}
        )
        instance.wait_until_ready()
        (instance.stop_or_kill if env else instance.stop)()
        for number, value in enumerate(log):
            deployment.producer.send(f"{output}.log", value, partition=0)
            if number % 1000 == 0 or len(value) > 100_000:
                deployment.producer.flush()
        deployment.producer.flush()
        instance.start(checkpoint_seconds=86_400 if env else 20)
        instance.wait_for(
            lambda: self.manifests() and self.manifests()[0].transactions == count, "all", PATIENCE
        )
        if not env:  # The release keeps a landmark's whole log, and has nothing to move.
            where = TopicPartition(f"{output}.log", 0)
            instance.wait_for(
                lambda: first_offsets(deployment.admin, [where])[where] >= len(log),
                "a trim",
                PATIENCE,
            )
        instance.kill()

    def manifests(self):
        time.sleep(1)
        with Reader(self.kafka) as reader:
            return reader.manifests()

    def restore(self):
        """Give the processor's seconds, less those of the interpreter's and the kernels' start."""
        shutil.rmtree(self.instance.state_dir)
        self.instance.start().wait_for_log("Mining ")
        spent = self.instance.metric(PROCESSOR)
        self.instance.wait_for(lambda: "Restored" in self.instance.log, "the restore", PATIENCE)
        spent = self.instance.metric(PROCESSOR) - spent
        self.instance.wait_until_ready().kill()
        return spent


def main(millions=10, rounds=3):
    compile_all(lambda: None)
    count, rounds = int(millions * 1_000_000), int(rounds)
    with trial_broker() as broker:
        backlog(broker, rounds)
        for name, size in LOGS.items():
            log = list(entries(count, size))
            with filled(broker, []) as deployment:
                sides = [
                    Side(deployment, env, log, count)
                    for env in (None, release_environment(RELEASE))
                ]
                seconds = interleaved(*(side.restore for side in sides), rounds=rounds)
                [[new], [old]] = (side.manifests() for side in sides)
                assert (new.digest, new.transactions) == (old.digest, count)
            compared(f"a restore of {count:,} from a log {name}, in processor time", *seconds)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
