"""Resampled streams: an update against mining again, and a whole stream against one batch run."""

from functools import partial

import numpy as np

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks import peers
from tests.benchmarks.timing import interleaved, ratios, spread, timed_updates
from tests.benchmarks.workloads import SUPPORTS, check, resampled

HISTORY = 900_000


def measure(name, support):
    baskets = resampled(name, HISTORY + 100_000)

    def follow():
        nonlocal earlier, miner
        miner = Miner(support)
        before = timed_updates(miner, baskets[:HISTORY])
        earlier = miner.snapshot()
        after = timed_updates(miner, baskets[HISTORY:])
        return after.mean(), np.percentile(after, 99), before.sum() + after.sum()

    earlier = miner = None
    follow()
    snapshot = miner.snapshot()
    check(snapshot, baskets)
    peer, again = peers.fastest(baskets[:HISTORY], earlier.min_count, len(earlier.frequent), True)
    once = partial(peers.pyfim_once, baskets, snapshot.min_count, len(snapshot.frequent))
    runs, remines, whole = interleaved(follow, again, once, rounds=3)
    means, slowest, totals = zip(*runs, strict=True)
    print(
        f"{name} at {support}: {len(snapshot.frequent):,} frequent sets, equal to PyFIM's\n"
        f"  update: mean {spread(means, 1e3)} ms, 99th percentile {spread(slowest, 1e3)} ms; "
        f"{peer} {spread(remines, 1e3, 0)} ms: "
        f"{spread(ratios(remines, means), 1, 0)} times cheaper\n"
        f"  from empty: {spread(totals)} s with {miner.stats().rescans} rescans, "
        f"{spread(ratios(totals, whole))} PyFIM runs"
    )


def main():
    compile_kernels(lambda: None)
    for name, support in SUPPORTS.items():
        measure(name, support)


if __name__ == "__main__":
    main()
