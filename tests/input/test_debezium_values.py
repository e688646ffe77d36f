"""The keys, dates and placeholders that Debezium and Kafka Connect write."""

import json
import re

import pytest

from itemstream.input.debezium import FROM_DEBEZIUM
from itemstream.input.diagnosis import Diagnosis
from itemstream.input.extractor import Extractor
from itemstream.settings.input import InputSettings
from tests.input.changes import (
    DECIMAL,
    envelope,
    extract,
    flat,
    with_op,
)
from tests.views.logs import HOUR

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
