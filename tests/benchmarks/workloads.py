"""Streams for the benchmarks, and the check of a result against PyFIM's."""

import random
import sys

import numpy as np

from tests.benchmarks.peers import pyfim
from tests.support import oracle
from tests.support.datasets import complete_journey, fimi

FLOOR = 10  # The least count, for streams from empty.
SUPPORTS = {"kosarak-first100k": "2%", "retail": "0.1%", "T10I4D100K": "0.1%"}
WINDOW = 50_000


def is_wanted(case):
    """`python -m tests.benchmarks.real_order window BMS` runs only the cases with both words."""
    return all(word in case for word in sys.argv[1:])


def journey(level="product_id"):
    return [basket for _, _, basket in complete_journey(level)]


def resampled(name, length, seed=1):
    return random.Random(seed).choices(fimi(name), k=length)


def fresh(baskets):
    """Copy baskets with new strings, not yet hashed, as a parser would hand them over."""
    return ["\t".join(basket).split("\t") if basket else [] for basket in baskets]


def in_batches(baskets, size=1000):
    return (baskets[start : start + size] for start in range(0, len(baskets), size))


def pushed_out(miner, batch):
    """Give the number of the basket that each of the batch replaces in the window, or 0."""
    return np.maximum(np.arange(1, len(batch) + 1) + miner.last_number - WINDOW, 0)


def check(snapshot, baskets):
    """Raise unless the snapshot is exact for what it states."""
    assert snapshot.transactions == len(baskets)
    frequent = pyfim(
        baskets, snapshot.min_count, max_size=snapshot.complete_to_size, method="eclat"
    )
    assert snapshot.frequent == frequent
    if snapshot.complete:
        assert snapshot.closed == oracle.closed(frequent)
        assert snapshot.maximal == oracle.maximal(frequent)
        return
    assert snapshot.closed == pyfim(baskets, snapshot.maximal_min_count, "c")
    assert snapshot.maximal == pyfim(baskets, snapshot.maximal_min_count, "m")
