"""Protobuf gives what was written, from descriptors and from text alike."""

import contextlib
import random
import tempfile
from base64 import b64encode
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from itemstream.input.decoding import schemas
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.decoding.registry import SchemaUnavailableError
from itemstream.input.rejections import RefusedError
from itemstream.settings.registry import RegistrySettings
from tests.support.protos import Protos
from tests.support.registry import frame

NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
TEXTS = {
    "shop/line.proto": """syntax = "proto3"; package shop;
        message Line { string sku = 1; sint32 units = 2; optional float weight = 3; }""",
    "order.proto": """syntax = "proto3"; package shop;
        // import "only/mentioned.proto";
        import "shop/line.proto";
        import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        import "google/protobuf/any.proto"; import "google/protobuf/duration.proto";
        import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto"; import "google/type/date.proto";
        message Order {
            enum Status { OPEN = 0; PAID = 1; }
            int64 order_id = 1;
            repeated Line lines = 2;
            repeated string tags = 3;
            Status status = 4;
            google.protobuf.Timestamp paid_at = 5;
            google.protobuf.StringValue from = 6;
            google.type.Date day = 7;
            confluent.type.Decimal total = 8 [(confluent.field_meta) = {doc: "With tax"}];
            map<int32, Line> by_place = 9;
            google.protobuf.Struct extra = 10;
            google.protobuf.Any attached = 11;
            google.protobuf.Duration took = 12;
            oneof payment { bytes card = 13; int32 cash = 14; }
        }
        message Other { message Inner { string name = 1; } repeated Other parts = 1; }
        message Mapped { map<string, int32> counts = 1; message Inner { int32 n = 1; } }
        message Nothing {}""",
    # A registry has these two built in, and serves neither.
    "confluent/meta.proto": """syntax = "proto3"; package confluent;
        import "google/protobuf/descriptor.proto"; message Meta { string doc = 1; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }""",
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; int32 scale = 3; }""",
}
UNSET = dict.fromkeys(["paid_at", "from", "day", "total", "extra", "attached", "took", "card"])
EMPTY_ORDER = UNSET | {"order_id": 0, "lines": [], "tags": [], "status": "OPEN", "by_place": {}}


@pytest.fixture(scope="module")
def protos():
    return Protos(TEXTS)


@pytest.fixture
def register(stand_in, protos):
    def register(line=protos.base64, order=protos.base64):
        stand_in.register("line", line("shop/line.proto"), "PROTOBUF")
        references = [("shop/line.proto", "line", 1)]
        return stand_in.register("orders-value", order("order.proto"), "PROTOBUF", references)

    return register


@pytest.mark.parametrize("as_text", [(), ("line",), ("order",), ("line", "order")], ids=str)
def test_each_type_becomes_a_value_that_paths_can_use(register, decoder, protos, as_text):
    schema_id = register(**dict.fromkeys(as_text, TEXTS.get))
    tea, jam = {"sku": "thé", "units": -2, "weight": 0.1}, {"sku": "jam"}
    plain = {"order_id": 2**62 + 1, "tags": ["a", "b"], "status": "PAID", "paid_at": NOON}
    order = protos["shop.Order"](
        **plain,
        **{"from": {"value": ""}},
        lines=[tea, jam],
        day={"year": 2026, "month": 3, "day": 1},
        total={"value": b"\xfa\x24", "scale": 3},
        by_place={3: tea},
        extra={"gift": [True, 2]},
        took={"seconds": 1, "nanos": 500_000_000},
        card=b"tea",
    )
    order.attached.Pack(protos["shop.Line"](**tea))

    assert decoder.value(frame(schema_id, b"\0" + order.SerializeToString())) == plain | {
        "from": "",
        "lines": [tea, {"sku": "jam", "units": 0, "weight": None}],
        "day": date(2026, 3, 1),
        "total": Decimal("-1.5"),
        "by_place": {"3": tea},
        "extra": {"gift": [True, 2]},
        "attached": tea,
        "took": 1.5,
        "card": "dGVh",
        "cash": None,
    }
    assert decoder.value(frame(schema_id, b"\0")) == EMPTY_ORDER | {"cash": None}


@pytest.mark.parametrize(
    ("indexes", "body", "document"),
    [
        (b"\2\0", b"\x70\0", EMPTY_ORDER | {"cash": 0}),
        (b"\2\2", b"\n\0", {"parts": [{"parts": []}]}),
        (b"\4\2\0", b"\n\1a", {"name": "a"}),
        (b"\4\4\2", b"\x08\5", {"n": 5}),
        (b"\4\4\0", b"\x08\5", {"n": 5}),
        (b"\2\6", b"", {}),
    ],
)
def test_the_indexes_choose_the_message(register, decoder, indexes, body, document):
    assert decoder.value(frame(register(), indexes + body)) == document


def test_proto2_gives_its_declared_defaults(stand_in, decoder):
    text = "message Line { required string sku = 1; optional int32 units = 2 [default = 1]; }"
    schema_id = stand_in.register("orders-value", text, "PROTOBUF")

    assert decoder.value(frame(schema_id, b"\0\n\1a")) == {"sku": "a", "units": 1}


def nested(depth):
    body = b""
    for _ in range(depth):
        body = b"\n" + bytes([len(body) & 0x7F | 0x80, len(body) >> 7]) + body
    return body


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "cut short"),
        (b"\2\x40", "no message at the indexes [32]"),
        (b"\1", "indexes are damaged"),
        (b"\xfe\xff\xff\x7f", "too many message indexes"),
        (b"\0\x12\x7f", "shop.Order"),
        (b"\0" + b"\x12\0" * 400_000, "more than 1,000,000"),
        (b"\2\2" + nested(3000), "shop.Other"),
    ],
    ids=range(7),
)
def test_a_damaged_record_is_refused_with_its_cause(register, refusal, body, cause):
    said = refusal(frame(register(), body))

    assert said.startswith("undecodable: The value is not Protobuf by the schema 2: ")
    assert cause in said


def test_random_damage_is_read_or_refused(register, decoder, protos):
    order = protos["shop.Order"](lines=[{"sku": "tea"}] * 3, paid_at=NOON, extra={"a": [1]})
    sound, rng, read = frame(register(), b"\0" + order.SerializeToString()), random.Random(1), 0
    for _ in range(5000):
        at = rng.randrange(5, len(sound))
        with contextlib.suppress(RefusedError):
            decoder.value(sound[:at] + rng.randbytes(rng.choice([0, 1, 9])) + sound[at + 1 :])
            read += 1

    assert 0 < read < 5000


@pytest.mark.parametrize("text", ["message {", 'import "../elsewhere.proto"; message A {}'])
def test_text_that_is_no_schema_is_waited_for(stand_in, decoder, text):
    with pytest.raises(SchemaUnavailableError, match=r"cannot be loaded \(line 1:"):
        decoder.value(frame(stand_in.register("orders-value", text, "PROTOBUF"), b"\0"))


def importing(name, kind, as_text):
    """Give a schema whose one field is of a type from the file `name`."""
    if as_text:
        return f'syntax = "proto3"; import "{name}"; message A {{ {kind} a = 1; }}'
    field = {"name": "a", "number": 1, "type": "TYPE_MESSAGE", "type_name": f".{kind}"}
    message = {"name": "A", "field": [field]}
    file = FileDescriptorProto(syntax="proto3", dependency=[name], message_type=[message])
    return b64encode(file.SerializeToString()).decode()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("name", "kind", "body", "value"),
    [
        ("types/decimal", "Decimal", b"\n\1\x0f\x18\1", Decimal("1.5")),
        ("type/variant", "Variant", b"\n\1m\x12\1v", {"metadata": "bQ==", "value": "dg=="}),
    ],
)
def test_confluent_s_types_are_built_in(stand_in, decoder, name, kind, body, value, as_text):
    schema = importing(f"confluent/{name}.proto", f"confluent.type.{kind}", as_text)
    start = frame(stand_in.register("orders-value", schema, "PROTOBUF"), b"\0\n")

    assert decoder.value(start + bytes([len(body)]) + body) == {"a": value}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("name", ["confluent/type/new.proto", "google/type/new.proto"])
def test_another_built_in_import_is_waited_for(stand_in, decoder, refusal, name, as_text):
    schema = importing(name, "New", as_text)
    value = frame(stand_in.register("orders-value", schema, "PROTOBUF"), b"\0")
    told = RegistrySettings(schema_registry_url=stand_in.url, reject_unknown_schemas=True)

    with pytest.raises(SchemaUnavailableError, match=name):
        decoder.value(value)
    assert name in refusal(value, Decoder(told, "orders"))


def test_rules_are_passed_over_and_so_is_an_import_that_is_only_mentioned(stand_in, decoder):
    text = """syntax = "proto3"; // import "google/a.proto";
        /* It's gone:
        import "google/b.proto"; */ option go_package = "x//y"; import "confluent/meta.proto";
        message A { string a = 1 [(confluent.field_meta) = {
            doc: "import 'google/c.proto'", rules: [{name: "set", expr: "this != ''"}] }]; }"""
    schema_id = stand_in.register("orders-value", text, "PROTOBUF")

    assert decoder.value(frame(schema_id, b"\0\n\1a")) == {"a": "a"}


def test_text_waits_for_a_folder_to_be_compiled_in(register, decoder, monkeypatch, tmp_path):
    value = frame(register(order=TEXTS.get), b"\0")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(SchemaUnavailableError, match="TMPDIR"):
        decoder.value(value)

    (tmp_path / "absent").mkdir()
    monkeypatch.setattr(schemas, "RELOAD_SECONDS", 0)
    assert decoder.value(value)["status"] == "OPEN"
