"""The lattice is right after every transaction, in the middle of a large batch too."""

import random

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.setcheck.lattice import Lattice, Steps
from tests.support import oracle
from tests.support.streams import drifting_baskets


@pytest.mark.parametrize("seed", range(80))
def test_closed_and_maximal_sets_are_exact_at_every_step(seed, monkeypatch):
    rng = random.Random(seed)
    support, count = rng.choice([("0.1", None), ("0.3", None), ("0.6", 2), (None, 3)])
    miner, baskets = Miner(support, count), drifting_baskets(rng, 60)
    take, checked = Lattice.take, []

    def take_and_look(lattice, steps):
        for step in range(len(steps.arriving)):
            row, one = steps.arriving.span(step, step + 1), slice(step, step + 1)
            number = steps.first_number + step
            flips = take(lattice, Steps(row, row, steps.replaces[one], number, steps.rises[one]))
            frequent = oracle.frequent(baskets[:number], oracle.min_count(number, support, count))
            nodes = np.flatnonzero(lattice.is_closed & lattice.is_frequent)
            names = miner._catalogue.names
            assert lattice.trie.family(nodes, lattice.support).named(names) == oracle.closed(
                frequent
            )
            assert lattice.maximal().named(names) == oracle.maximal(frequent)
            checked.append(number)
        return flips

    monkeypatch.setattr(Lattice, "take", take_and_look)
    cut = rng.randrange(30)
    miner.update(baskets[:cut])
    miner.update(baskets[cut:])
    assert checked == list(range(1, 61))
