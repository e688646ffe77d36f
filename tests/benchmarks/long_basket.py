"""An update with one long basket in the traffic, whose subsets cannot be listed, and without it."""

import random
from collections import Counter
from functools import partial
from statistics import fmean

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks.timing import each_update, interleaved, ratios, spread
from tests.benchmarks.workloads import check, in_batches, is_wanted, resampled

HISTORY, MEASURED = 500_000, 200_000
LENGTH = 35
GOAL = 5


def random_items(baskets):
    items = {item for each in baskets[:500] for item in each}
    return random.Random(1).sample(sorted(items), LENGTH)


def best_sellers(baskets):
    """Most other baskets share a part of these, and each such part is a closed set."""
    sales = Counter(item for each in baskets for item in each)
    return [item for item, _ in sales.most_common(LENGTH)]


CASES = {
    "random items of retail": ("retail", "0.1%", random_items),
    "best-sellers of retail": ("retail", "0.1%", best_sellers),
    "best-sellers of BMS-WebView-2": ("BMS-WebView-2", "0.2%", best_sellers),
}


def measure(case, name, support, choose):
    def follow(side):
        """Give the mean update after the history, and how many of them were stepped."""
        miner = Miner(support)
        for batch in in_batches(streams[side][:HISTORY]):
            miner.update(batch)
        updates = each_update(miner, streams[side][HISTORY:])
        seconds, stepped = zip(*((took, one.stepped) for took, one in updates), strict=True)
        snapshots[side] = miner.snapshot()
        return fmean(seconds), sum(stepped)

    plain = resampled(name, HISTORY + MEASURED)
    basket = choose(plain)
    mixed = [basket if row % 50 == 0 else each for row, each in enumerate(plain)]
    streams, snapshots = {"mixed": mixed, "plain": plain}, {}
    runs = interleaved(*(partial(follow, side) for side in streams), rounds=3)
    for side, baskets in streams.items():
        check(snapshots[side], baskets)
    (with_it, stepped), (without, _) = (zip(*side, strict=True) for side in runs)
    last = snapshots["mixed"]
    print(
        f"{LENGTH} {case} as every 50th basket, at {support}, {MEASURED:,} after {HISTORY:,}: "
        f"{len(last.closed):,} closed sets at count {last.maximal_min_count:,}, equal to PyFIM's\n"
        f"  an update {spread(with_it, 1e3)} ms, without them {spread(without, 1e3)} ms: "
        f"{spread(ratios(with_it, without), digits=1)} times (goal: at most {GOAL}); "
        f"{min(stepped)} of {MEASURED // 1000} updates stepped"
    )


def main():
    compile_kernels(lambda: None)
    for case in filter(is_wanted, CASES):
        measure(case, *CASES[case])


if __name__ == "__main__":
    main()
