"""The frequent list, expanded from closed sets that the miner had no part in."""

import random
from collections import Counter

import numpy as np
import pytest

from itemstream.mining.answer import expand
from itemstream.mining.limits import Limits
from itemstream.mining.rows import ClosedSets, Family
from tests.mining.plain import ITEMS, rows_of
from tests.support import oracle


@pytest.mark.parametrize("top_k", [None, 1, 25])
@pytest.mark.parametrize("budget", [5, 60, 400, 250_000])
@pytest.mark.parametrize("seed", range(8))
def test_the_expansion_is_every_frequent_set_up_to_the_size_that_fits(seed, budget, top_k):
    rng = random.Random(seed)
    items, least = rng.sample(ITEMS, 11), rng.randint(1, 4)
    frequent = oracle.frequent([rng.sample(items, rng.randint(0, 9)) for _ in range(25)], least)
    closed, maximal = list(oracle.closed(frequent)), oracle.maximal(frequent)
    rng.shuffle(closed)
    rows = rows_of([rng.sample(sorted(each), len(each)) for each in closed])
    family = Family(rows, np.array([frequent[each] for each in closed]))
    given = ClosedSets(family, np.array([each in maximal for each in closed]), least)
    found = expand(given, Limits(budget, None, top_k))

    sizes, fits = Counter(map(len, frequent)), 0
    most = min(budget, sizes[1] + max(10 * top_k, 100)) if top_k else budget
    while sizes[fits + 1] and sum(sizes[size] for size in range(fits + 2)) <= most:
        fits += 1
    listed = found.frequent.named(ITEMS)
    assert listed == {each: count for each, count in frequent.items() if len(each) <= fits}
    assert min(found.to_size, max(sizes)) == fits
    assert found.frequent.sets.lengths.tolist() == sorted(map(len, listed))
    for (each, count), place in zip(listed.items(), found.closures, strict=True):
        assert (each <= closed[place], frequent[closed[place]]) == (True, count)
