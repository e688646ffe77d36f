"""Avro gives what was written, and no bytes can hang or crash its reader."""

import contextlib
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from itemstream.input.rejections import RefusedError
from tests.support.registry import avro_bytes, frame

NOON = datetime(2026, 3, 1, 12, 0, 0, 123000, UTC)
ID = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
FIXED = {"type": "fixed", "name": "F", "size": 16}


def record(name="Order", **fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def array(items):
    return {"type": "array", "items": items}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (logical("long", "timestamp-millis"), NOON, NOON),
        (logical("long", "timestamp-micros"), NOON, NOON),
        (logical("long", "timestamp-nanos"), 1772366400123000999, NOON),
        (logical("long", "local-timestamp-millis"), 1772366400123, NOON.replace(tzinfo=None)),
        (logical("long", "local-timestamp-micros"), 1772366400123000, NOON.replace(tzinfo=None)),
        (logical("long", "timestamp-millis"), 2**63 - 1, None),
        (["null", logical("long", "timestamp-millis")], None, None),
        (logical("int", "date"), date(1969, 3, 1), date(1969, 3, 1)),
        ({"type": "int", "connect.name": "io.debezium.time.Date"}, 20513, date(2026, 3, 1)),
        (logical("int", "time-millis"), 5000, 5000),
        (logical("bytes", "decimal", precision=9, scale=3), Decimal("-1.5"), Decimal("-1.500")),
        (
            FIXED | logical("fixed", "decimal", precision=30),
            Decimal(10**29 + 1),
            Decimal(10**29 + 1),
        ),
        (
            record("V", scale="int", value="bytes")
            | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
            {"scale": 1, "value": b"\x0f"},
            Decimal("1.5"),
        ),
        (logical("string", "uuid"), ID, str(ID)),
        (FIXED | {"logicalType": "uuid"}, ID.bytes, str(ID)),
        ("bytes", b"tea", "dGVh"),
        ("float", 0.1, 0.1),
        ({"type": "string", "avro.java.string": "String"}, "thé", "thé"),
        ({"type": "enum", "name": "E", "symbols": ["SALE", "VOID"]}, "VOID", "VOID"),
        ({"type": "map", "values": ["null", "long"]}, {"a": 2**62}, {"a": 2**62}),
        (array(["null", record("Line", sku="string")]), [{"sku": "a"}, None], [{"sku": "a"}, None]),
        (array("null"), [None, None], [None, None]),
    ],
)
def test_each_type_becomes_a_value_that_paths_can_use(stand_in, decoder, kind, written, read):
    value = stand_in.avro_writer("orders-value", record(field=kind))({"field": written})

    found = decoder.value(value)["field"]

    assert (found, type(found)) == (read, type(read))


@pytest.mark.parametrize(("schema", "value"), [(array("string"), ["a", "b"]), ("long", 7)])
def test_a_schema_need_not_be_a_record(stand_in, decoder, schema, value):
    text = '"long"' if schema == "long" else schema
    raw = frame(stand_in.register("orders-value", text), avro_bytes(schema, value))

    assert decoder.value(raw) == value


def test_bare_bytes_have_no_length(stand_in, decoder):
    assert decoder.value(frame(stand_in.register("orders-value", '"bytes"'), b"tea")) == "dGVh"


def test_a_default_that_old_writers_got_wrong_does_no_harm(stand_in, decoder):
    schema = record(note=["string", "null"], n="int")
    body = avro_bytes(schema, {"note": None, "n": 1})
    schema["fields"][1]["default"] = "none"

    assert decoder.value(frame(stand_in.register("orders-value", schema), body))["n"] == 1


def test_references_may_share_a_reference_and_form_a_union(stand_in, decoder):
    amount = logical("bytes", "decimal", precision=5, scale=2)
    line = record("shop.Line", sku="string", amount=amount)
    sale, void = record("shop.Sale", lines=array("Line")), record("shop.Void", line="shop.Line")
    stand_in.register("shop/line", line)
    for subject, schema in (("sale", sale), ("void", void)):
        stand_in.register(subject, schema, references=[("shop.Line", "shop/line", 1)])
    references = [("shop.Sale", "sale", 1), ("shop.Void", "void", 1)]
    schema_id = stand_in.register("orders-value", ["shop.Sale", "shop.Void"], None, references)
    tea = {"sku": "tea", "amount": Decimal("1.25")}

    assert decoder.value(frame(schema_id, b"\2" + avro_bytes(line, tea))) == {"line": tea}
    assert decoder.value(frame(schema_id, b"\0" + avro_bytes(array(line), [tea]))) == {
        "lines": [tea]
    }
    assert len(stand_in.requests) == 5  # Each schema once, and the first one's context.


@pytest.mark.parametrize("empty", ["null", record("Nothing")])
@pytest.mark.timeout(30)
def test_an_array_cannot_claim_endless_members_that_take_no_bytes(stand_in, refusal, empty):
    schema_id = stand_in.register("orders-value", record(items=array(empty)))

    assert "more than 1,000,000" in refusal(frame(schema_id, avro_bytes("long", 2**60)))


def test_a_recursive_schema_is_read_but_not_to_any_depth(stand_in, decoder, refusal):
    schema = record("shop.Kit", at=logical("int", "date"), part=["null", "Kit"])
    schema_id, first = stand_in.register("orders-value", schema), date(1970, 1, 1)

    assert decoder.value(frame(schema_id, b"\0\2\0\0"))["part"] == {"at": first, "part": None}
    assert refusal(frame(schema_id, b"\0\2" * 400_000)).startswith("too_deep")


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("string", b"\x08te", "cut short"),
        ("string", b"\x02ab", "left over"),
        ("string", b"\x02\xff", "utf-8"),
        ("string", avro_bytes("long", 2**60), "cut short"),
        (array("long"), avro_bytes("long", 2**60) + b"\0" * 99, "cut short"),
        (["null", "string"], b"\x10", "damaged"),
        (logical("bytes", "decimal", precision=5), avro_bytes("bytes", b"\1" * 900_000), "digits"),
    ],
    ids=range(7),
)
@pytest.mark.timeout(30)
def test_a_damaged_record_is_refused_with_its_cause(stand_in, refusal, kind, body, cause):
    said = refusal(frame(stand_in.register("orders-value", record(field=kind)), body))

    assert said.startswith("undecodable: The value is not Avro by the schema 1: ")
    assert cause in said


def test_random_damage_is_read_or_refused(stand_in, decoder):
    line = record("Line", sku="string", units="float", at=logical("long", "timestamp-micros"))
    write = stand_in.avro_writer("orders-value", record(lines=array(["null", line])))
    sound, rng = write({"lines": [{"sku": "tea", "units": 1.5, "at": NOON}] * 3}), random.Random(1)
    read = 0
    for _ in range(5000):
        at = rng.randrange(5, len(sound))
        with contextlib.suppress(RefusedError):
            decoder.value(sound[:at] + rng.randbytes(rng.choice([0, 1, 9])) + sound[at + 1 :])
            read += 1

    assert 0 < read < 5000
