"""Under top-k, leaving out long sets that are not closed loses nothing, and is no alarm."""

import random
from collections import Counter

import pytest

from itemstream import Miner
from itemstream.output.notices import warnings
from itemstream.tools.verify.held import Held
from itemstream.tools.verify.snapshots import differences
from tests.support import datasets
from tests.support.reports import baskets, report_of

ORDER = [f"{n:02}" for n in range(60)]
SHOP = baskets("tea jam * 30, 00 01 * 12, 00 * 9, 01 02 * 9, 02 * 9, x * 50") + [ORDER] * 15
TO_PAIRS = {"top_k": 200, "max_itemsets": 4000}
TO_ITEMS = {"top_k": 10, "max_itemsets": 100}


def found_in(report, manifest=None, rows=None, rules=None, stream=SHOP):
    rows = list(report.itemsets) if rows is None else rows
    rules = list(report.rules) if rules is None else rules
    manifest = (manifest or report.manifest).model_copy(
        update={
            "rows": len(rows),
            "rules": len(rules),
            "frequent": sum(row.size <= report.manifest.complete_to_size for row in rows),
            "closed": sum(row.is_closed for row in rows),
            "maximal": sum(row.is_maximal for row in rows),
        }
    )
    return differences(manifest, rows, rules, Held.of(stream))


def test_only_a_cut_that_loses_counts_or_was_not_asked_for_is_a_limit():
    abridged = report_of(SHOP, **TO_PAIRS).manifest
    assert (abridged.complete, abridged.abridged, abridged.hit_limit) == (False, True, False)
    assert warnings(abridged) == []
    plain = report_of(SHOP, min_count=10, max_itemsets=4000).manifest
    raised = report_of(SHOP, top_k=10, max_itemsets=5).manifest
    assert raised.maximal_min_count > raised.min_count
    for manifest in plain, raised:
        assert (manifest.abridged, manifest.hit_limit) == (False, True)
        assert warnings(manifest)[0].startswith("Partial result")


@pytest.mark.parametrize(("settings", "size"), [(TO_PAIRS, 2), (TO_ITEMS, 1)])
def test_verify_checks_it_though_2_to_the_60_sets_are_frequent(settings, size):
    report = report_of(SHOP, **settings)
    assert (report.manifest.complete_to_size, found_in(report)) == (size, [])
    *rows, order = report.itemsets
    assert order.items == ORDER
    assert "is missing" in found_in(report, rows=rows)[0]
    assert found_in(report, rows=[*rows, order.model_copy(update={"count": 16})])
    assert "is missing" in found_in(report, rules=list(report.rules)[1:])[0]
    unranked = report.manifest.model_copy(update={"top_k": None})
    assert "says that it is abridged" in found_in(report, unranked)[0]


def test_closed_pairs_give_rules_where_only_single_items_are_all_listed():
    rules = {(*rule.antecedent, *rule.consequent) for rule in report_of(SHOP, **TO_ITEMS).rules}
    assert rules == {
        *[("tea", "jam"), ("jam", "tea"), ("00", "01"), ("01", "00"), ("01", "02"), ("02", "01")]
    }
    miner = Miner(**TO_ITEMS)
    miner.update(SHOP)
    assert len(miner.snapshot().rules()) == len(rules)


@pytest.mark.parametrize(("others", "is_kept"), [(14, False), (15, True)])
def test_a_rule_is_left_out_if_most_of_its_baskets_hold_one_longer_set(others, is_kept):
    stream = [list("abcdefghijkl")] * 15 + baskets(f"a b c * {others}, a * 20, b * 20, x * 99")
    report = report_of(stream, top_k=30, max_itemsets=400)
    assert (report.manifest.complete_to_size, found_in(report, stream=stream)) == (3, [])
    assert ("a, b → c" in [rule.label for rule in report.rules]) == is_kept


@pytest.mark.parametrize("among", [17, 100, 1000, 5000])
def test_a_repeated_order_adds_no_more_rules_than_its_pairs_give(among):
    store = datasets.fimi("retail")[:5000]
    sellers = Counter(item for basket in store for item in basket).most_common(among)
    order = random.Random(1).sample([item for item, _ in sellers], 17)
    settings = {"top_k": 3000, "min_count": 15, "max_itemsets": 9000}
    before = report_of(store, **settings).manifest
    after = report_of(store + [order] * 15, **settings).manifest
    assert after.complete_to_size in (4, 5)
    assert 0.85 * before.rules < after.rules <= before.rules + 17 * 16
