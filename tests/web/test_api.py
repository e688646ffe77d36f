"""The API's answers, against brute force."""

import json
import random
import re
from fractions import Fraction
from itertools import combinations
from math import log, prod

import pytest

from itemstream.input.cleaning import Cleaner
from itemstream.input.extractor import Extractor
from itemstream.output.latest import LatestReports
from itemstream.settings.input import InputSettings
from itemstream.settings.items import ItemSettings
from itemstream.web import lists
from tests.support import oracle
from tests.support.latest import Site
from tests.support.reports import crowded, naive_rules

ITEMS = "abcdefghi"
MIN_COUNT = 6
COMMON = {"view", "scope", "offset", "limit", "format", "bom"}
ODD_NAMES = ["a/b?c=d&e#f", "100% +1", "<b>x</b>", "a, b", "..", "日本 🍵", "line\nbreak\0", '"\\']


@pytest.fixture(scope="module")
def shared():
    site = Site()
    yield site
    site.close()


@pytest.fixture(scope="module", params=range(3))
def shop(request, shared):
    """The site, the baskets of its one scope, and their frequent sets."""
    rng = random.Random(request.param)
    themes = [rng.sample(ITEMS, 4) for _ in range(3)]
    baskets = [{*rng.sample(rng.choice(themes), 3), rng.choice(ITEMS)} for _ in range(120)]
    shared.feed(min_count=MIN_COUNT).add(baskets)
    return shared, baskets, oracle.frequent(baskets, MIN_COUNT)


def counts(page):
    return {frozenset(row["items"]): row["count"] for row in page["rows"]}


def sides(row):
    return frozenset(row["antecedent"]), *row["consequent"]


def lift(itemset, frequent, n):
    return Fraction(frequent[itemset], n) / prod(
        Fraction(frequent[frozenset(i)], n) for i in itemset
    )


def is_falling(rows, field):
    return all(a[field] >= b[field] - 1e-9 for a, b in combinations(rows, 2))


def test_itemsets_by_kind_size_and_item(shop):
    site, _, frequent = shop
    kinds = {
        "frequent": frequent,
        "closed": oracle.closed(frequent),
        "maximal": oracle.maximal(frequent),
    }
    filters = [
        ({}, lambda s: True),
        ({"size": 2}, lambda s: len(s) == 2),
        ({"min_size": 2, "max_size": 3}, lambda s: 2 <= len(s) <= 3),
        ({"item": ["a", "b", "a"]}, lambda s: s >= {"a", "b"}),
        ({"item": ["a", "unknown"]}, lambda s: False),
    ]
    for kind, expected in kinds.items():
        for asked, passes in filters:
            page = site.ask("itemsets", kind=kind, limit=1000, **asked)
            assert counts(page) == {s: count for s, count in expected.items() if passes(s)}
            assert page["total"] == len(page["rows"])


@pytest.mark.parametrize("sort", ["count", "lift", "size"])
def test_pages_join_into_the_whole_sorted_list(shop, sort):
    site, baskets, frequent = shop
    rows, offset = [], 0
    while offset is not None:
        page = site.ask("itemsets", sort=sort, limit=17, offset=offset)
        rows, offset = rows + page["rows"], page["next_offset"]
    assert len(rows) == len(frequent) > 34
    assert counts({"rows": rows}) == frequent
    assert is_falling(rows, sort)
    for row in rows:
        assert row["lift"] == pytest.approx(lift(frozenset(row["items"]), frequent, len(baskets)))


def test_rules_by_item_consequent_and_measure(shop):
    site, baskets, frequent = shop
    expected = naive_rules(frequent, len(baskets), 0.5, 1)
    given, then = max(expected, key=lambda rule: (len(rule[0]), sorted(rule[0]), rule[1]))
    both = {then, min(given)}
    filters = [
        ({}, lambda a, c, m: True),
        ({"item": list(both)}, lambda a, c, m: both <= a | {c}),
        ({"consequent": then}, lambda a, c, m: c == then),
        ({"min_confidence": 0.625}, lambda a, c, m: m["confidence"] >= 0.625),
        ({"min_lift": 1.25}, lambda a, c, m: m["lift"] >= 1.25),
    ]
    for asked, passes in filters:
        rows = site.ask("rules", sort="lift", limit=1000, **asked)["rows"]
        assert set(map(sides, rows)) == {r for r, m in expected.items() if passes(*r, m)} != set()
        assert is_falling(rows, "lift")


@pytest.mark.parametrize("basket", ["a", "bc", "adgz", "bcdefg"])
def test_each_suggestion_has_its_most_confident_rule_from_the_basket(shop, basket):
    site, baskets, frequent = shop
    best = {}
    for itemset, count in frequent.items():
        given, outside = itemset & set(basket), itemset - set(basket)
        if given and len(outside) == 1:
            confidence = Fraction(count, frequent[given])
            if confidence >= Fraction(frequent[outside], len(baskets)):
                best[min(outside)] = max(confidence, best.get(min(outside), 0))
    rows = site.ask("goes-with", item=list(basket), sort="confidence")["rows"]
    assert {row["consequent"][0]: row["confidence"] for row in rows} == {
        item: float(confidence) for item, confidence in best.items()
    }
    assert len(rows) == len(best) and is_falling(rows, "confidence")
    for row in rows:
        given, then = sides(row)
        assert given <= set(basket)
        assert (row["antecedent_count"], row["count"]) == (
            frequent[given],
            frequent[given | {then}],
        )


def test_any_itemset_has_its_exact_count(shop):
    site, baskets, frequent = shop
    rng = random.Random(0)
    asked = [set(rng.sample(ITEMS + "z", rng.randint(1, 4))) for _ in range(30)]
    answers = [site.ask("count", item=list(items)) for items in asked]
    for items, answer in zip(asked, answers, strict=True):
        assert answer["count"] == sum(items <= basket for basket in baskets)
        assert answer["is_frequent"] == (frozenset(items) in frequent)
    assert any(answer["count"] and not answer["is_frequent"] for answer in answers)


def test_the_graph_links_the_pairs_most_above_chance(shop):
    site, baskets, frequent = shop
    lifts = {s: lift(s, frequent, len(baskets)) for s in frequent if len(s) == 2}
    scores = {s: frequent[s] * (log(x) - 1 + 1 / x) for s, x in lifts.items() if x > 1.01}
    graph = site.ask("graph", min_lift=1.01, limit=4)
    linked = [frozenset(link["items"]) for link in graph["links"]]
    assert [scores[pair] for pair in linked] == sorted(scores.values(), reverse=True)[:4]
    assert {node["item"]: node["count"] for node in graph["items"]} == {
        item: frequent[frozenset(item)] for pair in linked for item in pair
    }
    centre = min(linked[0])
    near = {item for pair in scores if centre in pair for item in pair}
    around = site.ask("graph", min_lift=1.01, item=centre)["links"]
    assert {frozenset(link["items"]) for link in around} == {p for p in scores if p <= near}


def test_a_count_is_as_of_the_snapshot_while_mining_goes_on(site):
    feed = site.feed(min_count=5)
    feed.add("x y * 2, x")
    feed.miner.update([["x", "y"]] * 10)
    answer = site.ask("count", item=["x", "y"])
    assert (answer["count"], answer["transactions"]) == (2, 3)


def test_recent_changes_come_newest_first_and_can_be_filtered(site):
    feed = site.feed(min_support=0.5)
    feed.add("x y * 2")
    feed.add("x z * 4")
    changes = site.ask("changes", kind="frequent", min_size=2)
    assert [(row["snapshot_id"], row["change"], row["items"]) for row in changes["rows"]] == [
        (2, "left", ["x", "y"]),
        (2, "entered", ["x", "z"]),
        (1, "entered", ["x", "y"]),
    ]
    assert (changes["reset_at"], changes["left_out"]) == (1, 0)
    later = site.ask("changes", kind="maximal", change="entered", item="z", after=1)
    assert [(row["items"], row["at"]) for row in later["rows"]] == [(["x", "z"], 4)]
    assert later["reset_at"] is None


def test_names_may_hold_any_character(site):
    for scope in ODD_NAMES:
        site.feed(scope, min_count=2).add([[scope, "tea"]] * 2 + [[scope, "rare"]])
    assert [row["scope"] for row in site.ask("scopes")["rows"]] == sorted(ODD_NAMES)
    for name in ODD_NAMES:
        assert site.ask("count", scope=name, item=[name, "rare"])["count"] == 1
        assert site.ask("goes-with", scope=name, item="tea")["rows"][0]["consequent"] == [name]
        assert site.ask("items", scope=name, q=name)["rows"] == [
            {"item": name, "name": name, "count": 3, "match": "exact", "is_frequent": True}
        ]


@pytest.mark.parametrize("fold_case", [False, True])
def test_items_are_spelled_in_queries_as_in_baskets(new_site, fold_case):
    typed = [" Cafe\u0301 ", "STRAẞE"]
    record = json.dumps(typed).encode()
    read = Extractor(InputSettings()).read([record], [None], [0])
    site = new_site(LatestReports({"main": fold_case}))
    cleaned = Cleaner(ItemSettings(fold_case=fold_case)).baskets(read.events.baskets)
    site.feed(min_count=1).add(cleaned.transactions())
    assert site.ask("count", item=typed)["count"] == 1
    assert site.ask("rules", item=typed[0], consequent=typed[1])["total"] == 1
    assert site.ask("count", item="CAFÉ")["count"] == fold_case


def test_search_ignores_case_and_leads_with_the_exact_match(site):
    site.feed(min_count=1).add([["Oat milk", "Milk"], ["Oat milk"], ["Tea"]])
    assert [row["item"] for row in site.ask("items", q="MILK")["rows"]] == ["Milk", "Oat milk"]


@pytest.mark.parametrize(
    ("transactions", "settings", "partial"),
    [
        ([], {}, False),
        ("x, y", {"min_support": 0.9}, False),
        ([range(40)] * 2, {"min_count": 2, "max_itemsets": 1000}, True),
        ([range(40)] * 2, {"min_count": 2, "max_itemsets": 5}, True),
    ],
)
def test_every_query_answers_on_empty_and_partial_results(site, transactions, settings, partial):
    site.feed(**settings).add(transactions)
    for name in "itemsets", "rules", "goes-with", "graph", "changes", "count":
        assert site.ask(name, item=["1", "2"])["partial"] is partial
    sold = [1, 1] if transactions == "x, y" else [2] * 40 * bool(transactions)
    assert [row["count"] for row in site.ask("items")["rows"]] == sold
    snapshot = site.ask("snapshot")
    assert bool(snapshot["limits"]) is partial
    assert partial or snapshot["hint"]


def test_an_abridged_snapshot_is_not_partial_and_its_closed_pairs_suggest(site):
    site.feed(top_k=10, max_itemsets=100).add([range(40)] * 10 + [["tea", "jam"]] * 12)
    snapshot, answer = site.ask("snapshot"), site.ask("goes-with", item="tea")
    assert (snapshot["complete_to_size"], snapshot["limits"], answer["partial"]) == (1, [], False)
    assert [row["consequent"] for row in answer["rows"]] == [["jam"]]


def test_the_snapshot_names_a_crowd(site):
    site.feed(top_k=50).add(crowded())
    snapshot = site.ask("snapshot")
    assert sorted(snapshot["crowd"]["items"]) == list("abcdefghijkl")
    assert snapshot["limits"][0].startswith("60 near-identical baskets take")


def test_a_page_of_long_itemsets_ends_early_but_loses_none(site, monkeypatch):
    monkeypatch.setattr(lists, "MAX_PAGE_ITEMS", 8)
    site.feed(min_count=1).add("a b c d")
    page = site.ask("itemsets", sort="size")
    assert ([row["size"] for row in page["rows"]], page["next_offset"]) == ([4, 3], 2)


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("itemsets", 400, "several scopes"),
        ("itemset", 404, "openapi.json lists them"),
        ("itemsets?scope=east", 404, "no scope 'east'"),
        ("itemsets?scope=north&items=x", 400, "items: There is no such parameter"),
        ("itemsets?scope=north&limit=1001", 400, "less than or equal to 1000"),
        ("itemsets?scope=north&kind=big", 400, "'frequent', 'closed' or 'maximal'"),
        ("rules?scope=north&min_lift=nan", 400, "finite"),
        ("count?scope=north", 400, "item: Field required"),
        ("count?scope=north&item=+", 400, "cannot be blank"),
        pytest.param("count?scope=north" + "&item=x" * 2001, 400, "at most 2000", id="long"),
    ],
)
def test_a_bad_query_is_told_why(site, path, status, said):
    for scope in "north", "south":
        site.feed(scope).add("x")
    reply = site.client.get(f"/api/{path}")
    assert reply.status_code == status
    assert said in reply.json()["detail"]


def test_before_the_first_snapshot_it_says_to_come_back(site):
    reply = site.get("/api/itemsets")
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "2")
    assert site.ask("scopes")["rows"] == []


def test_the_api_is_read_only_and_the_manual_names_all_of_it(site, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "api.md").read_text()
    paths = site.ask("openapi.json")["paths"]
    assert set(paths) == set(re.findall(r"^\| `(/api/[a-z-]+)`", manual, re.MULTILINE))
    for path, methods in paths.items():
        assert list(methods) == ["get"]
        assert site.client.post(path).status_code == 405
        [line] = [line for line in manual.splitlines() if line.startswith(f"| `{path}`")]
        names = {parameter["name"] for parameter in methods["get"]["parameters"]}
        assert all(f"`{name}`" in line for name in names - COMMON)
