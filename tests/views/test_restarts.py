"""Restores, revisions and the limit on scopes."""

import os
import random

import pytest

from itemstream.log.entry import NO_TIME, Expiry
from itemstream.output.driver import Round
from tests.support.streams import drifting_baskets
from tests.views.instance import Instance, Shop
from tests.views.logs import DAY, HOUR, MONDAY, Record, counting


def held(shop):
    return {name: shop.held(name) for name in shop.view.scopes}


def revisions(shop):
    return [shop.finals()[MONDAY + day * DAY].manifest.revision for day in range(3)]


def four_days(**settings):
    shop = Shop(window="daily", **settings)
    for day in range(4):
        shop.sell(MONDAY + day * DAY + HOUR, "ab a a")
    return shop


def test_a_checkpoint_serves_other_thresholds_windows_and_exclusions():
    shop = Shop(window="last:2")
    shop.send([Record("d", "0"), Record("ab", "1"), Record("a", "2"), Record("c", "1", scope="x")])
    shop.restart(window="last:2", min_support="60%")
    assert held(shop) == {"all": "aa", "x": "c"}
    shop.restart(exclude=["a"])
    assert held(shop) == {"all": "bd", "x": "c"}


def test_a_repeat_stays_a_repeat_once_the_log_is_trimmed():
    shop = Shop(window="last:3")
    shop.send([Record(item, item) for item in "abcdefgh"])
    shop.restart()
    assert shop.partitions[0].log == []
    assert (shop.send([Record("a", "a")]).added, shop.held()) == (0, "fgh")


def test_changes_keep_their_transaction_numbers_after_a_deletion_and_a_restore():
    records = [Record(basket) for basket in drifting_baskets(random.Random(2), 130)]
    steady, restored = Shop(window="last:20"), Shop(window="last:20")
    for start in range(0, 100, 10):
        steady.send(records[start : start + 10])
        restored.send(records[start : start + 10])
    restored.checkpoint()
    restored.delete(restored.unneeded())
    restored.restart()
    [expected], [summary] = (one.send(records[100:]).changed["all"] for one in (steady, restored))
    assert summary.last_changed == expected.last_changed
    assert summary.maximal_changes == expected.maximal_changes != []
    assert min(summary.last_changed.values()) > 100


def test_after_a_crash_each_scopes_changes_lead_on_from_its_own_last_snapshot():
    shop = Instance({"main": counting()})
    for item, scope in ("a", "x"), ("b", "y"):  # Both change each time, and one is published.
        shop.send([Record(item, scope=each) for each in "xy"])
        shop.read()
        [(shop.reports["main"][scope], _)] = shop.drivers["main", 0].drafts(scope, Round(0))
    shop.restore()
    x, y = (draft.report for _, draft in shop.publish())
    assert not x.manifest.changes_reset and not y.manifest.changes_reset
    assert [(row.kind, row.items, row.at) for row in x.changes] == [
        ("maximal", ["b"], None),
        ("frequent", ["b"], None),
    ]
    assert not len(y.changes)


def test_a_restore_repeats_no_final_but_a_changed_view_revises_each():
    shop = four_days()
    shop.restart()
    assert revisions(shop) == [1, 1, 1]
    shop.restart(window="daily", exclude=["b"])
    assert revisions(shop) == [2, 2, 2]


def test_a_back_fill_is_revised_once_it_pauses_and_one_that_never_does_rarely():
    shop = four_days(options={"revision_pause": 10})

    def pass_time(seconds, *, selling):
        for _ in range(seconds):
            shop.clock += 1
            shop.sell(MONDAY, "c" * selling)

    pass_time(50, selling=True)
    pass_time(9, selling=False)
    assert revisions(shop) == [1, 1, 1]
    pass_time(1, selling=False)
    assert revisions(shop) == [2, 2, 1]  # The next day is compared with it.
    assert shop.finals()[MONDAY + DAY].manifest.previous_transactions == 53
    pass_time(300, selling=True)
    assert revisions(shop)[0] == 2
    pass_time(2, selling=True)
    assert revisions(shop)[0] == 3
    shop.checkpoint()
    assert (revisions(shop)[0], shop.finals()[MONDAY].manifest.transactions) == (4, 355)


def test_a_first_final_does_not_wait_for_a_pause():
    assert revisions(four_days(options={"revision_pause": 10})) == [1, 1, 1]


def test_a_part_of_a_period_is_published_unless_a_whole_count_of_it_is():
    shop = Shop(window="daily")
    shop.sell(MONDAY, "a")
    shop.sell(MONDAY + HOUR, "ab")
    shop.sell(MONDAY + 9 * DAY, "a a a")
    shop.delete(Expiry(shop.now, kept_from=MONDAY + 1))
    assert not any(one.manifest.final for one in shop.restart(window="daily", exclude=["b"]))
    [week] = (one.manifest for one in shop.restart(window="weekly") if one.manifest.final)
    assert (week.transactions, week.counts_from) == (1, MONDAY + 1)


def test_a_view_needs_the_days_that_it_keeps_and_a_landmark_needs_all():
    daily, landmark = four_days(keep_periods=2), Shop()
    landmark.sell(MONDAY, "a a a")
    assert daily.view.state().needs_from == MONDAY + DAY
    assert landmark.view.state().needs_from == NO_TIME


def test_scopes_past_the_limit_are_kept_until_it_is_raised():
    shop = Shop(window="last:1", max_scopes=2)
    applied = shop.send([Record(scope, scope=scope) for scope in "xyzx"])
    for _ in range(5):
        shop.send([Record("a", scope="x"), Record("b", scope="y")])
    assert (applied.over_limit, held(shop)) == (1, {"x": "a", "y": "b"})
    shop.checkpoint()
    shop.delete(shop.unneeded())
    shop.restart(window="last:1", max_scopes=3)
    assert held(shop) == {"x": "a", "y": "b", "z": "z"}


def test_a_scope_holds_no_file_open():
    shop = Shop()
    shop.send([Record("a", "1")])
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    shop.send([Record("ab", "1", scope=str(number)) for number in range(100)])
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


def test_one_off_scopes_take_no_place_and_get_no_miner():
    shop = Shop(options={"small_scopes_shown": 1}, min_count=3, max_scopes=2)
    shop.send([Record("ab", scope=f"order {number}") for number in range(3_000)])
    for _ in range(3):
        applied = shop.send([Record("a", scope=scope) for scope in "xyz"])
    assert (applied.over_limit, list(shop.view.scopes)) == (1, ["order 0", "x", "y"])
    assert shop.held("y") == "aaa"


@pytest.mark.parametrize("window", ["last:5", "last:1h", "hourly"])
def test_one_off_scopes_do_not_stop_deletions_and_lose_nothing_by_them(window):
    shop = Shop(options={"small_scopes_shown": 0}, min_count=2, window=window, keep_periods=1)
    shop.send([Record("a", None, MONDAY, f"order {number}") for number in range(3_000)])
    for hour in range(1, 5):
        shop.sell(MONDAY + hour * HOUR, "b b b b b", scope="x")
    shop.checkpoint()
    shop.delete(shop.unneeded())
    assert (
        len(shop.view.sizes) == len(shop.stores[0].scopes) == (3_001 if window == "last:5" else 1)
    )
    assert shop.view.sizes["x"] < 20
    shop.restart()
    shop.sell(MONDAY + 4 * HOUR, "a a", scope="order 7")
    assert shop.held("order 7") == ("aaa" if window == "last:5" else "aa")


def test_a_scope_that_has_run_out_gives_its_place_to_one_that_waits():
    shop = Shop(options={"small_scopes_shown": 0}, max_scopes=1)
    shop.sell(MONDAY, "a", scope="x")
    shop.sell(MONDAY + DAY, "b", scope="y")
    shop.delete(Expiry(shop.now, MONDAY + 1, MONDAY + 1))
    shop.restart()
    assert held(shop) == {"x": "", "y": "b"}
