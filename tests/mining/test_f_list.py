"""Changes are dated through whole blocks of steps, with replacements and a rising threshold."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.batch import Batch
from tests.support import oracle


def subsets(basket):
    return [frozenset(each) for size in range(1, 5) for each in combinations(basket, size)]


@pytest.mark.parametrize("seed", range(8))
def test_the_last_flip_of_each_set_and_its_count_then(seed):
    rng = random.Random(seed)
    support, replacing = rng.choice(["0.12", "0.25"]), rng.choice([0, 0.5])
    miner, live, counts, now = Miner(support), [], Counter(), {}
    for length in 2500, 1024, 63, 1025, 64:
        batch = [[item for item in "abcd" if rng.random() < 0.5] for _ in range(length)]
        first, expected, replaces = now, {}, []
        for number, basket in enumerate(batch, miner.last_number + 1):
            gone = live.pop(0) if live and rng.random() < replacing else (0, [])
            live.append((number, basket))
            replaces.append(gone[0])
            counts.update(subsets(basket))
            counts.subtract(subsets(gone[1]))
            least = oracle.min_count(len(live), support)
            before, now = now, oracle.maximal({s: n for s, n in counts.items() if n >= least})
            expected |= {each: (number, counts[each]) for each in before.keys() ^ now.keys()}
        summary = miner.apply(Batch.of(batch), np.array(replaces))
        assert summary.last_changed == {each: at for each, (at, _) in expected.items()}
        assert {each.items: (each.at, each.count) for each in summary.maximal_changes} == {
            each: expected[each] for each in first.keys() ^ now.keys()
        }
