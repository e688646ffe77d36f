"""Each counting kernel beside its plain twin, on rows that span several bitmap blocks."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from itemstream.mining import counting
from itemstream.mining.history.segments import History
from itemstream.mining.items import Catalogue
from itemstream.mining.prefut.pairs import PairCounts, TooManyPairsError
from itemstream.mining.prefut.rescan import Limits, rescan
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Rows, offsets_of
from itemstream.mining.setcheck.closed import mine_closed
from itemstream.mining.setcheck.lattice import Lattice
from itemstream.mining.spellings import IndexedCatalogue
from tests.support import oracle

ITEMS = range(40)


def rows_of(lists):
    flat = np.array([item for each in lists for item in each], np.int32)
    return Rows(offsets_of(np.array([len(each) for each in lists], np.int64)), flat)


@pytest.fixture(params=range(6))
def lists(request):
    rng = random.Random(request.param)
    length = [1, 63, 65, 1024, 1025, 2500][request.param]
    return [[item for item in ITEMS if rng.random() < 0.8 / (item + 1)] for _ in range(length)]


def item_counts(lists):
    return np.bincount(rows_of(lists).items, minlength=len(ITEMS))


def trie_of(lists, lower, budget=10_000):
    counts = item_counts(lists)
    empty = Trie.of_items(np.empty(0, np.int32), counts)
    return rescan(empty, History().appended(rows_of(lists)), counts, lower, Limits(budget))


def sets_of(trie):
    return list(trie.family(np.arange(len(trie)), trie.count).named(ITEMS))


def holders(lists, itemset):
    return sum(map(set(itemset).issubset, lists))


def test_distinct_items_drops_repeats_and_blanks(lists):
    noisy = rows_of([[*each, -1, *each[:2]] for each in lists])
    assert Rows(*counting.distinct_items(noisy.offsets, noisy.items, 40)).named(ITEMS) == lists


def test_count_items_reports_the_highest_untracked_count(lists):
    counts, rank_of = np.zeros(40, np.int64), np.array([0, -1, 1, -1], np.int32)
    peak = counting.count_items(rows_of(lists).items, rank_of, counts, 1)
    assert counts.tolist() == [holders(lists, [item]) for item in ITEMS]
    assert peak == max(counts[1], *counts[3:])


@pytest.mark.parametrize("wanted", [[0], [2, 0], [1, 3, 39], [77]])
def test_count_itemset(lists, wanted):
    rows = rows_of(lists)
    found = counting.count_itemset(rows.offsets, rows.items, np.array(wanted, np.int32))
    assert found == holders(lists, wanted)


def test_a_rescan_tracks_the_pre_large_family_and_links_its_subsets(lists):
    trie = trie_of(lists, 4)
    sets = sets_of(trie)
    assert dict(zip(sets, trie.count.tolist(), strict=True)) == oracle.frequent(lists, 4)
    assert trie.count_nodes(rows_of(lists)).tolist() == trie.count.tolist()
    for itemset, links in zip(sets, trie.subsets.named(sets), strict=True):
        assert set(links) == {itemset - {item} for item in itemset} - {frozenset()}


def test_the_border_is_every_untracked_set_whose_subsets_are_tracked(lists):
    trie = trie_of(lists, 8)
    sets = sets_of(trie)
    tracked = set(sets)
    longer = {itemset | {item} for itemset in sets if len(itemset) > 1 for item in ITEMS} - tracked
    expected = {each for each in longer if all(each - {item} in tracked for item in each)}
    extensions = trie.border.named(trie.items.tolist())
    border = [each | {item} for each, items in zip(sets, extensions, strict=True) for item in items]
    assert Counter(border) == Counter(expected)
    counts = oracle.frequent(lists, 1)
    assert trie.border_count.tolist() == [counts.get(each, 0) for each in border]


def tracked_pairs(pairs):
    lower, counts = pairs.track(1)
    found = [(low, high) for high, lows in enumerate(lower.named(range(2000))) for low in lows]
    return dict(zip(found, counts.tolist(), strict=True))


@pytest.mark.parametrize("old_ranks", [30, 2000], ids=["triangle", "hashed"])
@pytest.mark.parametrize("new_ranks", [40, 2000], ids=["to triangle", "to hashed"])
@pytest.mark.parametrize("cell_cost", [0, 10**9], ids=["by bitmaps", "by occurrences"])
def test_pair_counts_survive_removals_and_new_ranks(
    lists, old_ranks, new_ranks, cell_cost, monkeypatch
):
    monkeypatch.setattr("itemstream.mining.prefut.pairs._CELL_COST", cell_cost)
    old, rank_of = PairCounts(old_ranks, 1000), np.array([*range(30), -1], np.int32)
    peak = old.add(rows_of(lists + lists[:9]), rank_of)
    assert peak == max(tracked_pairs(old).values(), default=0)
    assert old.peak() == 0
    old.add(rows_of(lists[:9]), rank_of, -1)

    # Item 0 is dropped, and the items from 30 on join.
    new, new_rank = PairCounts(new_ranks, 1000), np.array([-1, *range(39), -1], np.int32)
    new.carry_over(old, new_rank)
    new.add(rows_of(lists), new_rank, from_rank=29)
    ranked = ([item - 1 for item in each if item] for each in lists)
    assert tracked_pairs(new) == Counter(pair for each in ranked for pair in combinations(each, 2))


def test_too_many_distinct_pairs_are_refused():
    with pytest.raises(TooManyPairsError):
        PairCounts(40, 100).add(rows_of([ITEMS]), np.array([*ITEMS, -1], np.int32))


@pytest.mark.parametrize("budget", [15, 60, 400, 1500, 10_000])
def test_the_closed_miner_finds_the_lowest_threshold_that_fits(lists, budget):
    trie, history = trie_of(lists, 3, budget), History().appended(rows_of(lists))
    found = mine_closed(Lattice(trie, trie.count, 3), history, item_counts(lists), Limits(budget))
    closed = oracle.closed(oracle.frequent(lists, 3))
    counts = sorted(closed.values(), reverse=True)
    assert found.min_count == (counts[budget] + 1 if len(counts) > budget else 3)
    frequent = oracle.frequent(lists, found.min_count)
    assert found.family.named(ITEMS) == oracle.closed(frequent)
    assert found.maximal().named(ITEMS) == oracle.maximal(frequent)


@pytest.mark.parametrize("seed", range(6))
def test_the_indexed_catalogue_numbers_items_as_the_plain_one_does(seed):
    rng, plain, indexed = random.Random(seed), Catalogue(), IndexedCatalogue()
    for _ in range(30):
        lengths = rng.choices([0, 1, 2, 3, 5, 8, 400], k=rng.choice([0, 1, 300]))
        values = ["".join(rng.choices("ab e\u0301é\ud800", k=length)) for length in lengths]
        values += rng.choice([[], [], [], [7, None], ["a\0b"]])
        assert indexed.numbers(values).tolist() == plain.numbers(values).tolist()
    assert indexed.names == plain.names


def test_long_spellings_with_one_key_stay_apart():
    # Thue-Morse words collide under every polynomial hash modulo a power of two.
    word = "".join("ab"[place.bit_count() % 2] for place in range(2048))
    twin = word.translate(str.maketrans("ab", "ba"))
    assert IndexedCatalogue().numbers([word, twin, word]).tolist() == [0, 1, 0]
