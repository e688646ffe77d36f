"""With default settings on public data, both papers are at work and the output stays small."""

import random
from functools import cache

import pytest

from itemstream import Miner
from itemstream.mining.setcheck import relations
from itemstream.mining.setcheck.relations import Relation
from tests.mining.plain import Counts, top
from tests.support import datasets, oracle


@cache
def retail():
    return datasets.fimi("retail")[:8000]


@cache
def truth(transactions):
    least, frequent = top(retail()[:transactions])
    return least, frequent, oracle.closed(frequent), oracle.maximal(frequent)


def result(miner):
    snapshot = miner.snapshot()
    return snapshot.min_count, snapshot.frequent, snapshot.closed, snapshot.maximal


def first_wrong_result():
    """Give the number of transactions at which a new miner is first seen to be wrong, if it is."""
    miner = Miner()
    for stop in range(100, 1501, 100):
        assert miner.update(retail()[stop - 100 : stop]).stepped
        if result(miner) != truth(stop):
            return stop
    return None


def test_results_are_right_with_every_relations_action():
    assert first_wrong_result() is None


@pytest.mark.parametrize("relation", sorted(set(Relation) - {Relation.EMPTY}), ids=lambda r: r.name)
def test_results_go_wrong_without_the_action_of_any_one_relation(relation, monkeypatch):
    monkeypatch.setitem(relations.ACTIONS, relation, relations.SKIP)
    assert first_wrong_result()


def test_the_safety_number_saves_looks_in_small_batches_and_loses_nothing():
    rng, miner, works = random.Random(1), Miner(), []
    for stop in range(2000, 8001, 2000):
        while (start := miner.transactions) < stop:
            summary = miner.update(retail()[start : min(start + rng.randint(1, 10), stop)])
            assert summary.stepped
            works.append(summary.work)
        assert result(miner) == truth(stop)
    saved, looks = sum(each.looks_saved for each in works), sum(each.looks for each in works)
    assert saved + looks >= len(works)
    assert saved > len(works) / 10


def test_one_long_order_placed_again_and_again_adds_few_rows():
    baskets, order, miner = retail()[:5000], [f"part {number}" for number in range(17)], Miner()
    miner.update(baskets)
    for _ in range(20):  # It is frequent from the 17th time.
        assert miner.update([order]).stepped
        assert len((snapshot := miner.snapshot()).itemsets) <= 10 * 1000
    assert snapshot.maximal[frozenset(order)] == 20
    assert (snapshot.complete_to_size, snapshot.maximal_min_count) == (4, snapshot.min_count)

    closed = oracle.closed(Counts(baskets).frequent(10)) | {frozenset(order): 20}
    least = oracle.nth_count(closed, 1000)
    assert snapshot.closed == {each: count for each, count in closed.items() if count >= least}
    assert snapshot.frequent == Counts(baskets + [order] * 20).frequent(least, 4)


def test_a_miner_steps_again_after_a_burst_that_the_trie_could_not_hold():
    baskets, miner, rng = datasets.fimi("retail"), Miner(), random.Random(1)
    miner.update(baskets[:20_000])
    burst = [[f"x{item}" for item in range(40) if rng.random() > 0.05] for _ in range(365)]
    stepped = [miner.update(burst[start : start + 73]).stepped for start in range(0, 365, 73)]
    assert not all(stepped)
    miner.retract(range(20_001, 20_366))
    assert [miner.update([basket]).stepped for basket in baskets[20_000:20_040]][-1]
    again = Miner(deferred=True)
    again.update(baskets[:20_040])
    assert miner.snapshot().closed == again.snapshot().closed
