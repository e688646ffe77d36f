"""Timing for ratios: both sides in turn, several times, with the median and the range."""

import gc
import statistics
import time

import numpy as np

from tests.benchmarks.workloads import fresh, in_batches

ROUNDS = 5


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def timed_updates(miner, baskets):
    return np.array([timed(miner.update, batch) for batch in map(fresh, in_batches(baskets))])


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
