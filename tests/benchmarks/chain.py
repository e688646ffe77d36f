"""One instance's share of a large chain, for sizing: a day's history, and then a busy spell.

The chain sells 100,000,000 baskets a day over 5,000 stores, on the default twelve log partitions.
An argument scales the number of stores down, as in `python -m tests.benchmarks.chain 0.1`.
"""

import gc
import json
import sys
import threading
import time

import numpy as np

from itemstream.demo.broker import trial_broker
from itemstream.mining.warmup import compile_kernels
from itemstream.tools.reader import Reader
from tests.benchmarks.service import Run, filled
from tests.benchmarks.workloads import in_batches, resampled

STORES = 417
BASKETS_A_DAY = 20_000  # In each store.
RUSH = 4  # Times the mean rate.
RUSH_SECONDS = 120


def order(number, basket, stores):
    return {"store": number % stores, "items": basket}


def rush(deployment, run, baskets, first, stores):
    """Send the baskets from `first` on at an even pace, and give each one's wait for a snapshot."""
    numbers = np.arange(first, len(baskets))
    shown_at = np.full(len(baskets), np.inf)

    def watch():
        with Reader(run.kafka) as reader:
            for manifest in reader.follow():
                shown = shown_at[int(manifest.scope) :: stores][: manifest.transactions]
                np.minimum(shown, time.perf_counter(), out=shown)
                if np.isfinite(shown_at[-stores:]).all():
                    return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    due = time.perf_counter() + (numbers - first) * RUSH_SECONDS / len(numbers)
    for number, moment in zip(numbers.tolist(), due.tolist(), strict=True):
        time.sleep(max(moment - time.perf_counter(), 0))
        value = json.dumps(order(number, baskets[number], stores)).encode()
        deployment.producer.send(deployment.names.input, value, partition=0)
    run.wait_for(lambda: not watcher.is_alive())
    return shown_at[first:] - due


def spent(deployment, run):
    """Give the clock, the instance's processor time, and the bytes in its log and its output."""
    log = output = 0
    for topic in deployment.admin.describe_log_dirs()[0]["log_dirs"][0]["topics"]:
        size = sum(partition["partition_size"] for partition in topic["partitions"])
        if topic["name"] == f"{run.kafka.output_topic}.log":
            log += size
        elif topic["name"].startswith(run.kafka.output_topic) and ".log" not in topic["name"]:
            output += size
    processor = run.instance.metric("itemstream_process_cpu_seconds_total")
    return np.array([time.perf_counter(), processor, log, output])


def restore_seconds(run):
    run.instance.stop()
    began = time.perf_counter()
    run.instance.start()
    run.wait_for(lambda: run.instance.metric("itemstream_snapshots_total") >= len(run.manifests))
    assert "from the checkpoint" in run.instance.log
    return time.perf_counter() - began


def main(scale=1.0):
    compile_kernels(lambda: None)
    stores = round(STORES * scale)
    day = stores * BASKETS_A_DAY
    live = round(RUSH * day / 86_400 * RUSH_SECONDS)
    baskets = resampled("retail", day + live)
    gc.freeze()
    with trial_broker() as broker, filled(broker, [], partitions=1) as deployment:
        for numbers in in_batches(range(day), 20_000):
            deployment.send(order(number, baskets[number], stores) for number in numbers)
        run = Run(deployment, day, scope_path="store", log_partitions=1, checkpoint_seconds=86_400)
        print(f"{stores} stores, a day of {day:,} baskets as a backlog: {run.seconds:.0f} s")

        before = spent(deployment, run)
        waits = rush(deployment, run, baskets, day, stores)
        seconds, processor, log, output = spent(deployment, run) - before
        manifests = run.published(lambda found: sum(m.transactions for m in found) == len(baskets))
        for manifest in manifests[::40]:
            run.check(manifest, baskets[int(manifest.scope) :: stores])
        rows = np.mean([manifest.rows + manifest.rules for manifest in manifests])
        print(
            f"then {live / RUSH_SECONDS:.0f} a second for {RUSH_SECONDS} s, every 40th store equal "
            f"to PyFIM's: {processor / seconds:.2f} of a core, "
            f"peak memory {run.peak_gigabytes():.2f} GB\n"
            f"  wait for a snapshot: median {np.median(waits):.1f} s, "
            f"99th percentile {np.percentile(waits, 99):.1f} s\n"
            f"  log: {log / live:.0f} bytes a basket; output: "
            f"{output / seconds / 1e3:.0f} KB a second, in snapshots of {rows:.0f} rows"
        )
        print(f"restart to all snapshots: {restore_seconds(run):.0f} s")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
