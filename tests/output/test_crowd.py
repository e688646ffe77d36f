"""Near-identical baskets that take most of the top k are named, and nothing else is."""

import gzip
import random
from collections import Counter

import pytest

import itemstream
from itemstream.mining.history.segments import History
from itemstream.output.notices import warnings
from tests.support import datasets
from tests.support.reports import crowded, report_of, variations


def snapshot_of(baskets, **options):
    miner = itemstream.Miner(**options)
    miner.defer()
    miner.update(baskets)
    return miner.snapshot()


def groceries():
    with gzip.open(datasets.path("named/groceries.csv.gz"), "rt") as file:
        return [line.strip().split(",") for line in file]


@pytest.mark.parametrize("among", [40, 1000], ids=["best-sellers", "any items"])
def test_a_year_of_one_standing_order_is_found_in_a_store(among):
    store = datasets.fimi("retail")[:5000]
    sellers = Counter(item for basket in store for item in basket).most_common(among)
    order = random.Random(1).sample([item for item, _ in sellers], 40)
    orders = variations(order, 365)
    snapshot = snapshot_of(store + orders)
    top = {items: count for items, count in snapshot.closed.items() if len(items) > 1}
    taken = sum(2 * sum(items <= set(one) for one in orders) > n for items, n in top.items())
    crowd = snapshot.crowd
    assert sorted(crowd.items) == sorted(order)
    assert (crowd.baskets, crowd.itemsets, crowd.top_itemsets) == (365, taken, len(top))
    assert taken > 950


@pytest.mark.parametrize(
    "name", ["retail", "BMS-WebView-1", "BMS-WebView-2", "kosarak-first100k", "groceries", "online"]
)
def test_ordinary_data_has_no_crowd(name):
    others = {"groceries": groceries, "online": datasets.online_retail}
    baskets = others[name]() if name in others else datasets.fimi(name)
    for some in baskets, baskets[:5000]:
        snapshot = snapshot_of(some)
        assert snapshot.min_count > 10  # The top k is full.
        assert snapshot.crowd is None


def test_a_shop_whose_sets_are_near_chance_is_cleared_without_reading_history(monkeypatch):
    snapshot = snapshot_of(datasets.fimi("retail"))
    monkeypatch.delattr(History, "holding")
    assert snapshot.crowd is None


def test_baskets_that_push_nothing_out_are_no_crowd():
    assert snapshot_of(crowded(), top_k=50).crowd.baskets == 60
    assert snapshot_of(crowded(), top_k=100_000).crowd is None
    assert snapshot_of(crowded(), min_count=45).crowd is None


def test_baskets_that_are_most_of_the_shop_are_no_crowd():
    order = list("abcdefghijkl")
    assert snapshot_of(variations(order, 60) + [["tea"]] * 70, top_k=50).crowd
    assert snapshot_of(variations(order, 60) + [["tea"]] * 50, top_k=50).crowd is None


def test_baskets_that_take_under_half_of_the_top_are_no_crowd():
    pairs = [[f"x{n}", f"y{n}"] for n in range(30) for _ in range(70)]
    assert snapshot_of(crowded() + pairs[: 10 * 70], top_k=40).crowd
    assert snapshot_of(crowded() + pairs, top_k=40).crowd is None


def test_the_manifest_is_bounded_and_its_label_is_safe_to_print():
    order = [f"{n:03}" for n in range(150)]
    names = {code: f"\x1b[2J{code}" + "x" * 900 for code in order}
    manifest = report_of(crowded(order), names=names, top_k=50).manifest
    assert (len(manifest.crowd.items), manifest.hit_limit) == (100, False)
    assert manifest.crowd.size > 140
    [said] = warnings(manifest)
    assert "\\u001b[2J" in said
    assert "\x1b" not in said
    assert len(said) < 1500


def test_python_says_so_in_text_and_excluding_the_items_ends_it():
    baskets = crowded([f"<b>{n}" for n in range(12)])
    result = itemstream.mine(baskets, top_k=50)
    for shown in result, snapshot_of(baskets, top_k=50):
        assert "60 near-identical baskets" in shown._repr_html_()
        assert "such as &lt;b&gt;" in shown._repr_html_()
    mended = itemstream.mine(baskets, top_k=50, exclude=result.manifests[0].crowd.items)
    assert mended.manifests[0].crowd is None
    assert "jam, tea" in mended.itemsets["label"].tolist()
    assert "jam, tea" not in result.itemsets["label"].tolist()
