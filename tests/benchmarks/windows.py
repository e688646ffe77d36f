"""What windows, ids and scopes cost, without Kafka. Each runs in a process of its own. Linux only.

An argument scales the streams down, as in `python -m tests.benchmarks.windows 0.1`.
"""

import gc
import multiprocessing
import random
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from itemstream.input.events import Events
from itemstream.log.codec import decode
from itemstream.log.entry import LogEntry
from itemstream.log.routing import pack
from itemstream.mining.batch import Batch
from itemstream.mining.warmup import compile_kernels
from itemstream.settings.views import ViewSettings
from itemstream.views import checkpoint
from itemstream.views.view import View
from tests.benchmarks.bounds import megabytes
from tests.benchmarks.workloads import check, fresh, in_batches, resampled


def events_of(baskets, scopes=None, ids=None):
    retracts = None if ids is None else np.zeros(len(ids), bool)
    zeros = np.zeros(len(baskets), np.int64)
    arrival = {"watermarks": zeros, "sources": zeros, "timestamps": ids and zeros}
    return Events(Batch.of(baskets), zeros, scopes, ids, retracts, **arrival)


def through_the_log(scopes, events):
    """Encode, decode and mine one batch. Give its size in the log."""
    values = [value for _, value in pack([LogEntry(events)], 1, scoped=False).parts]
    scopes.apply(list(enumerate(map(decode, values), scopes.position)))
    return sum(map(len, values))


def sliding(scale, folder):
    size = int(100_000 * scale)
    baskets, mining = resampled("retail", 11 * size), {"min_support": "0.1%"}
    windowed = View(ViewSettings(window=f"last:{size}", **mining), directory=folder)
    landmark, log_start = View(ViewSettings(**mining)), 0
    for scopes in windowed, landmark:
        scopes.go_live()
    gc.freeze()
    rows = []
    for window in in_batches(baskets, size):
        seconds = np.zeros(2)
        for batch in in_batches(window):
            for which, scopes in enumerate([windowed, landmark]):
                entry = LogEntry(events_of(fresh(batch)))
                start = time.perf_counter()
                scopes.apply([(scopes.position, entry)])
                seconds[which] += time.perf_counter() - start
        if trim := windowed.trim():
            log_start = trim.start
        disk = sum(file.stat().st_size for file in folder.iterdir()) / 2**20
        rows.append((*seconds, disk, megabytes("RssAnon"), windowed.position - log_start))
    check(windowed.scopes["all"].miner.snapshot(), baskets[-size:])
    check(landmark.scopes["all"].miner.snapshot(), baskets)
    *seconds, disk, memory, entries = np.array(rows[1:]).T  # The first window only fills.
    slid, kept = np.mean(seconds, axis=1) * 1e6 / size
    return (
        f"last:{size} of retail at 0.1%, equal to PyFIM's: {slid:.2f} ms for 1,000 baskets, "
        f"{slid / kept:.2f} times the landmark's {kept:.2f} ms\n"
        f"  after each of ten windows, history on disk in MB: {disk.round(1).tolist()}\n"
        f"  batches left in the log: {entries.astype(int).tolist()}\n"
        f"  the process's memory in MB, with input and landmark: {memory.astype(int).tolist()}"
    )


def ids(scale, folder):
    baskets, rng = resampled("retail", int(1_000_000 * scale)), random.Random(1)
    settings = ViewSettings(min_support="1%")
    plain, keyed = (View(settings, directory=folder) for _ in range(2))
    seconds, log_bytes, newest = np.zeros(2), np.zeros(2), {}
    for scopes in plain, keyed:
        scopes.go_live()
    gc.freeze()
    for batch in in_batches(baskets, 20_000):
        keys = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in batch]
        keys[99::100] = keys[:-99:100]
        newest.update(zip(keys, batch, strict=True))
        for which, (scopes, column) in enumerate([(plain, None), (keyed, keys)]):
            events, start = events_of(batch, ids=column), time.perf_counter()
            log_bytes[which] += through_the_log(scopes, events)
            seconds[which] += time.perf_counter() - start
    check(plain.scopes["all"].miner.snapshot(), baskets)
    check(keyed.scopes["all"].miner.snapshot(), list(newest.values()))
    cost, size = seconds / len(baskets) * 1e6, log_bytes / len(baskets)
    return (
        f"{len(baskets):,} retail baskets at 1% through the log's format, equal to PyFIM's: "
        f"{cost[0]:.2f} µs and {size[0]:.0f} bytes each\n"
        f"  with UUIDs, 1% of them edits: {cost[1]:.2f} µs and {size[1]:.0f} bytes, and "
        f"{keyed.ids.slots.nbytes / len(newest):.0f} bytes of index an id"
    )


def many_scopes(scale, folder):
    count = int(1_000 * scale)
    baskets, names = resampled("retail", 1_000 * count), [f"store-{n}" for n in range(count)]
    new = partial(View, ViewSettings(), directory=folder)
    scopes = new()
    scopes.go_live()
    gc.freeze()
    start = time.perf_counter()
    for batch in in_batches(baskets, 50 * count):
        through_the_log(scopes, events_of(batch, names * 50))
    snapshots = [scope.miner.snapshot() for scope in scopes.scopes.values()]
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    for number in range(0, count, 10):
        check(snapshots[number], baskets[number::count])
    start = time.perf_counter()
    checkpoint.save(scopes, folder / "checkpoint", "")
    middle = time.perf_counter()
    loaded = checkpoint.load(new, folder / "checkpoint", "", range(scopes.position + 1)).view
    loaded.go_live()
    end = time.perf_counter()
    for number in range(0, count, 10):
        check(loaded.scopes[names[number]].miner.snapshot(), baskets[number::count])
    return (
        f"{count:,} scopes of 1,000 retail baskets with default settings, every tenth equal to "
        f"PyFIM's: {seconds:.1f} s, peak {peak:.0f} MB, {descriptors} open files\n"
        f"  checkpoint: {middle - start:.1f} s to write, "
        f"{end - middle:.1f} s to load and mine"
    )


def run(benchmark, scale):
    compile_kernels(lambda: None)
    with tempfile.TemporaryDirectory() as folder:
        return benchmark(scale, Path(folder))


def main(scale=1.0):
    for benchmark in sliding, ids, many_scopes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(run, benchmark, scale).result())


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
