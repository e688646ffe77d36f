"""Avro, Protobuf and JSON Schema through the real broker and registry, from Confluent's client."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from itemstream.client import group
from itemstream.web.status import status_of
from tests.support.protos import Protos
from tests.support.registry import StandIn, avro_bytes, frame

ITEMS = {"type": "array", "items": "string"}
DRAFT = "http://json-schema.org/draft-07/schema#"
LINE_PROTO = 'syntax = "proto3"; package shop; message Line { string sku = 1; }'
ORDER_PROTO = """syntax = "proto3"; package shop;
    import "line.proto"; import "google/protobuf/timestamp.proto";
    message Key { int64 id = 1; }
    message Order {
        %s int64 id = 1; google.protobuf.Timestamp paid_at = 2; repeated Line lines = 3;
    }"""


def avro_record(name, **fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return json.dumps({"type": "record", "name": f"shop.{name}", "fields": fields})


def avro_writers(client, registry, topic):
    """Each of these gives serializers for the key and for two versions of the value."""
    registry.register(f"{topic}-line", avro_record("Line", sku="string"))
    references = [SchemaReference("shop.Line", f"{topic}-line", 1)]
    moment = {"type": "long", "logicalType": "timestamp-millis"}
    fields = {"id": "long", "paid_at": moment, "lines": {"type": "array", "items": "shop.Line"}}
    versions = avro_record("Order", **fields), avro_record("Order", note=["null", "int"], **fields)
    values = [AvroSerializer(client, Schema(text, "AVRO", references)) for text in versions]
    return AvroSerializer(client, avro_record("Key", id="long")), *values


def protobuf_writers(client, registry, topic):
    def writer(protos, name):
        serialize = ProtobufSerializer(protos[name], client)
        return lambda fields, context: serialize(protos[name](**fields), context)

    old, new = (
        Protos({"line.proto": LINE_PROTO, "order.proto": ORDER_PROTO % more})
        for more in ("", "string note = 4;")
    )
    return writer(old, "shop.Key"), writer(old, "shop.Order"), writer(new, "shop.Order")


def proto_text_writers(client, registry, topic):
    """Java's serializers register text."""
    protos = Protos({"line.proto": LINE_PROTO, "order.proto": ORDER_PROTO % ""})
    registry.register(f"{topic}-line", LINE_PROTO, "PROTOBUF")

    def writer(part, more, name, indexes):
        references = [("line.proto", f"{topic}-line", 1)]
        schema_id = registry.register(f"{topic}-{part}", ORDER_PROTO % more, "PROTOBUF", references)
        start = frame(schema_id, indexes)
        return lambda fields, _: start + protos[name](**fields).SerializeToString()

    values = [writer("value", more, "shop.Order", b"\2\2") for more in ("", "bool gift = 4;")]
    return writer("key", "", "shop.Key", b"\0"), *values


def json_writers(client, registry, topic):
    def writer(title):
        schema = json.dumps({"$schema": DRAFT, "title": title, "type": "object"})
        serialize = JSONSerializer(schema, client)
        return lambda fields, context: serialize(
            json.loads(json.dumps(fields, default=str)), context
        )

    return writer("Key"), writer("Order"), writer("Order with notes")


@pytest.mark.parametrize(
    "writers", [avro_writers, protobuf_writers, proto_text_writers, json_writers]
)
def test_each_format_gives_the_oracles_answer(deployment, registry, start, check, writers):
    topic, rng, now = deployment.names.input, random.Random(1), datetime.now(UTC)
    with SchemaRegistryClient({"url": registry.url}) as client:
        write_key, *versions = writers(client, registry, topic)
        deployment.create_input(3)
        standing = {}
        for _ in range(300):
            number, basket = rng.randrange(200), rng.sample("abcdefgh", rng.randint(1, 4))
            days_old = 30 if number % 5 == 0 else 0  # Only the time in the value can tell this.
            order = {"id": number, "paid_at": now - timedelta(days_old)}
            order["lines"] = [{"sku": item} for item in basket]
            key = write_key({"id": number}, SerializationContext(topic, "key"))
            value = rng.choice(versions)(order, SerializationContext(topic, "value"))
            is_deleted = rng.random() < 0.1
            standing[number] = None if is_deleted or days_old else basket
            deployment.producer.send(topic, None if is_deleted else value, key)
    deployment.send([value[:-1], frame(2**30, value[5:])], key=key)
    service = start(
        schema_registry_url=registry.url,
        items_path="lines[].sku",
        id_path="id",
        time_path="paid_at",
        window="last:7d",
        min_count=2,
    )

    service.wait_for(lambda: service.metric("records_read_total") == 302, "all to be read")
    baskets = list(filter(None, standing.values()))
    check(service.snapshot(len(baskets)), baskets, count=2)
    rows = service.wait_for(lambda: deployment.rows(deployment.names.rejected), "rejects")
    damaged = "invalid_json" if writers is json_writers else "undecodable"
    assert [row["reason"] for row in rows] == [damaged, "unknown_schema"]


def test_a_schema_named_by_a_guid_in_a_header_is_read(deployment, start, check):
    """Apicurio has no GUIDs, so this is a stand-in."""
    deployment.create_input(1)
    with StandIn() as stand_in:
        guid = "00010203-0405-0607-0809-0a0b0c0d0e0f"
        stand_in.replies[f"/schemas/guids/{guid}"] = {"schema": json.dumps(ITEMS)}
        headers = [("trace", b"1"), ("__value_schema_id", b"\1" + bytes(range(16)))]
        deployment.send([["jam"]])
        deployment.send([avro_bytes(ITEMS, ["tea", "jam"])], headers=headers)
        service = start(schema_registry_url=stand_in.url, min_count=1)

        check(service.snapshot(2), [["jam"], ["tea", "jam"]], count=1)


def test_intake_outlasts_an_outage_in_its_group_and_rejects_nothing(
    deployment, registry, start, check, caplog, monkeypatch
):
    monkeypatch.setattr(group, "_POLL_INTERVAL_SECONDS", 3)
    subject, baskets = f"{deployment.names.input}-value", [["tea", "jam"], ["tea"], ["jam"]] * 10
    old, new = (registry.avro_writer(subject, ITEMS | {"doc": doc}) for doc in "ab")
    deployment.create_input(3)

    def members():
        (found,) = deployment.admin.describe_groups([deployment.names.intake_group]).values()
        return [member["member_id"] for member in found["members"]]

    with StandIn(registry) as gate:
        url = gate.url.replace("//", "//me:c0rrect@")
        service = start(schema_registry_url=url, min_count=1, session_timeout_seconds=3)
        deployment.send(map(old, baskets[:10]))
        service.snapshot(10)
        before, gate.fault = members(), 503
        deployment.send(map(new, baskets[10:20]))
        service.wait_for(lambda: service.metric("schema_registry_waiting"), "intake to wait")
        deployment.send(map(old, baskets[20:]))
        asked = len(gate.requests)
        service.wait_for(lambda: len(gate.requests) >= asked + 4, "over 7 s of retries")

        stale = status_of(service.latest, service.health, "main").stale
        assert "waiting for the schema registry" in stale
        assert service.health.ready()
        assert members() == before
        gate.fault = None
        check(service.snapshot(30), baskets, count=1)

    service.wait_for(service.health.working, "intake to go on")
    assert not service.metric("schema_registry_waiting")
    assert not service.metric("recoveries_total", stage="intake")
    assert not deployment.rows(deployment.names.rejected)
    assert caplog.text.count(f"registry at {gate.url} answered with status 503") == 1
    assert "c0rrect" not in caplog.text + str(deployment.records(deployment.names.ledger))


def test_a_waiting_instance_shares_its_partitions_and_stops_at_a_signal(deployment, start, check):
    baskets = [["tea", "jam"], ["tea"], ["jam"]] * 10
    deployment.create_input(2)
    with StandIn() as hanging, StandIn() as sound:
        write, hanging.fault = sound.avro_writer("orders-value", ITEMS), "hang"
        for partition in (0, 1):
            deployment.send(map(write, baskets[partition::2]), partition=partition)
        stuck = deployment.serve(schema_registry_url=hanging.url, min_count=1)
        stuck.wait_for(lambda: hanging.requests, "a request")
        service = start(schema_registry_url=sound.url, min_count=1)
        service.wait_for(lambda: service.metric("records_read_total") == 15, "one partition")
        stuck.stop()

        check(service.snapshot(30), baskets, count=1)
    assert "cut short" not in stuck.log
    assert "goes back to its last commit" not in stuck.log
