"""Framing, keys, and the line between a record's fault and the registry's."""

import ssl
import sys
import time
from base64 import b64encode
from uuid import UUID

import pytest

from itemstream.demo.broker_local import free_port
from itemstream.errors import StopRequestedError, UsageError
from itemstream.input.decoding import registry
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.decoding.registry import SchemaUnavailableError
from itemstream.input.extractor import Extractor
from itemstream.input.rejections import RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.loading import load
from itemstream.settings.registry import RegistrySettings
from tests.support.registry import StandIn, avro_bytes, frame
from tests.support.secured import make_certificates

ITEMS = {"type": "array", "items": "string"}
TEA = avro_bytes(ITEMS, ["tea"])
GUID = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
SECRET = "c0rrect/h@rse"
BASIC = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()


def decoder_of(url, **settings):
    settings = {f"schema_registry_{name}": value for name, value in settings.items()}
    return Decoder(RegistrySettings(schema_registry_url=url, **settings), "orders")


def waits(decoder, value):
    with pytest.raises(SchemaUnavailableError) as unavailable:
        decoder.value(value)
    return str(unavailable.value)


def poll(decoder, values, keys=None, headers=None, **options):
    read = Extractor(InputSettings(**options), decoder).read
    columns = values, keys or [None] * len(values), [0] * len(values), headers
    return decoder.vouched_for(values, lambda: read(*columns))


@pytest.fixture
def tea(stand_in):
    return frame(stand_in.register("orders-value", ITEMS), TEA)


def test_without_a_registry_framed_json_is_read_and_the_rest_names_the_flag(refusal):
    decoder = Decoder()

    assert decoder.value(frame(7, b'{"items":[]}')) == {"items": []}
    assert decoder.value(b'["tea"]', {"__value_schema_id": b"\1" + GUID.bytes}) == ["tea"]
    assert decoder.framed_key(frame(7, b'{"id":3}')) == {"id": 3}
    assert decoder.framed_key(frame(7, TEA)) == frame(7, TEA)
    for body in (TEA, b"2", b"\0\n\1a"):  # In Avro, the second is the number 25.
        assert "--schema-registry-url" in refusal(frame(7, body), decoder)


def test_formats_and_versions_mix_and_each_schema_is_asked_for_once(stand_in, decoder, tea):
    as_json = frame(stand_in.register("orders-value", {"type": "array"}, "JSON"), b'["tea"]')

    assert [decoder.value(value) for value in [tea, as_json, b'["tea"]'] * 3] == [["tea"]] * 9
    assert len(stand_in.requests) == 2


def test_values_are_decoded_together_only_if_they_are_alike(stand_in, decoder, tea):
    as_json = frame(stand_in.register("orders-value", {"type": "array"}, "JSON"), b'["tea"]')
    other, plain = frame(stand_in.register("orders-value", '"bytes"'), TEA), b'["tea"]'
    for value in (tea, as_json, other):
        decoder.value(value)

    for value in (tea, as_json, plain):
        assert decoder.alike([value] * 2, [None, {"other": b""}]) == [["tea"]] * 2
        assert decoder.alike([value, other], [None] * 2) is None
        assert decoder.alike([value, value[:-1]], [None] * 2) is None
    assert decoder.alike([plain] * 2, [None, {"__value_schema_id": other[:5]}]) is None


def test_a_header_may_name_the_schema(stand_in, decoder, tea):
    text = 'syntax = "proto3"; message A {} message Scan { string ean = 1; }'
    stand_in.replies[f"/schemas/guids/{GUID}"] = {"schema": text, "schemaType": "PROTOBUF"}
    named, body = b"\1" + GUID.bytes + b"\2\2", b"\n\r4006381333931"  # It is valid JSON too.

    assert decoder.value(body, {"__value_schema_id": named}) == {"ean": "4006381333931"}
    assert decoder.value(named + body) == {"ean": "4006381333931"}
    assert decoder.value(TEA, {"__value_schema_id": tea[:5]}) == ["tea"]
    assert decoder.framed_key(TEA, {"__key_schema_id": tea[:5]}) == ["tea"]
    assert decoder.value(b'["jam"]', {"__key_schema_id": named}) == ["jam"]


def test_keys_are_decoded_unless_they_are_text_or_binary_numbers(stand_in, decoder, tea):
    number = stand_in.register("orders-key", '"long"')
    message = stand_in.register("a-key", 'syntax="proto3"; message K { int32 id=1; }', "PROTOBUF")

    assert decoder.framed_key(frame(number, avro_bytes("long", 100_000))) == 100_000
    assert decoder.framed_key(frame(message, b"\0\x08\7")) == {"id": 7}
    binary = [n.to_bytes(8) for n in (5, 2**24 + 5, 2**33, 2**50)] + [b"\0" + GUID.bytes[1:]]
    for key in (b"order-1", b"", b"\0\0\0\5", frame(message, b"\0\x10\7"), *binary):
        assert decoder.framed_key(key) == key
    with pytest.raises(RefusedError, match="The key is not Avro"):
        decoder.framed_key(tea[:-1])


def test_a_binary_key_that_starts_like_a_frame_is_an_id_as_it_is(stand_in, decoder, tea):
    hashes = [
        start + bytes(range(200, 200 + size)) for start in (b"\0", b"\1") for size in (11, 19)
    ]
    pair = (7).to_bytes(4) + (200).to_bytes(8)

    for keys, requests in (hashes, 1), ([pair], 6):
        extraction = poll(decoder, [tea] * len(keys), keys, id_path="@key")
        assert (extraction.rejections, len(stand_in.requests)) == ([], requests)
        assert extraction.events.ids == [f"0x{key.hex()}" for key in keys]
    with pytest.raises(RefusedError, match="no schema 9, which the key names"):
        decoder.framed_key(TEA, {"__key_schema_id": frame(9)})


def test_apicurio_s_own_framing_gets_the_remedy(stand_in, decoder, refusal):
    value = b"\0" + (1).to_bytes(8) + TEA

    assert "as-confluent=true" in waits(decoder, value)
    stand_in.register("orders-value", ITEMS)
    assert "as-confluent=true" in refusal(value)
    assert "In Apicurio 3's serializer, leave apicurio.registry.id-handler" in refusal(value)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (401, "credentials"),
        (403, "credentials"),
        (404, "Check the path"),
        (200, "no registry's reply"),
        (307, "not followed"),
        (429, "own log"),
        (500, "own log"),
        ("hang up", "cannot be reached"),
        ("hang", "no answer in 0.5 s"),
    ],
)
def test_a_failing_registry_is_waited_for_and_no_secret_shows(
    stand_in, tea, monkeypatch, fault, advice
):
    decoder = decoder_of(stand_in.url.replace("//", "//me:c0rrect%2Fh@rse@"))
    with monkeypatch.context() as patch:
        patch.setattr(registry, "REQUEST_SECONDS", 0.5 if fault == "hang" else 10)
        stand_in.fault = fault
        said = waits(decoder, tea)
    stand_in.fault = None

    assert advice in said
    assert stand_in.url in said
    assert not any(part in said for part in ("c0rrect", BASIC[6:]))
    assert decoder.value(tea) == ["tea"]
    by_subject = "/schemas/ids/1?subject=orders-value", BASIC
    by_id_alone = [("/schemas/ids/1", BASIC)] if fault == 403 else []
    assert stand_in.requests == [by_subject, *by_id_alone, by_subject]


def test_a_wrong_path_or_port_is_waited_for(stand_in, tea):
    assert "Check the path" in waits(decoder_of(f"{stand_in.url}/apis"), tea)
    assert "Connection refused" in waits(decoder_of(f"http://127.0.0.1:{free_port()}"), tea)


def test_a_replica_stands_in_and_is_then_asked_first(stand_in, tea):
    with StandIn() as broken:
        broken.fault = 503
        decoder = decoder_of(f"{broken.url}, {stand_in.url}/", token="t0ken")
        for value in (tea, frame(stand_in.register("orders-value", ITEMS), TEA)):
            assert decoder.value(value) == ["tea"]

    assert len(broken.requests) == 1
    assert {login for _, login in stand_in.requests} == {"Bearer t0ken"}


def test_a_stop_does_not_wait_for_a_registry_that_hangs(stand_in, tea):
    def stop_once_asked():
        if stand_in.requests:
            raise StopRequestedError

    stand_in.fault, began = "hang", time.monotonic()
    decoder = Decoder(RegistrySettings(schema_registry_url=stand_in.url), "", stop_once_asked)
    with pytest.raises(StopRequestedError):
        decoder.value(tea)
    assert time.monotonic() - began < registry.REQUEST_SECONDS


def test_tls_needs_a_trusted_authority(tmp_path):
    make_certificates(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "keystore.pem")
    with StandIn(tls=tls) as secured:
        tea = frame(secured.register("orders-value", ITEMS), TEA)

        assert "is not trusted" in waits(decoder_of(secured.url, token="t0ken"), tea)
        assert not secured.requests
        assert decoder_of(secured.url, cafile=tmp_path / "authority.pem").value(tea) == ["tea"]
        with pytest.raises(UsageError, match="no certificate"):
            decoder_of(secured.url, cafile=tmp_path / "broker.key")


def test_an_unknown_id_is_refused_by_the_topics_registry_until_it_has_it(
    stand_in, decoder, refusal, tea
):
    for schema_id in (2, 0, 2**32 - 1):
        assert refusal(frame(schema_id, TEA)).startswith("unknown_schema: The registry has no")

    assert decoder.value(frame(stand_in.register("orders-value", ITEMS), TEA)) == ["tea"]


@pytest.mark.parametrize("told", [False, True])
def test_a_stray_value_that_looks_like_a_guid_is_refused_unless_the_url_is_wrong(
    stand_in, refusal, tea, told
):
    def decoder_at(url):
        settings = RegistrySettings(schema_registry_url=url, reject_unknown_schemas=told)
        return Decoder(settings, "orders")

    stray = b"\1heartbeat from till 7"
    assert refusal(stray, decoder_at(stand_in.url)).startswith("unknown_schema")
    assert "Check the path" in waits(decoder_at(f"{stand_in.url}/apis"), stray)


def test_a_replica_gets_time_to_hear_of_a_new_schema(stand_in, tea):
    def catch_up():
        if len(stand_in.requests) == 3:
            stand_in.replies["/schemas/ids/2"] = stand_in.replies["/schemas/ids/1"]

    decoder = Decoder(RegistrySettings(schema_registry_url=stand_in.url), "orders", catch_up)
    assert decoder.value(frame(2, TEA)) == ["tea"]


def test_each_new_id_is_asked_for_again_after_one_pause_for_its_poll(
    stand_in, decoder, tea, monkeypatch
):
    pauses = []

    def catch_up(_, seconds):
        pauses.append(seconds)
        stand_in.register("orders-value", ITEMS)

    monkeypatch.setattr(registry.Registry, "pause", catch_up)
    junk = [frame(number, TEA) for number in range(900, 950)]
    assert (len(poll(decoder, [tea, junk[0]]).events), len(pauses)) == (1, 1)
    extraction = poll(decoder, [*junk, frame(3, TEA), *junk])
    assert (extraction.accepted.tolist(), len(extraction.rejections), len(pauses)) == ([50], 100, 2)
    assert [path for path, _ in stand_in.requests].count(
        "/schemas/ids/949?subject=orders-value"
    ) == 2
    assert (len(poll(decoder, junk).rejections), len(pauses)) == (50, 2)


def test_a_schema_is_missing_only_if_every_replica_that_answers_lacks_it(
    stand_in, refusal, tea, monkeypatch
):
    monkeypatch.setattr(registry, "REQUEST_SECONDS", 1)
    with StandIn() as lagging, StandIn() as hanging:
        lagging.register("orders-value", ITEMS)
        hanging.fault = "hang"
        decoder = decoder_of(f"{lagging.url},{hanging.url},{stand_in.url}")

        assert decoder.value(frame(stand_in.register("orders-value", ITEMS), TEA)) == ["tea"]
        for number in (8, 9):
            assert refusal(frame(number, TEA), decoder).startswith("unknown_schema")
        assert len(hanging.requests) == 1


def test_a_registry_that_knows_nothing_of_the_topic_is_not_believed(stand_in, decoder, refusal):
    named_by_record, unknown = frame(stand_in.register("shop.Order", ITEMS), TEA), frame(9, TEA)
    told = RegistrySettings(schema_registry_url=stand_in.url, reject_unknown_schemas=True)

    assert "no subject for the topic orders" in waits(decoder, unknown)
    assert refusal(unknown, Decoder(told, "orders")).startswith("unknown_schema")
    with pytest.raises(SchemaUnavailableError):
        decoder.vouched_for([unknown, None], lambda: decoder.value(unknown))
    said = decoder.vouched_for([unknown, named_by_record], lambda: refusal(unknown))
    assert said.startswith("unknown_schema")


def test_a_registry_that_lost_its_schemas_is_not_believed(stand_in, decoder, tea):
    decoder.value(tea)
    stand_in.replies.clear()

    assert "has lost one that it had" in waits(decoder, frame(2, TEA))


def test_a_lost_reference_is_waited_for(stand_in, decoder):
    value = frame(stand_in.register("orders-value", '"E"', None, [("E", "status", 1)]), b"\0")

    assert "version 1 of the subject 'status'" in waits(decoder, value)
    stand_in.register("status", {"type": "enum", "name": "E", "symbols": ["PAID"]})
    assert decoder.value(value) == "PAID"


@pytest.mark.parametrize(("extra", "library"), [("avro", "fastavro"), ("protobuf", "grpc_tools")])
def test_a_missing_extra_is_named_and_refuses_nothing(
    stand_in, decoder, monkeypatch, extra, library
):
    package = sys.modules["itemstream.input.decoding"]
    for name in (extra, "proto_files"):
        monkeypatch.delitem(sys.modules, f"{package.__name__}.{name}", raising=False)
        monkeypatch.delattr(package, name, raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    value = frame(stand_in.register("orders-value", "", extra.upper()), b"\0")

    assert f"pip install 'itemstream[{extra}]'" in waits(decoder, value)


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"URL": f"https://me:{SECRET}@host"}, "write / as %2F"),
        ({"URL": "me:c0rrect@host:8081"}, "Write it as http://"),
        ({"URL": "https://c0rrect@host"}, "Write it as http://"),
        ({"URL": "https://host?key=c0rrect"}, "no query"),
        ({"URL": "https://me:c0rrect@host", "PASSWORD": SECRET}, "more than one login"),
        ({"URL": "https://me:c0rrect@host", "TOKEN": SECRET}, "a user and a token"),
        ({"URL": "https://:c0rrect@host"}, "--schema-registry-username"),
        ({"URL": "https://host", "PASSWORD": SECRET}, "A login needs"),
        ({"URL": "https://host", "TOKEN": f"Bearer {SECRET}"}, "Leave out the word"),
        ({"URL": "http://host", "CAFILE": __file__}, "starts with https"),
        ({"TOKEN": SECRET}, "need --schema-registry-url"),
    ],
)
def test_wrong_settings_are_explained_without_their_secrets(variables, problem):
    variables = {f"ITEMSTREAM_SCHEMA_REGISTRY_{name}": text for name, text in variables.items()}
    with pytest.raises(UsageError, match=problem) as refused:
        load(RegistrySettings, {}, variables, tuple)

    assert "c0rrect" not in str(refused.value)


def test_settings_do_not_show_a_password_from_the_url():
    settings = RegistrySettings(schema_registry_url="https://me:c0rrect@a:1,https://b/path/")

    assert settings.urls == ["https://a:1", "https://b/path"]
    assert "c0rrect" not in f"{settings!r} {settings.model_dump_json()}"
