"""Growth and hard streams: time and memory, each stream in a process of its own. Linux only."""

import multiprocessing
import random
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks.timing import spread, timed
from tests.benchmarks.workloads import check, in_batches
from tests.support.datasets import fimi, online_retail


def megabytes(field, process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def retail_with_a_bot():
    baskets = fimi("retail")
    bot = random.Random(1).sample(sorted({item for each in baskets[:500] for item in each}), 40)
    return [each for nine in in_batches(baskets, 9) for each in (*nine, bot)]


def many_items():
    """Each basket also holds ten items that no other does."""
    baskets = fimi("retail") + fimi("retail")[:11_838]
    return [[*each, *(f"{row}-{n}" for n in range(10))] for row, each in enumerate(baskets)]


def with_a_long_basket():
    return [[str(item) for item in range(5000)], *fimi("retail")]


def overlapping_records():
    """Each of the 100 is the one before it, moved on by 70 of its 7,000 items."""
    return [[str(70 * row + item) for item in range(7000)] for row in range(100)]


# Each is (stream, settings, batch size).
HARD = {
    "Online Retail in order at 1%": (online_retail, {"min_support": "1%"}, 100),
    "BMS-WebView-1 at count 30": (lambda: fimi("BMS-WebView-1"), {"min_count": 30}, 1000),
    "retail with a 40-item bot at 0.1%": (retail_with_a_bot, {"min_support": "0.1%"}, 1000),
    "mushroom at 20%": (lambda: fimi("mushroom"), {"min_support": "20%"}, 1000),
    "chess at 70%": (lambda: fimi("chess"), {"min_support": "70%"}, 1000),
    "retail, then kosarak, at 0.1%": (
        lambda: fimi("retail") + fimi("kosarak-first100k")[:88_162],
        {"min_support": "0.1%"},
        1000,
    ),
    "1,000,000 distinct items at 0.1%": (many_items, {"min_support": "0.1%"}, 1000),
    "a 5,000-item basket, then retail, at 0.1%": (
        with_a_long_basket,
        {"min_support": "0.1%"},
        1000,
    ),
    "100 overlapping records of 7,000 items": (overlapping_records, {}, 1000),
}


def hard_stream(name):
    load, settings, batch_size = HARD[name]
    baskets, miner = load(), Miner(**settings)
    start = time.perf_counter()
    summaries = [miner.update(batch).stepped for batch in in_batches(baskets, batch_size)]
    snapshot = miner.snapshot()
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    check(snapshot, baskets)
    extent = "complete" if snapshot.complete else f"complete to size {snapshot.complete_to_size}"
    return (
        f"{name}: {seconds:.1f} s, peak {peak:.0f} MB, {sum(summaries)} of {len(summaries)} "
        f"batches stepped; {len(snapshot.frequent):,} frequent ({extent}), "
        f"{len(snapshot.maximal):,} maximal at count {snapshot.maximal_min_count}, equal to PyFIM's"
    )


def rare_pair(snapshot, source, seen):
    """Time the count of the last two items of the last basket of the source, five times."""
    pair = set(source[-1][-2:])
    assert snapshot.count(pair) == sum(map(pair.issubset, seen)) > 0
    return [timed(snapshot.count, pair) for _ in range(5)]


def growth():
    source, rng, miner = fimi("retail"), random.Random(1), Miner("0.1%")
    seen, costs, peak = [], [], 0
    for _ in range(10_000):
        batch = rng.choices(source, k=1000)
        seen += batch
        start = time.perf_counter()
        miner.update(batch)
        costs.append((time.perf_counter() - start) * 1e3)
        peak = max(peak, megabytes("RssAnon"))
    snapshot = miner.snapshot()
    check(snapshot, seen)
    counting = rare_pair(snapshot, source, seen)
    early, late = sum(costs[500:1500]) / 1000, sum(costs[9000:]) / 1000
    return (
        f"retail at 0.1%, 10,000,000 resampled: {early:.2f} us a transaction around the first "
        f"million, {late:.2f} in the tenth ({late / early:.2f} times); anonymous memory at most "
        f"{peak:.0f} MB, the benchmark's own data included; "
        f"{miner.stats().history_bytes / sum(map(len, seen)):.2f} bytes on disk an item bought; "
        f"counting a rare pair takes {spread(counting, 1e3, 1)} ms"
    )


def _warm(measure, *arguments):
    compile_kernels(lambda: None)
    return measure(*arguments)


def main():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in HARD:
            print(pool.submit(_warm, hard_stream, name).result(), flush=True)
        print(pool.submit(_warm, growth).result())


if __name__ == "__main__":
    main()
