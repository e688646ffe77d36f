"""The window before and history, case by case. test_properties.py holds both to brute force."""

import pytest

from itemstream.log.entry import ARRIVAL_BITS, Expiry
from itemstream.output.batch import mine_all
from tests.views import instance
from tests.views.logs import DAY, HOUR, MONDAY, TODAY, Record, counting, events_of, line, series


class Shop(instance.Shop):
    def before(self):
        return before(self.running())

    def by_day(self, item):
        timeline = self.view.timeline("all")
        periods = list(timeline.periods("day"))[::-1]
        days = [(one.start - MONDAY) // DAY for one in periods]
        return dict(zip(days, series(timeline, [item], periods), strict=True))


def before(report):
    counts = {"".join(row.items): row.previous_count for row in report.itemsets}
    return report.manifest.previous_transactions, counts


def noon(day):
    return MONDAY + day * DAY + 12 * HOUR


def test_a_row_has_its_count_in_the_day_before_even_if_it_was_rare_then():
    shop = Shop(window="daily", min_count=3)
    shop.sell(noon(0), "ab x x x")
    assert shop.before() == (None, {"x": None})
    shop.sell(noon(1), "abc abc abc")
    assert shop.before() == (4, {"a": 1, "b": 1, "c": 0, "ab": 1, "ac": 0, "bc": 0, "abc": 0})
    assert [(row.items, row.previous_count) for row in shop.running().dropped] == [(["x"], 3)]
    shop.sell(noon(3), "a a a")
    assert shop.before() == (0, {"a": 0})


def test_a_corrected_day_revises_the_final_after_it_and_the_running_snapshot():
    shop = Shop((0, 1), window="daily")  # One partition says nothing, so no day settles.
    for day in range(2):
        shop.sell(noon(day), "a a a")
    shop.stay_quiet()
    assert before(shop.finals()[MONDAY + DAY]) == (3, {"a": 3})
    shop.sell(noon(0), "a b", partition=1)
    shop.sell(noon(1), "a", partition=1)
    shop.stay_quiet()
    assert before(shop.finals()[MONDAY + DAY]) == (5, {"a": 4})
    assert shop.running().manifest.previous_transactions == 4
    shop.sell(noon(0), "a", partition=1)
    shop.stay_quiet()
    final = shop.finals()[MONDAY + DAY]
    assert (before(final), final.manifest.revision) == ((6, {"a": 5}), 3)


@pytest.mark.parametrize(
    ("window", "total", "a", "b"), [("last:3", 3, 3, 0), ("last:24h", 1, 0, 1), ("daily", 1, 0, 1)]
)
def test_a_cancellation_or_an_edit_also_corrects_the_window_before(window, total, a, b):
    shop = Shop(window=window, keep_periods=1)
    for day in range(4):
        shop.send([Record("a", f"{day}.{n}", noon(day)) for n in range(3)])
    shop.send([Record(None, "3.0", noon(3)), Record("b", "3.1", noon(3))])
    shop.send([Record("ab", f"4.{n}", noon(4)) for n in range(3)])
    shop.send([Record(None, "3.2", noon(4))])
    if window == "last:3":  # Older baskets move up.
        assert shop.before() == (3, {"a": 2, "b": 1, "ab": 0})
        shop.send([Record(None, "3.1", noon(4))])
    assert shop.before() == (total, {"a": a, "b": b, "ab": 0})
    shop.restart()
    assert shop.before() == (total, {"a": a, "b": b, "ab": 0})


def test_a_cancellation_that_comes_after_its_day_has_settled_still_counts():
    shop = Shop((0, 1), window="daily", keep_periods=1)
    for day in range(-4, 4):
        shop.send([Record("a", f"{day}.{n}", noon(day)) for n in range(3)])
    for _ in range(9):  # Days settle after a week, though one partition never passed them.
        shop.stay_quiet(6)
        shop.now += DAY
    shop.send([Record(None, "3.0", noon(3), partition=1)])
    assert shop.running().manifest.previous_transactions == 2
    shop.restart()
    assert shop.running().manifest.previous_transactions == 2


@pytest.mark.parametrize("window", ["last:3", "last:24h", "daily"])
def test_a_view_that_begins_after_a_deletion_compares_with_no_part_of_a_window(window):
    shop = Shop(window=window)
    shop.sell(noon(0), "a")
    shop.delete(Expiry(shop.now, kept_from=noon(0) + 1))
    shop.restart(window=window, exclude=["z"])
    found = []
    for day, baskets in enumerate(["a", "a a a", "a a a"]):
        shop.sell(noon(day) + HOUR, baskets)
        found.append(shop.before()[0])
    assert found == [None, None, 3]
    assert 0 not in shop.by_day("a")


def test_a_file_compares_each_period_with_the_one_before():
    days = {0: "a ab", 1: "ab ab b", 3: "a"}
    records = [Record(one, time=noon(day)) for day in (3, 1, 0) for one in days[day].split()]
    drafts = mine_all([events_of(records)], counting(window="daily", keep_periods=1), TODAY)
    assert [before(draft.report) for draft in drafts] == [
        (None, {"a": None, "b": None, "ab": None}),
        (2, {"a": 2, "b": 1, "ab": 1}),
        (0, {"a": 0}),
    ]


def test_keeping_more_periods_offers_none_that_was_let_go():
    shop = Shop(window="daily", keep_periods=1)
    for day in range(5):
        shop.sell(noon(day), "a a b")
    shop.checkpoint()
    shop.delete(shop.unneeded())
    shop.restart(window="daily", keep_periods=9)
    for day in 5, 6:
        shop.sell(noon(day), "a a b")
    assert shop.by_day("a") == {day: [2, 3] for day in range(3, 7)}


def test_items_that_left_both_windows_are_forgotten(monkeypatch):
    monkeypatch.setattr("itemstream.mining.miner._SPARE_NAMES", 50)
    shop = Shop(window="last:40", min_count=2)
    for batch in range(40):
        shop.send([Record(["a", f"{batch}.{n}", f"{batch // 2}"]) for n in range(20)])
        if batch >= 3:
            counts = shop.before()[1]
            assert (counts["a"], counts[f"{(batch - 1) // 2}"]) == (40, 20 * (1 - batch % 2))
    assert all(one.miner.stats().items < 300 for one in shop.view.scopes["all"].all_held())


@pytest.mark.parametrize("window", ["daily", "last:24h"])
def test_a_line_for_a_basket_that_has_left_corrects_the_window_before(window):
    shop = Shop(window=window)
    for day in range(2):
        shop.send([line(f"{day}.{n}", "ab"[day], time=noon(day)) for n in range(3)])
    assert shop.before() == (3, {"b": 0})
    shop.send([line("0.0", "b", time=noon(1))])
    assert shop.before() == (3, {"b": 1})
    assert shop.by_day("b") == {0: [1, 3], 1: [3, 3]}


def test_a_basket_that_comes_back_into_the_last_so_many_counts_once():
    shop = Shop(window="last:3")
    shop.send([line(str(n), "a", time=noon(0)) for n in range(5)])
    shop.send([line("0", "b", time=noon(0))])
    assert shop.before() == (2, {"a": 2, "b": 0, "ab": 0})
    assert shop.by_day("a") == {0: [5, 5]}


def test_a_view_that_starts_from_now_counts_no_earlier_basket_and_says_so():
    shop = Shop(options={"from_arrival": TODAY + HOUR << ARRIVAL_BITS}, window="daily")
    shop.sell(noon(0), "a a")
    shop.now += HOUR
    shop.sell(noon(0) + 1, "b")
    assert (shop.held(), shop.running().manifest.counts_from) == ("b", noon(0) + 1)
