"""The trie beside plain Python's generators, leaves and negative border."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.history import segments
from itemstream.mining.history.files import SegmentFile
from itemstream.mining.limits import Limits
from itemstream.mining.prefut import updater
from itemstream.mining.prefut.updater import PreFut
from tests.mining.insides import TrieView, assert_sound
from tests.mining.plain import skewed_lists


@pytest.fixture(params=[False, True], ids=["triangle", "partly hashed"])
def is_hashed(request, monkeypatch):
    if request.param:  # The triangle has room for 11 ranks.
        monkeypatch.setattr(updater, "isqrt", lambda _: 12)
    return request.param


@pytest.mark.parametrize("max_size", [None, 1, 3])
@pytest.mark.parametrize("seed", range(6))
def test_promotions_and_removals_leave_the_trie_sound(seed, max_size, is_hashed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 200)
    monkeypatch.setattr(updater, "_MOST_HELD", rng.choice([0, 10_000]))
    monkeypatch.setattr(updater, "_LOOKED_UP", rng.choice([10, 10_000]))
    lower, top_k = rng.choice([None, "0.01"]), [None, 40][seed % 2]
    miner = Miner("2%", 3, top_k=top_k, lower_support=lower, max_size=max_size)
    live, stream, hashed = {}, iter(skewed_lists(600)), 0
    for turn in range(12):
        for size in rng.choice([[50], [1] * 10 + [10] * 4]):
            # The items' popularity drifts.
            batch = [[str((item + turn) % 40) for item in next(stream)] for _ in range(size)]
            live |= dict(enumerate(batch, miner.last_number + 1))
            miner.update(batch)
        gone = rng.sample(list(live), rng.choice([0, 10, len(live) // 2]))
        live = {number: each for number, each in live.items() if number not in gone}
        miner.retract(gone)
        assert_sound(miner, live.values(), max_size)
        hashed += TrieView(miner).hashed_pairs
    assert bool(hashed) == (is_hashed and max_size != 1)


@pytest.mark.parametrize("seed", range(5))
def test_while_nothing_leaves_only_generators_are_extended(seed):
    rng, miner, seen = random.Random(seed), Miner(min_count=3), []
    kits, leaves = ["ab", "cde", "f", "g", "hi", "j"], []
    for turn in range(60):
        basket = [item for kit in rng.sample(kits, 3) for item in kit if rng.random() > turn / 400]
        seen.append(basket)
        miner.update([basket])
        assert_sound(miner, seen)
        trie = TrieView(miner)
        assert trie.extended == {
            each
            for each, count in trie.counts.items()
            if all(trie.counts.get(each - {item}) != count for item in each)
        }
        leaves += trie.witnesses
    assert trie.extended & set(leaves)


@pytest.mark.parametrize("items_go", [False, True], ids=["same items", "items go"])
@pytest.mark.parametrize("top_k", [None, 150])
def test_evictions_leave_the_trie_and_the_lattice_sound(items_go, top_k, is_hashed, monkeypatch):
    evictions, evict = [], PreFut.evict

    def noting(prefut, *arguments):
        before, new_ranks = prefut.state(), evict(prefut, *arguments)
        if new_ranks is not None:
            assert prefut.state().nodes < before.nodes
            evictions.append(prefut.state().ranks < before.ranks)
        return new_ranks

    monkeypatch.setattr(PreFut, "evict", noting)
    rng, miner, seen, window = random.Random(1), Miner(min_count=6, top_k=top_k), [], 300
    for era in range(6):
        names = [str(item + 20 * era * items_go) for item in range(30)]
        patterns = [rng.sample(names, 6) for _ in range(10)]
        for _ in range(12):
            batch = [[*rng.sample(rng.choice(patterns), 4), rng.choice(names)] for _ in range(25)]
            replaces = np.maximum(np.arange(1, 26) + len(seen) - window, 0)
            seen, earlier = seen + batch, len(evictions)
            assert miner.apply(Batch.of(batch), replaces).stepped
            if len(evictions) > earlier:
                assert_sound(miner, seen[-window:])
        assert_sound(miner, seen[-window:])
    assert Counter(evictions)[items_go] >= 2


def test_a_falling_threshold_lists_the_pairs_that_it_now_needs(is_hashed):
    pairs = [list(pair) for pair in combinations("abcdefghijklmnop", 2)]
    live = [pair for place, pair in enumerate(pairs) for _ in range(place % 9 + 4)]
    miner, levels = Miner("1%", deferred=True), []
    miner.update(live := live + [["z"]] * 2000)
    miner.catch_up()
    assert not TrieView(miner).border
    for _ in range(5):
        miner.retract(range(len(live) - 399, len(live) + 1))
        del live[-400:]
        assert_sound(miner, live)
        levels.append(miner._model.incremental.prefut.state().pair_level)
    assert levels[0] > 12 > levels[-1]
    assert bool(TrieView(miner).hashed_pairs) == is_hashed
    assert miner.snapshot().frequent[frozenset(pairs[116])] == 12


@pytest.mark.parametrize("min_count", [5, 65_535, 100_000, 140_001])
@pytest.mark.parametrize("in_bulk", [False, True])
def test_a_pair_count_is_exact_past_the_16_bits_of_its_cell(min_count, in_bulk, monkeypatch):
    for ranks in 2, 100:  # Hashed, then in the triangle.
        monkeypatch.setattr(updater, "isqrt", lambda _, ranks=ranks: ranks)
        miner = Miner(min_count=min_count, deferred=in_bulk)
        miner.update([["a", "b"]] * 140_000 + [["a"], ["b"]])
        miner.catch_up()
        miner.update([["a", "b"]])
        assert miner.snapshot().maximal == {frozenset("ab"): 140_001}
        assert (ranks == 2) <= bool(TrieView(miner).hashed_pairs)


def test_more_pairs_than_the_border_may_hold_are_mined_in_bulk(monkeypatch):
    monkeypatch.setattr(updater, "isqrt", lambda _: 12)
    monkeypatch.setattr(Limits, "max_border", 300)
    miner, items = Miner(min_count=3), [str(item) for item in range(40)]
    assert miner.update([[item] for item in items] * 3).stepped
    assert not miner.update([items] + [items[:2]] * 2).stepped
    singles = {frozenset([item]): 4 for item in items[2:]}
    assert miner.snapshot().maximal == singles | {frozenset(items[:2]): 3}


def test_a_promotion_keeps_every_node_and_takes_only_its_own_transactions(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 100)
    miner = Miner(min_count=5, lower_support="50%")
    miner.update([["a", "b", "x"]] * 4 + [["a", "b"], ["a", "c"], ["b", "c"]] * 300)
    before, taken, take = TrieView(miner), [], SegmentFile.take
    monkeypatch.delattr(SegmentFile, "read")
    monkeypatch.setattr(SegmentFile, "take", lambda *both: taken.extend(both[1]) or take(*both))

    assert miner.update([["a", "b", "x"]]).rescanned
    assert miner.snapshot().maximal[frozenset("abx")] == 5
    assert len(taken) == 4
    after = TrieView(miner)
    assert after.trie is before.trie
    assert list(after.counts)[: len(before.counts)] == list(before.counts)
