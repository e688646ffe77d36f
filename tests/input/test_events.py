"""A topic that holds several kinds of event about one order."""

import json
import logging
import random

import pytest

from itemstream.input.extractor import Extractor
from itemstream.input.files.reading import read_events
from itemstream.input.outgoing import Outgoing, read_records
from itemstream.output.batch import mine_all
from itemstream.settings.input import InputSettings
from itemstream.settings.views import ViewSettings
from tests.support import oracle

PLAIN = {"id_path": "id", "where": ["event=placed"], "cancel_where": ["event=cancelled"]}
PAID = {"id_path": "id", "where": ["status=paid"]}
STATES = PAID | {"cancel_where": ["status=cancelled"]}
TEA = {"id": 1, "items": ["tea"]}


def counted(parts):
    parts = [part for part in parts if len(part)]
    drafts = mine_all(parts, ViewSettings(min_count=1), 2 * 10**12)
    return {frozenset(row.items): row.count for one in drafts for row in one.report.itemsets}


def extract(records, **options):
    values = [json.dumps(one).encode() for one in records]
    return Extractor(InputSettings(**options)).read(values, [None] * len(values), [0] * len(values))


def is_tea_left(*records, **options):
    extraction = extract(records, **options)
    assert not extraction.rejections
    return frozenset(["tea"]) in counted([extraction.events])


def shop(seed, *, parcels):
    """Give a shop's events, and the baskets of the orders that nobody cancelled."""
    chance, events, orders, cancelled = random.Random(seed), [], {}, set()
    for _ in range(150):
        if (number := chance.randrange(40)) not in orders:
            orders[number] = chance.sample("abcde", chance.randint(1, 3))
            events.append({"id": number, "event": "placed", "items": orders[number]})
        elif chance.random() < 0.15:
            cancelled.add(number)
            events.append({"id": number, "event": "cancelled"})
        else:
            news = {"id": number, "event": chance.choice(["paid", "shipped"])}
            events.append(news | ({"items": orders[number][:1]} if parcels else {}))
    return events, [items for number, items in orders.items() if number not in cancelled]


def as_table(events):
    rows = (
        f"{n},{one['id']},{one['event']},{item}\n"
        for n, one in enumerate(events)
        for item in one.get("items", [""])
    )
    return "n,id,event,sku\n" + "".join(rows)


@pytest.mark.parametrize(
    ("parcels", "flags"),
    [
        (False, PLAIN),
        (True, PLAIN | {"ignore_where": ["event=shipped", "event=paid"]}),
        (True, PLAIN | {"where": [], "ignore_where": ["event!=placed"]}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_orders_that_nobody_cancelled_count(written, parcels, flags, seed):
    events, baskets = shop(seed, parcels=parcels)
    expected = oracle.frequent(baskets, 1)
    assert counted([extract(events, **flags).events]) == expected
    for basket_column in "n", "id":  # A basket for each event, and one for each order.
        table = written(
            "e.csv", as_table(events), basket_column=basket_column, item_column="sku", **flags
        )
        assert counted(read_events(table, 0)) == expected
        sent = Outgoing(table.records).select(read_records(table, "Sending"))
        assert (
            counted([extract([json.loads(one.value) for one in sent], **flags).events]) == expected
        )


@pytest.mark.parametrize("nothing", [{}, {"items": None}, {"items": []}])
@pytest.mark.parametrize("flags", [PLAIN, PLAIN | {"cancel_where": []}])
def test_an_event_without_items_leaves_its_order_alone(nothing, flags):
    shipped = {"id": 1, "event": "shipped"} | nothing
    assert is_tea_left(TEA | {"event": "placed"}, shipped, **flags)


def test_so_does_one_about_a_line():
    line, flags = {"id": 1, "order": 7, "event": "placed"}, {"basket_path": "order"}
    records = line | {"sku": "tea"}, line | {"event": "shipped"}
    assert is_tea_left(*records, **PLAIN, **flags, items_path="sku")


@pytest.mark.parametrize(
    ("refund", "flags"),
    [
        (TEA, PAID),
        ({"id": 1}, PAID),
        (TEA, PAID | {"cancel_where": ["status=cancelled"]}),
        ({"id": 1}, PAID | {"cancel_where": ["void=true"]}),
        ({"id": 1, "void": True}, PAID | {"cancel_where": ["status=cancelled", "void=true"]}),
    ],
)
def test_a_row_that_turns_to_refunded_leaves(refund, flags):
    assert not is_tea_left(TEA | {"status": "paid"}, refund | {"status": "refunded"}, **flags)


def test_an_update_that_empties_a_row_takes_it_out():
    def change(op, **row):
        return {"op": op, "source": {}, "after": {"id": 1} | row}

    changes = change("c", event="placed", items=["tea"]), change("u", event="undone", items=[])
    assert not is_tea_left(*changes, **PLAIN)


def test_a_cancellation_that_names_no_scope_is_rejected():
    [rejection] = extract([{"id": 1, "event": "cancelled"}], **PLAIN, scope_path="shop").rejections
    assert "--scope-path" in rejection.message


@pytest.mark.parametrize(
    ("flags", "record", "advice"),
    [
        (PLAIN, TEA | {"event": "shipped"}, "--ignore-where event=shipped"),
        (PAID, {"id": 1, "status": "shipped"}, "--ignore-where status=shipped"),
        (
            PAID | {"cancel_where": ["status=void"]},
            {"id": 1, "status": "a b"},
            "--cancel-where 'status=a b'",
        ),
        (STATES, TEA | {"status": "shipped"}, "--ignore-where status=shipped"),
        (STATES, {"id": 1, "status": 4}, "--cancel-where status=4"),
        (PLAIN | {"cancel_where": []}, {"id": 1, "event": "void"}, "--cancel-where event=void"),
        (PLAIN, {"id": 1, "event": "shipped"}, None),
        (PLAIN, {"event": "viewed", "items": ["tea"]}, None),
        (PLAIN | {"id_path": ["event", "id"]}, TEA | {"event": "shipped"}, "out of --id-path"),
        (PLAIN | {"ignore_where": ["event=shipped"]}, TEA | {"event": "shipped"}, None),
        (PAID, TEA | {"status": "refunded"}, None),
    ],
)
def test_a_record_that_could_mean_either_is_named_once(written, caplog, flags, record, advice):
    good = TEA | {"event": "placed", "status": "paid"}
    lines = "\n".join(map(json.dumps, [*[good, {"event": "seen"}] * 200, record, good, record]))
    with caplog.at_level(logging.WARNING):
        list(read_events(written("e.jsonl", lines, **flags), 0))
    assert [advice in message for message in caplog.messages] == [True] * bool(advice)


@pytest.mark.parametrize(
    ("cell", "is_left"), [("", True), ("NULL", True), ("[]", True), ("tea", False)]
)
def test_a_tables_event_retracts_only_with_an_item_and_says_so(written, caplog, cell, is_left):
    text = f"n,id,event,sku\n1,1,placed,tea\n2,2,placed,jam\n3,1,shipped,{cell}\n"
    table = written("e.csv", text, basket_column="n", item_column="sku", **PLAIN)
    assert (frozenset(["tea"]) in counted(read_events(table, 0))) == is_left
    assert ("--ignore-where event=shipped" in caplog.text) != is_left


@pytest.mark.parametrize(
    ("field", "is_event"),
    [("eventType", True), ("meta.event_name", True), ("TYPE", True), ("transaction", False)],
)
def test_a_fields_last_word_tells_a_kind_of_event(field, is_event):
    assert bool(InputSettings(where=[f"{field}=x"]).event_conditions()) == is_event
