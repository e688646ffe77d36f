"""Changes in the forms that Debezium's JSON takes, against the table that they came from."""

import logging
import random
from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from itemstream.input.debezium import FROM_DEBEZIUM
from itemstream.input.diagnosis import Diagnosis
from itemstream.log.codec import decode, encode
from itemstream.output.batch import mine_all
from itemstream.settings.input import InputSettings
from itemstream.settings.views import ViewSettings
from itemstream.store.store import Store
from itemstream.views.view import View
from tests.input.changes import (
    DECIMAL,
    envelope,
    extract,
    flat,
    flat_with_schema,
    in_base64,
    rewritten,
    with_op,
    with_schema,
)
from tests.support import oracle
from tests.views.logs import HOUR, TODAY, Intake, feed

FLAGS = {"basket_path": "order_id", "items_path": "sku", "id_path": "id", "scope_path": "store"}
FLAGS |= {"quantity_path": "quantity", "time_path": "at"}
ROW = {
    "id": 3,
    "order_id": 7,
    "store": "north",
    "sku": "tea",
    "quantity": "1.5",
    "at": 1772368496789012,
}


def history(seed):
    """Give changes to a table of lines, and the table at the end."""
    choose, table, changes = random.Random(seed).choice, {}, []
    for _ in range(120):
        row = ROW | {"id": choose(range(25)), "order_id": choose(range(4)), "sku": choose("abcd")}
        row |= {"store": choose(["north", "south"]), "quantity": choose(["1.5", "2", "-1.5"])}
        op = choose("uud") if row["id"] in table else choose("rc")
        changes.append((op, row))
        table[row["id"]] = row
        if op == "d":
            del table[row["id"]]
    return changes, table


def answer_of(table):
    sums, baskets = defaultdict(Counter), defaultdict(list)
    for row in table.values():
        sums[row["store"], row["order_id"]][row["sku"]] += Decimal(row["quantity"])
    for (store, _), amounts in sums.items():
        baskets[store] += [+amounts] if +amounts else []
    return {store: oracle.frequent(some, 1) for store, some in baskets.items()}


@pytest.mark.parametrize(
    ("form", "options"),
    [
        *((one, {}) for one in (envelope, with_schema, flat, flat_with_schema, with_op, rewritten)),
        (envelope, {name: f"after.{path}" for name, path in FLAGS.items()}),
        (with_schema, {name: f"payload.after.{path}" for name, path in FLAGS.items()}),
        (with_schema, {"id_path": "@key.id", "where": ["quantity>-9"]}),
        (envelope, {"version_path": "source.lsn"}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_counts_end_as_the_table_does(form, options, seed):
    changes, table = history(seed)
    values, keys = [], []
    for lsn, (op, row) in enumerate(changes):
        key = {"id": row["id"]}
        key = {"schema": {}, "payload": key} if "schema" in form.__name__ else key
        values += [form(op, row, 2 * lsn), *[b""] * (op == "d" and lsn % 2)]
        keys += [key] * (len(values) - len(keys))
    headers = [{FROM_DEBEZIUM: b""} if "flat" in form.__name__ else None] * len(keys)
    extraction = extract(values, keys, headers, **FLAGS | options)
    assert not extraction.rejections
    # One key keeps to one partition, and the partitions' clocks say nothing of each other.
    sources = np.array([int(name) % 3 for name in extraction.events.ids])
    events = replace(extraction.events, sources=sources, timestamps=-sources + 2)
    parts = [events.take(rows) for rows in np.array_split(np.arange(len(events)), 7)]
    found = {
        draft.report.manifest.scope: {frozenset(r.items): r.count for r in draft.report.itemsets}
        for draft in mine_all(parts, ViewSettings(min_count=1), 2 * 10**12)
    }
    assert found == answer_of(table)


@pytest.mark.parametrize("form", [envelope, with_schema, flat, flat_with_schema, rewritten])
def test_a_delete_is_a_tombstone_whatever_the_filter_says(form):
    options = FLAGS | {"where": ["store=north"], "cancel_where": ["sku=x"]}
    extraction = extract([form("d", ROW | {"id": 0})], [{"id": 3}], **options)
    events = extraction.events
    assert (events.ids, events.scopes, events.retracts.tolist()) == (["3"], [None], [True])
    assert (extraction.rejections, extraction.filtered) == ([], 0)


def test_a_delete_with_no_key_goes_by_its_old_row():
    assert extract([envelope("d", ROW)], [None], **FLAGS).events.ids == ["3"]


def test_a_scope_that_is_part_of_the_key_bounds_updates_and_deletes():
    values = [envelope("u", ROW), envelope("d", ROW), b""]
    events = extract(values, [{"store": "north", "id": 3}] * 3, **FLAGS).events
    assert (events.scopes, events.retracts.tolist()) == (["north"] * 3, [False, True, True])


@pytest.mark.parametrize("form", [envelope, with_op])
def test_a_snapshot_takes_no_row_out_of_another_scope(form):
    """Stores with a database each share ids, and a move would disturb windows for no change."""
    rows = [form("r", ROW | {"store": store}) for store in ("north", "south")]
    assert extract(rows, [{"id": 3}] * 2, **FLAGS).events.scopes == ["north", "south"]


def test_events_from_an_outbox_keep_their_ids_within_a_scope():
    extraction = extract([ROW], ["order-7"], [{FROM_DEBEZIUM: b""}], **FLAGS)
    assert extraction.events.scopes == ["north"]


def test_an_update_that_no_longer_counts_is_retracted_from_any_scope():
    update = envelope("u", ROW | {"store": None, "sku": "bag"})
    events = extract([update], [{"id": 3}], **FLAGS, where=["sku!=bag"]).events
    assert (events.scopes, events.retracts.tolist()) == ([None], [True])


def test_a_rejected_update_takes_nothing_out():
    assert not len(extract([envelope("u", ROW | {"at": "soon"})], [{"id": 3}], **FLAGS).events)


def test_without_an_id_only_the_changes_that_were_asked_for_count():
    values, flags = (
        [envelope(op, ROW) for op in "cud"],
        {"basket_path": "order_id", "items_path": "sku"},
    )
    extraction = extract(values, [{"id": 3}] * 3, **flags)
    assert [one.reason for one in extraction.rejections] == ["update", "tombstone"]
    extraction = extract(values, [{"id": 3}] * 3, **flags, where=["op!=d"])
    assert (len(extraction.events), extraction.filtered, extraction.rejections) == (2, 1, [])


def test_a_truncate_is_an_error_in_the_log_though_it_is_one_among_many(caplog):
    values = [*[envelope("c", ROW)] * 200, envelope("t", None)]
    options = FLAGS | {"where": ["store=north"]}
    extraction = extract(values, [None] * 201, **options)
    assert [one.reason for one in extraction.rejections] == ["truncate"]
    Diagnosis(InputSettings(**options)).observe(values, [None] * 201, extraction)
    [record] = caplog.records
    assert (record.levelno, "itemstream reset" in record.message) == (logging.ERROR, True)


def test_base64_without_its_schema_gets_the_remedy(caplog):
    values = [envelope("c", in_base64(ROW))]
    assert "decimal.handling.mode" in extract(values, [None], **FLAGS).rejections[0].message
    options = {"basket_path": "order_id", "items_path": "sku", "where": ["quantity>0"]}
    Diagnosis(InputSettings(**options)).observe(values, [None], extract(values, [None], **options))
    assert "decimal.handling.mode" in caplog.text


@pytest.mark.parametrize(
    ("value", "time"),
    [
        *[(1772368496789012, 1772368496789), (1772368496789, 1772368496789)],
        *[("2026-03-01T12:34:56.789012Z", 1772368496789), (20513, 1772323200000)],
    ],
)
def test_each_type_of_time_is_read(value, time):
    assert extract([envelope("c", ROW | {"at": value})], [None], **FLAGS).events.times[0] == time


@pytest.mark.parametrize(
    ("key", "found"),
    [
        ({"shop": {"id": 4}}, "4"),
        ({"schema": {"type": "struct"}, "payload": {"shop": {"id": "a"}}}, "a"),
        ({"shop": 4}, "missing_path"),
        ("text", "missing_path"),
        (None, "missing_path"),
    ],
)
def test_a_path_leads_into_a_structured_key(key, found):
    extraction = extract([["tea"]], [key], scope_path="@key.shop.id", where=["@key.test!=true"])
    assert [*extraction.events.scopes, *(one.reason for one in extraction.rejections)] == [found]


def counts_after(polls, window, **options):
    """Give each store's single items, after polls that are each an entry of the log."""
    intake = Intake()
    for changes in polls:
        values = [envelope(op, row) for op, row in changes]
        events = extract(values, [{"id": row["id"]} for _, row in changes], **options).events
        sources, sent = np.zeros(len(events), np.int64), np.full(len(events), intake.now)
        own = intake.tracker.observe(events, sources, sent, intake.now)
        events = replace(events, watermarks=own, sources=sources, timestamps=sent)
        intake.log.append((len(intake.log), decode(encode(replace(intake.entry(), events=events)))))
    store = Store()
    view = View(ViewSettings(min_count=1, **window), [store])
    view.go_live()
    feed(store, intake.log, view)
    counts = {}
    for scope in view.scopes.values():
        frequent = scope.current().held.miner.snapshot().frequent
        counts[scope.name] = {min(items): n for items, n in frequent.items() if len(items) == 1}
    return counts


def test_a_late_update_that_keeps_its_store_leaves_the_basket_in_the_window():
    def order(number, hours_ago, item):
        return {"id": number, "store": "north", "at": TODAY - hours_ago * HOUR, "items": [item]}

    polls = [[("c", order(1, 5, "tea"))], [("c", order(n, 0, "jam")) for n in (2, 3, 4)]]
    polls.append([("u", order(1, 5, "tea") | {"status": "shipped"})])
    flags = {"id_path": "id", "scope_path": "store", "time_path": "at"}
    counts = counts_after(polls, {"window": "last:24h", "grace": "1h"}, **flags)
    assert counts == {"north": {"tea": 1, "jam": 3}}


def test_an_update_that_changes_nothing_brings_no_basket_back_but_a_move_makes_room():
    rows = [ROW | {"id": n, "order_id": n, "sku": sku, "at": 0} for n, sku in enumerate("abc")]
    polls = [[("c", row) for row in rows], [("u", rows[0] | {"picked": True})]]
    assert counts_after(polls, {"window": "last:2"}, **FLAGS) == {"north": {"b": 1, "c": 1}}
    polls.append([("u", rows[1] | {"store": "south"})])
    moved = counts_after(polls, {"window": "last:2"}, **FLAGS)
    assert moved == {"north": {"a": 1, "c": 1}, "south": {"b": 1}}


def test_a_time_with_a_vast_exponent_is_rejected():
    time = DECIMAL | {"field": "at", "parameters": {"scale": "-99999999999999"}}
    value = {"schema": {"type": "struct", "fields": [time]}, "payload": ROW | {"at": "AQ=="}}
    assert [one.reason for one in extract([value], [None], **FLAGS).rejections] == ["invalid_time"]
