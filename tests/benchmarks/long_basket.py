"""An update with one long basket in the traffic, whose subsets cannot be listed, and without it."""

import random
from functools import partial

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks.timing import interleaved, ratios, spread, timed_updates
from tests.benchmarks.workloads import check, in_batches, resampled

HISTORY, MEASURED = 500_000, 200_000


def follow(baskets):
    """Give the mean update after the history, and the last snapshot."""
    miner = Miner("0.1%")
    for batch in in_batches(baskets[:HISTORY]):
        miner.update(batch)
    return timed_updates(miner, baskets[HISTORY:]).mean(), miner.snapshot()


def main():
    compile_kernels(lambda: None)
    plain = resampled("retail", HISTORY + MEASURED)
    basket = random.Random(1).sample(sorted({item for each in plain[:500] for item in each}), 35)
    mixed = [basket if row % 50 == 0 else each for row, each in enumerate(plain)]
    runs = interleaved(partial(follow, mixed), partial(follow, plain), rounds=3)
    for (_, snapshot), baskets in (runs[0][0], mixed), (runs[1][0], plain):
        check(snapshot, baskets)
    with_it, without = ([seconds for seconds, _ in side] for side in runs)
    print(
        f"retail at 0.1%, {MEASURED:,} baskets after {HISTORY:,}, equal to PyFIM's\n"
        f"  an update with a 35-item basket as 2% of traffic {spread(with_it, 1e3)} ms, "
        f"without {spread(without, 1e3)} ms: {spread(ratios(with_it, without), digits=1)} times"
    )


if __name__ == "__main__":
    main()
