"""The same twelve baskets in each form that was once misread, and what the command says of it."""

import json
import re
import shlex

import openpyxl
import pytest

BASKETS = [
    words.split()
    for words in [
        "fig kale",
        "fig kale oats",
        "fig kale",
        "oats plum",
        "oats plum rye",
        "fig kale rye",
        "kale",
        "oats plum",
        "fig oats",
        "plum rye",
        "fig kale",
        "oats",
    ]
]
ITEMS = ["fig", "kale", "oats", "plum", "rye"]
LINES = [(701 + number, item) for number, basket in enumerate(BASKETS) for item in basket]
COLUMNS = ["--basket-column", "receipt", "--item-column", "product"]


def sets(**counts):
    return {frozenset(name.split("_")): count for name, count in counts.items()}


ANSWER = sets(fig=6, kale=6, oats=6, plum=4, rye=3, fig_kale=5, oats_plum=3, fig_oats=2, plum_rye=2)


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows])


def lines(*names, cells=lambda receipt, item: ()):
    return table(["receipt", "product", *names], [(*line, *cells(*line)) for line in LINES])


def marks(yes, no, header=ITEMS, label=lambda number: ()):
    rows = [
        [
            *label(n),
            *((yes(n + place) if item in basket else no) for place, item in enumerate(ITEMS)),
        ]
        for n, basket in enumerate(BASKETS)
    ]
    return table(header, rows)


def lists(spell):
    return table(["receipt", "products"], [(701 + n, spell(one)) for n, one in enumerate(BASKETS)])


def padded(header, word):
    return table(header, [[*basket, word, word][:3] for basket in BASKETS])


@pytest.fixture
def run(mine):
    return lambda text, *flags, name="b.csv": mine(text, "--min-count", 2, *flags, name=name)


def assert_answer(result):
    assert (result.status, result.manifest["transactions"]) == (0, 12), result.err
    assert result.counts() == ANSWER


def readings(result):
    assert (result.status, result.out) == (2, ""), result.err
    return [shlex.split(flags) for flags in re.findall(r"^  (--.*)$", result.err, re.MULTILINE)]


MEMBERS = [(31 + (r - 701) % 3, f"2024-05-0{1 + (r - 701) // 3}", item) for r, item in LINES]
ASKED_ABOUT = {
    "line items": lines("price", cells=lambda receipt, item: [f"{len(item)}.50"]),
    "item before basket": table(["what", "who"], [(item, receipt) for receipt, item in LINES]),
    "names for baskets": table(["who", "what"], [(chr(r - 604) * 3, item) for r, item in LINES]),
    "member and date": table(["member", "day", "product"], MEMBERS),
    "no header": table(None, LINES),
    "no header, spaces": table(None, LINES).replace(",", " "),
    "y and n": marks(lambda _: "y", "n"),
    "x and blank": marks(lambda _: "x", ""),
    "True and False": marks(lambda _: True, False),
    "1.0 and 0.0": marks(lambda _: 1.0, 0.0),
    "t and ?": marks(lambda _: "t", "?"),
    "quantities and blanks": marks(lambda n: 1 + n % 3, ""),
    "marks beside ids": marks(lambda _: 1, 0, ["id", *ITEMS], lambda n: [701 + n]),
    "marks beside an index": marks(lambda _: 1, 0, ["", *ITEMS], lambda n: [n]),
    "tuples": lists(lambda basket: f'"{tuple(basket)}"'),
    "NumPy arrays": lists(lambda basket: str(basket).replace(",", "")),
    "bars": lists("|".join),
    "names before baskets": table(None, [[chr(97 + n) * 3, *b] for n, b in enumerate(BASKETS)]),
    "ids and a header": table(["Bon", "Waren"], [[701 + n, *b] for n, b in enumerate(BASKETS)]),
    "ids and counts, spaces": table(
        None, [[n + 1, len(b), *b] for n, b in enumerate(BASKETS)]
    ).replace(",", " "),
    "marks, spaces": marks(lambda _: 1, 0).replace(",", " "),
    "names as marks": table(ITEMS, [[item * (item in b) for item in ITEMS] for b in BASKETS]),
    "a word that pads": padded(None, "None"),
}


@pytest.mark.parametrize("form", ASKED_ABOUT)
def test_the_first_reading_offered_gives_the_answer(run, form):
    text, name = ASKED_ABOUT[form], "b.txt" if "spaces" in form else "b.csv"
    question = run(text, name=name)
    assert repr(re.split("[, ]", text)[0]) in question.err
    assert_answer(run(text, *readings(question)[0], name=name))


@pytest.mark.parametrize("form", ASKED_ABOUT)
def test_no_reading_offered_leads_to_a_traceback_or_to_the_same_question(run, form):
    text, name = ASKED_ABOUT[form], "b.txt" if "spaces" in form else "b.csv"
    question = run(text, name=name)
    for flags in readings(question):
        assert run(text, *flags, name=name).err != question.err


@pytest.mark.parametrize("form", ["tuples", "NumPy arrays", "bars"])
def test_a_list_in_a_named_column_is_asked_about(run, form):
    text, key = ASKED_ABOUT[form], ["--basket-column", "receipt"]
    assert_answer(run(text, *key, *readings(run(text, *key))[0]))


@pytest.mark.parametrize(
    "text",
    [
        padded(["Item 1", "Item 2", "Item 4"], ""),
        padded(["Ware_1", "Ware_2", "Ware_3"], ""),
        padded([0, 1, 2], "nan"),
    ],
)
def test_a_header_that_counts_its_columns_is_skipped_and_that_is_said(run, text):
    result = run(text)
    assert_answer(result)
    assert "Skipped 1 row as a title or a header" in result.err
    assert ("without 'nan'" in result.err) == ("nan" in text)


def test_a_header_of_other_words_is_asked_about(run):
    text = padded(["first", "second", "third"], "")
    assert ["--input-format", "baskets", "--header"] in readings(run(text))
    assert_answer(run(text, "--input-format", "baskets", "--header"))


def test_a_line_item_is_not_taken_for_the_header(run):
    text = table(None, LINES)
    assert_answer(run(text, *readings(run(text, "--basket-column", 701))[0]))
    assert "--no-header" in run(text, "--basket-column", 1).err


def test_marks_in_another_language_need_the_word_for_yes(run):
    text = marks(lambda _: "ja", "nein")
    flags = readings(run(text))[0]
    assert "line 2: 'ja' is not a yes" in run(text, *flags).err
    assert_answer(run(text, *flags, "--true-value", "ja"))


def test_a_column_of_ids_is_not_taken_for_an_item_bought_every_time(run):
    text, onehot = ASKED_ABOUT["marks beside ids"], ["--input-format", "onehot"]
    assert_answer(run(text, *onehot, *readings(run(text, *onehot))[0]))
    assert_answer(run(text, *onehot, "--basket-column", "id"))


def test_numbers_as_names_of_columns_change_no_cell(run):
    onehot = run("0,1,2\n0,1,1\n0,1,0\n0,1,2\n", "--input-format", "onehot")
    assert onehot.counts() == {frozenset("1"): 3, frozenset("2"): 2, frozenset("12"): 2}
    pairs = run("1,2\n3,2\n", "--no-header", "--basket-column", 1)
    assert pairs.counts() == {frozenset("2"): 2}


def test_columns_that_paths_name_are_not_items(run):
    text = marks(lambda _: 1, 0, ["store", *ITEMS], lambda n: ["north" if n < 3 else "south"])
    result = run(text, "--input-format", "onehot", "--where", "store=north")
    assert result.counts() == sets(fig=3, kale=3, fig_kale=3)


def test_attributes_keep_their_column(run):
    rows = "high,low,dry low,high,dry high,low,wet low,high,wet high,low,dry low,low,wet"
    body = rows.replace(" ", "\n")
    result = run(text := f"traffic,spend,weather\n{body}", *readings(run(text))[0])
    assert (result.manifest["transactions"], len(result.counts())) == (6, 13)
    assert result.counts()[frozenset({"spend=low"})] == 4
    assert run(body, *readings(run(body))[0]).counts()[frozenset({"2=low"})] == 4


@pytest.mark.parametrize(("name", "flags"), [("b.arff", ["--skip-lines", 7]), ("b.txt", [])])
def test_arff_is_refused_by_name(run, name, flags):
    head = "".join(f"@attribute {item} {{t}}\n" for item in ITEMS)
    result = run(f"@relation r\n{head}@data\n{marks(lambda _: 't', '?', None)}", *flags, name=name)
    assert (result.status, "ARFF" in result.err) == (2, True)


def test_an_item_named_na_can_be_kept(run):
    text = "tea,jam,NA\nmilk,jam,NA\ntea,milk,EU\n"
    dropping, keeping = readings(run(text))
    assert frozenset({"NA"}) not in run(text, *dropping).counts()
    for result in run(text, *keeping), run(text, "--input-format", "baskets"):
        assert result.counts() == sets(tea=2, milk=2, jam=2, NA=2, jam_NA=2)
    assert "set --missing-value NA" in result.err

    text = "receipt,product\n1,NA\n2,NA\n"
    assert "NA stands for no item, unless you set --missing-value none" in run(text, *COLUMNS).err
    assert run(text, *COLUMNS, "--missing-value", "none").counts() == sets(NA=2)


def test_shuffled_pairs_of_numbers_are_asked_about(run):
    pairs = [(n * 37 % 200, n % 20) for n in range(600)]
    flags = "--no-header --basket-column 1 --item-column 2"
    assert readings(run(table(None, pairs)))[0] == flags.split()


def test_baskets_that_all_have_one_item_get_a_warning(run):
    assert "No basket has two items" in run(lists(" ".join), "--basket-column", "receipt").err


def test_items_are_shown_as_read(run):
    text = lists(lambda basket: '"' + ", ".join(f"{len(basket)}\xd7 {i}" for i in basket) + '"')
    result = run(text, "--basket-column", "receipt", "--item-separator", ",")
    assert "starts with ['2\xd7 fig', '2\xd7 kale'] and ['3\xd7 fig', " in result.err
    assert "such as '1\xd7 kale' and '2\xd7 kale'" in result.err


def test_an_id_that_pandas_wrote_as_a_float_is_matched(run):
    text = lines("shopper", cells=lambda receipt, _: [41.0 + receipt % 2])
    result = run(text, *COLUMNS, "--where", "shopper!=41")
    assert result.manifest["transactions"] == 6
    assert result.counts() == sets(fig=4, kale=4, fig_kale=3, oats=2)


def test_whole_numbers_written_both_ways_are_one_item(run):
    rows = [(r, (101 + ITEMS.index(item)) * (1.0 if r > 706 else 1)) for r, item in LINES]
    counts = run(table(["receipt", "product"], rows), *COLUMNS).counts()
    assert (counts[frozenset({"101"})], len(counts)) == (6, len(ANSWER))


def test_the_advice_for_a_row_with_no_basket_leaves_it_out(run):
    text = lines().replace("702,fig", ",rye\n702,fig")
    [advice] = re.findall(r"To leave such rows out, add (.*?)\. ", run(text, *COLUMNS).err)
    assert_answer(run(text, *COLUMNS, *shlex.split(advice)))


def test_rows_with_no_item_are_counted(run):
    text = lines("sku", cells=lambda _, item: ["RYE-1" * (item == "rye")])
    result = run(text, "--basket-column", "receipt", "--item-column", "sku")
    assert "22 of 25 rows had no item" in result.err


def test_filtered_values_are_counted(run):
    states = {(701, "fig"): "PAID", (704, "oats"): "void", (704, "plum"): "void"}
    text = lines("status", cells=lambda *line: [states.get(line, "paid")]) + "\n,,\n"
    result = run(text, *COLUMNS, "--where", "status=paid")
    assert "11 baskets from 25 rows, 5 items" in result.err
    assert "Filtered 3 rows: --where status=paid found 'void' (2), 'PAID' (1)." in result.err
    assert "Skipped 2 rows as blank" in result.err


def test_returns_are_left_out_by_their_quantity(run):
    text = lines("qty", cells=lambda *_: [1]) + "801,fig,-1\n801,kale,-1\n702,rye,0\n"
    assert_answer(run(text, *COLUMNS, "--where", "qty>0"))
    refused = run(text + '802,fig,"1,5"\n', *COLUMNS, "--where", "qty>0")
    assert (refused.status, "line 30: '1,5' cannot be compared" in refused.err) == (1, True)


def test_the_highest_version_of_an_id_wins(run):
    text = "receipt,product,v\n1,fig,10\n1,kale,10\n1,rye,9\n2,fig,1\n"
    flags = ["--basket-column", "v", "--id-path", "receipt", "--version-path", "v"]
    result = run(text, *COLUMNS, *flags)
    assert (result.manifest["transactions"], result.counts()) == (2, sets(fig=2))


def test_it_fails_if_all_that_passes_the_filter_is_rejected(run):
    text = lines("day", "state", cells=lambda r, _: ["13/03/2025", "void" if r == 704 else "paid"])
    flags = [*COLUMNS, "--where", "state=paid", "--time-path", "day"]
    result = run(text, *flags)
    assert (result.status, result.out, "--time-format" in result.err) == (1, "", True)
    assert run(text, *flags, "--time-format", "%d/%m/%Y").manifest["transactions"] == 11


@pytest.mark.parametrize("end", ["", "\r\n"], ids=["read by DuckDB", "read by rows"])
def test_a_stray_zero_byte_is_passed_over(run, end):
    text = f"receipt,product\r\n1,fig\r\n\x001,kale\r\n2,fig\r\n2,kale\r\n{end}"
    assert run(text, *COLUMNS).counts() == sets(fig=2, kale=2, fig_kale=2)


ORDERS = [{"id": number, "items": basket} for number, basket in enumerate(BASKETS)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ORDERS, indent=1),
        json.dumps(ORDERS),
        json.dumps(BASKETS, indent=1),
        json.dumps(BASKETS),
        json.dumps(ORDERS).replace("}, ", "},\n"),
        "\n".join(json.dumps(order, indent=2) for order in ORDERS),
        "\n".join(json.dumps(basket, indent=2) for basket in BASKETS),
    ],
    ids=range(7),
)
def test_json_need_not_be_a_record_a_line(run, text):
    assert_answer(run(text, name="b.json"))


def test_json_records_can_be_line_items(run):
    records = [{"receipt": receipt, "product": {"name": item}} for receipt, item in LINES]
    assert "--basket-column and --item-column" in run(records, name="l.jsonl").err
    flags = ["--basket-column", "receipt", "--item-column", "product.name"]
    assert_answer(run(records, *flags, name="l.jsonl"))
    assert_answer(run(json.dumps(records, indent=1), *flags, name="l.json"))


def test_a_workbook_is_read_and_its_sheet_asked_for(run, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "lines.xlsx"
    for row in [["Sales"], [], ["receipt", "product"], *LINES, ["Total"]]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)
    assert_answer(run(path, *COLUMNS))
    book.create_sheet("Notes").append(["by Ann"])
    book.save(path)
    assert_answer(run(path, *COLUMNS))
    book.create_sheet("June").append(["receipt", "product"])
    book.save(path)
    assert "'Notes', 'June'. Name one with --sheet" in run(path, *COLUMNS).err
    assert_answer(run(path, *COLUMNS, "--sheet", "Sheet"))
