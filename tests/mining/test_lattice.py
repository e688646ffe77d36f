"""The lattice of long patterns: right after every transaction, and only thanks to each relation."""

import random
from itertools import combinations

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining import model
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Family
from itemstream.mining.setcheck import lattice as lattice_module
from itemstream.mining.setcheck import long_patterns
from itemstream.mining.setcheck.lattice import Lattice, Relation
from tests.mining.plain import counts_of, holders, rows_of
from tests.support import oracle
from tests.support.streams import assert_exact


def variations(rng, length, items=9):
    """Baskets that mostly vary a few long patterns, so that every relation comes up."""
    patterns = [rng.sample(range(items), rng.randint(7, 8)) for _ in range(2)]
    baskets = []
    for _ in range(length):
        if rng.random() < 0.02:
            patterns[rng.randrange(2)] = rng.sample(range(items), rng.randint(7, 8))
        basket = {item for item in rng.choice(patterns) if rng.random() > 0.015}
        baskets.append(sorted(basket | {item for item in range(items) if rng.random() < 0.03}))
    return baskets


@pytest.mark.parametrize("seed", range(40))
def test_every_covered_closure_is_a_linked_node_after_each_transaction(seed):
    rng = random.Random(seed)
    seen, lower, min_size = variations(rng, 20), rng.randint(1, 4), rng.randint(1, 4)
    covered = {each for each in oracle.frequent(seen, lower) if len(each) >= min_size}
    seeds = {s: n for s, n in oracle.closed(oracle.frequent(seen, lower)).items() if s in covered}
    family = Family(rows_of(seeds), np.array(list(seeds.values()), np.int64))
    lattice = Lattice(np.arange(9, dtype=np.int32), family, min_size)
    everything = [frozenset(each) for each in combinations(range(9), min_size + 1)]
    assert lattice.covers(rows_of(everything)).tolist() == [s in covered for s in everything]

    for basket in variations(rng, 15):
        seen.append(basket)
        lattice.insert(rows_of([basket]), 10_000)
        nodes = lattice.nodes()
        counts = counts_of(nodes)
        closures = {
            frozenset.intersection(*(frozenset(b) for b in seen if s <= set(b))) for s in covered
        }
        assert len(counts) == len(nodes)
        assert counts == {each: holders(seen, each) for each in closures & covered}
        best = [
            max((n for other, n in counts.items() if each < other), default=0) for each in counts
        ]
        assert nodes.best_superset.tolist() == best


def test_a_lattice_that_outgrows_its_limit_says_so():
    lattice = Lattice(np.arange(9, dtype=np.int32), Family(rows_of([range(9)]), np.array([1])), 1)
    assert lattice.insert(rows_of(list(combinations(range(9), 8))), 20) is None


def follow(seed, replacing=0.0):
    """Check each update of a stream too rich for its trie. Count those that only took steps."""
    rng = random.Random(seed)
    support, count = rng.choice([("0.25", None), ("0.15", 10), (None, 15)])
    names = [[str(item) for item in basket] for basket in variations(rng, 130)]
    miner, live = Miner(support, count, max_itemsets=170), dict(enumerate(names[:80], 1))
    miner.update(names[:80])

    def maximal():
        least = oracle.min_count(len(live), support, count)
        return oracle.maximal(oracle.frequent(live.values(), least))

    start, incremental, now = 80, 0, maximal()
    while start < len(names):
        batch, expected, replaces = names[start : start + rng.randint(1, 5)], {}, []
        first = now
        for number, basket in enumerate(batch, start + 1):
            replaces.append(rng.choice(list(live)) if rng.random() < replacing else 0)
            live.pop(replaces[-1], None)
            live[number] = basket
            before, now = now, maximal()
            for each in before.keys() ^ now.keys():
                expected[each] = number, holders(live.values(), each)
        long, start = miner._model._long, start + len(batch)
        summary = miner.apply(Batch.of(batch), np.array(replaces))
        least = oracle.min_count(len(live), support, count)
        assert_exact(miner.snapshot(), list(live.values()), least, 170)
        if summary.stepped:
            assert summary.last_changed == {each: at for each, (at, _) in expected.items()}
            assert {each.items: (each.at, each.count) for each in summary.maximal_changes} == {
                each: expected[each] for each in first.keys() ^ now.keys()
            }
        incremental += long is not None and long is miner._model._long and summary.stepped
    return incremental


@pytest.mark.parametrize("replacing", [0, 0.5])
@pytest.mark.parametrize("most_recent", [20, 16_000])
def test_partial_results_are_incremental_exact_and_dated(replacing, most_recent, monkeypatch):
    monkeypatch.setattr(long_patterns, "_MOST_RECENT", most_recent)
    assert sum(follow(seed, replacing) for seed in range(8)) > 30


@pytest.mark.parametrize("relation", Relation, ids=lambda each: each.name)
def test_results_go_wrong_without_the_action_of_any_one_relation(relation, monkeypatch):
    """A node is counted or intersected by the first four. With the last, the transaction waits."""
    if relation == Relation.EMPTY:
        monkeypatch.setattr(
            long_patterns, "_NOT_WITHIN", (Relation.SUPERSET, Relation.INTERSECTION)
        )
    else:
        relate = lattice_module.relation

        def without(*sizes):
            return Relation.EMPTY if relate(*sizes) == relation else relate(*sizes)

        monkeypatch.setattr(lattice_module, "relation", without)
        monkeypatch.setattr(lattice_module, "_step", lattice_module._step.py_func)
    with pytest.raises(AssertionError):
        follow_each_relation()


@pytest.mark.parametrize("is_compiled", [True, False])
def test_results_are_right_with_all_five_relations(is_compiled, monkeypatch):
    if not is_compiled:
        monkeypatch.setattr(lattice_module, "_step", lattice_module._step.py_func)
    follow_each_relation()


def follow_each_relation():
    # The pairs of uvw are frequent, and so in the lattice's items, but the three never met.
    seen = [list(word) for word in ["abcdef"] * 20 + ["uv", "vw", "uw", "uvx", "uvy"] * 20]
    seen += [list(word) for word in ["uwx", "vwy"] * 20]
    miner = Miner(min_count=20, max_itemsets=70)
    miner.defer()
    miner.update(seen)
    miner.catch_up()
    for word in ["abcdef", "abcdef", "abcdefu", "abcde", "abcdu", *["uvw"] * 20]:
        seen.append(list(word))
        miner.update([list(word)])
        assert_exact(miner.snapshot(), seen, 20, 70)


def test_a_long_basket_in_the_traffic_needs_no_history(monkeypatch):
    rng, bot = random.Random(1), list(range(100, 135))
    baskets = [bot if row % 10 == 0 else rng.sample(range(90, 140), 5) for row in range(3000)]
    miner = Miner("5%", max_itemsets=10_000)
    miner.update(baskets[:2000])
    miner.update(baskets[2000:2010])
    monkeypatch.delattr(model, "mine_closed")
    monkeypatch.delattr(long_patterns.LongPatterns, "seed")
    for start in range(2010, 3000, 90):
        assert miner.update(baskets[start : start + 90]).stepped
    snapshot = miner.snapshot()
    assert (snapshot.complete_to_size, snapshot.maximal[frozenset(map(str, bot))]) == (3, 300)
