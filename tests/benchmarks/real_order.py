"""Public streams in their real order: from empty, and through a sliding window."""

from functools import partial

import numpy as np

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks import peers
from tests.benchmarks.timing import interleaved, ratios, spread, timed
from tests.benchmarks.workloads import FLOOR, WINDOW, check, fresh, in_batches, is_wanted, journey
from tests.support.datasets import fimi, online_retail

# Each has tens of thousands of frequent sets of 3 to 8 items.
DENSE = {
    "BMS-WebView-2": (partial(fimi, "BMS-WebView-2"), "0.1%"),
    "Complete Journey by category": (partial(journey, "product_category"), "0.4%"),
}
STREAMS = {
    "Complete Journey by product": (journey, "0.02%"),
    "retail": (partial(fimi, "retail"), "0.1%"),
    "Online Retail": (online_retail, "1%"),
    "kosarak, the first 100,000": (partial(fimi, "kosarak-first100k"), "0.2%"),
    "BMS-WebView-1": (partial(fimi, "BMS-WebView-1"), "0.1%"),
    "Complete Journey by product type": (partial(journey, "product_type"), "0.2%"),
    **DENSE,
}
WINDOWS = {
    "retail": (partial(fimi, "retail"), "0.1%"),
    "Complete Journey by product": (journey, "0.05%"),
    **DENSE,
}
MOST_RUNS, LEAST_SAVING = 3, 10


def from_empty(name, baskets, support):
    def follow():
        """Give the seconds for all updates, and for a snapshot in columns after each."""
        nonlocal miner
        miner, updating, reading = Miner(support, FLOOR), 0, 0
        for batch in map(fresh, in_batches(baskets)):
            updating += timed(miner.update, batch)
            reading += timed(lambda: miner.snapshot().columns())
        return updating, updating + reading

    miner = None
    follow()
    snapshot = miner.snapshot()
    check(snapshot, baskets)
    once = partial(peers.pyfim_once, baskets, snapshot.min_count, len(snapshot.frequent))
    runs, peer = interleaved(follow, once)
    updates, with_snapshots = zip(*runs, strict=True)
    print(
        f"{name} at {support}: {len(baskets):,} baskets, {len(snapshot.frequent):,} frequent sets, "
        f"equal to PyFIM's; {miner.stats().rescans} rescans\n"
        f"  {spread(updates)} s, PyFIM {spread(peer, digits=3)} s: "
        f"{spread(ratios(updates, peer), digits=1)} PyFIM runs (goal: at most {MOST_RUNS}), "
        f"{spread(ratios(with_snapshots, peer), digits=1)} with every snapshot"
    )


def window(name, baskets, support):
    baskets = baskets[: len(baskets) // 1000 * 1000]

    def slide():
        """Give the mean seconds to add 1,000 baskets to the full window and retract as many."""
        nonlocal miner
        miner, seconds = Miner(support, FLOOR), []
        for batch in map(fresh, in_batches(baskets)):
            took = timed(miner.update, batch)
            if miner.transactions > WINDOW:
                oldest = np.arange(1, 1001) + miner.last_number - miner.transactions
                seconds.append(took + timed(miner.retract, oldest))
        return np.mean(seconds)

    miner = None
    slide()
    snapshot = miner.snapshot()
    check(snapshot, baskets[-WINDOW:])
    peer, again = peers.fastest(baskets[-WINDOW:], snapshot.min_count, len(snapshot.frequent))
    updates, remines = interleaved(slide, again)
    print(
        f"{name} at {support}, a window of {WINDOW:,}: equal to PyFIM's\n"
        f"  an update {spread(updates, 1e3)} ms, {peer} {spread(remines, 1e3, 1)} ms: "
        f"{spread(ratios(remines, updates), digits=1)} times cheaper "
        f"(goal: at least {LEAST_SAVING})"
    )


def main():
    compile_kernels(lambda: None)
    for measure, streams in (from_empty, STREAMS), (window, WINDOWS):
        for name, (load, support) in streams.items():
            if is_wanted(f"{measure.__name__} {name}"):
                measure(name, load(), support)


if __name__ == "__main__":
    main()
