"""The lattice beside plain Python's closed sets, and streams of long patterns."""

import random
from itertools import combinations

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining import model
from itemstream.mining.batch import Batch
from tests.mining.insides import LatticeView, assert_sound
from tests.mining.plain import holders
from tests.support import oracle
from tests.support.streams import assert_exact, drifting_baskets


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


def only_in(one, other):
    """Count the nodes that the other lattice lacks for a reason other than its level."""
    return sum(each not in other.counts and n > other.level for each, n in one.counts.items())


@pytest.mark.parametrize("settings", [{}, {"top_k": 6}], ids=["given", "top_k"])
def test_the_nodes_are_the_closed_sets_through_splits_and_merges(settings):
    splits = merges = 0
    for seed in range(12):
        rng = random.Random(seed)
        miner, live = Miner(min_count=rng.randint(1, 3), **settings), {}
        stream = variations(rng, 40, 8) if seed % 2 else drifting_baskets(rng, 40)
        before = LatticeView(miner)
        for number, basket in enumerate(stream, 1):
            live[number] = [str(item) for item in basket]
            miner.update([basket])
            now = assert_sound(miner, live.values())
            splits += only_in(now, before)
            if rng.random() < 0.4:
                del live[gone := rng.choice(list(live))]
                miner.retract([gone])
                before, now = now, assert_sound(miner, live.values())
                merges += only_in(before, now)
            before = now
    assert min(splits, merges) > 20


@pytest.mark.parametrize("top_k", [None, 4])
def test_the_lattice_stays_sound_while_small_batches_slide_a_window(top_k):
    for seed in range(150):
        rng = random.Random(seed)
        threshold = rng.choice([{"min_count": 3}, {"min_support": 0.2, "min_count": 1}])
        miner, span = Miner(**threshold, top_k=top_k), rng.choice([5, 12, 25])
        stream, done = drifting_baskets(rng, 60, items=6), 0
        while batch := stream[done : done + rng.randint(1, 8)]:
            numbers, done = np.arange(len(batch)) + done + 1, done + len(batch)
            miner.apply(Batch.of(batch), np.maximum(numbers - span, 0))
            assert_sound(miner, stream[max(done - span, 0) : done])


@pytest.mark.parametrize("way", ["entering", "splitting", "merging", "restoring"])
def test_a_node_with_more_children_than_a_word_has_bits(way):
    whole = [str(item) for item in range(18)]
    parts = [list(pair) for pair in combinations(whole, 2)] * 2  # 153 children.
    lasts = {"splitting": [[*whole, "x"]] * 2 + [whole], "merging": [[*whole, "x"]] * 2 + [whole]}
    live = parts + lasts.get(way, [whole] * 2)
    miner = Miner(min_count=2, deferred=way == "restoring")
    for basket in live:
        miner.update([basket])
    if way == "merging":
        miner.retract([len(live)])
        whole = live[-2]
        live.pop()
    miner.catch_up()
    lattice = LatticeView(miner)
    assert lattice.counts == {s: n for s, n in oracle.closed_by_intersection(live).items() if n > 1}
    assert lattice.children[frozenset(whole)] >= set(map(frozenset, parts))
    lattice.assert_linked()


def follow(seed, replacing=0.0):
    """Check a stream with more frequent sets than its budget. Count the stepped updates."""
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
        start += len(batch)
        summary = miner.apply(Batch.of(batch), np.array(replaces))
        least = oracle.min_count(len(live), support, count)
        assert_exact(miner.snapshot(), list(live.values()), least, 170)
        if summary.stepped:
            assert summary.last_changed == {each: at for each, (at, _) in expected.items()}
            assert {each.items: (each.at, each.count) for each in summary.maximal_changes} == {
                each: expected[each] for each in first.keys() ^ now.keys()
            }
        incremental += summary.stepped and not miner.snapshot().complete
    return incremental


@pytest.mark.parametrize("replacing", [0, 0.5])
def test_partial_results_are_incremental_exact_and_dated(replacing):
    assert sum(follow(seed, replacing) for seed in range(8)) > 30


@pytest.mark.parametrize("budget", [10_000, 250_000])
def test_a_long_basket_in_the_traffic_is_never_mined_in_bulk(budget, monkeypatch):
    rng, bot = random.Random(1), list(range(100, 135))
    baskets = [bot if row % 10 == 0 else rng.sample(range(90, 140), 5) for row in range(3000)]
    miner = Miner("5%", max_itemsets=budget)
    miner.update(baskets[:2000])
    miner.update(baskets[2000:2010])
    monkeypatch.delattr(model, "mine_closed")
    monkeypatch.delattr(model, "Incremental")
    for start in range(2010, 3000, 90):
        assert miner.update(baskets[start : start + 90]).stepped
    snapshot = miner.snapshot()
    assert snapshot.maximal[frozenset(map(str, bot))] == 300
    assert snapshot.complete_to_size == (3 if budget == 10_000 else 4)
