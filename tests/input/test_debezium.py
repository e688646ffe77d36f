"""Changes in the forms that Debezium's JSON takes, against the table that they came from."""

import json
import logging
import random
import re
from base64 import b64encode
from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from itemstream.input.debezium import FROM_DEBEZIUM
from itemstream.input.diagnosis import Diagnosis
from itemstream.input.extractor import Extractor
from itemstream.log.codec import decode, encode
from itemstream.output.batch import mine_all
from itemstream.settings.input import InputSettings
from itemstream.settings.views import ViewSettings
from itemstream.tools.verify.audit import Audit
from itemstream.views.origin import Origin
from itemstream.views.view import View
from tests.support import oracle
from tests.views.logs import HOUR, TODAY, Intake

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
INVENTED = {"order_id": 0, "store": "south", "sku": "", "quantity": "0", "at": 0}
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
ROW_SCHEMA = {
    "type": "struct",
    "fields": [DECIMAL | {"field": "quantity", "parameters": {"scale": "3"}}],
}
ENVELOPE_SCHEMA = {
    "type": "struct",
    "fields": [ROW_SCHEMA | {"field": f} for f in ("before", "after")],
}


def in_base64(row):
    thousandths = int(Decimal(row["quantity"]) * 1000)
    return row | {"quantity": b64encode(thousandths.to_bytes(2, signed=True)).decode()}


def envelope(op, row, lsn=1):
    before, after = (row | INVENTED, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"lsn": lsn}, "op": op}


def with_schema(op, row, lsn=1):
    payload = envelope(op, row, lsn)
    rows = {side: in_base64(payload[side]) for side in ("before", "after") if payload[side]}
    return {"schema": ENVELOPE_SCHEMA, "payload": payload | rows}


def flat(op, row, lsn=1):
    return None if op == "d" else row


def flat_with_schema(op, row, lsn=1):
    return {"schema": ROW_SCHEMA, "payload": None if op == "d" else in_base64(row)}


def with_op(op, row, lsn=1):
    """Flattened with add.fields=op, which needs no header to be known as a row."""
    return None if op == "d" else row | {"__op": op}


def rewritten(op, row, lsn=1):
    return (row | INVENTED if op == "d" else row) | {
        "__deleted": str(op == "d").lower(),
        "__op": op,
    }


def extract(values, keys, headers=None, **options):
    values = [one if one == b"" else json.dumps(one).encode() for one in values]
    keys = [None if key is None else json.dumps(key).encode() for key in keys]
    extractor = Extractor(InputSettings(**options))
    return extractor.read([one or None for one in values], keys, [0] * len(keys), headers)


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
    settings = ViewSettings(min_count=1, **window)
    view, audit = View(settings), Audit(settings, Origin())
    view.go_live()
    view.apply(intake.log)
    for offset, entry in intake.log:
        audit.take(offset, entry)
    counts = {}
    for scope in view.scopes.values():
        frequent = scope.miner.snapshot().frequent
        counts[scope.name] = {min(items): n for items, n in frequent.items() if len(items) == 1}
        held = audit.baskets(scope.name)
        names = list(held.numbers)
        audited = Counter(names[item] for items, _ in held.chunks() for item in items)
        assert audited == counts[scope.name]
    return counts


def test_a_late_update_that_keeps_its_store_leaves_the_basket_in_the_window():
    def order(number, hours_ago, item):
        return {"id": number, "store": "north", "at": TODAY - hours_ago * HOUR, "items": [item]}

    polls = [[("c", order(1, 5, "tea"))], [("c", order(n, 0, "jam")) for n in (2, 3, 4)]]
    polls.append([("u", order(1, 5, "tea") | {"status": "shipped"})])
    flags = {"id_path": "id", "scope_path": "store", "time_path": "at"}
    counts = counts_after(polls, {"window": "last:24h", "grace": "1h"}, **flags)
    assert counts == {"north": {"tea": 1, "jam": 3}}


def test_an_update_that_changes_nothing_brings_no_basket_back_but_a_move_does():
    rows = [ROW | {"id": n, "order_id": n, "sku": sku, "at": 0} for n, sku in enumerate("abc")]
    polls = [[("c", row) for row in rows], [("u", rows[0] | {"picked": True})]]
    assert counts_after(polls, {"window": "last:2"}, **FLAGS) == {"north": {"b": 1, "c": 1}}
    polls.append([("u", rows[1] | {"store": "south"})])
    moved = counts_after(polls, {"window": "last:2"}, **FLAGS)
    assert moved == {"north": {"c": 1}, "south": {"b": 1}}


def test_a_time_with_a_vast_exponent_is_rejected():
    time = DECIMAL | {"field": "at", "parameters": {"scale": "-99999999999999"}}
    value = {"schema": {"type": "struct", "fields": [time]}, "payload": ROW | {"at": "AQ=="}}
    assert [one.reason for one in extract([value], [None], **FLAGS).rejections] == ["invalid_time"]


LINES = {"basket_path": "order_id", "items_path": "sku", "id_path": "id"}
BY_DAY = LINES | {"id_path": ["id", "sold_on"], "time_path": "sold_on"}
SALE = {"id": 2, "order_id": 7, "sku": "jam", "sold_on": 20151}
MARCH_4 = 20151 * 86_400_000
PLACEHOLDER = "__debezium_unavailable_value"


def wrapped(payload, **schema):
    return {"schema": schema, "payload": payload}


def read_raw(values, keys, **options):
    values = [one and json.dumps(one).encode() for one in values]
    keys = [key if isinstance(key, bytes) else json.dumps(key).encode() for key in keys]
    return Extractor(InputSettings(**options)).read(values, keys, [0] * len(keys))


@pytest.mark.parametrize("row", [envelope("c", SALE), wrapped(SALE), SALE])
@pytest.mark.parametrize(
    ("key", "flags"),
    [
        (wrapped(2, type="int64"), LINES),
        (wrapped("2", type="string"), LINES),
        (wrapped("Ag==", **DECIMAL, parameters={"scale": "0"}), LINES),
        (b"Struct{id=2}", LINES),
        ("Struct{n\xfamero=1,till-no=3,id=2}".encode(), LINES),
        (b"Struct{id=2,sold_on=20151}", BY_DAY | {"time_path": "@key.sold_on"}),
        (b"Struct{id=2}", LINES | {"id_path": "@key.id"}),
        ({"id": 2, "sold_on": 20151}, BY_DAY),
        ({"id": 2, "sold_on": 20151}, BY_DAY | {"time_path": None}),
        ({"id": 2, "sold_on": 20151}, BY_DAY | {"time_path": "@key.sold_on"}),
        (wrapped({"id": 2, "sold_on": 20151}), BY_DAY),
        ([2, 20151], BY_DAY),
        (b"Struct{id=2,sold_on=20151}", BY_DAY),
    ],
)
def test_a_key_gives_the_id_that_its_row_has(row, key, flags):
    extraction = read_raw([row, envelope("d", SALE), None], [key] * 3, **flags)
    assert extraction.events.retracts.tolist() == [False, True, True]
    assert len(set(extraction.events.ids)) == 1


@pytest.mark.parametrize(
    ("flags", "stored"),
    [
        (BY_DAY, '["2","2025-03-04"]'),
        (BY_DAY | {"time_path": None}, '["2","20151"]'),
        (BY_DAY | {"id_path": ["@key.id", "@key.sold_on"]}, '["2","20151"]'),
    ],
)
def test_a_rows_id_is_spelled_as_logs_already_hold_it(flags, stored):
    assert read_raw([envelope("c", SALE)], [SALE], **flags).events.ids == [stored]


@pytest.mark.parametrize(
    ("key", "flags"),
    [(wrapped(None), LINES), (b"Struct{id=2,sold_on=Tue Mar 04 00:00:00 UTC 2025}", BY_DAY)],
)
def test_a_key_that_can_match_no_row_is_rejected(key, flags):
    assert len(read_raw([None], [key], **flags).rejections) == 1


def test_a_delete_reaches_a_scope_that_is_a_date():
    events = read_raw([None], [SALE], **BY_DAY, scope_path="sold_on").events
    assert events.scopes == [None]


@pytest.mark.parametrize("flags", [{"where": ["op!=u"]}, {"ignore_where": ["op=u"]}])
def test_without_an_id_a_delete_is_never_a_sale(flags):
    values = [envelope(op, SALE) for op in "cud"]
    extraction = extract(values, [None] * 3, **LINES | {"id_path": []}, **flags)
    assert (len(extraction.events), [one.reason for one in extraction.rejections]) == (
        1,
        ["tombstone"],
    )


def with_date(name):
    field = {"field": "sold_on", "type": "int32", "name": name}
    return {"type": "struct", "fields": [field]}


CONNECT_DATE = with_date("org.apache.kafka.connect.data.Date")


@pytest.mark.parametrize(
    ("value", "flags"),
    [
        (wrapped(SALE, **CONNECT_DATE), {}),
        (wrapped(SALE, **with_date("io.debezium.time.Date")), {}),
        (
            wrapped(SALE | {"head": SALE}, fields=[CONNECT_DATE | {"field": "head"}]),
            {"time_path": "head.sold_on"},
        ),
        (envelope("c", SALE), {"time_path": "@key.sold_on"}),
        (SALE, {"time_format": "days"}),
        (SALE | {"sold_on": "20151"}, {"time_format": "days"}),
        (envelope("c", SALE | {"sold_on": "2025-03-04Z"}), {}),
    ],
)
def test_a_date_is_that_day_in_the_shops_zone(value, flags):
    options = LINES | {"time_path": "sold_on", "timezone": "America/New_York"} | flags
    assert read_raw([value], [SALE], **options).events.times.tolist() == [MARCH_4 + 5 * HOUR]


@pytest.mark.parametrize(("time", "is_doubted"), [(20151, True), (1741097700, False), (5, False)])
def test_bare_numbers_that_may_be_days_get_the_remedy(caplog, time, is_doubted):
    options, values = LINES | {"time_path": "sold_on"}, [SALE | {"sold_on": time}]
    diagnosis = Diagnosis(InputSettings(**options))
    for _ in range(2):
        diagnosis.observe(values, [None], extract(values, [None], **options))
    assert caplog.text.count("--time-format days") == is_doubted


@pytest.mark.parametrize("form", [envelope, with_op])
def test_the_advice_for_updates_keeps_the_snapshots_rows(form):
    values, flags = [form(op, SALE) for op in "rcu"], LINES | {"id_path": []}
    [rejection] = extract(values, [None] * 3, **flags).rejections
    advised = re.findall(r"--where (\w+=\w)", rejection.message)
    extraction = extract(values, [None] * 3, **flags, where=advised)
    assert (extraction.accepted.tolist(), extraction.rejections) == ([0, 1], [])


def test_a_filter_that_drops_the_snapshots_rows_is_named(caplog):
    values = [envelope(op, SALE) for op in "rcc"]
    options = LINES | {"id_path": [], "where": ["op=c"]}
    extraction = extract(values, [None] * 3, **options)
    Diagnosis(InputSettings(**options)).observe(values, [None] * 3, extraction)
    assert "--where op=r" in caplog.text


@pytest.mark.parametrize("form", [envelope, with_op, flat])
@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"items": [PLACEHOLDER]}, {}),
        ({"items": list(PLACEHOLDER.encode())}, {}),
        ({"items": ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]}, {}),
        ({"items": PLACEHOLDER}, {"single_as_array": True}),
        ({"items": PLACEHOLDER}, {"items_path": "items[].sku"}),
        ({"items": PLACEHOLDER}, {"basket_path": "order_id"}),
        ({"items": [1] * 28, "counts": list(PLACEHOLDER.encode())}, {"quantity_path": "counts"}),
    ],
)
def test_the_placeholder_for_an_unchanged_value_is_never_counted(form, columns, flags):
    extraction = extract([form("u", SALE | columns)], [{"id": 2}], id_path="id", **flags)
    [rejection] = extraction.rejections
    assert (rejection.reason, len(extraction.events)) == ("unavailable_value", 0)
    assert "REPLICA IDENTITY FULL" in rejection.message


def test_a_placeholder_matters_only_where_it_would_be_read():
    order = {"id": 2, "items": ["tea"], "tags": ["new"], "state": "paid", "notes": PLACEHOLDER}
    changes = [
        {},
        {"tags": [PLACEHOLDER]},
        {"items": [PLACEHOLDER], "tags": [PLACEHOLDER], "state": "void"},
    ]
    flags = {"id_path": "id", "where": ["tags[]=new"], "cancel_where": ["state=void"]}
    extraction = extract([envelope("u", order | one) for one in changes], [order] * 3, **flags)
    assert [one.index for one in extraction.rejections] == [1]
    assert extraction.events.retracts.tolist() == [False, True]


def test_a_placeholder_is_refused_without_an_id_too():
    extraction = extract([{"items": [PLACEHOLDER]}], [None], [{FROM_DEBEZIUM: b""}])
    assert [one.reason for one in extraction.rejections] == ["unavailable_value"]


def test_a_placeholder_is_no_name():
    update = envelope("u", SALE | {"title": PLACEHOLDER})
    events = extract([update], [SALE], **LINES, label_path="title").events
    assert (events.baskets.transactions(), events.labels) == ([["jam"]], {})
