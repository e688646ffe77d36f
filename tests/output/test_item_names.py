import json
import random

import pytest

from itemstream.client.transactions import MAX_MESSAGE_BYTES
from itemstream.output.item_names import ItemNames
from itemstream.output.records import ROW_KINDS
from tests.support.reports import report_of


def test_every_kind_of_row_has_names_and_keeps_its_codes():
    names = {"1": "Milk", "2": "Milk", "3": "Ham, cured", "5": "Ice"}
    report = report_of("1 3 4 * 2, 2 * 3", before="5 * 2", names=names, min_count=2)
    plain = report_of("1 3 4 * 2, 2 * 3", min_count=2)
    *_, row = report.itemsets
    assert (row.items, row.names) == (["1", "3", "4"], ["Milk", "Ham, cured", "4"])
    assert row.label == report.manifest.top[0].label == 'Milk [1], "Ham, cured", 4'
    assert (row.names, row.label) in [(one.names, one.label) for one in report.changes]
    rule = next(one for one in report.rules if (one.antecedent, one.consequent) == (["1"], ["4"]))
    assert (rule.antecedent_names, rule.consequent_names) == (["Milk"], ["4"])
    assert (rule.label, report.manifest.best_item) == ("Milk [1] → 4", "Milk")
    assert [one.label for one in report.dropped] == ["Ice"]
    for kind in "itemsets", "rules":
        assert [r.id for r in getattr(report, kind)] == [r.id for r in getattr(plain, kind)]
    assert report.manifest.digest == plain.manifest.digest


@pytest.mark.parametrize("seed", range(50))
def test_no_two_items_have_one_label(seed):
    draw = random.Random(seed)
    texts = ["a", "b", "a [b]", "a [a]", '"a [b]"', "a [b] [a]", "b] [a", "a, b", '"a, b" [a]']
    labels = ItemNames(texts, {code: draw.choice(texts) for code in draw.sample(texts, 6)}).labels
    assert len(set(labels)) == len(texts)


@pytest.mark.parametrize(
    ("code_length", "name", "scope"),
    [(490, None, "all"), (4, "é" * 5_000, "all"), (490, "\0" * 900, "\0" * 10_000)],
    ids=["unnamed", "long names", "long scope"],
)
def test_a_row_of_the_largest_basket_fits_a_record(code_length, name, scope):
    basket = [f"{number:0{code_length}}" for number in range(1_014)]
    names = dict.fromkeys(basket, name) if name else {}
    report = report_of([basket] * 2, scope, names=names, min_count=2, max_itemsets=1_100)
    rows = [row for kind in ROW_KINDS for row in getattr(report, kind).encoded()]
    assert max(map(len, rows)) + len(scope) + 200 < MAX_MESSAGE_BYTES
    longest = json.loads(max(rows, key=lambda row: json.loads(row)["items"] == basket))
    assert (longest["items"], longest["names"]) == (basket, basket if scope == "all" else [])
