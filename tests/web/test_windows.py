"""Views, and the earlier windows of a calendar view."""

import random
import threading

import pytest

from itemstream.output.latest import LatestReports
from itemstream.settings.views import ViewsSettings
from itemstream.web import windows
from itemstream.web.served import Served, scope_word
from tests.support import oracle
from tests.views.logs import DAY, HOUR, MONDAY, Record, counting
from tests.web.test_history import days, sell, serve


@pytest.fixture
def daily(new_site):
    def daily(*sold, **settings):
        settings = {"window": "daily", "min_count": 3} | settings
        site = new_site(served=Served({"main": counting(**settings)}))
        return site, serve(site, *days(*sold), **settings)

    return daily


def test_each_kept_window_equals_brute_force_and_is_compared_with_the_one_before(daily):
    rng = random.Random(0)
    sold = [
        [set(rng.sample("abcdefg"[day % 3 :], 3)) for _ in range(size)]
        for day, size in enumerate([50, 50, 60, 12, 0, 45, 50, 20])
    ]
    site, _ = daily(*(" ".join(map("".join, some)) for some in sold), keep_periods=6)
    rows = site.ask("windows")["rows"]
    assert [(row["start"] - MONDAY) // DAY for row in rows] == [7, 6, 5, 3, 2, 1]
    assert [row["is_current"] for row in rows] == [True] + [False] * 5
    for row in rows:
        day, during = (row["start"] - MONDAY) // DAY, row["period"][:10]
        frequent, before = oracle.frequent(sold[day], 3), sold[day - 1] if day > 1 else None
        sets = frequent.keys() | oracle.frequent(before or [], 3).keys()
        answer = site.ask("itemsets", during=during, sort="falling", limit=1000)
        assert (answer["window_start"], answer["transactions"]) == (row["start"], len(sold[day]))
        assert {
            frozenset(one["items"]): (one["count"], one["previous_count"]) for one in answer["rows"]
        } == {
            one: tuple(
                None if some is None else sum(map(one.issubset, some))
                for some in (sold[day], before)
            )
            for one in sets
        }
        trends = [one["trend"] or 0 for one in answer["rows"]]
        assert trends == sorted(trends)
        rising = site.ask("itemsets", during=during, sort="rising", limit=1000)["rows"]
        trends = [one["trend"] or 0 for one in rising]
        assert (len(rising), trends) == (len(frequent), sorted(trends, reverse=True))
        for items in "efg", "ab":
            count = site.ask("count", item=list(items), during=row["start"])["count"]
            assert count == sum(map(set(items).issubset, sold[day]))
        assert site.ask("snapshot", during=during)["final"] == row["is_closed"]


def test_an_earlier_window_has_its_own_items_and_suggestions(daily):
    site, _ = daily("xy xy xy z", "ab ab ab z")
    assert site.ask("goes-with", item="x", during="2011-03-07")["rows"][0]["consequent"] == ["y"]
    assert site.ask("goes-with", item="x")["rows"] == []
    counts = [
        site.ask("items", q="x", **more)["rows"][0]["count"] for more in ({}, {"during": MONDAY})
    ]
    assert counts == [0, 3]


def test_a_correction_shows_in_an_earlier_window(daily):
    site, shop = daily()
    for record, count in (
        (Record("a", "1", MONDAY + HOUR), None),
        (Record("b", "2", MONDAY + DAY + HOUR), 1),
        (Record(None, "1", MONDAY + DAY + HOUR), 0),
    ):
        sell(site, shop, [record])
        assert count is None or site.ask("snapshot", during=MONDAY)["transactions"] == count


def test_a_slow_window_holds_up_nothing_and_is_mined_once(daily, monkeypatch):
    site, _ = daily("a a a a", "b b b b")
    mine, calls, go = windows._mine, [], threading.Event()
    monkeypatch.setattr(windows, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(windows, "_mine", lambda *a: (calls.append(a), go.wait(60), mine(*a))[2])
    assert [site.get("/api/items", during=MONDAY).status_code for _ in range(2)] == [503, 503]
    assert site.ask("items")["rows"][0]["item"] == "b"
    monkeypatch.setattr(windows, "WAIT_SECONDS", 60)
    go.set()
    assert (site.ask("items", during=MONDAY)["rows"][0]["item"], len(calls)) == ("a", 1)


def test_a_window_that_is_not_there_is_explained(daily):
    site, _ = daily("a")
    assert site.ask("windows")["total"] == 1
    assert "/api/windows lists" in site.get("/api/rules", during="2020-01-01").json()["detail"]
    assert "not a time" in site.get("/api/rules", during="monday").json()["detail"]
    site, _ = daily("a", window="landmark")
    assert site.ask("windows")["rows"] == []
    assert "have dates" in site.get("/api/rules", during=MONDAY).json()["detail"]
    assert site.get("/api/itemsets", sort="rising").status_code == 400


def test_views_are_listed_with_what_a_page_needs_to_offer_them(new_site):
    aisles = {"window": "weekly", "level": "aisle", "by_scope": False}
    views = ViewsSettings.model_validate({"catalog": "products.csv", "views": {"aisles": aisles}})
    site = new_site(
        LatestReports(dict.fromkeys(views.all, False)), served=Served(views.all, "store")
    )
    site.feed("north").add("a")
    assert [list(row.values()) for row in site.ask("views")["rows"]] == [
        ["main", "landmark", False, False, "UTC", None, "store", 1],
        ["aisles", "weekly", True, True, "UTC", "aisle", None, 0],
    ]


@pytest.mark.parametrize(
    ("path", "word"),
    [
        *((path, "store") for path in ("store_id", "order.store.id", "StoreNo", "@key.storeID")),
        ("sales_channel", "sales channel"),
        ("Country", "country"),
        ("@key", "scope"),
    ],
)
def test_a_scopes_word_comes_from_its_path(path, word):
    assert scope_word(path) == word
