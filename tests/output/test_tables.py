import csv
import io
import json
import re
from pathlib import Path

import pytest

from itemstream.output.console.printing import Printer
from itemstream.output.notices import hint
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.output.results import from_rows
from itemstream.settings.output import OutputSettings
from tests.support.reports import report_of

SHOP = "milk * 40, bread * 30, milk bread * 20, tea jam * 12, gin tonic lime * 5"
HOSTILE = ["a, b", "<b>x</b>", "=1+1", "[bold red]x[/]", ":smile:", "\x1b[2J", "\x9b2J", "x\u202ey"]


@pytest.fixture
def printed(capsys):
    def run(*reports, **settings):
        with Printer(OutputSettings(**settings)) as printer:
            for report in reports:
                printer.print(report)
        return capsys.readouterr()

    return run


def cells(output):
    return [re.split(r"\s{3,}", line.strip()) for line in output.splitlines()]


def test_a_table_leads_with_what_sells_together_above_chance(printed):
    rows = cells(printed(report_of(SHOP, min_count=5)).out)
    heading = ["Together, most above chance first", "Count", "Expected", "Support", "Score"]
    start = rows.index(heading) + 2
    assert rows[start : start + 6] == [
        ["jam, tea", "12", "1.3", "11.2%", "15.6"],
        ["gin, lime, tonic", "5", "0.2", "4.67%", "10.6"],
        ["gin, lime", "5", "0.2", "4.67%", "10.6"],
        ["gin, tonic", "5", "0.2", "4.67%", "10.6"],
        ["lime, tonic", "5", "0.2", "4.67%", "10.6"],
        ["bread, milk", "20", "28.0", "18.7%", "-1.3"],
    ]
    rule = ["jam → tea", "12", "1.3", "100%", "8.92", "4e-16", "15.6"]
    assert start < rows.index(rule) < rows.index(["milk", "60", "56.1%"])


def test_top_and_only_cut_a_table_and_it_says_how_much_is_left(printed):
    report = report_of(SHOP, min_count=5)
    out = printed(report, top=1).out
    assert [row[0] for row in cells(out) if re.fullmatch(r"\d+", [*row, ""][1])] == [
        "jam, tea",
        "jam → tea",
        "milk",
    ]
    assert "and 5 more (see --top)" in out
    assert "→" not in printed(report, only="itemsets").out
    assert "Together" not in printed(report, only="rules").out


def test_a_rule_that_has_failed_once_does_not_read_as_certain(printed):
    rows = cells(printed(report_of("x y * 9999, x", min_count=1)).out)
    assert ["x → y", "9,999", "9,999", ">99.9%", "1.00", "1.000", "0.0"] in rows


def test_jsonl_is_the_manifest_and_the_rows_as_the_topics_hold_them(printed):
    report = report_of(SHOP, min_count=5)
    lines = printed(report, format="jsonl").out.encode().splitlines()
    assert json.loads(lines[0]) == report.manifest.model_dump()
    assert lines[1:] == [*report.itemsets.encoded(), *report.rules.encoded()]
    lines = printed(report, format="jsonl", top=1).out.splitlines()
    assert [json.loads(line).get("label") for line in lines] == [None, "jam, tea", "jam → tea"]


@pytest.mark.parametrize("form", ["table", "jsonl", "csv"])
@pytest.mark.parametrize("budget", [4, 1_000])
@pytest.mark.parametrize("asked", [{}, {"sort": "falling"}, {"item": ["Milk"], "sort": "lift"}])
def test_rows_read_from_the_topics_print_as_the_report_does(printed, form, budget, asked):
    names = {"milk": "Milk", "gin": "Drink", "tonic": "Drink", "ice": "Ice"}
    before = "ice gin * 30, milk * 9"
    report = report_of(SHOP, names=names, before=before, min_count=5, max_itemsets=budget)
    read = from_rows(report.manifest, *map(list, (report.itemsets, report.rules, report.dropped)))
    assert printed(read, format=form, **asked) == printed(report, format=form, **asked)


def test_rows_of_the_first_release_get_the_figures_that_they_lack(printed):
    lines = (Path(__file__).parent / "records-v1.jsonl").read_text(encoding="utf-8").splitlines()
    itemsets = list(map(ItemsetRow.model_validate_json, lines[1:4]))
    rules = list(map(RuleRow.model_validate_json, lines[4:6]))
    rows = cells(printed(from_rows(Manifest.model_validate_json(lines[0]), itemsets, rules)).out)
    assert ["jam, tea", "3", "2.4", "60.0%", "0.1"] in rows
    assert ["jam → tea", "3", "2.4", "100%", "1.25", "0.400", "0.1"] in rows


def test_a_falling_table_marks_what_dropped_out_and_compares_shares(printed):
    report = report_of("x y * 4, z * 96", before="x y * 100, z * 50, w * 50", min_count=5)
    out = printed(report, sort="falling").out
    assert out.startswith(
        "Scope all, window last:1h: 100 transactions, and 200 in the window before"
    )
    assert [row for row in cells(out) if row[0] in ("x, y", "w", "z")] == [
        ["x, y", "* 4", "0.2", "100", "-92%", "-8.7"],
        ["w", "* 0", "50", "gone", "-6.7"],
        ["z", "96", "50", "3.8x", "+12.5"],
    ]
    assert out.endswith("* No longer frequent.\n")
    assert "x, y" not in printed(report, sort="rising").out


def test_an_item_that_no_scope_has_is_named_once_with_near_spellings(printed):
    reports = [report_of(stream, min_count=1, names={"7": "Cheddar"}) for stream in ("7 x", "y")]
    result = printed(*reports, item=["chedar", "y"])
    assert result.err == (
        'No itemset has the item "chedar": no counted transaction holds it. '
        "Near in spelling: Cheddar.\n"
    )
    assert result.out.count("No row has the items and the size asked for.") == 2


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("bannanas", " Near in spelling: BANANAS."),
        ("buns", " Near in spelling: HOT DOG BUNS, HAMBURGER BUNS."),
        ("zebra", ""),
    ],
)
def test_near_spellings_ignore_case_and_take_in_longer_names(printed, text, near):
    report = report_of([["HOT DOG BUNS", "HAMBURGER BUNS", "BANANAS", "1082185"]], min_count=1)
    assert printed(report, item=[text]).err.endswith(f"holds it.{near}\n")


def test_a_rare_item_is_told_from_an_unknown_one_unless_only_rows_are_at_hand(printed):
    streams = "x * 5, 7001 * 3", "x * 5, 7001 * 2"
    reports = [report_of(one, min_count=5, names={"7001": "Sunscreen"}) for one in streams]
    assert printed(*reports, item=["sunscreen", "sunscren", "7002"]).err.splitlines() == [
        'No itemset has the item "sunscreen": it is too rare, with a count of at most 3.',
        'No itemset has the item "sunscren": no counted transaction holds it. '
        "Near in spelling: Sunscreen.",
        'No itemset has the item "7002": no counted transaction holds it.',
    ]
    shown = from_rows(reports[0].manifest, list(reports[0].itemsets))
    assert printed(shown, item=["sunscreen"]).err == (
        'No itemset has the item "sunscreen": it is unknown, or not frequent.\n'
    )


@pytest.mark.parametrize("width", [40, 80])
def test_a_narrow_terminal_breaks_labels_between_items_and_cuts_no_figure(
    printed, monkeypatch, width
):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", str(width))
    names = {
        "1": "Long soft buns",
        "2": "Ham, cured",
        "3": "Mustard in a jar",
        "4": "Sour gherkins",
    }
    report = report_of("1 2 3 4 * 1234, * 9000", names=names, min_count=1)
    lines = re.sub(r"\x1b\[[\d;]*m", "", printed(report, top=1).out).splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("Long soft"))
    assert lines[first].split()[-4:] == ["1,234", "149", "12.1%", "1,525"]
    assert lines[first + 1] == {40: '  "Ham, cured",', 80: "  Sour gherkins"}[width]


def test_rising_with_no_window_before_says_so(printed):
    result = printed(report_of(SHOP, before=[], min_count=5), sort="rising")
    assert "most above chance first" in result.out
    assert "no earlier window" in result.err


def test_the_manifests_top_is_the_start_of_the_table(printed):
    report = report_of(SHOP, min_count=5)
    rows = csv.DictReader(io.StringIO(printed(report, format="csv", top=10).out))
    listed = [(row["label"], float(row["lift"])) for row in rows]
    assert listed == [(top.label, top.lift) for top in report.manifest.top]


def test_several_reports_make_one_csv(printed):
    reports = report_of("x", "north", min_count=1), report_of("y", "south", min_count=1)
    out = printed(*reports, format="csv").out
    rows = csv.DictReader(io.StringIO(out))
    assert [(row["scope"], row["label"]) for row in rows] == [("north", "x"), ("south", "y")]


@pytest.mark.parametrize("only", ["itemsets", "rules"])
def test_no_csv_cell_is_a_formula_and_negative_numbers_stay_numbers(printed, only):
    items = ["=1+1", "+1", "-1", "@SUM(A1)", "\uff1d1", "a\n=1", "a\t=1", "007"]
    stream = [[item, "z"] for item in items] + [[item] for item in items] + [["z"]] * 30
    report = report_of(stream, "=cmd", min_count=1, min_lift=0)
    header, _, body = printed(report, format="csv", only=only).out.partition("\n")
    rows = list(csv.reader(io.StringIO(body), quoting=csv.QUOTE_NONNUMERIC))
    assert len(rows) == body.count("\n") == len(getattr(report, only))
    assert not [
        c for row in rows for c in row if isinstance(c, str) and re.match("[=+@\uff1d-]", c)
    ]
    rows = [dict(zip(header.split(","), row, strict=True)) for row in rows]
    if only == "rules":
        assert all(row["leverage"] < 0 for row in rows)
    else:
        assert {item for row in rows for item in json.loads(row["items"])} == {*items, "z"}


@pytest.mark.parametrize("form", ["table", "jsonl", "csv"])
@pytest.mark.parametrize("min_count", [1, 99])
def test_no_control_character_reaches_a_terminal(printed, form, min_count):
    stream = [[item, "\x1b]0;title\x07"] for item in HOSTILE]
    result = printed(report_of(stream, "\x1b[5m", min_count=min_count), format=form, top=99)
    assert "u001b]0;title" in result.out + result.err
    assert (result.out + result.err).replace("\n", "").isprintable()


def test_markup_stays_text_in_a_table_and_jsonl_keeps_every_name(printed):
    report = report_of([[item] for item in HOSTILE], "[blink]", min_count=1)
    out = printed(report).out
    for text in ['"a, b"', *HOSTILE[1:5], r'"\u001b[2J"', r'"x\u202ey"', "[blink]"]:
        assert text in out
    rows = map(json.loads, printed(report, format="jsonl").out.splitlines()[1:])
    assert [row["items"] for row in rows] == [[item] for item in sorted(HOSTILE)]


def test_an_empty_result_says_how_near_the_best_item_came(printed):
    report = report_of("x, y", min_support=0.9)
    assert (report.manifest.transactions, report.manifest.rows) == (2, 0)
    assert "x, is in 1 of 2. To see it, set only --min-support 50% or" in printed(report).out
    result = printed(report, format="csv")
    assert (result.out.count("\n"), "--min-support 50%" in result.err) == (1, True)


@pytest.mark.parametrize("stream", ["x * 2, y", "x * 9", "x, * 2999", "x * 7, * 93"])
def test_the_suggested_support_gives_a_result(stream):
    [support] = re.findall(r"--min-support (\S+)", hint(report_of(stream).manifest))
    assert report_of(stream, min_support=support).manifest.rows


@pytest.mark.parametrize(
    ("stream", "said"),
    [
        ([], "There are no transactions"),
        ([[], []], "Every transaction is empty"),
        ("x * 2, y * 2, x y", "No two items are together in 2 transactions"),
        ("x * 3, y * 3, x y * 2", "No rule reaches a confidence of 50% with a lift of 1."),
    ],
)
def test_a_thin_result_says_why(printed, stream, said):
    assert said in printed(report_of(stream, min_count=2)).out


def test_a_notice_on_standard_error_names_the_scope_that_it_is_about(printed):
    for scope, lead in ("north", "Scope north: Nothing is"), ("all", "Nothing is"):
        assert printed(report_of("x, y", scope, min_count=2), format="csv").err.startswith(lead)


def test_hundreds_of_empty_scopes_get_one_notice(printed):
    reports = [report_of("x, y", f"store {n}", min_count=2) for n in range(200)]
    reports += [report_of("x, y, z", "big", min_count=2), report_of("x * 2", "ok", min_count=2)]
    [notice] = printed(*reports, format="csv").err.splitlines()
    assert notice.startswith("201 of 202 snapshots have no itemsets. The largest is Scope big: No")


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_an_empty_list_of_rules_says_why(printed, form):
    report = report_of("x * 3, y * 3, x y * 2", min_count=2)
    assert "No rule reaches" in printed(report, format=form, only="rules").err
    assert not printed(report, format=form).err


def test_a_partial_result_says_so_in_every_format(printed):
    basket = [f"item {number}" for number in range(40)]
    report = report_of([basket, basket], min_count=2, max_itemsets=1_000)
    notice = "Partial result: too many itemsets are frequent. Every frequent itemset of up to 2"
    assert notice in printed(report).out
    for form in "jsonl", "csv":
        result = printed(report, format=form)
        assert notice in result.err
        assert "Partial" not in result.out
    assert "highest leverage" in printed(report).out
    assert "Partial" not in printed(report_of(SHOP, min_count=5)).out


def test_a_raised_threshold_is_told_and_expected_counts_need_no_rows_of_subsets(printed):
    out = printed(report_of("a b * 3, c d * 2, e f", min_count=1, max_itemsets=2)).out
    assert "all known only from a count of 2, not 1" in out
    assert ["a, b", "3", "1.5", "50.0%", "0.6"] in cells(out)
