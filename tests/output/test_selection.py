import random
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from itemstream.errors import ItemstreamError, UsageError
from itemstream.output.choice import Chooser, windows_during
from itemstream.output.selection import Selection, select_itemsets
from itemstream.settings.output import OutputSettings
from tests.support.reports import naive_score, report_of

NAMES = {"a": "Milk", "b": "Milk", "c": "Tea", "d": "e"}
MEANT = {"a": "a", "Milk": "ab", "Milk [b]": "b", " tEA": "c", "e": "e", "F": "f", "nothing": ""}
KEYS = {
    "score": lambda row: row.score,
    "count": lambda row: row.count,
    "size": lambda row: row.size,
    "rising": lambda row: row.trend,
    "falling": lambda row: -row.trend,
}


def drawn(seed):
    draw = random.Random(seed)
    now, before = ([draw.sample("abcdefg", draw.randrange(6)) for _ in range(40)] for _ in "12")
    report = report_of(now, before=before, names=NAMES, min_count=3, min_confidence=0.3)
    return report, draw.sample(list(MEANT), draw.randrange(3)), draw.choice([None, None, 2, 3])


def chosen(report, sort, asked, size):
    return Chooser(OutputSettings(sort=sort, item=asked, size=size), False).choose(report)


def is_wanted(items, asked, size):
    return size in (None, len(items)) and all(set(MEANT[one]) & set(items) for one in asked)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("sort", KEYS)
def test_itemsets_are_those_asked_for_in_order(seed, sort):
    report, asked, size = drawn(seed)
    _, rows, picks, _, _ = chosen(report, sort, asked, size)
    found = rows.take(picks)
    every = [*report.itemsets, *(report.dropped if sort == "falling" else ())]
    wanted = [row for row in every if is_wanted(row.items, asked, size)]
    assert sorted(found, key=lambda row: row.id) == sorted(wanted, key=lambda row: row.id)
    assert list(map(KEYS[sort], found)) == sorted(map(KEYS[sort], wanted), reverse=True)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("sort", ["score", "count", "lift", "confidence", "leverage"])
def test_rules_are_those_asked_for_in_order(seed, sort):
    report, asked, size = drawn(seed)
    found = report.rules.take(chosen(report, sort, asked, size).rule_picks)
    wanted = [r for r in report.rules if is_wanted(r.antecedent + r.consequent, asked, size)]
    assert found == sorted(wanted, key=lambda rule: -getattr(rule, sort))


def test_a_best_seller_added_to_a_pair_does_not_score_and_rivals_come_last():
    stream = "bun dog milk * 20, bun dog * 20, milk * 270, cola milk * 100, cola * 100, "
    report = report_of(stream + "pop milk * 100, pop * 100, cola pop * 10, * 260", min_count=10)
    rows, picks = select_itemsets(report, Selection())
    first, *rest, last = rows.take(picks)
    assert (first.label, first.score) == ("bun, dog", pytest.approx(naive_score(40, 40 * 40 / 980)))
    assert [row.score for row in rest if row.size == 3] == [0]
    assert all((row.expected, row.score) == (row.count, 0) for row in rest if row.size == 1)
    assert (last.label, last.expected, last.score < 0) == ("cola, pop", 45, True)


def test_a_large_change_outranks_a_small_one_of_a_higher_ratio():
    report = report_of(
        "big * 400, small * 6, * 594", before="big * 400, small, * 1599", min_count=1
    )
    rows, picks = select_itemsets(report, Selection("rising"))
    assert [row.label for row in rows.take(picks)] == ["big", "small"]


@pytest.mark.parametrize("seed", range(5))
def test_a_bound_on_the_trend_holds_in_any_order(seed):
    report, _, _ = drawn(seed)
    rising = [row.id for row in report.itemsets if row.trend >= 0.5]
    falling = [row.id for row in (*report.itemsets, *report.dropped) if row.trend <= -0.5]
    for bound, wanted in ({"min_trend": 0.5}, rising), ({"max_trend": -0.5}, falling):
        rows, picks = select_itemsets(report, Selection("count", **bound))
        assert sorted(row.id for row in rows.take(picks)) == sorted(wanted) != []


def test_nothing_rises_in_a_view_of_all_transactions():
    with pytest.raises(UsageError, match="--window"):
        select_itemsets(report_of("x", min_count=1), Selection("rising"))


@pytest.mark.parametrize(
    ("window", "hours", "moment", "zone", "found"),
    [
        ("daily", 24, date(2025, 11, 27), "UTC", [1]),
        ("daily", 24, datetime(2025, 11, 27), "UTC", [0]),
        ("daily", 24, datetime(2025, 11, 27), "America/New_York", [1]),
        ("daily", 24, datetime.fromisoformat("2025-11-27T00:00-05:00"), "UTC", [1]),
        ("hourly", 1, date(2025, 11, 27), "America/New_York", list(range(24, 48))),
    ],
)
def test_a_date_finds_its_windows(window, hours, moment, zone, found):
    first, manifest = (
        datetime(2025, 11, 26, tzinfo=ZoneInfo("America/New_York")),
        report_of("x").manifest,
    )
    edges = [1000 * int((first + timedelta(hours=hours * n)).timestamp()) for n in range(61)]
    manifests = [
        manifest.model_copy(update={"window": window, "window_start": start, "window_end": end})
        for start, end in pairwise(edges)
    ]
    assert list(windows_during(manifests, moment, ZoneInfo(zone))) == [manifests[n] for n in found]
    with pytest.raises(ItemstreamError, match="first starts at 2025-11-26 05:00"):
        list(windows_during(manifests, date(2020, 1, 1), ZoneInfo(zone)))
