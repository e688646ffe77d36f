"""Each counting kernel beside its plain twin, on rows that span several bitmap blocks."""

import random
import subprocess
import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from itemstream.mining import counting
from itemstream.mining.history import segments
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.prefut.extensions import ExtensionLists, Extensions
from itemstream.mining.prefut.pairs import PairCounts, TooManyPairsError
from itemstream.mining.rows import Rows
from itemstream.mining.setcheck import closed
from tests.mining.plain import ITEMS, holders, rows_of
from tests.support import oracle

SETS = [[0], [2, 0], [1, 3, 39], [5, 4], [0, 1, 2, 3]]


def test_distinct_items_drops_repeats_and_blanks(lists):
    noisy = rows_of([[*each, -1, *each[:2]] for each in lists])
    assert Rows(*counting.distinct_items(noisy.offsets, noisy.items, 40)).named(ITEMS) == lists


def test_count_items_reports_the_highest_untracked_count(lists):
    counts, rank_of = np.zeros(40, np.int64), np.array([0, -1, 1, -1], np.int32)
    peak = counting.count_items(rows_of(lists).items, rank_of, counts, 1)
    assert counts.tolist() == [holders(lists, [item]) for item in ITEMS]
    assert peak == max(counts[1], *counts[3:])


@pytest.mark.parametrize("min_size", range(4))
def test_ranked_keeps_the_ranked_items_of_rows_that_have_enough(lists, min_size):
    items = [7, 0, 3, 1]
    found = counting.ranked(rows_of(lists), counting.ranking(np.array(items)), min_size)
    kept = ([item for item in each if item in items] for each in lists)
    assert found.named(items) == [each for each in kept if len(each) >= min_size]


def test_list_holders(lists):
    rows = rows_of(lists)
    found = Rows(*counting.list_holders(rows.offsets, rows.items, 40)).named(range(len(lists)))
    assert found == [[row for row, each in enumerate(lists) if item in each] for item in ITEMS]


def test_count_sets(lists):
    found = counting.count_sets(rows_of(lists), 40, rows_of(SETS))
    assert found.tolist() == [holders(lists, each) for each in SETS]


@pytest.mark.parametrize("first_item", [0, 70_000], ids=["narrow", "wide"])
@pytest.mark.parametrize("sets", [SETS, SETS[1:], SETS[2:3], [[77]], [[0, 77]]])
def test_the_index_finds_the_live_holders_of_any_set(lists, sets, first_item, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 700)
    lists, sets = ([[first_item + i for i in each] for each in some] for some in (lists, sets))
    history = History().appended(rows_of(lists)).without(np.arange(2, len(lists) + 1, 3))
    found = Rows.join(list(history.holding(rows_of(sets)))).named(range(first_item + 40))
    live = [each for row, each in enumerate(lists) if row % 3 != 1]
    assert found == [each for each in live if any(set(one) <= set(each) for one in sets)]


def test_the_index_holds_for_more_rows_than_16_bits_number():
    history = History().appended(rows_of([[]] * 100_000 + [[1, 2]] + [[]] * 100_000))
    assert [rows.named(ITEMS) for rows in history.holding(rows_of([[1]]))] == [[[1, 2]]]


@pytest.mark.parametrize("seed", range(10))
def test_extension_lists_grow_and_shrink_as_plain_lists_do(seed):
    rng, lists, plain = random.Random(seed), ExtensionLists(), []
    for _ in range(40):
        lists.add_nodes(2)
        nodes = len(lists.sizes)
        new = [(rng.randrange(nodes), rng.randrange(9), rng.randrange(99)) for _ in range(25)]
        columns = np.array(new, np.int32).T.copy()
        lists.add(Extensions(*columns[:2], columns[2].astype(np.int64)), below=90)
        least = rng.randrange(70, 100)
        removed = lists.remove(lists.reaching(least))
        plain += [each for each in new if each[2] < 90]
        assert sorted(zip(*removed, strict=True)) == sorted(e for e in plain if e[2] >= least)
        plain = [each for each in plain if each[2] < least]
        listed = [
            (node, lists.arena.ranks[place], lists.arena.values[place])
            for node, (start, size) in enumerate(zip(lists.starts, lists.sizes, strict=True))
            for place in range(start, start + size)
        ]
        assert (sorted(listed), len(lists)) == (sorted(plain), len(plain))


def reported(pairs):
    return dict(zip(zip(pairs.low, pairs.high, strict=True), pairs.counts, strict=True))


def pair_counts(lists, least):
    counts = Counter(pair for each in lists for pair in combinations(each, 2))
    return {pair: count for pair, count in counts.items() if count >= least}


@pytest.fixture(params=["bitmaps", "occurrences", "partly hashed"])
def new_pair_counts(request, monkeypatch):
    cost = 0 if request.param == "bitmaps" else 10**9
    monkeypatch.setattr("itemstream.mining.prefut.pairs._CELL_COST", cost)

    def make(level):
        pairs = PairCounts(level, 1000)
        if request.param == "partly hashed":
            pairs._triangle_ranks = 12
        return pairs

    return make


def test_each_pair_is_reported_once_through_removals_and_new_ranks(lists, new_pair_counts):
    pairs, old = new_pair_counts(4), [[item for item in each if item < 30] for each in lists]
    first = reported(pairs.add([rows_of(old), rows_of(old[:9])], 30, 0, 1000))
    assert first == pair_counts(old + old[:9], 4)
    pairs.remove(rows_of(old[:9]))
    added = reported(pairs.add([rows_of(lists)], 40, 30, 1000))
    assert added == {pair: n for pair, n in pair_counts(lists, 4).items() if pair[1] >= 30}
    lower = reported(pairs.move_level(2))
    assert lower == {p: n for p, n in pair_counts(lists, 2).items() if p not in first | added}

    # Ranks 0 and 5 go, and the other pairs are all to be reported again.
    kept, none = [item for item in ITEMS if item not in (0, 5)], np.empty(0, np.int32)
    pairs.prune(np.isin(ITEMS, kept), none, none)
    closed_up = [[kept.index(item) for item in each if item in kept] for each in lists]
    assert reported(pairs.move_level(1)) == pair_counts(closed_up, 1)


@pytest.mark.parametrize("level", [5, 65_535, 100_000])
def test_a_pair_count_is_exact_past_the_16_bits_of_its_cell(level, new_pair_counts):
    pairs, rows = new_pair_counts(level), rows_of([[3, 20]] * 140_000)
    assert reported(pairs.add([rows], 21, 0, 10)) == {(3, 20): 140_000}
    assert reported(pairs.add([rows], 21, 0, 10)) == {}


@pytest.mark.parametrize(("level", "limit", "most"), [(2, 3, 1000), (1, 1000, 100)])
def test_too_many_pairs_are_refused(level, limit, most):
    with pytest.raises(TooManyPairsError):
        PairCounts(level, limit).add([rows_of([ITEMS])], 40, 0, most)


@pytest.mark.parametrize("budget", [15, 400, 10_000])
@pytest.mark.parametrize("min_size", [1, 3])
@pytest.mark.parametrize("way", ["by item", "all rows at once", "from above"])
def test_the_closed_search_finds_the_lowest_threshold_that_fits(
    lists, budget, min_size, way, monkeypatch
):
    monkeypatch.setattr(closed, "_is_dense", lambda *_: way == "all rows at once")
    monkeypatch.setattr(closed, "_LONG_ROW", 0 if way == "from above" else 1000)
    room = closed.Budget(3, budget, Limits(budget))
    found, best_superset = closed.search_closed(rows_of(lists), 40, min_size, room)

    def long(sets):
        return {each: count for each, count in sets.items() if len(each) >= min_size}

    counts = sorted(long(oracle.closed(oracle.frequent(lists, 3))).values(), reverse=True)
    assert room.threshold == (counts[budget] + 1 if len(counts) > budget else 3)
    frequent = oracle.frequent(lists, room.threshold)
    assert found.named(ITEMS) == long(oracle.closed(frequent))
    assert found.where(best_superset < room.threshold).named(ITEMS) == long(
        oracle.maximal(frequent)
    )


UNREACHED = """
import sys
from numba.core.dispatcher import Dispatcher
from itemstream.mining.warmup import compile_kernels

compile_kernels(lambda: None)
for name, module in list(sys.modules.items()):
    if name.startswith("itemstream.mining."):
        kernels = {key: each for key, each in vars(module).items() if isinstance(each, Dispatcher)}
        called = {key for each in kernels.values() for key in each.py_func.__code__.co_names}
        for key, each in kernels.items():
            if each.__module__ == name and key not in called and len(each.signatures) != 1:
                print(name, key, each.signatures)
"""


def test_warming_up_reaches_every_kernel():
    done = subprocess.run([sys.executable, "-c", UNREACHED], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
