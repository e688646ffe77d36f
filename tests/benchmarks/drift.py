"""A stream that drifts for ten years: does a basket cost more, and does any update stall?"""

import random

import numpy as np

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks import peers
from tests.benchmarks.timing import interleaved, ratios, spread, timed_updates
from tests.benchmarks.workloads import FLOOR, check, journey

SUPPORT = "0.02%"


def drifting_years():
    """Complete Journey again and again, with a tenth of the products replaced each time."""
    year, rng = journey(), random.Random(1)
    products = sorted({item for basket in year for item in basket})
    names = dict(zip(products, products, strict=True))
    for number in range(10):
        yield [[names[item] for item in basket] for basket in year]
        names |= {item: f"{item}-{number}" for item in rng.sample(products, len(products) // 10)}


def main():
    compile_kernels(lambda: None)
    years = list(drifting_years())
    baskets = [basket for year in years for basket in year]

    def follow():
        """Give the mean update in the 78 batches either side of the first year's end, that in the
        last year, and the slowest of all."""
        nonlocal miner
        miner = Miner(SUPPORT, FLOOR)
        seconds = [timed_updates(miner, year) for year in years]
        early = np.concatenate([seconds[0][-78:], seconds[1][:78]])
        return early.mean(), seconds[-1].mean(), max(map(max, seconds)), seconds[-1].max()

    miner = None
    follow()
    snapshot = miner.snapshot()
    check(snapshot, baskets)
    peer, again = peers.fastest(baskets, snapshot.min_count, len(snapshot.frequent))
    runs, remines = interleaved(follow, again, rounds=3)
    early, late, slowest, slowest_late = zip(*runs, strict=True)
    print(
        f"{len(baskets):,} baskets at {SUPPORT}, equal to PyFIM's\n"
        f"  an update after a year {spread(early, 1e3)} ms, in the tenth {spread(late, 1e3)} ms: "
        f"{spread(ratios(late, early))} times\n"
        f"  mining it all again takes {peer} {spread(remines)} s\n"
        f"  the slowest update of all, {spread(slowest, 1e3, 0)} ms, is "
        f"{spread(ratios(remines, slowest), 1, 0)} times cheaper, and the tenth year's, "
        f"{spread(slowest_late, 1e3, 0)} ms, {spread(ratios(remines, slowest_late), 1, 0)} times"
    )


if __name__ == "__main__":
    main()
