"""Layouts that shops' exports and data tools write: each is read rightly, or asked about."""

import pytest

from itemstream.errors import UsageError
from itemstream.input.files.reading import read_events

COLUMNS = {"basket_column": "Name", "item_column": "sku"}
SHOPIFY = (
    "Name,Financial Status,Country,sku\n"
    "#1001,paid,US,tea\n#1001,,,jam\n#1001,,,egg\n#1002,refunded,FR,tea\n#1002,,,ham\n"
)
ROWS = ["tea,jam", "tea", "egg,ham,jam", "egg", "ham,tea", "tea,egg"]
BASKETS = [set(row.split(",")) for row in ROWS]


@pytest.mark.parametrize("test", ["Financial Status=paid", "Financial Status!=refunded"])
def test_a_value_on_a_first_row_alone_is_asked_about_and_then_filled_down(read, test):
    with pytest.raises(UsageError, match="--fill-down 'Financial Status'"):
        read("o.csv", SHOPIFY, where=[test], **COLUMNS)
    filled = read("o.csv", SHOPIFY, where=[test], fill_down=["financial status"], **COLUMNS)
    assert filled == [{"tea", "jam", "egg"}]


def test_a_scope_is_filled_down(read, written):
    with pytest.raises(UsageError, match="--fill-down Country"):
        read("o.csv", SHOPIFY, scope_path="Country", **COLUMNS)
    settings = written("o.csv", SHOPIFY, scope_path="Country", fill_down=["Country"], **COLUMNS)
    [events] = read_events(settings, 0)
    assert events.scopes == ["US", "FR"]
    assert events.baskets.transactions() == [["tea", "jam", "egg"], ["tea", "ham"]]


def test_blank_cells_can_mean_blank(read):
    text, options = "Name,sku,void\n1,tea,yes\n1,jam,\n", COLUMNS | {"where": ["void!=yes"]}
    assert read("o.csv", text, fill_down=["none"], **options) == [{"jam"}]
    assert read("o.csv", text + "1,egg,yes\n", **options) == [{"jam"}]


def test_the_basket_column_is_filled_down(read):
    text = "Name,sku\n1,tea\n,jam\n,egg\n2,tea\n"
    assert read("o.csv", text, fill_down=["Name"], **COLUMNS) == [{"tea", "jam", "egg"}, {"tea"}]


@pytest.mark.parametrize(
    "spell", [",".join, ", ".join, repr, lambda items: "{" + ",".join(items) + "}"]
)
def test_a_basket_in_one_cell_is_asked_about_and_then_split(read, spell):
    cells = [f'"{spell(row.split(","))}"\n' for row in ROWS]
    table = "Name,sku\n" + "".join(f"{n},{cell}" for n, cell in enumerate(cells))
    for text, options in [(table, COLUMNS), ("Items\n" + "".join(cells), {})]:
        with pytest.raises(UsageError, match="--item-separator"):
            read("o.csv", text, **options)
        assert read("o.csv", text, item_separator=",", **options) == BASKETS


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("", ["T100", "T200", "T300", "T400", "T500", "T600"]),
        ("TID,Items\n", [1001, 1002, 1004, 1005, 1008, 1009]),
        ("", ["2025-01-02"] * 3 + ["2025-01-03"] * 3),
        ("Item(s),Item 1,Item 2,Item 3\n", list(map(len, BASKETS))),
    ],
)
def test_a_first_column_of_labels_is_asked_about_and_then_skipped(read, header, labels):
    text = header + "".join(f"{label},{row}\n" for label, row in zip(labels, ROWS, strict=True))
    with pytest.raises(UsageError, match="--skip-columns 1"):
        read("b.csv", text)
    assert read("b.csv", text, skip_columns=1) == BASKETS


def test_what_stands_for_no_value_is_no_item(read, caplog):
    assert read("b.csv", "V1,V2,V3\ntea,NA,NA\na,b,c\n") == [{"tea"}, {"a", "b", "c"}]
    assert read("o.csv", "Name,sku\n1,NULL\n1,NAN\n2,\\N\n", **COLUMNS) == [{"NAN"}, set()]
    assert "NULL stands for no item" in caplog.text


def test_whole_numbers_that_pandas_wrote_as_floats_are_one_item(read):
    assert read("b.csv", "1,2.0,\n2,1.0,3.0\n") == [{"1", "2"}, {"1", "2", "3"}]


def test_json_lines_of_numbers_are_recognised_under_any_name(read):
    assert read("b.csv", "[1,2]\n[2]\n") == [{"1", "2"}, {"2"}]
