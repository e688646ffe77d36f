"""Items by name, items never seen, and search."""

import random

import pytest

from itemstream.input.catalog.codes import ByCode
from itemstream.output import cache
from itemstream.output.manifest import Coverage
from itemstream.output.naming import Names
from tests.support.waiting import eventually

NAMES = {
    "1": "Canned fish",
    "2": "Fish",
    "3": "Spaghetti",
    "4": "Spaghetti sauce",
    "5": "Milk",
    "6": "Milk",
    "7": "Sunscreen",
    "8": "Crème brûlée",
    "9": "Never sold",
}
QUERIES = "itemsets", "rules", "goes-with", "graph", "changes", "count", "history"


@pytest.fixture
def shop(site):
    site.feed(names=NAMES, min_count=2).add("1 4 * 5, 3 4 * 3, 2 5 * 2, 1 6 * 2, 7 8")
    return site


def found(site, q):
    return [(row["item"], row["match"]) for row in site.ask("items", q=q)["rows"]]


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("fish", [("2", "exact"), ("1", "part")]),
        (" SUNSCREEN", [("7", "exact")]),
        ("7", [("7", "exact")]),
        ("milk", [("5", "exact"), ("6", "exact")]),
        ("sauce spag", [("4", "part")]),
        ("Spagetti", [("3", "near"), ("4", "near")]),
        ("cannde fihs", [("1", "near")]),
        ("creme brulee", [("8", "near")]),
        ("never sold", []),
        ("100", []),
        (".*", []),
    ],
)
def test_search_finds_any_item_and_leads_with_an_exact_match(shop, q, expected):
    assert found(shop, q) == expected


def test_search_equals_a_plain_scan_while_new_items_come(site):
    rng, sold, names = random.Random(0), [], {}
    feed = site.feed(names=names, min_count=3)
    for _ in range(4):
        new = {
            f"c{n}": "".join(rng.choices("abAß", k=3)) for n in range(len(names), len(names) + 20)
        }
        names.update(new)
        sold += (batch := rng.choices(list(names), k=60))
        feed.add([[code] for code in batch])
        for q in "", "ab", "SS", "c1", *rng.sample(list(names.values()), 5):
            rows = [row for row in site.ask("items", q=q)["rows"] if row["match"] != "near"]
            texts = {code: (code, names[code].casefold()) for code in sold}
            assert {row["item"]: (row["count"], row["match"] == "exact") for row in rows} == {
                code: (sold.count(code), q.casefold() in both)
                for code, both in texts.items()
                if any(q.casefold() in text for text in both)
            }


@pytest.mark.parametrize("query", QUERIES)
def test_every_answer_names_the_items_never_seen_and_no_rare_one(shop, query):
    answer = shop.ask(query, item=["Spagetti", "7", "sunscreen", "1", "9"])
    assert answer["unknown_items"] == ["Spagetti", "9"]
    if query != "goes-with":
        assert answer["near_spellings"]["Spagetti"][0]["name"] == "Spaghetti"
    if query != "count":
        refused = shop.get(f"/api/{query}", item="Spagetti", format="csv")
        assert (refused.status_code, "'Spagetti'" in refused.json()["detail"]) == (404, True)


def test_a_consequent_or_an_exclusion_can_be_unknown_too(shop):
    assert shop.ask("rules", consequent="x")["unknown_items"] == ["x"]
    assert shop.ask("goes-with", item="1", exclude="x")["unknown_items"] == ["x"]


def test_names_are_taken_and_given(shop):
    answer = shop.ask("count", item=["sunscreen", "Crème brûlée"])
    assert (answer["items"], answer["count"]) == (["7", "8"], 1)
    assert answer["names"] == ["Sunscreen", "Crème brûlée"]
    rows = shop.ask("goes-with", item="Milk", exclude="Canned fish")["rows"]
    assert [row["label"] for row in rows] == ["Milk [5] → Fish"]
    assert shop.ask("graph", item="fish")["links"][0]["names"] == ["Fish", "Milk"]
    changes = shop.ask("changes", item="Spaghetti", min_size=2, kind="frequent")["rows"]
    assert [row["names"] for row in changes] == [["Spaghetti", "Spaghetti sauce"]]
    assert shop.ask("changes", min_score=changes[0]["score"] + 99)["total"] == 0


def test_a_name_of_two_products_is_not_counted_as_one_of_them(shop):
    reply = shop.get("/api/count", item="Milk")
    assert (reply.status_code, "such as 5, 6" in reply.json()["detail"]) == (400, True)


def test_the_codes_offered_for_a_shared_name_start_with_the_best_seller(site):
    site.feed(names=dict.fromkeys("1234567", "Milk")).add("1 2 3 4 5 6 7, 7")
    assert "such as 7, 1, 2" in site.get("/api/count", item="Milk").json()["detail"]


@pytest.mark.parametrize("query", QUERIES)
def test_every_query_takes_a_namesake_as_a_label_writes_it(shop, query):
    assert shop.ask(query, item="Milk [5]") == shop.ask(query, item="5")
    assert shop.ask(query, item="Fish [5]")["unknown_items"] == ["Fish [5]"]


@pytest.mark.parametrize("query", QUERIES)
def test_every_query_takes_a_category_in_any_letter_case(site, query):
    feed, aisles = site.feed(min_count=2), Coverage(level="aisle")
    feed.add("CELERY Tea * 2, x * 5", aisles)
    assert site.ask(query, item="celery") == site.ask(query, item="CELERY")
    assert site.ask(query, item="leek")["unknown_items"] == ["leek"]
    feed.add("Leek", aisles)
    assert site.ask(query, item="leek")["unknown_items"] == []


@pytest.mark.parametrize(("listed", "sold"), [("7", "007"), ("007", "7"), ("7", "7.0")])
def test_a_name_finds_a_code_that_the_table_writes_as_another_number(site, listed, sold):
    feed = site.feed(names=ByCode({listed: "Tea"}), min_count=1)
    feed.add("x")
    assert site.ask("count", item="Tea")["unknown_items"] == ["Tea"]
    feed.add([[sold]])
    assert site.ask("itemsets", item="tea")["rows"][0]["items"] == [sold]
    assert site.ask("count", item="Tea")["count"] == 1


def test_a_new_name_is_soon_found(site):
    names = Names({"1": "Tea"}, {})
    site.feed(names=names).add("1")
    assert found(site, "tea") == [("1", "exact")]
    names.listed, names.version = {"1": "Assam"}, 1
    eventually(lambda: found(site, "assam") == [("1", "exact")], "the new name")
    eventually(lambda: site.ask("count", item="assam")["count"] == 1, "its count")


def test_indexes_are_dropped_to_stay_within_their_memory():
    class Third:
        size = cache.MAX_BYTES // 3

    kept = cache.Cache()
    for key in "abcad":
        kept.get(key, 1, Third)
    assert [key for key in "abcd" if kept.find(key, 1)] == list("acd")
    assert kept.find("a", 2) is None
