"""Small inputs that are easy to get wrong, from the file to the printed rows."""

import csv
from itertools import permutations

import pytest

from tests.support.reports import crowded


def stream(*baskets):
    return [list(basket) for basket in baskets]


def sets(**counts):
    return {frozenset(letters): count for letters, count in counts.items()}


def test_a_count_exactly_on_the_support_is_frequent(mine):
    result = mine(stream(*["xy"] * 7, *["z"] * 93), "--min-support", "0.07")
    assert result.counts() == sets(x=7, y=7, xy=7, z=93)
    assert result.counts("is_maximal") == sets(xy=7, z=93)


def test_half_is_frequent_at_a_half(mine):
    assert mine(stream("p", "p", "q", "q"), "--min-support", "0.5").counts() == sets(p=2, q=2)


def test_an_item_in_every_basket_is_closed_and_maximal(mine):
    result = mine(stream("xy", "x", "xz"), "--min-count", 2)
    assert result.counts() == result.counts("is_closed") == result.counts("is_maximal") == sets(x=3)


def test_a_repeated_item_counts_once(mine):
    assert mine(stream("xxy", "x"), "--min-count", 1).counts() == sets(x=2, y=1, xy=1)


def test_null_and_blank_items_are_dropped(mine):
    result = mine([["x", ""], ["y", ""], ["x", None]], "--min-count", 1)
    assert (result.counts(), result.manifest["transactions"]) == (sets(x=2, y=1), 3)


def test_a_number_and_its_text_are_one_item(mine):
    result = mine([[7, "x"], ["7", "x"]], "--min-count", 2)
    assert result.counts("is_maximal") == {frozenset("7x"): 2}


def test_fractions_booleans_and_arrays_are_rejected_each_with_its_reason(mine):
    result = mine([[1], [1.5], [True], [["a"]]], "--min-count", 1)
    assert (result.status, result.manifest["transactions"]) == (0, 1)
    assert result.counts() == {frozenset("1"): 1}
    for line, what in [(2, "the number 1.5"), (3, "true"), (4, "an array")]:
        assert f"Line {line} is rejected as invalid_item. An item is {what}," in result.err


def test_empty_baskets_count_and_blank_lines_do_not(mine):
    result = mine('["x"]\n["x"]\n\n[]\n[]\n', "--min-count", 1)
    assert result.manifest["transactions"] == 4
    assert [row["support"] for row in result.rows("itemset")] == [0.5]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"items":"tea"}', ["the text 'tea', not an array"]),
        ('{"products":["tea"]}', ["no 'items'", "the keys 'products'"]),
        ("\0\0\0\0\1\2\6tea\0", ["Schema Registry"]),
    ],
)
def test_a_record_of_another_shape_is_never_a_basket(mine, line, words):
    among_others = mine(f'{line}\n["x"]\n', "--min-count", 1)
    assert (among_others.counts(), among_others.manifest["transactions"]) == (sets(x=1), 1)
    alone = mine(line)
    assert (alone.status, alone.out) == (1, "")
    assert all(word in alone.err and word in among_others.err for word in words)


def test_json_in_a_registrys_framing_is_a_basket(mine):
    assert mine('["x"]\n\0\0\0\0\1["y"]\n', "--min-count", 1).counts() == sets(x=1, y=1)


def test_an_empty_result_is_valid_and_says_how_near_the_best_item_came(mine):
    result = mine(stream("x", "y"), "--min-support", "0.9")
    assert (result.status, result.manifest["transactions"], result.counts()) == (0, 2, {})
    assert "50" in mine(stream("x", "y"), "--min-support", "0.9", "--format", "table").out


@pytest.mark.parametrize("support", ["0", "1", "5", "-1"])
def test_an_impossible_support_is_refused(mine, support):
    result = mine(stream("x"), "--min-support", support)
    assert (result.status, result.out) == (2, "")
    assert (f"Did you mean the percentage {support}%?" in result.err) == (support in ("1", "5"))


def test_every_subset_of_a_repeated_basket_is_frequent(mine):
    result = mine([list(range(11))] * 2, "--min-count", 2)
    assert (result.status, len(result.counts()), result.manifest["maximal"]) == (0, 2047, 1)


def test_a_long_repeated_basket_gives_its_maximal_set_and_status_3(mine):
    result = mine([list(range(40))] * 2, "--min-count", 2, "--max-itemsets", 20_000)
    assert (result.status, result.manifest["complete"]) == (3, False)
    assert result.counts("is_maximal") == {frozenset(map(str, range(40))): 2}


def test_under_top_k_a_long_repeated_basket_gives_status_0(mine):
    result = mine([list(range(40))] * 10, "--top-k", 100, "--max-itemsets", 2000)
    assert (result.status, result.manifest["complete"]) == (0, False)
    assert "more than 2 items are listed only if closed. No count is lost." in result.err
    assert "Partial" not in result.err


def test_a_crowded_store_is_named_beside_a_larger_one(mine):
    stores = {"north": crowded(), "south": [list(range(40))] * 500}
    records = [{"store": name, "items": one} for name, own in stores.items() for one in own]
    flags = "--scope-path", "store", "--top-k", 50, "--max-itemsets", 2000
    result = mine(records, *flags)
    [said] = [line for line in result.err.splitlines() if "60 near-identical baskets" in line]
    assert (result.status, "north" in said, "--exclude" in said) == (0, True, True)
    assert mine(records, *flags, "--format", "table").out.count("60 near-identical baskets") == 1


@pytest.mark.parametrize("order", sorted(set(permutations(["pqr", "pqr", "p"]))))
def test_closed_sets_do_not_depend_on_order(mine, order):
    assert mine(stream(*order), "--min-count", 2).counts("is_closed") == sets(p=3, pqr=2)


def test_maximal_sets_at_a_count_of_one(mine):
    result = mine(stream("pq", "pr", "pr", "r", "r"), "--min-count", 1)
    assert result.counts("is_maximal") == sets(pq=1, pr=2)


def test_line_items_of_one_basket_need_not_be_adjacent(mine):
    text = "order,sku\n1,tea\n2,tea\n1,jam\n"
    columns = ["--basket-column", "order", "--item-column", "sku"]
    result = mine(text, *columns, "--min-count", 1, name="orders.csv")
    tea, jam = frozenset({"tea"}), frozenset({"jam"})
    assert (result.manifest["transactions"], result.counts()) == (2, {tea: 2, jam: 1, tea | jam: 1})
    assert mine(text, *columns[:2], "--min-count", 1, name="orders.csv").counts() == result.counts()

    unnamed = mine(text, name="orders.csv")
    assert (unnamed.status, unnamed.out) == (2, "")
    for words in ("one item a row", "--basket-column", "--item-column", "--input-format"):
        assert words in unnamed.err


def test_items_stay_text(mine):
    items = ["a, b", "<b>x</b>", "=1+1", "[red]y"]
    flags = ["--min-count", 1, "--max-size", 1]
    assert mine([items], *flags).counts() == {frozenset({item}): 1 for item in items}
    table = mine([items], *flags, "--format", "table").out
    assert all(item in table for item in items)
    cells = [
        c
        for row in csv.reader(mine([items], *flags, "--format", "csv").out.splitlines())
        for c in row
    ]
    assert any("=1+1" in cell for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
