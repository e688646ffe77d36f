"""Records that are lines, and the quantities, names and filters of a whole basket's members."""

import json
from decimal import Decimal

import pytest
from pydantic import ValidationError

from itemstream.input.amounts import millionths
from itemstream.input.extractor import Extractor
from itemstream.input.labels import MAX_LABEL_LENGTH
from itemstream.input.quantities import ONE
from itemstream.input.rejections import RefusedError
from itemstream.log.codec import encode
from itemstream.log.entry import LogEntry
from itemstream.log.routing import MAX_RECORD_BYTES
from itemstream.settings.input import InputSettings

LINES = {"basket_path": "order", "items_path": "sku"}
MEMBERS = {"items_path": "lines[].sku"}


def extract(*records, keys=None, **options):
    values = [None if one is None else json.dumps(one).encode() for one in records]
    extractor = Extractor(InputSettings(**options))
    return extractor.read(values, keys or [None] * len(values), [0] * len(values))


def test_a_line_has_a_basket_a_quantity_and_one_item_or_none():
    skus = ["tea", 7, None, " "]
    events = extract(*({"order": n // 2, "sku": sku} for n, sku in enumerate(skus)), **LINES).events
    assert events.baskets.transactions() == [["tea"], ["7"], [], []]
    assert (events.basket_ids, events.quantities.tolist()) == (["0", "0", "1", "1"], [ONE] * 4)


def test_compound_names_do_not_run_together():
    parts = [("1,2", "3"), ("1", "2,3"), ('1","2', "3"), ("1", '2","3'), (1, " 2,3")]
    records = [{"a": a, "b": b, "sku": "tea"} for a, b in parts]
    names = extract(*records, items_path="sku", basket_path=["a", "b"]).events.basket_ids
    assert len(set(names[:4])) == 4
    assert names[4] == names[1]


@pytest.mark.parametrize("key", [b'{"n":2,"order":701}', b'["701","2"]', b"[701, 2]"])
def test_a_tombstone_names_a_compound_id_as_its_line_did(key):
    line = {"order": 701, "n": 2, "sku": "tea"}
    events = extract(line, None, keys=[None, key], id_path=["order", "n"], **LINES).events
    assert events.ids[0] == events.ids[1]
    assert (events.retracts.tolist(), events.basket_ids) == ([False, True], ["701", ""])


def test_a_cancelled_or_filtered_line_retracts_only_itself():
    lines = [{"id": 1, "state": "void"}, {"id": 2, "state": "quote", "order": 7, "sku": "tea"}]
    flags = {"id_path": "id", "cancel_where": ["state=void"], "where": ["state!=quote"]}
    events = extract(*lines, **LINES, **flags).events
    assert (events.ids, events.basket_ids) == (["1", "2"], ["", ""])
    assert events.retracts.all()
    assert events.baskets.transactions() == [[], []]


@pytest.mark.parametrize(
    ("value", "amount"),
    [
        *[(2, 2 * ONE), ("-1", -ONE), (" 1.500 ", 1_500_000), (0.1 + 0.2, 300_000), (None, ONE)],
        *[("", ONE), (Decimal("0.000001"), 1), ("99999999.999999", 10**14 - 1), ("1e3", 10**9)],
        *[("(2)", -2 * ONE), ("2.000-", -2 * ONE), ("\u22121,5", -1_500_000), ("0,250", 250_000)],
        *[({"scale": 1, "value": "Dw=="}, 1_500_000), ("1e-999999999", 0)],
    ],
)
def test_quantities_are_exact(value, amount):
    assert millionths(value) == amount


@pytest.mark.parametrize(
    "value",
    [float("nan"), "Infinity", 10**8 + 1, "-1e9", "1e999999999", "1,500", "--1", True, [1], {}],
)
def test_what_is_no_quantity_is_refused(value):
    with pytest.raises(RefusedError, match="not a plain number from"):
        millionths(value)


@pytest.mark.parametrize(
    ("record", "reason", "words"),
    [
        ({"order": 1, "sku": ["tea"], "n": 1}, "wrong_type", "name it with --id-path"),
        ({"order": 1, "sku": {"code": 1}, "n": 1}, "wrong_type", "Name the key"),
        ({"order": None, "sku": "tea", "n": 1}, "missing_path", "(--basket-path) is null"),
        ({"order": 1, "sku": "tea"}, "missing_path", "--quantity-path"),
        ({"order": 1, "sku": "tea", "n": "Bdw="}, "invalid_quantity", "decimal.handling.mode"),
    ],
)
def test_a_bad_line_is_rejected_alone(record, reason, words):
    extraction = extract(record, {"order": 2, "sku": "jam", "n": 3}, **LINES, quantity_path="n")
    [rejection] = extraction.rejections
    assert (rejection.index, rejection.reason) == (0, reason)
    assert words in rejection.message
    assert extraction.events.quantities.tolist() == [3 * ONE]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (LINES | {"id_path": "order"}, "every line of a basket would replace the last"),
        (LINES | {"items_path": "lines[].sku"}, "a record is one line"),
        (LINES | {"item_where": ["n>0"]}, "use --where"),
        (MEMBERS | {"quantity_path": "refunds[].n"}, "is not beside"),
    ],
)
def test_flags_that_contradict_are_refused(options, words):
    with pytest.raises(ValidationError, match=words):
        InputSettings(**options)


def test_the_meaning_of_older_settings_is_as_it_was_stored():
    meaning = InputSettings(id_path="id", label_path="names", single_as_array=True).meaning()
    assert {key: value for key, value in meaning.items() if value is not None} == {
        "items_path": "items",
        "id_path": "id",
        "where": [],
        "cancel_where": [],
    }
    for options in {"basket_path": "b"}, {"quantity_path": "n"}, {"item_where": ["n>0"]}:
        assert (
            InputSettings(**MEMBERS).meaning()
            != InputSettings.model_construct(**MEMBERS, **options).meaning()
        )


ORDER = {
    "id": 1,
    "lines": [
        {"n": 1, "name": "Tip"},
        {"sku": "tea", "n": 0.3, "name": "Green tea"},
        {"sku": None, "n": -5},
        {"sku": "jam"},
        {"sku": "fig", "n": 2, "name": {"en": "Fig"}},
        {"sku": "tea", "n": "-0.3", "name": " "},
        {"sku": "rye", "n": 0, "name": "Rye"},
        {"sku": "oat", "n": 1, "name": " Oats "},
    ],
}


@pytest.mark.parametrize("prefix", ["", "lines[]."])
def test_members_keep_their_own_quantities_and_names(prefix):
    events = extract(
        ORDER, **MEMBERS, quantity_path=f"{prefix}n", label_path=f"{prefix}name"
    ).events
    assert events.baskets.transactions() == [["jam", "fig", "oat"]]
    assert (events.labels, events.quantities) == ({"oat": "Oats"}, None)


@pytest.mark.parametrize("prefix", ["", "lines[]."])
def test_item_where_tests_each_member(prefix):
    conditions = [f"{prefix}n>0", f"{prefix}sku!=f*"]
    events = extract(ORDER, **MEMBERS, item_where=conditions, label_path="name").events
    assert events.baskets.transactions() == [["tea", "oat"]]
    assert events.labels == {"tea": "Green tea", "oat": "Oats"}


@pytest.mark.parametrize("option", [{"item_where": ["n>0"]}, {"quantity_path": "n"}])
def test_a_basket_with_no_item_left_is_filtered_and_retracts_its_id(option):
    refunded = {"id": 1, "lines": [{"sku": "tea", "n": 0}]}
    plain = extract(refunded, **MEMBERS, **option)
    assert (len(plain.events), plain.filtered) == (0, 1)
    assert extract(refunded, **MEMBERS, **option, id_path="id").events.retracts.tolist() == [True]


def test_a_second_array_holds_a_quantity_for_each_item():
    records = [{"items": ["tea", "jam"], "n": n} for n in ([0, 1], [1], 5, None)]
    extraction = extract(*records, {"items": [1.5], "n": [1]}, records[0], quantity_path="n")
    assert extraction.events.baskets.transactions() == [["jam"]] * 2
    assert [one.index for one in extraction.rejections] == [1, 2, 3, 4]


def test_a_mistyped_quantity_path_is_not_taken_for_quantities_of_one():
    [rejection] = extract(ORDER, **MEMBERS, quantity_path="qty").rejections
    assert "'qty'" in rejection.message


def test_the_newest_name_of_a_line_that_counts_is_kept():
    names = ["Old", "cafe\u0301 " + "x" * 300, None, [], False]
    lines = [{"order": 1, "sku": " 7", "name": name} for name in names]
    lines += [{"order": 1, "sku": 7}, {"order": None, "sku": 7, "name": "Rejected"}]
    extraction = extract(*lines, **LINES, label_path="name")
    assert extraction.events.labels == {"7": ("caf\xe9 " + "x" * 300)[:MAX_LABEL_LENGTH]}
    assert len(extraction.events) == 6


def test_names_never_make_a_basket_too_large_for_the_log():
    lines = [{"sku": f"{n:016}", "name": "\U0001f375" * 300} for n in range(25_000)]
    options = {"label_path": "name", "max_basket_items": 25_000, "max_record_bytes": 10**9}
    events = extract({"lines": lines}, **MEMBERS, **options).events
    assert events.labels
    assert len(encode(LogEntry(events))) < MAX_RECORD_BYTES


@pytest.mark.parametrize(
    ("path", "record"), [("sku", {"sku": "tea"}), ("lines[].sku", {"lines": {"sku": "tea"}})]
)
def test_one_value_is_a_basket_of_one_only_on_request(path, record):
    [rejection] = extract(record, items_path=path).rejections
    assert "--single-as-array" in rejection.message
    extraction = extract(record, dict.fromkeys(record), items_path=path, single_as_array=True)
    assert extraction.events.baskets.transactions() == [["tea"]]
    assert len(extraction.rejections) == 1
