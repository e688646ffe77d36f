"""The service through a real broker: throughput, freshness, restarts, ids and many scopes.

The service runs as a process of its own with default settings, but for those named.
"""

import argparse
import gc
import json
import multiprocessing
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from kafka import TopicPartition
from pydantic import TypeAdapter

from itemstream.client.connection import new_consumer
from itemstream.demo.broker import trial_broker
from itemstream.mining.warmup import compile_kernels
from itemstream.tools.reader import Reader
from tests.benchmarks.bounds import megabytes
from tests.benchmarks.peers import pyfim
from tests.benchmarks.workloads import in_batches, resampled
from tests.support.deployment import Deployment

PATIENCE = 1800
DEFAULTS = {"snapshot_seconds": None, "session_timeout_seconds": None}  # Tests set these lower.


@contextmanager
def filled(broker, records, partitions=3):
    with tempfile.TemporaryDirectory() as folder, Deployment(broker, Path(folder)) as deployment:
        deployment.create_input(partitions)
        for some in in_batches(records, 20_000):
            deployment.send(some)
        yield deployment
        for instance in deployment.instances:
            instance.kill()
        deployment.instances.clear()  # Their logs are of interest only after a failure.


def poll_and_validate(settings, count):
    """The bare loop at its best: no group, large polls, a tuned collector, one fixed shape."""
    validate = TypeAdapter(list[str]).validate_json
    gc.freeze()
    gc.set_threshold(50_000)
    began = time.perf_counter()
    with new_consumer(settings) as consumer:
        consumer.assign([TopicPartition(settings.input_topic, number) for number in range(3)])
        consumer.seek_to_beginning()
        while count:
            for records in consumer.poll(500).values():
                for record in records:
                    validate(record.value)
                count -= len(records)
        return time.perf_counter() - began


def bare_seconds(deployment, count):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(poll_and_validate, deployment.settings, count).result()


class Run:
    """One instance that drains the input into an output topic of its own."""

    def __init__(self, deployment, count, **settings):
        output = f"{deployment.names.itemsets}{len(deployment.instances)}"
        self.kafka = deployment.settings.model_copy(update={"output_topic": output})
        self.instance = deployment.serve(output_topic=output, **DEFAULTS | settings)
        self.wait_for(lambda: f"into {output}" in self.instance.log)
        began = time.perf_counter()
        self.wait_for(lambda: self.mined() == count)
        self.seconds = time.perf_counter() - began
        self.manifests = self.published(lambda found: sum(m.transactions for m in found) == count)
        self.seconds_to_snapshot = time.perf_counter() - began

    def mined(self):
        text = self.instance.get("/metrics")[1]
        return float(re.search(r"^itemstream_transactions_total (.+)$", text, re.MULTILINE)[1])

    def peak_gigabytes(self):
        return megabytes("VmHWM", self.instance.process.pid) / 1024

    def wait_for(self, condition):
        return self.instance.wait_for(condition, "the benchmark's next step", PATIENCE)

    def published(self, condition):
        with Reader(self.kafka) as reader:
            return self.wait_for(lambda: condition(found := reader.manifests()) and found)

    def restart_seconds(self):
        self.instance.stop()
        (before,) = self.published(bool)
        began = time.perf_counter()
        self.instance.start()
        (after,) = self.published(lambda found: found[0].snapshot_id > before.snapshot_id)
        seconds = time.perf_counter() - began
        assert (after.digest, after.transactions) == (before.digest, before.transactions)
        assert "from the checkpoint" in self.instance.log
        return seconds

    def check(self, manifest, baskets):
        with Reader(self.kafka) as reader:
            check(reader, manifest, baskets)


def backlog(broker, baskets):
    count = len(baskets)
    with filled(broker, baskets) as deployment:
        for support in (None, "0.1%"):
            bare = bare_seconds(deployment, count)
            run = Run(deployment, count, min_support=support)
            run.check(*run.manifests, baskets)
            print(
                f"backlog of {count:,} at {support or 'the default threshold'}: "
                f"{count / run.seconds:,.0f} a second, "
                f"{bare / run.seconds:.2f} of the bare loop's {count / bare:,.0f}; published after "
                f"{run.seconds_to_snapshot:.1f} s ({bare / run.seconds_to_snapshot:.2f}), equal "
                "to PyFIM's"
            )
            print(f"  restart to a snapshot: {run.restart_seconds():.1f} s")
            run.instance.stop()


def ids(broker, baskets):
    orders = [{"id": f"order-{number}", "items": basket} for number, basket in enumerate(baskets)]
    seconds = {}
    with filled(broker, orders) as deployment:
        for id_path in (None, "id"):
            run = Run(deployment, len(baskets), id_path=id_path)
            run.check(*run.manifests, baskets)
            run.instance.stop()
            seconds[id_path] = run.seconds
    print(
        f"--id-path: {len(baskets) / seconds['id']:,.0f} a second against "
        f"{len(baskets) / seconds[None]:,.0f}, which costs {1 - seconds[None] / seconds['id']:.0%} "
        "of the throughput"
    )


def scopes(broker, baskets):
    stores = max(len(baskets) // 1000, 1)
    records = [{"store": n % stores, "items": basket} for n, basket in enumerate(baskets)]
    with filled(broker, records) as deployment:
        run = Run(deployment, len(baskets), scope_path="store")
        for manifest in run.manifests[::50]:
            run.check(manifest, baskets[int(manifest.scope) :: stores])
        rows = sum(manifest.rows + manifest.rules for manifest in run.manifests)
        print(
            f"{stores:,} scopes: {len(baskets):,} baskets mined in {run.seconds:.1f} s, and all "
            f"published, in {rows:,} rows, after {run.seconds_to_snapshot:.1f} s; peak memory "
            f"{run.peak_gigabytes():.2f} GB"
        )


def freshness(broker, baskets, rate=10_000):
    """One input partition, so that a manifest's count says which records it shows."""
    baskets = baskets[: 60 * rate]
    values = [json.dumps(basket).encode() for basket in baskets]
    sent_at, shown_at = np.empty(len(values)), np.full(len(values), np.inf)
    with filled(broker, [], partitions=1) as deployment:
        run = deployment.serve(**DEFAULTS | {"snapshot_seconds": 1}).wait_until_ready()

        def watch():
            with Reader(deployment.settings) as reader:
                for manifest in reader.follow():
                    shown = shown_at[: manifest.transactions]
                    np.minimum(shown, time.perf_counter(), out=shown)
                    if manifest.transactions == len(values):
                        return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        began = time.perf_counter()
        for first in range(0, len(values), 100):
            # A record's wait starts when it is due, so a sender that falls behind hides nothing.
            sent_at[first : first + 100] = due = began + first / rate
            time.sleep(max(due - time.perf_counter(), 0))
            for value in values[first : first + 100]:
                deployment.producer.send(deployment.names.input, value, partition=0)
        run.wait_for(lambda: not watcher.is_alive(), "the last snapshot", PATIENCE)
        with Reader(deployment.settings) as reader:
            check(reader, *reader.manifests(), baskets)
    median, worst = np.percentile(shown_at - sent_at, [50, 99])
    print(
        f"freshness at {rate:,} a second for {len(values) / rate:.0f} s: median {median:.2f} s, "
        f"99th percentile {worst:.2f} s"
    )


def check(reader, manifest, baskets):
    rows = reader.itemsets(manifest)
    maximal = {frozenset(row.items): row.count for row in rows if row.is_maximal}
    assert manifest.transactions == len(baskets)
    assert {frozenset(row.items): row.count for row in rows} == pyfim(baskets, manifest.min_count)
    assert maximal == pyfim(baskets, manifest.min_count, "m")


PARTS = {part.__name__: part for part in (backlog, freshness, ids, scopes)}


def main(size=1_000_000, parts=PARTS):
    compile_kernels(lambda: None)
    baskets = resampled("retail", size)
    gc.freeze()
    for name in parts:
        with trial_broker() as broker:
            PARTS[name](broker, baskets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="baskets in each part")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    main(**vars(parser.parse_args()))
