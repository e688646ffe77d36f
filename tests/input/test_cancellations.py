"""Events and tombstones that cancel a whole basket of lines."""

import json

import pytest

from itemstream.input.debezium import FROM_DEBEZIUM
from itemstream.input.events import Events
from itemstream.input.extractor import Extractor
from itemstream.input.files.reading import read_events
from itemstream.input.files.records import Record
from itemstream.input.hints import IdHints
from itemstream.input.outgoing import Outgoing
from itemstream.input.record_hints import RecordHints
from itemstream.settings.input import InputSettings

LINES = {"basket_path": "order", "items_path": "sku"}
PLAIN = LINES | {"cancel_where": ["event=cancelled"]}
IDS = PLAIN | {"id_path": ["order", "n"]}
LINE = {"order": 1, "n": 2, "sku": "tea", "store": "pier", "qty": 1}
CANCEL = {"order": 1, "event": "cancelled"}


def extract(*records, key=None, headers=None, **options):
    settings, size = InputSettings(**options), len(records)
    values = [None if one is None else json.dumps(one).encode() for one in records]
    extraction = Extractor(settings).read(values, [key] * size, [0] * size, [headers] * size)
    assert not IdHints().observe(extraction.events)
    assert not RecordHints(settings).observe(extraction)
    return extraction


@pytest.mark.parametrize("flags", [PLAIN, IDS, PLAIN | {"id_path": ["store", "order", "n"]}])
@pytest.mark.parametrize("blanks", [{}, {"n": None, "sku": None}, {"n": " ", "sku": " "}])
@pytest.mark.parametrize("where", [[], ["qty>0"]])
def test_an_event_that_names_only_the_order_cancels_it(flags, blanks, where):
    cancel = CANCEL | blanks | {"store": "pier", "at": 1_700_000_000}
    more = {"scope_path": "store", "time_path": "at", "where": where}
    extraction = extract(LINE | {"at": 1_600_000_000}, cancel, **flags, **more)
    events = extraction.events
    assert (extraction.retractions, extraction.filtered, extraction.rejections) == (1, 0, [])
    assert (events.basket_ids, events.scopes) == (["1", "1"], ["pier", "pier"])
    assert (events.retracts.tolist(), events.quantities[1]) == ([False, True], 0)
    assert (events.baskets.transactions(), events.times[1]) == ([["tea"], []], 1_700_000_000_000)
    assert events.ids[1] == "" if "id_path" in flags else events.ids is None


def test_a_cancellation_with_a_lines_id_retracts_that_line():
    assert extract(CANCEL | {"n": 2}, **IDS).events.ids == ['["1","2"]']


@pytest.mark.parametrize(
    ("record", "flags", "words"),
    [
        (CANCEL | {"sku": "tea"}, PLAIN, "needs --id-path"),
        (CANCEL | {"sku": "tea"}, IDS, "'n' (--id-path)"),
        (CANCEL | {"n": 1.5}, IDS, "'n' (--id-path)"),
        (CANCEL, IDS | {"scope_path": "store"}, "--scope-path"),
        (CANCEL | {"order": " "}, PLAIN, "--basket-path"),
        (CANCEL | {"__deleted": "true"}, PLAIN, "a delete"),
    ],
)
def test_a_doubtful_cancellation_is_rejected(record, flags, words):
    extraction = extract(record, **flags)
    assert (len(extraction.events), extraction.retractions) == (0, 0)
    assert words in extraction.rejections[0].message


@pytest.mark.parametrize("flags", [PLAIN, IDS])
@pytest.mark.parametrize(
    ("record", "filters"),
    [({"order": 1}, {"where": ["qty>0"]}), (CANCEL, {"ignore_where": ["order=1"]})],
)
def test_a_filtered_or_ignored_record_cancels_nothing(flags, record, filters):
    extraction = extract(record, **flags, **filters)
    assert (len(extraction.events), extraction.filtered, extraction.rejections) == (0, 1, [])


@pytest.mark.parametrize(
    ("key", "flags"),
    [
        (b'{"order":1}', IDS),
        (b'{"order":1}', LINES),
        (b'{"order":1,"n":null}', IDS),
        (b"Struct{order=1}", IDS | {"id_path": ["@key.order", "@key.n"]}),
        (b'{"order":1,"store":"pier"}', IDS | {"scope_path": "store"}),
        (b"1", LINES | {"basket_path": "@key"}),
    ],
)
def test_a_tombstone_that_names_only_the_basket_cancels_it(key, flags):
    extraction = extract(None, key=key, **flags)
    events = extraction.events
    assert (events.basket_ids, events.retracts.tolist(), extraction.retractions) == (["1"], [1], 1)
    assert events.ids in (None, [""])
    assert events.scopes in (None, ["pier"])


@pytest.mark.parametrize(
    ("key", "flags"),
    [
        *[(None, IDS), (b"1", IDS), (b"1", LINES), (b"[1]", IDS), (b"{}", IDS)],
        (b'{"order":1,"line":2}', IDS),
        (b'{"order":1}', IDS | {"scope_path": "store"}),
        (b'{"order":1}', IDS | {"headers": {FROM_DEBEZIUM: b""}}),
        (b'{"id":1}', LINES | {"basket_path": "order.id"}),
        (b'{"order":1}', LINES | {"id_path": "@key"}),
        (b"1", LINES | {"basket_path": "@key", "id_path": "id"}),
    ],
)
def test_a_tombstone_that_may_be_a_lines_cancels_no_basket(key, flags):
    events = extract(None, key=key, **flags).events
    assert not len(events) or all(events.ids)


@pytest.mark.parametrize("flags", [PLAIN, IDS])
@pytest.mark.parametrize("blank", ["", "NULL"])
def test_a_row_of_a_table_cancels_its_basket(written, flags, blank):
    text = f"order,n,sku,event\n1,1,tea,sold\n1,2,jam,sold\n1,{blank},{blank},cancelled\n"
    events = Events.join(list(read_events(written("a.csv", text, **flags), 0)))
    assert (events.retracts.tolist(), events.basket_ids) == ([False, False, True], ["1"] * 3)
    assert events.ids is None or events.ids[2] == ""


def test_produce_sends_a_cancellation_that_fails_a_filter():
    records = [Record(1, json.dumps(one).encode()) for one in (CANCEL, {"order": 1})]
    assert list(Outgoing(InputSettings(**IDS, where=["qty>0"])).select(records)) == records[:1]
