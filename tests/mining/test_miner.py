"""The Python interface: what it accepts, refuses and stores."""

import doctest
import gc
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from itemstream import Miner
from itemstream.errors import UsageError
from itemstream.mining import miner
from itemstream.mining.batch import Batch
from itemstream.mining.history import segments as history
from tests.support.datasets import online_retail


def counts(baskets, **settings):
    mined = Miner(**settings)
    mined.update(baskets)
    return {" ".join(sorted(items)): n for items, n in mined.snapshot().frequent.items()}


@pytest.fixture
def tiny_segments(monkeypatch):
    monkeypatch.setattr(history, "SEGMENT_WEIGHT", 30)


def test_the_docstring_example_holds():
    assert doctest.testmod(miner)[:2] == (0, 3)


def test_importing_the_miner_loads_no_kafka_client():
    code = "import sys; from itemstream import Miner; sys.exit('kafka' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_item_has_one_spelling():
    baskets = [[7, " caf\u00e9", None], ["7 ", "cafe\u0301", ""], [np.int64(7), "7", "Café"]]
    assert counts(baskets, min_count=2) == {"7": 3, "café": 2, "7 café": 2}


@pytest.mark.parametrize("odd", ["a\0b", "\ud800", "", "é" * 300, "日本"])
def test_any_text_is_an_item(odd):
    expected = {"x": 2} | ({odd: 2, " ".join(sorted([odd, "x"])): 2} if odd else {})
    assert counts([[odd, "x"], ["x", odd], []], min_count=2) == expected


def test_any_iterables_are_transactions():
    baskets = (each for each in [{"x"}, ("x",), iter(["x"]), np.array(["x"]), frozenset("x")])
    assert counts(baskets, min_count=1) == {"x": 5}


@pytest.mark.parametrize("bad", [[1.0], [True], [["a"]], [b"a"], "tea", {"a": 1}, None, 7])
def test_a_bad_transaction_refuses_its_whole_batch(bad):
    mined = Miner(min_count=1)
    mined.update([[1]])
    with pytest.raises(UsageError, match=r"text|list"):
        mined.update([["x"], bad])
    assert mined.update([[1]]).transactions == 2
    assert mined.snapshot().frequent == {frozenset("1"): 2}


def test_a_count_exactly_on_the_threshold_is_frequent():
    assert counts([["x", "y"]] * 7 + [["z"]] * 93, min_support=0.07)["x y"] == 7


def test_one_threshold_alone_has_no_hidden_floor():
    assert counts([["x"]], min_support=0.5) == {"x": 1}
    assert counts([["x"]] + [[]] * 999, min_count=1) == {"x": 1}
    assert counts([["x"]] * 9 + [["y"]] * 10) == {"y": 10}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_support": 1}, "percentage 1%"),
        ({"min_support": 5}, "percentage 5%"),
        ({"min_support": 0}, "above 0"),
        ({"min_support": "101%"}, "at most 100%"),
        ({"min_support": float("nan")}, "not a support"),
        ({"min_support": "1e-999999999"}, "not a support"),
        ({"min_count": 0}, "min_count"),
        ({"min_count": 2**70}, "min_count"),
        ({"max_itemsets": 2.5}, "max_itemsets"),
        ({"min_support": 0.1, "lower_support": 0.2}, "above the minimum"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Miner(**settings)


def test_a_long_basket_hides_neither_short_sets_nor_itself():
    basket = [f"item {number}" for number in range(40)]
    mined = Miner(min_count=2)
    mined.update([basket, basket, ["tea", "jam"], ["tea", "jam"]])
    snapshot = mined.snapshot()
    assert snapshot.maximal == {frozenset(basket): 2, frozenset({"tea", "jam"}): 2}
    assert (snapshot.complete, snapshot.complete_to_size) == (False, 4)
    assert len(snapshot.frequent) == 40 + 780 + 9880 + 91_390 + 3


def test_results_are_whole_again_once_they_fit():
    mined = Miner("10%", max_itemsets=100)
    mined.update([range(12)])
    assert not mined.snapshot().complete
    mined.update([["x"]] * 10)
    assert mined.snapshot().complete
    assert mined.update([["y"]] * 2).maximal_changes == [(frozenset("y"), "entered", 2, 13)]


@pytest.mark.parametrize("numbers", [[-1], [4], [2], [1, 1]])
def test_only_a_live_transaction_can_be_removed(numbers):
    mined = Miner(min_count=1)
    mined.update([["x"]] * 3)
    mined.retract([2])
    with pytest.raises(UsageError):
        mined.retract(numbers)
    with pytest.raises(UsageError):
        mined.apply(Batch.of([["y"]] * len(numbers)), np.array(numbers))
    assert mined.snapshot().frequent == {frozenset("x"): 2}


@pytest.mark.parametrize("number", [1.9, True, "1"])
def test_a_transaction_number_is_never_guessed(number):
    mined = Miner(min_count=1)
    mined.update([["x"], ["y"]])
    with pytest.raises(UsageError, match="whole"):
        mined.retract([number])
    assert mined.retract({2}).transactions == 1


def test_a_snapshot_outlives_changes_and_then_frees_its_disk(tmp_path, tiny_segments):
    mined = Miner(min_count=1, directory=tmp_path)
    mined.update([["x", "y"]] * 100)
    snapshot = mined.snapshot()
    assert (
        mined.stats().history_bytes == sum(each.stat().st_size for each in tmp_path.iterdir()) > 0
    )
    mined.retract(range(1, 101))
    assert (snapshot.count(["y", "x"]), len(snapshot.frequent)) == (100, 3)
    del snapshot
    gc.collect()
    assert (mined.stats().history_bytes, list(tmp_path.iterdir())) == (0, [])


def test_history_stays_in_memory_if_the_disk_refuses_it(tmp_path, tiny_segments):
    (tmp_path / "file").touch()
    mined = Miner(min_count=1, directory=tmp_path / "file" / "folder")
    mined.update([["x", "y"]] * 100)
    assert mined.stats().history_in_memory
    assert mined.snapshot().count(["x"]) == 100


def test_a_damaged_scratch_file_is_never_counted(tmp_path, tiny_segments):
    mined = Miner(min_count=1, directory=tmp_path)
    mined.update([["x", "y"]] * 100)
    victim = next(tmp_path.iterdir())
    victim.write_bytes(victim.read_bytes()[::-1])
    with pytest.raises(OSError, match="was changed"):
        mined.snapshot().count(["x"])


def test_stats_count_closed_sets_apart_from_tracked_ones():
    mined = Miner(min_count=2)
    mined.update([["tea", "jam", "milk"]] * 2)
    # Each pair has the count of its items, so the three together are not tracked.
    assert (mined.stats().trie_nodes, mined.stats().lattice_nodes) == (6, 1)


@pytest.mark.parametrize("settings", [{}, {"top_k": 3}, {"max_itemsets": 12}, {"max_size": 2}])
def test_a_summary_that_is_kept_gives_its_own_totals_after_later_changes(settings):
    rng, kept, expected = random.Random(1), [], []
    mined, twin = Miner(min_count=2, **settings), Miner(min_count=2, **settings)
    for turn in range(40):
        batch = [rng.sample("abcdefg", rng.randint(1, 4)) for _ in range(2)]
        for each in twin, mined:
            summary = each.retract([turn, turn + 1]) if turn % 4 == 3 else each.update(batch)
        kept.append(summary)
        snapshot = twin.snapshot()
        expected.append((len(snapshot.frequent), len(snapshot.maximal)))
        if turn == 20:
            mined.defer()
            mined.catch_up()
    assert len(set(expected)) > 5
    assert [(each.frequent, each.maximal) for each in kept] == expected


def test_items_that_left_the_window_are_forgotten():
    mined = Miner(min_count=2)
    for start in range(0, 100_000, 1000):
        mined.update([[f"page {number}", "home"] for number in range(start, start + 1000)])
        mined.retract(range(max(start - 999, 1), start + 1))
    assert mined.stats().items < 25_000
    assert mined.snapshot().frequent == {frozenset({"home"}): 1000}
    assert mined.snapshot().count(["home", "page 99000"]) == 1


def test_online_retail_in_order_ends_whole():
    baskets, mined = online_retail(), Miner(min_support=0.01)
    for start in range(0, len(baskets), 1000):
        summary = mined.update(baskets[start : start + 1000])
    assert (summary.transactions, summary.frequent, summary.maximal) == (22_064, 1567, 1153)
    assert mined.snapshot().complete


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    names = {}
    exec(page.split("```python\n")[-1].split("```")[0], names)
    assert names["snapshot"].complete


@pytest.mark.parametrize("limit", ["sets", "steps"])
def test_overlapping_long_records_raise_the_threshold_of_the_closed_sets_and_say_so(
    limit, monkeypatch
):
    records = [range(10 * row, 10 * row + 1500) for row in range(40)]
    mined = Miner(min_count=2, max_itemsets=300 if limit == "sets" else 1000)
    if limit == "steps":  # All 780 sets would fit. The items in two records or more are 1,870.
        monkeypatch.setattr("itemstream.mining.bulk.closed._MOST_STEPS", 300 * 1870)
        monkeypatch.setattr("itemstream.mining.prefut.updater.MOST_NODES_WHILE_YOUNG", 100)
    mined.update(records)
    snapshot = mined.snapshot()
    # The closed sets are what runs of records share, and 24 * 25 / 2 runs have 17 or more.
    assert (snapshot.complete_to_size, snapshot.maximal_min_count) == (0, 17)
    assert snapshot.closed == {
        frozenset(map(str, range(10 * last, 10 * first + 1500))): last - first + 1
        for first in range(40)
        for last in range(first + 16, 40)
    }


def test_purging_leaves_no_old_file_where_mining_is_in_bulk(tmp_path, tiny_segments):
    mined = Miner(min_count=1, max_itemsets=1, directory=tmp_path)
    mined.update([["x", "y"], ["x"], ["y", "z"]] * 20)
    assert not mined.retract([1]).stepped
    files = len(list(tmp_path.iterdir()))
    mined.purge()
    gc.collect()
    assert len(list(tmp_path.iterdir())) == files > 0


def test_the_sets_of_retracted_baskets_leave_the_trie():
    mined = Miner(min_count=2)
    mined.update([["x", "y"]] * 9 + [range(100)] * 2)
    assert mined.stats().trie_nodes > 5000
    mined.retract([10, 11])
    assert mined.stats().trie_nodes == 3
