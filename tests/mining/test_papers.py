"""The two papers' worked examples, and the streams that defeat simpler readings of them."""

import pytest

from itemstream import Miner
from itemstream.mining.setcheck.relations import Relation, relation
from tests.mining.insides import LatticeView, TrieView
from tests.support import oracle
from tests.support.streams import assert_exact

TABLE_2 = "ACE ABDE BCDE ACE ACE ABC BDE ABCE"
TABLE_5 = "ABCD CEF"


def baskets(text):
    return [list(word) for word in text.split()]


def spelled(counts):
    return {"".join(sorted(items)): count for items, count in counts.items()}


def pre_fut_over(original, max_size=None):
    miner = Miner("50%", lower_support="30%", max_size=max_size, deferred=True)
    miner.update(original)
    miner.catch_up()
    return miner


def tracked(miner):
    return spelled(TrieView(miner).counts)


@pytest.mark.parametrize("max_size", [None, 5])
def test_the_original_trie_holds_tables_3_and_4(max_size):
    large = {"A": 6, "B": 5, "C": 6, "E": 7, "AC": 5, "AE": 5, "BE": 4, "CE": 5, "ACE": 4}
    pre_large = {"D": 3, "AB": 3, "BC": 3, "BD": 3, "DE": 3, "BDE": 3}
    if max_size is None:  # BD and DE have the count of D, so they are not extended.
        del pre_large["BDE"]
    assert tracked(pre_fut_over(baskets(TABLE_2), max_size)) == large | pre_large


def test_two_new_transactions_give_table_6_without_a_rescan():
    miner = pre_fut_over(baskets(TABLE_2), 5)
    assert not miner.update(baskets(TABLE_5)).rescanned
    singles = {items: n for items, n in tracked(miner).items() if len(items) == 1}
    assert singles == {"A": 7, "B": 6, "C": 8, "D": 4, "E": 8}


def test_the_border_is_looked_at_once_the_safety_number_is_spent():
    miner = pre_fut_over([["X"]] * 29 + [["Y"]] * 71)
    f = miner.stats().safety_left
    assert f == 50 - 1 - 29
    for added, looks in (f, 0), (f + 1, 1):
        work = pre_fut_over([["X"]] * 29 + [["Y"]] * 71).update([["Y"]] * added).work
        assert (work.looks, work.looks_saved, work.rescans) == (looks, 1 - looks, 0)


def test_a_small_set_that_turns_large_takes_one_rescan():
    miner = pre_fut_over([["X"]] * 29 + [["Y"]] * 71)
    summaries = [miner.update([["X"]]) for _ in range(42)]
    assert sum(each.work.rescans for each in summaries) == 1
    assert summaries[-1].maximal_changes == [(frozenset("X"), "entered", 71, 142)]


@pytest.mark.parametrize("before", [60, 40, 20], ids=["large", "pre-large", "small"])
@pytest.mark.parametrize("after", [10, 4, 0], ids=["large", "pre-large", "small"])
def test_none_of_the_nine_cases_needs_history_while_the_safety_number_lasts(before, after):
    miner = pre_fut_over([["X"]] * before + [["Y"]] * (100 - before))
    work = miner.update([["X"]] * after + [["Y"]] * (10 - after)).work
    assert (work.looks, work.rescans) == (0, 0)
    assert tracked(miner).get("X") == (before + after if before >= 30 else None)


@pytest.mark.parametrize(
    ("lower", "stream", "lost"),
    [
        ("30%", ["ABC C C C", "A", "C", "ABC A"], {"A": 4}),
        ("30%", ["ABC B BC C", "ABC", "B", "ABC ABC"], {"AB": 4, "AC": 4, "ABC": 4}),
        ("20%", ["bd cd bcd", "abc acd a"], {"a": 3}),
    ],
)
@pytest.mark.parametrize("in_bulk", [False, True])
def test_sets_that_simpler_versions_lose_are_found(lower, stream, lost, in_bulk):
    miner, seen = Miner("50%", lower_support=lower), []
    if in_bulk:
        miner.defer()
    for batch in map(baskets, stream):
        seen += batch
        miner.update(batch)
        assert_exact(miner.snapshot(), seen, oracle.min_count(len(seen), "50%"))
    assert lost.items() <= spelled(miner.snapshot().frequent).items()


def test_insertions_build_the_lattice_of_section_3_3():
    miner = Miner(min_count=1)
    lattices = [{"123": 1}, {"123": 1, "345": 1, "3": 2}, {"123": 1, "345": 1, "36": 1, "3": 3}]
    for basket, nodes in zip(baskets("123 345 36"), lattices, strict=True):
        miner.update([basket])
        assert spelled(miner.snapshot().closed) == nodes


def test_stepping_makes_the_shared_node_of_section_3_3_a_child_of_all_three_transactions():
    miner = Miner(min_count=1)
    miner.update(baskets("123 345 36"))
    assert spelled(LatticeView(miner).children) == {
        "123": {frozenset("3")},
        "345": {frozenset("3")},
        "36": {frozenset("3")},
        "3": set(),
    }


def test_item_3_joins_the_f_list_at_the_third_transaction_as_in_section_3_4():
    summary = Miner(min_count=3).update(baskets("123 345 36"))
    assert summary.maximal_changes == [(frozenset("3"), "entered", 3, 3)]


@pytest.mark.parametrize(
    ("transaction", "expected"),
    [
        ("123", Relation.EQUIVALENT),
        ("1234", Relation.SUPERSET),
        ("12", Relation.SUBSET),
        ("345", Relation.INTERSECTION),
        ("45", Relation.EMPTY),
    ],
)
def test_the_five_relations(transaction, expected):
    assert relation(len(transaction), 3, len(set("123") & set(transaction))) == expected
