"""Each registry's ways: its forms of a schema, its contexts, and schemas that will not load."""

import subprocess
import tempfile
from uuid import UUID

import pytest

from itemstream.input.decoding import schemas
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.decoding.registry import SchemaUnavailableError
from itemstream.settings.registry import RegistrySettings
from tests.input.decoding.test_decoder import ITEMS, TEA, decoder_of, poll, waits
from tests.support.protos import Protos
from tests.support.registry import (
    Apicurio3,
    Confluent,
    Confluent78,
    Confluent79,
    Karapace,
    StandIn,
    frame,
)

REGISTRIES = [StandIn, Confluent78, Confluent79, Apicurio3, Karapace]
START = 'syntax = "proto3"; package shop; '
LINE = START + "message Line { optional string sku = 1; map<string, int32> by_size = 2; }"
# Registries take this, and protoc does not, since nothing declares the option.
LAX = START + "message Line { string sku = 1 [(shop.secret) = true]; %s }"
ORDER = START + 'import "line.proto"; message Order { Line line = 1; }'
TO_LINE = [("line.proto", "line", 1)]
SKU = b"\n\3tea"


def only(*kinds):
    return pytest.mark.parametrize("stand_in", kinds, indirect=True)


def told(stand_in):
    settings = RegistrySettings(schema_registry_url=stand_in.url, reject_unknown_schemas=True)
    return Decoder(settings, "orders")


def enum(symbol, name="E"):
    return {"type": "enum", "name": name, "symbols": [symbol]}


@only(*REGISTRIES)
def test_avro_is_read_from_each_registry(stand_in, decoder):
    stand_in.register("status", enum("PAID"))
    schema_id = stand_in.register("orders-value", '"E"', None, [("E", "status", 1)])

    assert decoder.value(frame(schema_id, b"\0")) == "PAID"


@only(*REGISTRIES)
def test_json_schema_is_read_from_each_registry(stand_in, decoder):
    schema_id = stand_in.register("orders-value", {"type": "array"}, "JSON")

    assert decoder.value(frame(schema_id, b'["tea"]')) == ["tea"]


@only(*REGISTRIES)
@pytest.mark.parametrize(
    ("text", "document"),
    [
        ("message Order { optional int32 a = 1; optional int32 b = 2; }", {"a": 0, "b": None}),
        ("message Order { message Tag {} map<int32, Tag> by_id = 1; }", {"by_id": {"3": {}}}),
        ("option java_multiple_files = true; message Order { int32 a = 1; }", {"a": 3}),
        (
            'import "line.proto"; message Order { message Box { map<string, Line> lines = 1; } '
            "Box box = 1; }",
            {"box": {"lines": {"top": {"sku": "tea", "by_size": {"large": 2}}}}},
        ),
    ],
    ids=["optional", "map", "java_multiple_files", "reference"],
)
def test_protobuf_is_read_from_each_registry_as_text(stand_in, decoder, text, document):
    stand_in.register("line", LINE, "PROTOBUF")
    references = TO_LINE if "import" in text else ()
    schema_id = stand_in.register("orders-value", START + text, "PROTOBUF", references)
    order = Protos({"line.proto": LINE, "order.proto": START + text}).encode("shop.Order", document)

    assert decoder.value(frame(schema_id, b"\0" + order)) == document
    assert not any("format" in path for path, _ in stand_in.requests)


@only(Confluent78, Confluent79, Karapace)
def test_text_that_protoc_refuses_is_asked_for_as_a_descriptor(stand_in, decoder):
    line = stand_in.register("line", LAX % "", "PROTOBUF")
    order = stand_in.register("orders-value", ORDER, "PROTOBUF", TO_LINE)

    assert decoder.value(frame(line, b"\0" + SKU)) == {"sku": "tea"}
    assert decoder.value(frame(order, b"\0\n\5" + SKU)) == {"line": {"sku": "tea"}}


@only(Confluent)
def test_a_descriptor_needs_no_folder_to_be_compiled_in(stand_in, decoder, monkeypatch, tmp_path):
    value = frame(stand_in.register("orders-value", LINE, "PROTOBUF"), b"\0" + SKU)
    descriptor = stand_in.descriptor(stand_in.replies["/schemas/ids/1"])
    monkeypatch.setattr(stand_in, "descriptor", lambda _: descriptor)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))

    assert decoder.value(value)["sku"] == "tea"


@pytest.mark.parametrize(
    ("stand_in", "text"),
    [
        (StandIn, LAX % ""),
        (Apicurio3, LAX % ""),
        (Karapace, LAX % "optional int32 units = 2;"),
        (Karapace, LAX % "map<string, int32> by_size = 2;"),
        (Karapace, LAX % "" + "option java_multiple_files = true;"),
    ],
    indirect=["stand_in"],
    ids=["same text", "raw bytes", "invalid optional", "invalid map", "error"],
)
def test_a_schema_that_loads_in_neither_form_is_waited_for(stand_in, decoder, refusal, text):
    value = frame(stand_in.register("orders-value", text, "PROTOBUF"), b"\0" + SKU)

    said = waits(decoder, value)
    assert "The Protobuf schema 1, which a value names, cannot be loaded" in said
    assert "(shop.secret)" in said
    assert "--reject-unknown-schemas" in said
    assert refusal(value, told(stand_in)).startswith("undecodable: The Protobuf schema 1")


def test_text_waits_for_a_folder_even_if_told_to_reject(stand_in, monkeypatch, tmp_path):
    value = frame(stand_in.register("orders-value", LINE, "PROTOBUF"), b"\0")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))

    assert "TMPDIR" in waits(told(stand_in), value)


def test_a_referenced_file_at_fault_is_named(stand_in, decoder):
    stand_in.register("line", LAX % "", "PROTOBUF")
    value = frame(stand_in.register("orders-value", ORDER, "PROTOBUF", TO_LINE), b"\0")

    assert "'line.proto', line 1:" in waits(decoder, value)


@only(Confluent)
def test_an_outage_between_the_two_forms_rejects_nothing(stand_in, monkeypatch):
    value = frame(stand_in.register("orders-value", LAX % "", "PROTOBUF"), b"\0" + SKU)
    decoder = told(stand_in)
    with monkeypatch.context() as patch:
        patch.setattr(stand_in, "serialized", lambda *_: (503, {}))
        assert "status 503" in waits(decoder, value)

    assert decoder.value(value) == {"sku": "tea"}


@pytest.mark.parametrize(("schema", "kind"), [('"nonsense"', None), ("{", None), ("<a/>", "XSD")])
def test_other_schemas_that_will_not_load_are_waited_for(stand_in, decoder, refusal, schema, kind):
    value = frame(stand_in.register("orders-value", schema, kind), TEA)

    assert "cannot be loaded" in waits(decoder, value)
    assert refusal(value, told(stand_in)).startswith("undecodable")


@pytest.mark.parametrize(("body", "rejected"), [(b"abc", 0), (b"abcd", 1)], ids=["number", "key"])
def test_a_key_s_schema_that_will_not_load_is_waited_for(stand_in, body, rejected):
    """Eight bytes may be a number. But taken as one, they might not be the id they are later."""
    columns = [b'["tea"]'], [frame(stand_in.register("orders-key", '"nonsense"'), body)]

    with pytest.raises(SchemaUnavailableError, match="which a key names, cannot be loaded"):
        poll(decoder_of(stand_in.url), *columns, id_path="@key")
    assert len(poll(told(stand_in), *columns, id_path="@key").rejections) == rejected


@pytest.mark.parametrize("is_told", [False, True])
def test_a_schema_that_will_not_load_is_tried_again_but_seldom(
    stand_in, decoder, refusal, monkeypatch, is_told
):
    value = frame(stand_in.register("orders-value", "message {", "PROTOBUF"), b"\0" + SKU)
    decoder, runs, run = told(stand_in) if is_told else decoder, [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **kw: runs.append(1) or run(*args, **kw))
    monkeypatch.setattr(schemas, "RELOAD_SECONDS", 600)
    for _ in range(20):
        assert "line 1:" in (refusal(value, decoder) if is_told else waits(decoder, value))
    assert (len(runs), len(stand_in.requests)) == (1, 2)

    stand_in.replies["/schemas/ids/1"]["schema"] = LINE
    monkeypatch.setattr(schemas, "RELOAD_SECONDS", 0)
    assert decoder.value(value)["sku"] == "tea"


@only(Confluent)
def test_an_id_means_the_schema_of_the_topic_s_subject_in_any_context(stand_in, decoder):
    for subject in (
        "refunds-value",
        ":.asia:refunds-value",
        ":.eu:orders-value",
        ":.us:orders-key",
    ):
        assert stand_in.register(subject, enum(subject.strip(":.")[:2].upper())) == 1

    for _ in range(2):
        assert decoder.value(frame(1, b"\0")) == "EU"
        assert decoder.framed_key(frame(1, b"\0")) == "US"
    assert decoder.alike([frame(1, b"\0")], [None]) == ["EU"]
    assert len(stand_in.requests) == 2


@only(Confluent)
@pytest.mark.parametrize("path", ["", "/contexts/.eu"])
def test_references_are_in_the_context_of_the_schema_that_has_them(stand_in, path):
    def holder(name, kind):
        return {"type": "record", "name": name, "fields": [{"name": "it", "type": kind}]}

    for context, symbol in ("", "HOME"), (":.eu:", "EU"), (":.us:", "US"):
        stand_in.register(f"{context}status", enum(symbol, symbol.title()))
        references = [(symbol.title(), "status", 1)]
        stand_in.register(f"{context}box", holder(f"{symbol}Box", symbol.title()), None, references)
    references = [("EUBox", "box", 1), ("USBox", ":.us:box", 1)]
    schema_id = stand_in.register(":.eu:orders-value", ["EUBox", "USBox"], None, references)
    decoder = decoder_of(stand_in.url + path)

    assert decoder.value(frame(schema_id, b"\0\0")) == {"it": "EU"}
    assert decoder.value(frame(schema_id, b"\2\0")) == {"it": "US"}


@only(Confluent)
def test_a_guid_s_references_are_in_its_context(stand_in, decoder):
    guid = UUID(int=7)
    stand_in.register("status", enum("HOME"))
    stand_in.register(":.eu:status", enum("EU"))
    stand_in.register(":.eu:orders-value", '"E"', None, [("E", "status", 1)])
    stand_in.replies[f"/schemas/guids/{guid}"] = stand_in.replies["/schemas/ids/:.eu:2"]
    stand_in.replies[f"/schemas/guids/{guid}/ids"] = [{"context": ".eu", "id": 2}]

    assert decoder.value(b"\0", {"__value_schema_id": b"\1" + guid.bytes}) == "EU"


@only(Confluent)
@pytest.mark.parametrize("subject", ["shop.Order", "orders-shop.Order"])
@pytest.mark.parametrize("forbidden", [set(), {"orders-value"}], ids=["open", "forbidden"])
def test_subjects_may_be_named_after_the_record(stand_in, decoder, subject, forbidden):
    stand_in.forbidden = forbidden
    stand_in.register("status", enum("PAID"))
    schema_id = stand_in.register(subject, '"E"', None, [("E", "status", 1)])

    assert decoder.value(frame(schema_id, b"\0")) == "PAID"


def test_a_registry_may_give_only_the_ids_of_the_subject_that_is_sent(stand_in, monkeypatch):
    look_up, lacked = stand_in.look_up, (404, {"error_code": 40403})
    monkeypatch.setattr(
        stand_in, "look_up", lambda path, query: lacked if query else look_up(path, query)
    )
    value = frame(stand_in.register("shop.Order", ITEMS), TEA)

    assert decoder_of(stand_in.url).value(value) == ["tea"]


@only(Confluent)
@pytest.mark.parametrize("subject", ["shop.Order", "orders-shop.Order"])
def test_such_subjects_in_a_context_are_waited_for_until_the_url_names_it(stand_in, subject):
    stand_in.register(":.eu:orders-key", '"long"')
    value = frame(stand_in.register(f":.eu:{subject}", ITEMS), TEA)

    assert "/contexts/" in waits(decoder_of(stand_in.url), value)
    assert decoder_of(f"{stand_in.url}/contexts/.eu").value(value) == ["tea"]


@only(Confluent)
def test_a_key_s_schema_does_not_vouch_for_the_values(stand_in, decoder):
    key = frame(stand_in.register(":.eu:orders-key", '"long"'), b"\2")
    value = frame(stand_in.register(":.eu:shop.Order", ITEMS), TEA)

    assert decoder.framed_key(key) == 1
    assert "/contexts/" in waits(decoder, value)


@only(Confluent)
def test_the_url_chooses_among_contexts_that_have_the_same_id(stand_in):
    stand_in.register("shop.Order", enum("HOME"))
    stand_in.register(":.eu:orders-value", enum("EU"))
    stand_in.register(":.us:orders-value", enum("US"))

    for context, symbol in (":.:", "HOME"), (".eu", "EU"), (".us", "US"):
        assert decoder_of(f"{stand_in.url}/contexts/{context}").value(frame(1, b"\0")) == symbol


@only(Confluent)
@pytest.mark.parametrize(("subject", "path"), [("value", ""), ("shop.Order", "/contexts/.eu")])
def test_an_id_that_the_topic_s_context_lacks_is_refused(stand_in, refusal, subject, path):
    tea = frame(stand_in.register(f":.eu:orders-{subject}", ITEMS), TEA)
    decoder = decoder_of(stand_in.url + path)

    assert refusal(frame(8, TEA), decoder).startswith("unknown_schema")
    assert decoder.value(tea) == ["tea"]
    assert refusal(frame(9, TEA), decoder).startswith("unknown_schema")


@pytest.mark.parametrize("name", [b"Line", b"shop.Line"])
def test_apicurio_s_name_of_the_message_gets_the_remedy(stand_in, refusal, name):
    ref = bytes([len(name) + 2, 10, len(name)]) + name
    said = refusal(frame(stand_in.register("orders-value", LINE, "PROTOBUF"), ref + SKU))

    assert "apicurio.registry.serde.send-type-ref=false" in said
    assert "apicurio.registry.serde.send-indexes=true" in said


def test_a_wrong_path_gets_apicurio_s_paths(stand_in):
    said = waits(decoder_of(f"{stand_in.url}/apis/ccompat/v6"), frame(1, TEA))

    assert "/apis/ccompat/v7" in said
