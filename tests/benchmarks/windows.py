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
from dataclasses import replace
from pathlib import Path

import numpy as np

from itemstream.input.events import Events
from itemstream.log.codec import decode
from itemstream.log.entry import FOREVER, Expiry, LogEntry, Watermark
from itemstream.log.routing import pack
from itemstream.mining.batch import Batch
from itemstream.output.driver import Round, ViewDriver
from itemstream.output.reporter import Reporter
from itemstream.settings.views import ViewSettings
from itemstream.store.store import Store
from itemstream.views.view import View
from itemstream.views.warmup import compile_all
from tests.benchmarks.bounds import megabytes
from tests.benchmarks.lines import disk_megabytes
from tests.benchmarks.timing import timed
from tests.benchmarks.workloads import check, fresh, in_batches, resampled
from tests.support.datasets import complete_journey

PAIR = "1082185", "995242"  # Bananas and milk.


def events_of(baskets, scopes=None, ids=None):
    retracts = None if ids is None else np.zeros(len(ids), bool)
    zeros = np.zeros(len(baskets), np.int64)
    arrival = {"watermarks": zeros, "sources": zeros, "timestamps": ids and zeros}
    return Events(Batch.of(baskets), zeros, scopes, ids, retracts, **arrival)


class Live:
    """A store, and one view of it."""

    def __init__(self, folder, **settings):
        self.store = Store(directory=folder)
        self.view = View(ViewSettings(**settings), [self.store], directory=folder)
        self.driver = ViewDriver(self.view)
        self.driver.go_live()

    def take(self, *entries):
        for changes in self.store.apply(list(enumerate(entries, self.store.position))):
            self.driver.take(changes)

    def through_the_log(self, events):
        """Encode, decode and mine one batch. Give its size in the log."""
        values = [value for _, value in pack([LogEntry(events)], 1, 0, scoped=False)]
        self.take(*map(decode, values))
        return sum(map(len, values))

    def snapshot(self, scope="all"):
        return self.view.scopes[scope].current().held.miner.snapshot()


def sliding(scale, folder):
    size = int(100_000 * scale)
    baskets, mining = resampled("retail", 11 * size), {"min_support": "0.1%"}
    windowed, landmark = Live(folder, window=f"last:{size}", **mining), Live(None, **mining)
    gc.freeze()
    rows = []
    for window in in_batches(baskets, size):
        seconds = np.zeros(2)
        for batch in in_batches(window):
            for which, live in enumerate([windowed, landmark]):
                seconds[which] += timed(live.take, LogEntry(events_of(fresh(batch))))
        expiry = Expiry(0, kept_from=FOREVER, newest_kept=2 * size)
        seconds[0] += timed(windowed.take, LogEntry(deletion=expiry))
        rows.append(
            (*seconds, disk_megabytes("self"), megabytes("RssAnon"), len(windowed.store.table()))
        )
    check(windowed.snapshot(), baskets[-size:])
    check(landmark.snapshot(), baskets)
    *seconds, disk, memory, stored = np.array(rows[1:]).T  # The first window only fills.
    slid, kept = np.mean(seconds, axis=1) * 1e6 / size
    return (
        f"last:{size} of retail at 0.1%, equal to PyFIM's: {slid:.2f} ms for 1,000 baskets, "
        f"{slid / kept:.2f} times the landmark's {kept:.2f} ms\n"
        f"  after each of ten windows, open scratch files in MB: {disk.round(1).tolist()}\n"
        f"  baskets left in the store: {stored.astype(int).tolist()}\n"
        f"  the process's memory in MB, with input and landmark: {memory.astype(int).tolist()}"
    )


def ids(scale, folder):
    baskets, rng = resampled("retail", int(1_000_000 * scale)), random.Random(1)
    plain, keyed = (Live(where, min_support="1%") for where in (None, folder))
    seconds, log_bytes, newest = np.zeros(2), np.zeros(2), {}
    gc.freeze()
    for batch in in_batches(baskets, 20_000):
        keys = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in batch]
        keys[99::100] = keys[:-99:100]
        newest.update(zip(keys, batch, strict=True))
        for which, (live, column) in enumerate([(plain, None), (keyed, keys)]):
            events, start = events_of(batch, ids=column), time.perf_counter()
            log_bytes[which] += live.through_the_log(events)
            seconds[which] += time.perf_counter() - start
    check(plain.snapshot(), baskets)
    check(keyed.snapshot(), list(newest.values()))
    cost, size = seconds / len(baskets) * 1e6, log_bytes / len(baskets)
    return (
        f"{len(baskets):,} retail baskets at 1% through the log's format, equal to PyFIM's: "
        f"{cost[0]:.2f} µs and {size[0]:.0f} bytes each\n"
        f"  with UUIDs, 1% of them edits: {cost[1]:.2f} µs and {size[1]:.0f} bytes, and "
        f"{disk_megabytes('self') * 2**20 / len(newest):.0f} bytes of scratch files an id"
    )


def many_scopes(scale, folder):
    count = int(1_000 * scale)
    baskets, names = resampled("retail", 1_000 * count), [f"store-{n}" for n in range(count)]
    live = Live(folder)
    gc.freeze()
    start = time.perf_counter()
    for batch in in_batches(baskets, 50 * count):
        live.through_the_log(events_of(batch, names * 50))
    snapshots = list(map(live.snapshot, names))
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    for number in range(0, count, 10):
        check(snapshots[number], baskets[number::count])
    start = time.perf_counter()
    live.view = View(live.view.settings, [live.store], directory=folder)
    live.view.go_live()
    end = time.perf_counter()
    for number in range(0, count, 10):
        check(live.snapshot(names[number]), baskets[number::count])
    return (
        f"{count:,} scopes of 1,000 retail baskets with default settings, every tenth equal to "
        f"PyFIM's: {seconds:.1f} s, peak {peak:.0f} MB, {descriptors} open files\n"
        f"  a new view of them: {end - start:.1f} s to select and mine"
    )


def in_real_order(journey):
    """Give a thousand baskets to each entry, with the watermark at the last of them."""
    for batch in in_batches(journey):
        _, times, baskets = zip(*batch, strict=True)
        events = replace(events_of(baskets), times=np.array(times))
        yield LogEntry(events, (Watermark(0, 1, times[-1], False, times[-1]),))


def compared(window, journey, folder):
    """Time each batch's report beside a report of the same snapshot with no window before."""
    live = Live(folder, window=window)
    driver, alone = live.driver, Reporter("all", live.view.settings.mining)

    def report_alone():
        return alone.report(live.snapshot(), snapshot_id=1, ts=0)

    rows = []
    for entry in in_real_order(journey):
        _, mining = processor_ms(live.take, entry)
        drafts, reporting = processor_ms(list, driver.drafts("all", Round(0)))
        _, plain = processor_ms(report_alone)
        rows.append((mining, reporting, plain))
    mining, reporting, plain = np.mean(rows[len(rows) // 2 :], axis=0)

    report, timeline = drafts[-1].report, live.view.timeline("all")
    end, size = len(journey) - report.manifest.transactions, report.manifest.previous_transactions
    before = [set(basket) for *_, basket in journey[end - (size or 0) : end]]
    for row in list(report.itemsets)[::50] if size else ():
        assert row.previous_count == sum(one.issuperset(row.items) for one in before)
    days = list(timeline.periods("day"))[::-1]
    edges = np.array([days[0].start, *(day.end for day in days)])
    (counts, _), asking = processor_ms(sum, timeline.count_in_steps(PAIR, edges))
    times = [time for _, time, basket in journey if set(PAIR) <= set(basket)]
    assert counts.tolist() == np.histogram(times, edges - 0.5)[0].tolist()
    return (
        f"  {window}: {mining:.1f} ms to mine and {reporting:.1f} ms to report, "
        f"{(mining + reporting) / (mining + plain):.2f} times as long as without comparing; "
        f"{asking:.1f} ms for a pair's {len(days)} days"
    )


def processor_ms(work, *arguments):
    start = time.process_time()
    return work(*arguments), 1000 * (time.process_time() - start)


def the_past(scale, folder):
    journey = complete_journey()
    journey = journey[: int(len(journey) * scale)]
    gc.freeze()
    windows = (
        "landmark",
        "weekly",
        "monthly",
        f"last:{len(journey) // 5}",
        f"last:{int(60 * scale)}d",
    )
    lines = [compared(one, journey, Path(tempfile.mkdtemp(dir=folder))) for one in windows]
    heading = "Complete Journey with default thresholds, and a report for each 1,000 baskets:"
    return "\n".join([heading, *lines])


def run(benchmark, scale):
    compile_all(lambda: None)
    with tempfile.TemporaryDirectory() as folder:
        (state := Path(folder) / "state").mkdir()
        return benchmark(scale, state)


def main(scale=1.0):
    for benchmark in sliding, the_past, ids, many_scopes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(run, benchmark, scale).result())


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
