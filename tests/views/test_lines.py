"""Baskets from lines, case by case. test_properties.py holds them to plain books."""

import random
from dataclasses import replace

import numpy as np
import pytest

from itemstream.input.quantities import ONE, netted
from itemstream.log.codec import decode
from itemstream.log.routing import pack
from itemstream.mining.rows import Rows, offsets_of
from itemstream.store.lines import MOST_LINES
from tests.views.instance import Instance
from tests.views.logs import DAY, HOUR, MINUTE, MONDAY, TODAY, Intake, Pipeline, counting, line


def transactions(pipeline):
    return pipeline.view.scopes["all"].held.miner.transactions


def test_a_void_takes_its_item_out_and_the_last_one_takes_the_basket():
    tills = Pipeline()
    tills.send([line("1", "a"), line("1", "b", 2), line("1", "b", -1), line("2", "c", -1)])
    assert (tills.held(), transactions(tills)) == ("ab", 1)
    tills.send([line("1", "b", -1), line("2", "c"), line("1", "a", -1)])
    assert (tills.held(), transactions(tills)) == ("", 0)


def test_with_fold_case_a_void_finds_its_item_in_any_case():
    tills = Pipeline(fold_case=True)
    tills.send([line("1", "A"), line("1", "B"), line("1", "a", -1)])
    assert tills.held() == "b"


def test_a_line_corrects_its_baskets_day_however_late_and_never_starts_a_basket_of_its_own():
    tills = Pipeline(window="daily")
    tills.send([line("1", "a"), line("1", "b")])
    tills.send([line("2", item, time=MONDAY + 7 * DAY) for item in "cde"])
    assert tills.finals == {("all", MONDAY): "ab"}
    tills.send([line("1", "a", -1, time=MONDAY + 7 * DAY)])
    assert tills.finals == {("all", MONDAY): "b"}
    tills.send([line("3", item, time=MONDAY + 9 * DAY) for item in "fgh"])
    tills.send([line("1", "z", time=MONDAY + 9 * DAY)])
    assert (tills.finals["all", MONDAY], tills.held()) == ("bz", "fgh")


def test_an_order_that_is_cancelled_stays_so_whenever_its_lines_come():
    tills = Pipeline()
    tills.send([line("1", "a"), line("2", None), line("3", "c")])
    tills.send([line("1", None), line("1", "b"), line("2", "b")])
    assert tills.held() == "c"


def test_views_that_differ_in_fold_case_net_the_same_lines_each_in_its_own_way():
    shop = Instance({"exact": counting(), "folded": counting(fold_case=True)})
    shop.send([line("1", "A"), line("1", "a", -1), line("2", "B")])
    shop.read()
    found = {name: [row.items for row in one.report.itemsets] for name, one in shop.publish()}
    assert found == {"exact": [["A"], ["B"]], "folded": [["b"]]}


def test_a_basket_that_stays_open_past_the_grace_stays_whole_in_a_span():
    tills = Pipeline(window="last:24h", grace="1m")
    for hour, item in enumerate("abcdef"):
        tills.send([line("1", item, time=MONDAY + hour * HOUR)])
    assert (tills.held(), tills.late) == ("abcdef", 0)


def test_a_line_that_is_sent_again_without_a_time_of_its_own_keeps_its_first():
    tills = Pipeline(window="daily", has_time_path=False)
    first = line("1", "a", id="7", time=TODAY - DAY, sent=TODAY - DAY)
    tills.send([first])
    applied = tills.send([first._replace(time=TODAY - MINUTE, sent=TODAY - MINUTE)])
    assert (applied.added, applied.changed) == (0, {})


@pytest.mark.parametrize(
    ("count", "length"), [(MOST_LINES + 1, 1), (1000, 500)], ids=["lines", "bytes"]
)
def test_a_basket_past_a_limit_is_left_out_until_it_is_within_it_again(count, length):
    tills = Pipeline(min_count=2)
    lines = [line("1", f"{n:{length}}.".replace(" ", "x"), id=str(n)) for n in range(count)]
    deletes = [one._replace(items=None) for one in lines[:50]]
    found = []
    for batch in lines[:2], lines[2:], deletes:
        Intake.send(tills, batch)
        oversized = 0
        for changes in tills.store.apply(tills.log):
            tills.view.take(changes)
            oversized += changes.oversized
        found.append((oversized, transactions(tills)))
    assert found == [(0, 1), (1, 0), (0, 1)]


def test_lines_and_names_come_back_from_every_partition_of_the_log():
    lines = [line(f"b{n % 7}", f"i{n % 5}", n - 9, scope=f"s{n % 4}") for n in range(40)]
    entry = Intake().entry(lines)
    entry = replace(entry, events=replace(entry.events, labels={"i1": "Tea", "other": "Jam"}))
    parts = [decode(value).events for _, value in pack([entry], 3, 0, scoped=True)]
    read = {}
    for part in filter(None, parts):
        columns = part.basket_ids, part.baskets.transactions(), part.quantities, part.scopes
        read |= dict(zip(part.arrivals.tolist(), zip(*columns, strict=True), strict=True))
        assert part.labels == {"i1": "Tea"}
    assert read == {
        n: (one.basket, one.items, one.quantity * ONE, one.scope) for n, one in enumerate(lines)
    }


@pytest.mark.parametrize("seed", range(5))
def test_netting_equals_its_plain_twin(seed):
    rng = random.Random(seed)
    rows = [
        [(rng.randrange(5), rng.randint(-2, 3)) for _ in range(rng.randrange(9))] for _ in range(60)
    ]
    items, quantities = np.array([pair for row in rows for pair in row]).T
    offsets = offsets_of(np.array(list(map(len, rows))))
    found = netted(Rows(offsets, items.astype(np.int32)), quantities.copy()).named(range(5))
    assert list(map(sorted, found)) == [
        [item for item in range(5) if sum(n for own, n in row if own == item) > 0] for row in rows
    ]


def test_a_repeat_of_a_line_that_is_dated_too_far_ahead_is_still_a_repeat():
    tills, stray = Pipeline(window="last:1"), line("1", "a", time=2 * TODAY, id="1")
    for batch in [stray], [line("2", "b", id="2")], [stray]:
        tills.send(batch)
    assert tills.held() == "b"
