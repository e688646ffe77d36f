import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from itemstream.errors import ItemstreamError
from itemstream.input.files.reading import read_events
from itemstream.input.outgoing import read_records

BASKETS = [{"whole milk", "007"}, {"salt, coarse", "café", "007"}, {"whole milk"}]
COLUMNS = {"basket_column": "order", "item_column": "sku"}
BASKET_ROWS = 'whole milk,007\n"salt, coarse",café,007\nwhole milk\n'
LINE_ITEMS = (
    'order,sku,price\n1,whole milk,2\n2,"salt, coarse",1\n1,007,3\n2,café,4\n2,007,3\n'
    "3,whole milk,2\n"
)
JSON_LINES = '["whole milk","007"]\n{"items":["salt, coarse","café","007"]}\n["whole milk"]\n'

AS_SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def delimited(text, delimiter):
    return text.replace(", ", "\0").replace(",", delimiter).replace("\0", ", ")


AS_A_SPREADSHEET_SAVES = AS_SAVED | {
    "semicolons": lambda text: delimited(text, ";"),
    "tabs": lambda text: delimited(text, "\t"),
    "bars": lambda text: delimited(text, "|"),
    "sep line": lambda text: "sep=;\n" + delimited(text, ";"),
    "padding": lambda text: delimited(text, " ,  "),
    "empty cells": lambda text: text.replace("\n", ",,\n"),
    "empty rows": lambda text: ",,\n" + text.replace("\n", "\n,,\n"),
    "quotes": lambda text: text.replace("007", '"007"').replace("sku", '"sku"'),
    "kept zeros": lambda text: text.replace("007", '="007"'),
}


@pytest.mark.parametrize("change", AS_A_SPREADSHEET_SAVES.values(), ids=AS_A_SPREADSHEET_SAVES)
def test_tables_as_saved_give_the_clean_result(read, change):
    assert read("b.csv", change(BASKET_ROWS)) == BASKETS
    assert read("l.csv", change(LINE_ITEMS), **COLUMNS) == BASKETS


@pytest.mark.parametrize("change", AS_SAVED.values(), ids=AS_SAVED)
def test_other_files_as_saved_give_the_clean_result(read, change):
    assert read("b.jsonl", change(JSON_LINES)) == BASKETS
    assert read("b.dat", change("1 007 \n2\t3  1\n")) == [{"1", "007"}, {"1", "2", "3"}]


@pytest.mark.parametrize("name", ["B.CSV.GZ", "b.txt", "b"])
def test_the_first_lines_tell_the_form(read, name):
    assert read(name, BASKET_ROWS) == read(name, JSON_LINES) == BASKETS


def test_items_may_each_keep_to_a_column(read):
    text = "tea,,egg\n,jam,egg\ntea,jam,\n" * 2
    assert read("b.csv", text) == [{"tea", "egg"}, {"jam", "egg"}, {"tea", "jam"}] * 2
    assert read("b.csv", ",tea\ntea,jam\n" * 3) == [{"tea"}, {"tea", "jam"}] * 3


def test_commas_in_names_do_not_hide_semicolons(read):
    text = "tea;jam\n" * 4 + "tea;milk 1,5 l\nsalt, coarse;jam\n"
    assert read("b.csv", text)[4:] == [{"tea", "milk 1,5 l"}, {"salt, coarse", "jam"}]


def test_baskets_are_not_taken_for_a_title_above_a_header(read):
    text = "tea,jam\nmilk\nx1,x2,x3\ntea,jam\ntea\n"
    assert read("b.csv", text) == [set(line.split(",")) for line in text.split()]


def test_the_form_can_be_forced(read):
    assert read("b.txt", "whole milk\n") == [{"whole", "milk"}]
    assert read("b.txt", "whole milk\n", input_format="baskets") == [{"whole milk"}]
    assert read("b.csv", "a,b c\n", input_format="fimi") == [{"a,b", "c"}]
    assert read("b.csv", "order,sku\n1,tea\n", input_format="baskets")[1] == {"1", "tea"}
    assert read("b.csv", "a,b;c\n", delimiter=";") == [{"a,b", "c"}]
    assert read("b.csv", "Sales\n" + BASKET_ROWS, skip_lines=1) == BASKETS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(read, encoding):
    with pytest.raises(ItemstreamError, match="--encoding"):
        read("b.csv", BASKET_ROWS.encode(encoding))
    assert read("b.csv", BASKET_ROWS.encode(encoding), encoding=encoding) == BASKETS


def test_a_code_with_a_letter_does_not_make_a_title(read):
    assert read("b.dat", "85123A 7\n7 8\n8\n") == [{"85123A", "7"}, {"7", "8"}, {"8"}]


def test_spmf_remarks_are_skipped_and_its_names_used(read):
    text = "@CONVERTED_FROM_TEXT\n@ITEM=1=green tea\n#note\n% note\n1 2\n"
    assert read("s.txt", text) == [{"green tea", "2"}]
    assert read("s.txt", "# tags\n#tea @ann\ntea\n") == [{"#tea", "@ann"}, {"tea"}]


@pytest.mark.parametrize(
    "text",
    [
        "Sales report\nPrinted today,by Ann\n\n" + LINE_ITEMS,
        LINE_ITEMS.replace("order,sku", " ORDER , Sku "),
        LINE_ITEMS.replace("2,café", "order,sku,price\n2,café"),
        LINE_ITEMS + "Total,,15\n,,15\nExported on 1 May\n",
        LINE_ITEMS.replace("café,4", 'café,"two\nlines, here"'),
        LINE_ITEMS.replace("café,4", "café"),
        LINE_ITEMS.replace("1,007", "\uff11,007"),
        LINE_ITEMS + "1,007,3\n3,,0\n",
    ],
)
def test_what_surrounds_line_items_is_passed_over(read, text):
    assert read("l.csv", text, **COLUMNS) == BASKETS


@pytest.mark.parametrize(
    "top", ["Item 1,Item 2,Item 3\n", "Sales\n\nitem1,item2,item3\n", "0,1,2\n", "Items\n"]
)
def test_a_header_is_no_basket(read, top):
    assert read("b.csv", top + BASKET_ROWS) == BASKETS


@pytest.mark.parametrize(
    "text",
    [
        "tea,jam\nmilk,bread\nmilk,eggs\n",
        "item1,item2\nitem3,item4\n",
        "1,2\n2,3\n1,3\n",
        "x,y\n" * 30,
        "item1,item2,item3\n" * 5,
        "A1,A2\nB1,B2\n",
        "item3\nitem1,item2,item3\n",
        "7up,crisps\n7up,crisps\n",
        "7up,crisps\n7up,nuts\n",
        "stock,rice,onion\nmilk,bread\nmilk\n",
        "0,1,2\n3,4\n5\n",
        "[SALE]tea,jam\nmilk,jam\n",
        "tea,NA\nNA,jam\n",
        "".join(f"main{n % 12},side{n % 7}\n" for n in range(60)),
    ],
)
def test_plain_baskets_are_not_taken_for_anything_else(read, text):
    assert read("b.csv", text) == [set(line.split(",")) for line in text.split()]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("l.csv", LINE_ITEMS, {}, "one item a row"),
        ("l.csv", "Report\n\nBon;Artikel\n1;Tee\n2;Tee\n", {}, "one item a row"),
        ("l.csv", "1,tea\n2,tea\n1,jam\n", {}, "one item a row"),
        ("l.csv", "".join(f"{n // 2},{100 + n % 7}\n" for n in range(40)), {}, "one item a row"),
        ("l.csv", "tea,jam\nTRUE,FALSE\nTRUE,TRUE\n", {}, "a column for each item"),
        ("l.csv", "tea,jam\n1,0\n1,1\n", {}, "a column for each item"),
        ("b.csv", "Sales report\n\n" + BASKET_ROWS, {}, "--skip-lines 1"),
        ("b.csv", "# From: tills\n# On: Monday\n" + BASKET_ROWS, {}, "--skip-lines 2"),
        ("b.csv", '"tea,jam"\n"tea"\n"egg,tea"\n', {}, "whole basket in one cell"),
        ("b.csv", "1 2\n2 3\n", {}, "--item-separator ' '"),
        ("b.csv", ",0,1\n0,a,b\n1,a,\n2,b,c\n3,c,\n4,a,c\n", {}, "number its rows"),
        ("l.csv", "order,sku\n1,tea\n#N/A,jam\n", COLUMNS, "its 'order' is #N/A"),
        ("b.csv", "tea,jam,paid\njam,,paid\negg,tea,due\n" * 2, {}, "starts with 'paid'"),
        ("b.csv", "a,b;c\nd;e,f\n", {}, "--delimiter"),
        ("b.csv", "Tea | loose\n" * 3 + "Tea | loose,Jam | plum\n", {}, "--delimiter"),
        ("b.csv", "Tea|loose\n" * 3 + "Tea|loose,Jam|plum\n", {}, "--delimiter"),
        ("b.csv", "Tea | loose\n" * 3 + "Tea | loose, Jam | plum\n", {}, "--delimiter"),
        ("b.csv", "salt, coarse\n" * 3 + "tea;jam\n", {}, "--delimiter"),
        ("b.txt", "green tea\nplum jam\n" * 3 + "green tea,plum jam\n", {}, "--delimiter"),
        ("b.csv", 'a,b\n"c\nd\n', {}, "line 2: a quote opens"),
        ("b.csv", 'a,b\n"c,a\nd,e"\n', {}, "line 2: a cell runs on"),
        ("b.csv", "a,b\nb,5.01E+12\n", {}, "line 2: a spreadsheet has rounded"),
        ("b.csv", BASKET_ROWS, {"scope_path": "store"}, "no field 'store'"),
        ("b.csv", "a,b\n".encode("utf-16-le"), {}, "zero byte"),
        ("b.csv.gz", gzip.compress(b"a,b\n" * 100, mtime=0)[:-10], {}, "cut short"),
        ("b.xlsx", "PK", {}, "cannot be read as a workbook"),
        ("b.parquet", "PAR1", {}, "b.parquet cannot be read"),
        ("b.zip", "PK", {}, ".zip files are not read"),
        ("b.dat", "Retail data\n1 2\n2 3\n", {}, "--skip-lines 1"),
        ("b.txt", "1 -1 2 -1 -2\n", {}, "sequences or utilities"),
        ("b.txt", "1 2:10:4 6\n", {}, "sequences or utilities"),
        ("b.json", '[\n["a"],\n["b"', {}, "is not valid JSON"),
        ("l.txt", "order sku\n1 tea\n1 jam\n2 tea\n", {}, "--delimiter ' '"),
        ("b.jsonl", JSON_LINES.encode("utf-16"), {}, "--encoding utf-16"),
        ("b.jsonl", JSON_LINES, COLUMNS, "--items-path"),
        ("b.jsonl", JSON_LINES, {"id_path": "@key"}, "no keys"),
        ("l.csv", LINE_ITEMS, {"basket_column": "order"}, "needs both"),
        (
            "l.csv",
            LINE_ITEMS,
            COLUMNS | {"scope_path": "shop"},
            "'shop'. Its header seems to be 'o",
        ),
        ("l.csv", "order,sku,SKU \n1,a,b\n", COLUMNS | {"item_column": "Sku"}, "more than one"),
        ("l.csv", "order,sku\n1,salt, coarse\n", COLUMNS, "line 2: the row has 3 cells"),
        ("l.csv", "order,sku\n1,tea\n,jam\n", COLUMNS, "line 3: the item 'jam' is in no basket"),
        ("l.csv", "order,sku\n1,5.01E+12\n", COLUMNS, "line 2: a spreadsheet has rounded"),
        ("l.csv", 'order,sku,note\n1,a,"x\n2,b,y\n', COLUMNS, "line 2: a quote opens"),
        ("l.csv", 'order,sku,note\n1,a,"x\n2,b,y\n3,c,"z"\n', COLUMNS, "line 2: a cell runs on"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(read, name, text, options, message):
    with pytest.raises(ItemstreamError) as refusal:
        read(name, text, **options)
    assert message in str(refusal.value)


def test_what_may_be_a_title_or_a_second_spelling_gets_a_warning(read, caplog):
    assert len(read("b.csv", "Sales\n" + BASKET_ROWS + "Whole\xa0Milk\n")) == 5
    assert "'Sales', which counts as a basket" in caplog.text
    assert r"'Whole\xa0Milk' and 'whole milk'" in caplog.text


def test_what_may_be_a_note_below_a_report_gets_a_warning(read, caplog):
    assert len(read("b.csv", f"Sales\nItem 1,Item 2,Item 3\n{BASKET_ROWS}By Ann\n")) == 4
    assert "ends with 'By Ann', which counts as a basket" in caplog.text


def test_a_bad_json_line_is_named_and_stops_nothing(read, caplog):
    assert read("b.jsonl", b'\n["caf\xe9"]\n' + JSON_LINES.encode()) == BASKETS
    assert "Line 2 is rejected as invalid_json" in caplog.text


def test_columns_filter_rows_and_part_baskets_by_scope(written):
    text = (
        "Receipt No.,sku,store,qty,day\n1,tea,north,1,2025-01-02\n1,tea,south,1,2025-01-03\n"
        "1,jam,north,-1,2025-01-02\n2,jam,north,-1,2025-01-02\n1,egg,north,2,2025-01-02\n"
    )
    options = {"basket_column": "receipt no.", "item_column": "sku", "where": ["qty!=-*"]}
    [events] = read_events(
        written("l.csv", text, scope_path="store", time_path="day", **options), 0
    )
    assert events.baskets.transactions() == [["tea", "egg"], ["tea"]]
    assert events.scopes == ["north", "south"]
    assert events.times.tolist() == [1_735_776_000_000, 1_735_862_400_000]


def test_one_cancelled_row_cancels_its_basket(written):
    text = "order,sku,state\n1,tea,\n2,tea,\n1,jam,void\n1,egg,\n"
    options = COLUMNS | {"id_path": "@key", "cancel_where": ["state=void"]}
    [events] = read_events(written("l.csv", text, **options), 0)
    assert (events.ids, events.retracts.tolist()) == (["1", "2"], [True, False])


def test_records_take_the_shape_of_the_paths(written):
    options = COLUMNS | {"items_path": "cart.lines[].sku", "scope_path": "cart.store"}
    settings = written("l.csv", "order,sku,cart.store,card\n1,tea,north,4111\n", **options)
    [record] = read_records(settings, "")
    assert json.loads(record.value) == {"cart": {"lines": [{"sku": "tea"}], "store": "north"}}


def test_a_long_file_comes_in_parts(written):
    parts = list(read_events(written("b.dat", "1 2\n" * 45_000), 0))
    assert len(parts) > 1
    assert sum(map(len, parts)) == 45_000


CELLS = [
    "",
    "",
    "0",
    "1",
    "2",
    "7.0",
    "tea",
    "jam",
    "NA",
    "x",
    "order",
    "sku",
    "a b",
    "[1]",
    "\x1b",
]
SETTINGS = [
    {},
    {"header": False},
    {"header": True},
    {"skip_columns": 1},
    {"item_separator": " "},
    {"input_format": "onehot"},
    {"input_format": "attributes", "header": False, "scope_path": "1"},
    {"basket_column": "order"},
    {"header": False, "basket_column": "1", "item_column": "2", "where": ["2>0"]},
]


@settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=12),
    st.sampled_from([(",", "b.csv"), (" ", "b.txt")]),
    st.sampled_from(SETTINGS),
)
def test_any_table_is_read_or_refused_in_printable_words(read, rows, form, options):
    delimiter, name = form
    try:
        assert len(read(name, "\n".join(map(delimiter.join, rows)), **options)) <= len(rows)
    except ItemstreamError as error:
        assert str(error).replace("\n", "").isprintable()
