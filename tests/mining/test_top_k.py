"""The top-k threshold in the cases that the random streams of test_properties.py seldom reach."""

import random
from itertools import combinations

import numpy as np
import pytest

from itemstream import Miner
from itemstream.errors import UsageError
from itemstream.mining.batch import Batch
from itemstream.mining.bulk import top_k as search
from tests.support import oracle
from tests.support.datasets import complete_journey, online_retail
from tests.support.streams import assert_exact, drifting_baskets

LONG = [*"abc", *(f"item {number}" for number in range(37))]


def maximal_of(closed):
    return {each: n for each, n in closed.items() if not any(each < other for other in closed)}


def by_intersection(baskets, top_k, floor):
    closed = oracle.closed_by_intersection(baskets)
    threshold = max(oracle.nth_count(closed, top_k), floor)
    return threshold, {each: count for each, count in closed.items() if count >= threshold}


def test_ties_are_kept_and_single_items_take_no_place():
    miner = Miner(min_count=1, top_k=2)
    miner.update(map(list, ["ab"] * 5 + ["cd", "ef", "gh"] * 3 + ["ij"] * 2 + ["z"] * 9))
    snapshot = miner.snapshot()
    assert snapshot.min_count == 3
    assert snapshot.closed.keys() == set(map(frozenset, ["ab", "cd", "ef", "gh", "z"]))


@pytest.mark.parametrize(
    ("given", "threshold"),
    [({}, 10), ({"min_count": 2}, 4), ({"min_count": 2, "min_support": "30%"}, 6)],
)
def test_the_threshold_stays_above_its_floors(given, threshold):
    miner = Miner(top_k=2, **given)
    miner.update(map(list, ["ab"] * 16 + ["cd"] * 4))
    assert miner.snapshot().min_count == threshold


@pytest.mark.parametrize("top_k", [0, -1, 1.5, True, "ten", 250_001])
def test_a_top_k_that_cannot_be_is_refused(top_k):
    with pytest.raises(UsageError, match=r"top.k"):
        Miner(top_k=top_k)


@pytest.mark.parametrize("seed", range(30))
def test_a_repeated_long_basket_takes_one_place(seed):
    rng = random.Random(seed)
    top_k, replacing = rng.choice([1, 3, 8, 15]), rng.choice([0, 0.5])
    miner, live, now = Miner(min_count=2, top_k=top_k, max_itemsets=1000), {}, {}
    baskets = iter(drifting_baskets(rng, 100, items=5))
    for _ in range(10):
        batch = [
            rng.choice([LONG, LONG, LONG[: rng.choice([20, 30])], *[next(baskets)] * 7])
            for _ in range(rng.choice([1, 3, 8]))
        ]
        dates, replaces = {}, []
        for number, basket in enumerate(batch, miner.last_number + 1):
            replaces.append(rng.choice(list(live)) if live and rng.random() < replacing else 0)
            live.pop(replaces[-1], None)
            live[number] = basket
            before, now = now, maximal_of(by_intersection(live.values(), top_k, 2)[1])
            dates |= dict.fromkeys(before.keys() ^ now.keys(), number)
        assert miner.apply(Batch.of(batch), np.array(replaces)).last_changed == dates
        if rng.random() < 0.3:
            gone = rng.sample(list(live), len(live) // rng.choice([2, 8]))
            live = {number: each for number, each in live.items() if number not in gone}
            miner.retract(gone)
        if rng.random() < 0.1:
            miner.defer()
        snapshot, (threshold, closed) = miner.snapshot(), by_intersection(live.values(), top_k, 2)
        now = maximal_of(closed)
        assert (snapshot.min_count, snapshot.closed, snapshot.maximal) == (threshold, closed, now)


def test_under_a_size_limit_a_long_baskets_subsets_tie():
    miner = Miner(min_count=2, top_k=5, max_size=6)
    miner.update([LONG] * 4 + [list("xy")] * 9 + [list("uv")] * 3)
    snapshot = miner.snapshot()
    assert (snapshot.min_count, snapshot.complete) == (4, False)
    assert snapshot.maximal_min_count > 4


@pytest.mark.parametrize("seed", range(40))
def test_the_search_alone_finds_the_threshold(seed):
    rng = random.Random(seed)
    baskets, miner = drifting_baskets(rng, 60), Miner(min_count=1)
    miner.update(baskets)
    top_k, floor, max_size = rng.choice([1, 3, 20]), rng.choice([1, 4]), rng.choice([None, 1, 2, 4])
    history = miner.recorded().history
    found = search.find_threshold(history, history.item_counts(), floor, top_k, max_size)
    assert found == oracle.threshold(baskets, None, floor, top_k, max_size)


@pytest.mark.parametrize("seed", range(30))
def test_a_misleading_sample_changes_no_result(seed, monkeypatch):
    monkeypatch.setattr(search, "_SAMPLES", [(4, 2), (12, 0)])
    rng = random.Random(seed)
    baskets, top_k = drifting_baskets(rng, 80), rng.choice([1, 5, 25])
    limits = {"max_itemsets": rng.choice([10, 40, 250_000])}
    miner = Miner(min_count=2, top_k=top_k, **limits)
    miner.defer()
    miner.update(baskets)
    least = oracle.threshold(baskets, None, 2, top_k)
    assert_exact(miner.snapshot(), baskets, least, top_k=top_k, **limits)


def test_a_first_batch_with_a_great_many_sets_is_mined_in_bulk_and_the_next_is_dated():
    dense = [list(each) for each in combinations("abcdefghijklmnopqrst", 18)]
    miner = Miner(top_k=190)
    first = miner.update(dense)
    assert miner.snapshot().min_count == 153
    assert {change.at for change in first.maximal_changes} == {None}
    second = miner.update([list("abc")])
    assert second.stepped


def test_a_young_scope_with_long_patterns_never_meets_its_floor():
    fim = pytest.importorskip("fim")
    baskets, miner = online_retail()[:1000], Miner(top_k=1000)
    miner.update(baskets)
    snapshot = miner.snapshot()
    found = fim.fpgrowth([*baskets, []], "c", -(snapshot.min_count - 1))
    closed = {frozenset(items): count for items, count in found}
    assert snapshot.min_count == oracle.nth_count(closed, 1000) > 10
    assert snapshot.closed == {each: n for each, n in closed.items() if n >= snapshot.min_count}


def test_a_year_of_groceries_finds_its_level():
    miner = Miner(top_k=1000)
    miner.defer()
    miner.update(basket for _, _, basket in complete_journey())
    snapshot = miner.snapshot()
    assert (snapshot.min_count, len(snapshot.frequent)) == (119, 3206)


def test_a_long_basket_that_keeps_pace_with_the_threshold_does_not_rebuild_the_trie():
    miner, batch = Miner(min_count=2, top_k=2, max_itemsets=1000), [LONG, list("xy"), list("xy")]
    miner.update(batch * 20)
    miner.update(batch)
    assert not any(miner.update(batch).rescanned for _ in range(10))
    assert miner.snapshot().complete_to_size == 1  # Its 780 pairs are more than are listed.
