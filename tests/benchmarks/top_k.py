"""What finding the threshold costs: the default against its final count, given as a support."""

import time
from fractions import Fraction
from functools import partial

import numpy as np

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.thresholds import DEFAULT_TOP_K
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks.timing import interleaved, ratios, spread
from tests.benchmarks.workloads import FLOOR, WINDOW, check, fresh, in_batches, journey, pushed_out
from tests.support import oracle
from tests.support.datasets import fimi, online_retail

STREAMS = {
    "Complete Journey by product": journey,
    "retail": partial(fimi, "retail"),
    "Online Retail": online_retail,
}
GOAL = 1.5


def from_empty(miner, batch):
    miner.update(batch)


def expiring(miner, batch):
    """As a window by time does."""
    miner.update(batch)
    if (over := miner.transactions - WINDOW) > 0:
        miner.retract(np.arange(1, over + 1) + miner.last_number - miner.transactions)


def replacing(miner, batch):
    """As `last:N` does. Its batches come encoded."""
    miner.apply(batch, pushed_out(miner, batch))


def in_bulk(miner, batch):
    miner.defer()
    miner.update(batch)


def follow(new_miner, take, baskets):
    """Give the processor's seconds for the whole stream, and the last snapshot."""
    miner, batches = new_miner(), map(Batch.of if take is replacing else fresh, in_batches(baskets))
    seconds = sum(spent(partial(take, miner, batch)) for batch in batches)
    return seconds + spent(miner.catch_up), miner.snapshot()


def spent(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(name, take, baskets):
    _, found = follow(Miner, take, baskets)
    check(found, baskets[-found.transactions :])
    assert oracle.nth_count(found.closed, DEFAULT_TOP_K) == found.min_count
    given = partial(Miner, Fraction(found.min_count, found.transactions), FLOOR)
    assert follow(given, take, baskets)[1].frequent == found.frequent
    sides = (lambda new=new: follow(new, take, baskets)[0] for new in (Miner, given))
    top, fixed = interleaved(*sides)
    print(
        f"{name}: a count of {found.min_count}, {len(found.frequent):,} frequent sets, equal to "
        f"PyFIM's\n  {spread(top)} s, and {spread(fixed)} s with the support given: "
        f"{spread(ratios(top, fixed))} times (goal: at most {GOAL})"
    )


def main():
    compile_kernels(lambda: None)
    for name, load in STREAMS.items():
        baskets = load()
        compare(name, from_empty, baskets)
        compare(f"{name}, in bulk", in_bulk, baskets)
        for take in (expiring, replacing) if len(baskets) > WINDOW else ():
            compare(f"{name}, a window of {WINDOW:,} by {take.__name__}", take, baskets)


if __name__ == "__main__":
    main()
