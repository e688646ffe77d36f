"""One text means one item: in the API, in `mine`, in Python and, as far as it can, in `show`."""

import json
import subprocess
import sys

import pytest

import itemstream
from itemstream.output.console.printing import Printer
from itemstream.output.results import from_rows
from itemstream.settings.output import OutputSettings
from tests.support.latest import Site
from tests.support.reports import report_of
from tests.support.service import environment

NAMES = {
    "1": "Milk",
    "2": "MILK",
    "3": "Jam",
    "4": "Ham, cured",
    "5": "Rice",
    "6": "Rice",
    "7": "Figs",
    "8": "figs",
    "9": "Rice [5]",
    "10": "Ham, cured",
}
FREQUENT, RARE = ["Tea", "1", "3", "4", "5", "7"], ["tea", "2", "Jam", "6", "9", "10"]
SOLD = {
    "north": [[code, f"with-{code}"] for code in FREQUENT * 20 + RARE * 2],
    "south": [["8", "oats"]] * 20,
}
# The items that each text means in the north.
MEANT = {
    "Tea": ["Tea"],
    "tea": ["tea"],
    "TEA": [],
    "Milk": ["1"],
    "MILK": ["2"],
    "milk": ["1", "2"],
    "Milk [1]": ["1"],
    "milk [1]": ["1"],
    "MILK [2]": ["2"],
    "Jam": ["Jam"],
    "Jam [3]": ["3"],
    '"Ham, cured"': ["4", "10"],
    '"Ham, cured" [4]': ["4"],
    "Rice": ["5", "6"],
    "Rice [6]": ["6"],
    "Rice [5]": ["9"],
    "Rice [1]": [],
    "FIGS": ["7"],
    "figs": [],
}
EVERY_TEXT = pytest.mark.parametrize(("text", "codes"), MEANT.items())


@pytest.fixture(scope="module")
def shop():
    site = Site()
    for scope, sold in SOLD.items():
        site.feed(scope, names=NAMES, min_count=5).add(sold)
    yield site
    site.close()


def pairs_of(codes):
    return [[code, f"with-{code}"] for code in codes if code in FREQUENT]


def is_rare(codes):
    return bool(codes) and not pairs_of(codes)


@EVERY_TEXT
def test_every_list_of_the_api_has_the_rows_of_the_item_that_is_meant(shop, text, codes):
    def ask(query, **more):
        answer = shop.ask(query, scope="north", **more)
        assert answer["unknown_items"] == [text] * (not codes)
        return answer

    pairs = pairs_of(codes)
    changes = ask("changes", item=text, kind="frequent", min_size=2)["rows"]
    for rows in (
        ask("itemsets", item=text, size=2)["rows"],
        changes,
        ask("graph", item=text)["links"],
    ):
        assert [row["items"] for row in rows] == pairs
    rules = ask("rules", item=text)["rows"]
    assert [sorted(row["antecedent"] + row["consequent"]) for row in rules] == pairs * 2
    leading_to = ask("rules", consequent=text)["rows"]
    assert [row["consequent"] + row["antecedent"] for row in leading_to] == pairs
    suggested = ask("goes-with", item=text)["rows"]
    assert [row["antecedent"] + row["consequent"] for row in suggested] == pairs


@EVERY_TEXT
def test_the_api_says_that_an_item_is_rare(shop, text, codes):
    for query in "itemsets", "rules", "changes", "goes-with", "graph":
        assert shop.ask(query, scope="north", item=text)["rare_items"] == [text] * is_rare(codes)


@EVERY_TEXT
def test_counts_and_searches_are_of_the_same_item(shop, text, codes):
    found = shop.ask("items", scope="north", q=text)["rows"][: len(codes)]
    assert [(row["item"], row["match"]) for row in found] == [(code, "exact") for code in codes]
    for query in "count", "history":
        reply = shop.get(f"/api/{query}", scope="north", item=text)
        assert reply.status_code == (400 if codes[1:] else 200)
        assert codes[1:] or reply.json()["items"] == (codes or [text])
    if not codes[1:]:
        count = sum(basket[:1] == codes for basket in SOLD["north"])
        assert shop.ask("count", scope="north", item=text)["count"] == count


@EVERY_TEXT
def test_python_means_the_same_item(text, codes):
    records = [
        {"store": scope, "lines": [{"sku": code, "title": NAMES.get(code)} for code in basket]}
        for scope, sold in SOLD.items()
        for basket in sold
    ]
    paths = {"items_path": "lines[].sku", "label_path": "lines[].title", "scope_path": "store"}
    result = itemstream.mine(records, item=text, size=2, min_count=5, **paths)
    rows = result.itemsets
    assert rows[rows["scope"] == "north"]["items"].tolist() == pairs_of(codes)
    assert any("too rare" in notice for notice in result.notices) == is_rare(codes)


def test_a_list_takes_the_only_code_in_another_letter_case_but_a_count_does_not(shop):
    listed = shop.ask("itemsets", scope="south", item="OATS", size=1)
    assert ([row["items"] for row in listed["rows"]], listed["unknown_items"]) == ([["oats"]], [])
    counted = shop.ask("count", scope="south", item="OATS")
    assert (counted["count"], counted["unknown_items"]) == (0, ["OATS"])
    result = itemstream.mine(SOLD["south"], item="OATS", size=1, min_count=1)
    assert result.itemsets["label"].tolist() == ["oats"]
    assert any("taken to mean oats" in notice for notice in result.notices)


def test_python_folds_the_text_as_it_folds_the_baskets():
    rows = itemstream.mine([["Tea"], ["tea"]], item="TEA", fold_case=True, min_count=1).itemsets
    assert rows["count"].tolist() == [2]


@pytest.mark.parametrize(
    ("text", "codes", "said"),
    [
        ("Tea", ["Tea"], ""),
        ("Milk [1]", ["1"], ""),
        ("MILK", ["1"], '"MILK" is taken to mean Milk, which differs in letter case.\n'),
        (
            "tea",
            [],
            'No itemset has the item "tea": it is unknown, or not frequent. '
            "Near in spelling: Tea, with-Tea.\n",
        ),
    ],
)
def test_show_never_answers_for_another_spelling_in_silence(capsys, text, codes, said):
    report = report_of(SOLD["north"], names=NAMES, min_count=5)
    with Printer(OutputSettings(item=[text], size=2, format="jsonl")) as printer:
        printer.print(from_rows(report.manifest, list(report.itemsets)))
    out, err = capsys.readouterr()
    assert [json.loads(line)["items"] for line in out.splitlines()[1:]] == pairs_of(codes)
    assert err == said


def test_show_finds_items_without_loading_the_miner():
    code = "import sys, itemstream.output.console.printing; print('numba' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment())
    assert done.stdout.strip() == b"False", done.stderr
