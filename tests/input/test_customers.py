"""Who bought a basket, and how a customer or an id is typed."""

import json

import pytest

from itemstream.errors import UsageError
from itemstream.input.debezium import UNAVAILABLE
from itemstream.input.extractor import Extractor
from itemstream.input.fields import spelled_id
from itemstream.input.files.reading import read_events
from itemstream.input.outgoing import read_records
from itemstream.settings.input import InputSettings

SALE = {"id": 1, "items": ["tea"]}
FLAGS = {"customer_path": "who", "id_path": "id", "cancel_where": ["state=void"]}


def extract(*records, keys=None, **options):
    values = [None if one is None else json.dumps(one).encode() for one in records]
    extractor = Extractor(InputSettings(**options))
    return extractor.read(values, keys or [None] * len(values), [0] * len(values))


def test_a_customer_is_spelled_as_an_id_and_may_be_missing():
    records = [SALE | {"who": one} for one in (7, " 7", None, " ")]
    events = extract(*records, SALE, ["tea"], customer_path="who").events
    assert events.customers == ["7", "7", "", "", "", ""]
    assert extract(SALE).events.customers is None
    assert InputSettings(customer_path="who").meaning() == InputSettings().meaning()


def test_a_customer_may_be_in_the_key():
    keys = [b'{"id":1,"who":7}', b'{"id":1}', b"plain", None, b'{"id":1,"who":8}']
    events = extract(*[SALE] * 4, None, keys=keys, customer_path="@key.who", id_path="id").events
    assert events.customers == ["7", "", "", "", "8"]


@pytest.mark.parametrize("who", [{"id": 7}, 1.5, True, "x" * 513, UNAVAILABLE])
def test_a_bad_customer_rejects_a_sale_but_no_retraction(who):
    records = [SALE | {"who": who, "state": one, "__op": "u"} for one in ("paid", "void", "open")]
    extraction = extract(*records, **FLAGS, where=["state=paid"])
    assert [one.index for one in extraction.rejections] == [0]
    assert extraction.events.customers == ["", ""]


def test_a_cancellation_has_its_customer():
    record = {"id": 1, "who": 7, "state": "void"}
    assert extract(record, **FLAGS).events.customers == ["7"]
    lines = FLAGS | {"basket_path": "id", "id_path": "line"}
    assert extract(record, **lines).events.customers == ["7"]


def test_neither_an_added_tombstone_nor_a_delete_has_a_customer():
    row = SALE | {"store": "pier", "__op": "u"}
    records = row | {"who": 7}, row, row | {"who": 0, "__op": "d"}
    events = extract(*records, keys=[b'{"id":1}'] * 3, **FLAGS, scope_path="store").events
    assert events.customers == ["", "7", "", "", ""]


TABLE = "order,sku,who\n1,bag,7.0\n1,tea,\n2,tea,NULL\n3,jam,8.0\n"


def test_a_table_names_a_baskets_customer_on_any_row(written):
    flags = {"basket_column": "order", "customer_path": "who", "item_column": "sku"}
    settings = written("a.csv", TABLE, **flags, where=["sku!=bag"], fill_down=["none"])
    [events] = read_events(settings, 0)
    assert events.customers == ["7", "", "8"]
    assert [json.loads(one.value)["who"] for one in read_records(settings, "")] == ["7", "", "8"]


def test_a_table_of_lines_has_a_customer_for_each(written):
    settings = written("a.csv", TABLE, basket_path="order", items_path="sku", customer_path="who")
    [events] = read_events(settings, 0)
    assert events.customers == ["7", "", "", "8"]


def test_a_typed_id_is_spelled_as_a_records_is():
    record = {"store": "caf\xe9", "id": 81, "items": []}
    assert [spelled_id(" 81 ", 1)] == extract(record, id_path="id").events.ids
    ids = extract(record, id_path=["store", "id"]).events.ids
    assert [spelled_id('["cafe\u0301 ", 81]', 2)] == [spelled_id(ids[0], 2)] == ids


@pytest.mark.parametrize(
    "text",
    ["81", "pier,81", '["pier"]', '["pier",1.5]', '["",1]', "[true,1]", "[null,1]", "\udcff"],
)
def test_what_is_no_id_of_two_parts_is_refused(text):
    with pytest.raises(UsageError, match="Write a JSON list"):
        spelled_id(text, 2)


def test_a_blank_is_no_id():
    with pytest.raises(UsageError, match="blank"):
        spelled_id(" ", 1)
