"""Intake on the real broker, with stand-ins for the registry."""

from itemstream.input.decoding import schemas
from tests.support.protos import Protos
from tests.support.registry import Confluent78, StandIn, frame

ITEMS = {"type": "array", "items": "string"}
LINE = 'syntax = "proto3"; message Line { string sku = 1; map<string, int32> sizes = 2; }'
ORDER = 'syntax = "proto3"; import "line.proto"; message Order { repeated Line lines = 1; }'


def test_a_topic_in_a_context_is_counted_by_its_own_schemas(deployment, start, check):
    subject = f":.eu:{deployment.names.input}-value"
    line = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]}
    lines = {"name": "lines", "type": {"type": "array", "items": line}}
    order = {"lines": [{"sku": "tea", "sizes": {"large": 1}}, {"sku": "jam"}]}
    body = Protos({"line.proto": LINE, "order.proto": ORDER}).encode("Order", order)
    deployment.create_input(1)
    with Confluent78() as registry:
        for other in ("line", "refunds-value", "stock-value"):
            registry.register(other, ITEMS)
        registry.register(":.eu:line", LINE, "PROTOBUF")
        schema_id = registry.register(subject, ORDER, "PROTOBUF", [("line.proto", "line", 1)])
        write = registry.avro_writer(subject, {"type": "record", "name": "O", "fields": [lines]})
        deployment.send([frame(schema_id, b"\0" + body), write(order)])
        service = start(schema_registry_url=registry.url, items_path="lines[].sku", min_count=1)

        check(service.snapshot(2), [["tea", "jam"]] * 2, count=1)


def test_a_schema_that_will_not_load_costs_no_record(deployment, start, check, caplog, monkeypatch):
    monkeypatch.setattr(schemas, "RELOAD_SECONDS", 1)
    deployment.create_input(1)
    with StandIn() as registry:
        write = registry.avro_writer(f"{deployment.names.input}-value", ITEMS)
        reply = registry.replies["/schemas/ids/1"]
        sound, reply["schema"] = reply["schema"], '"nonsense"'
        deployment.send([write(["tea", "jam"]), write(["tea"])])
        service = start(schema_registry_url=registry.url, min_count=1)
        service.wait_for(lambda: service.metric("schema_registry_waiting"), "intake to wait")
        reply["schema"] = sound
        check(service.snapshot(2), [["tea", "jam"], ["tea"]], count=1)

    assert "The Avro schema 1, which a value names, cannot be loaded" in caplog.text
    assert not deployment.rows(deployment.names.rejected)
