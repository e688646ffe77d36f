"""Typed tables, and the grouping of line items against a plain Python twin."""

import csv
import gzip
import io
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import polars
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from itemstream.errors import ItemstreamError
from itemstream.input.events import Events
from itemstream.input.extractor import Extractor
from itemstream.input.files import grouping
from itemstream.input.files.reading import read_events
from itemstream.input.files.table import Table
from itemstream.input.outgoing import read_records

COLUMNS = {"basket_column": "order", "item_column": "sku"}


def parquet(**columns):
    polars.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def test_typed_cells_read_as_they_would_in_text(written):
    noon = datetime(2025, 1, 2, 12, tzinfo=UTC)
    columns = {
        "order": [1.0, 1.0, 2.0, 3.0],
        "sku": ["007", None, "7", "8"],
        "store": [41.0, 41.0, 42.0, float("nan")],
        "at": [noon.replace(tzinfo=None)] * 4,
        "test": [False, False, False, True],
    }
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(workbook := io.BytesIO())
    paths = {"scope_path": "store", "time_path": "at", "where": ["test=False"]}
    for name, content in [
        ("l.xlsx", workbook.getvalue()),
        ("l.parquet", parquet(**columns)),
        ("zoned.parquet", parquet(**columns | {"at": [noon] * 4})),
    ]:
        [events] = read_events(written(name, content, **COLUMNS, **paths), 0)
        assert events.baskets.transactions() == [["007"], ["7"]]
        assert events.scopes == ["41", "42"]
        assert events.times.tolist() == [noon.timestamp() * 1000] * 2


def test_parquet_with_lists_or_booleans_needs_no_flags(read):
    baskets = [{"salt, coarse", "it's"}, set(), {"7"}]
    assert read("b.parquet", parquet(id=[1, 2, 3], cart=list(map(list, baskets)))) == baskets
    marks = parquet(tea=[True, False, True], jam=[True, False, False])
    assert read("b.parquet", marks) == [{"tea", "jam"}, set(), {"tea"}]


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        ([Decimal("40.00"), Decimal("0.50")], {"40", "0.50"}),
        (["café".encode(), b"\xff"], {"café", r"\xFF"}),
        ([[1.0, float("nan")], [2.0]], {"1", "2"}),
    ],
)
def test_decimals_bytes_and_lists_of_floats_read_as_their_text(read, cells, items):
    assert read("l.parquet", parquet(order=[1, 1], sku=cells), **COLUMNS) == [items]


def test_codes_that_a_float_has_rounded_are_refused(read):
    with pytest.raises(ItemstreamError, match=r"row 1: .* rounded a long code"):
        read("l.parquet", parquet(order=[2.0**60 + 1, 2.0**60 + 2], sku=["a", "b"]), **COLUMNS)


def test_parquet_keeps_its_names_and_leaves_out_the_index_of_pandas(read):
    marks = parquet(Tea=[True, False], tea=[True, True], __index_level_0__=[3, 9])
    assert read("b.parquet", marks) == [{"Tea", "tea"}, {"tea"}]
    lines = parquet(sku=["a", "b"], __index_level_0__=[3, 3])
    assert read("l.parquet", lines, basket_column="__index_level_0__") == [{"a", "b"}]


def test_the_named_index_of_a_saved_pivot_is_no_item(read):
    pivot = polars.DataFrame({"tea": [2, 0], "jam": [1, 1], "order": [701, 702]})
    pivot.write_parquet(file := io.BytesIO(), metadata={"pandas": '{"index_columns": ["order"]}'})
    options = {"content": file.getvalue(), "input_format": "onehot"}
    assert read("p.parquet", **options) == [{"tea", "jam"}, {"jam"}]
    assert read("p.parquet", **options, where=["order=702"]) == [{"jam"}]


def test_a_column_of_objects_leads_to_their_path(read):
    orders = parquet(order=[1, 2], lines=[[{"sku": "tea"}], [{"sku": "egg"}]])
    with pytest.raises(ItemstreamError, match=r"--items-path 'lines\[\]\.sku'"):
        read("o.parquet", orders, item_column="lines")


@pytest.mark.parametrize(
    ("text", "baskets"),
    [
        ("cart\na;b\n\n \nb\n", [{"a", "b"}, {"b"}]),
        ("id,cart\n1,a;b\n,\n2,\n", [{"a", "b"}, set()]),
        ("id,cart\n1,a;b\nid,cart\n2,b\n", [{"a", "b"}, {"b"}]),
    ],
)
def test_blank_rows_and_repeated_headers_are_no_lists(read, text, baskets):
    assert read("l.csv", text, item_column="cart", item_separator=";") == baskets


def test_padding_changes_no_item(read):
    text = "order,sku\n" + "1,a\n" * 1001 + '1,  "a"\n'
    assert read("l.csv", text, **COLUMNS) == [{"a"}]
    assert read("l.csv", "order,sku\n1,7\n1,7.0 \n", **COLUMNS) == [{"7"}]
    assert read("l.csv", "order,sku\n1,v\n1, 8\n1,7.0 \n", **COLUMNS) == [{"v", "8", "7.0"}]


def test_a_title_and_a_header_alone_hold_no_baskets(read):
    assert read("b.csv", "Sales\ntea,jam\n", input_format="onehot") == []


def test_nested_parquet_is_read_by_paths(read):
    orders = parquet(lines=[[{"sku": "tea"}, {"sku": "jam"}], [{"sku": "egg"}]], ok=[True, False])
    assert read("o.parquet", orders, items_path="lines[].sku", where=["ok=true"]) == [
        {"tea", "jam"}
    ]


def test_names_of_files_columns_and_items_stay_text(read, written):
    key, item = 'a"; drop table cells; --', "b') #1 ?"
    options = {"basket_column": key, "item_column": item, "where": [f"{item}!=' or 1=1"]}
    rows = {key: ["1", "1", "2"], item: ["x') --", "' or 1=1", "$1"]}
    for name, content in [
        ("it's [1]*.csv", polars.DataFrame(rows).write_csv()),
        ("it's [1]*.parquet", parquet(**rows)),
    ]:
        written(name.replace("[1]*", "1 more"), content[:-3])
        assert read(name, content, **options) == [{"x') --"}, {"$1"}]


def test_a_plain_file_is_not_read_row_by_row(read, monkeypatch):
    monkeypatch.delattr(Table, "load")
    text = 'Sales\norder,sku\r\n1,"a,b"\r\n1,007'.replace("Sales\n", "Sales\r\n")
    for content in text.encode(), gzip.compress(text.encode()):
        assert read("l.csv", content, **COLUMNS) == [{"a,b", "007"}]


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (b"9,a,b\n", "line 3002: the row has 3 cells"),
        (b"9,caf\xe9\n", "line 3002: this is not utf-8"),
        (b'9,"a\n9,b\n', "line 3002: a quote opens"),
        (b"\n\n,a\n", "line 3004: the item 'a' is in no basket"),
        (b"9,5.01E+12\n", "line 3002: a spreadsheet has rounded"),
    ],
)
def test_a_fault_far_down_is_found_with_its_line(read, end, message):
    with pytest.raises(ItemstreamError, match=message):
        read("l.csv", b"order,sku\n" + b"1,tea\n" * 3000 + end, **COLUMNS)


def test_line_items_cut_short_in_gzip_are_refused(read):
    text = "order,sku\n" + "".join(f"{n},{n * n}\n" for n in range(50_000))
    with pytest.raises(ItemstreamError, match="cut short"):
        read("l.csv.gz", gzip.compress(text.encode())[:-5000], **COLUMNS)


def test_a_basket_past_a_limit_is_rejected_alone(read, caplog):
    text = "order,sku\n1,a\n1,b\n1,c\n2,a\n2,a\n2,a\n3,toolong\n"
    assert read("l.csv", text, max_basket_items=2, max_item_length=5, **COLUMNS) == [{"a"}]
    assert "Line 2 is rejected as basket_too_long" in caplog.text
    assert "Line 8 is rejected as item_too_long" in caplog.text


line_items = st.tuples(
    st.sampled_from(["1", " 1", "1,2", "3"]),
    st.sampled_from(["2,3", "3"]),
    st.sampled_from(["tea", " tea", "007", "7", 'a "b"', "caf\xe9", ""]),
    st.sampled_from(["north", "south"]),
    st.integers(-1, 2),
    st.sampled_from(["", "", "", "void"]),
)


@settings(
    deadline=None, max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(line_items, min_size=1, max_size=25), st.sampled_from(["", "\r\n"]))
def test_grouping_matches_its_twin_and_what_produce_sends(written, monkeypatch, rows, end):
    monkeypatch.setattr(grouping, "_PART_BASKETS", 3)
    csv.writer(text := io.StringIO()).writerows([["a", "b", "sku", "store", "qty", "state"], *rows])
    source = written(
        "l.csv",
        text.getvalue() + end,
        **{"basket_column": ["a", "b"], "item_column": "sku", "input_format": "lines"},
        **{"scope_path": "store", "id_path": "@key", "fill_down": ["none"]},
        **{"where": ["qty>0"], "cancel_where": ["state=void"]},
    )
    groups = {}
    for a, b, sku, store, qty, state in rows:
        groups.setdefault((a.strip(), b, store), []).extend([(sku.strip(), state)] * (qty > 0))
    expected = []
    for (*_, store), kept in groups.items():
        counts = bool(kept) and all(state != "void" for _, state in kept)
        expected.append((store, not counts, {sku for sku, _ in kept if sku and counts}))

    records = list(read_records(source, ""))
    sent = Extractor(source.records).read(
        [one.value for one in records], [one.key for one in records], [0] * len(records)
    )
    for events in Events.join(list(read_events(source, 0))), sent.events:
        baskets = map(set, events.baskets.transactions())
        assert list(zip(events.scopes, events.retracts, baskets, strict=True)) == expected
        assert len(set(zip(events.ids, events.scopes, strict=True))) == len(expected)
