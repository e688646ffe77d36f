"""The two papers' worked examples, and the streams that defeat simpler readings of them."""

from fractions import Fraction

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.model import Model
from itemstream.mining.prefut.updater import safety_number
from itemstream.mining.rows import Family
from itemstream.mining.setcheck.lattice import Lattice, Relation, relation
from itemstream.mining.thresholds import Thresholds
from tests.mining.plain import rows_of
from tests.support import oracle
from tests.support.streams import assert_exact

TABLE_2 = "ACE ABDE BCDE ACE ACE ABC BDE ABCE"
TABLE_5 = "ABCD CEF"


def baskets(text):
    return [list(word) for word in text.split()]


def spelled(counts):
    return {"".join(sorted(items)): count for items, count in counts.items()}


class Example:
    """A Model over the original database, open to inspection."""

    def __init__(self, original, added, thresholds):
        batch, size = Batch.of(baskets(f"{original} {added}")), len(original.split())
        self.names, self.added = batch.names, batch.rows.span(size, len(batch))
        self.model = Model(History().appended(batch.rows.span(0, size)), thresholds, Limits(1000))

    def insert(self):
        self.model.insert(self.added, np.zeros(len(self.added), np.int64))

    def tracked(self):
        nodes = self.model.answer.tracked
        return spelled(nodes.family(np.arange(len(nodes))).named(self.names))


@pytest.fixture
def pre_fut_example():
    return Example(TABLE_2, TABLE_5, Thresholds.parse("50%", None, "30%"))


def test_the_original_trie_holds_tables_3_and_4(pre_fut_example):
    large = {"A": 6, "B": 5, "C": 6, "E": 7, "AC": 5, "AE": 5, "BE": 4, "CE": 5, "ACE": 4}
    pre_large = {"D": 3, "AB": 3, "BC": 3, "BD": 3, "DE": 3, "BDE": 3}
    assert pre_fut_example.tracked() == large | pre_large
    assert pre_fut_example.model.prefut.f == 3


def test_two_new_transactions_give_table_6_without_a_rescan(pre_fut_example):
    prefut = pre_fut_example.model.prefut
    rescans = prefut.rescans
    pre_fut_example.insert()
    singles = {items: n for items, n in pre_fut_example.tracked().items() if len(items) == 1}
    assert singles == {"A": 7, "B": 6, "C": 8, "D": 4, "E": 8}
    assert (prefut.f, prefut.c, prefut.rescans) == (3, 2, rescans)


@pytest.mark.parametrize(
    ("upper", "lower", "d", "f"),
    [("0.5", "0.3", 8, 3), ("0.02", "0.01", 900_000, 9183), ("0.05", "0.02", 90_000, 2842)],
)
def test_safety_numbers_are_the_papers(upper, lower, d, f):
    assert safety_number(Fraction(upper), Fraction(lower), d) == f


@pytest.mark.parametrize("before", [60, 40, 20], ids=["large", "pre-large", "small"])
@pytest.mark.parametrize("after", [10, 4, 0], ids=["large", "pre-large", "small"])
def test_none_of_the_nine_cases_needs_history_while_the_safety_number_lasts(before, after):
    original = ["X"] * before + ["Y"] * (100 - before)
    added = ["X"] * after + ["Y"] * (10 - after)
    example = Example(" ".join(original), " ".join(added), Thresholds.parse("50%", None, "30%"))
    example.insert()
    assert example.model.prefut.rescans == 1
    assert example.tracked().get("X") == (before + after if before >= 30 else None)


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


def test_stepping_makes_the_shared_node_of_section_3_3_a_child_of_both_transactions():
    lattice = Lattice(np.arange(7, dtype=np.int32), Family(rows_of([range(7)]), np.array([0])), 1)
    lattice.insert(rows_of([[1, 2, 3], [3, 4, 5], [3, 6]]), 100)
    nodes = lattice.nodes()
    counts = spelled(nodes.family(np.arange(len(nodes))).named("0123456"))
    assert counts == {"0123456": 0, "123": 1, "345": 1, "36": 1, "3": 3}
    names = np.array(list(counts))
    links = set(zip(names[nodes.supersets], names[nodes.subsets], strict=True))
    assert {parent for parent, child in links if child == "3"} == {"123", "345", "36"}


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
    assert relation(3, len(transaction), len(set("123") & set(transaction)), 1) == expected
