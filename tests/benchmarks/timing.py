"""Timing for ratios: both sides in turn, several times, with the median and the range."""

import gc
import statistics
import time
from functools import partial

import numpy as np

from itemstream.mining.batch import Batch
from tests.benchmarks.workloads import fresh, in_batches, pushed_out

ROUNDS = 5


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def each_update(miner, baskets, size=1000, replacing=False):
    """Yield each update's seconds and summary. Baskets that replace others come encoded."""
    for batch in map(fresh, in_batches(baskets, size)):
        if replacing:
            update = partial(miner.apply, Batch.of(batch), pushed_out(miner, batch))
        else:
            update = partial(miner.update, batch)
        start = time.perf_counter()
        summary = update()
        yield time.perf_counter() - start, summary


def timed_updates(miner, baskets, size=1000, replacing=False):
    return np.array([seconds for seconds, _ in each_update(miner, baskets, size, replacing)])


def interleaved(*sides, rounds=ROUNDS):
    """Call the sides in turn, round after round. Give each one's results."""
    gc.collect()
    gc.freeze()  # The benchmark's own data is not the collector's work.
    return list(zip(*([side() for side in sides] for _ in range(rounds)), strict=True))


def ratios(above, below):
    return [one / other for one, other in zip(above, below, strict=True)]


def spread(values, scale=1, digits=2):
    low, middle, high = (scale * pick(values) for pick in (min, statistics.median, max))
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
