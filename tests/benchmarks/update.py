"""What an update costs: a small one against a large one, and a large one against mining again."""

from functools import partial
from itertools import product

import numpy as np

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks import peers
from tests.benchmarks.timing import interleaved, ratios, spread, timed_updates
from tests.benchmarks.workloads import FLOOR, SUPPORTS, WINDOW, check, is_wanted, journey, resampled
from tests.support.datasets import fimi

HISTORY = 900_000
IN_ORDER = {
    "retail": (partial(fimi, "retail"), "0.1%"),
    "Complete Journey by product": (journey, "0.05%"),
}
TAIL = 10_000
GOAL = 15


def small_updates(case, baskets, new_miner, replacing):
    """Every size takes the same last baskets, so that each pays for the rescans that they cause."""

    def follow(size):
        miner = new_miner()
        timed_updates(miner, baskets[:-TAIL], replacing=replacing)
        mean = timed_updates(miner, baskets[-TAIL:], size, replacing).mean()
        snapshots[size] = miner.snapshot()
        return mean

    snapshots = {}
    follow(1000)
    ones, tens, thousands = interleaved(*(partial(follow, n) for n in (1, 10, 1000)), rounds=3)
    for snapshot in snapshots.values():
        check(snapshot, baskets[-WINDOW:] if replacing else baskets)
        assert snapshot.min_count == snapshots[1000].min_count
    shares = [seconds / 1000 for seconds in thousands]
    print(
        f"{case}: the last {TAIL:,} baskets in order, equal to PyFIM's\n"
        f"  a basket's share of an update of 1,000: {spread(shares, 1e6)} µs\n"
        f"  an update of one {spread(ones, 1e6, 0)} µs: "
        f"{spread(ratios(ones, shares), digits=1)} shares (goal: at most {GOAL})\n"
        f"  an update of ten {spread(tens, 1e6, 0)} µs: "
        f"{spread(ratios(tens, shares), 1 / 10, 1)} shares for each basket"
    )


def against_mining_again(name, support):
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
    for name, (load, support) in IN_ORDER.items():
        miners = {"the default top-k": Miner, support: partial(Miner, support, FLOOR)}
        for (threshold, new_miner), replacing in product(miners.items(), (False, True)):
            how = f"replacing the oldest of {WINDOW:,}" if replacing else "adding"
            if is_wanted(case := f"{name} at {threshold}, {how}"):
                small_updates(case, load(), new_miner, replacing)
    for name, support in SUPPORTS.items():
        if is_wanted(f"resampled {name}"):
            against_mining_again(name, support)


if __name__ == "__main__":
    main()
