import json
import shlex

import pytest

from itemstream.client.connection import new_producer
from itemstream.client.lean_records import LeanRecord
from itemstream.client.topics import describe_topic
from itemstream.input.decoding.decoder import Decoder
from itemstream.settings.input import InputSettings
from itemstream.settings.items import ItemSettings
from itemstream.settings.kafka import KafkaSettings
from itemstream.tools.preview.report import report
from itemstream.tools.preview.trial import Sample
from tests.input.test_debezium import ROW, envelope, with_schema
from tests.support.registry import StandIn
from tests.support.service import as_flags

SKUS = ["tea", "jam", "fig", "rye", "oat"]
LINES = [{"receipt": n // 3, "line_no": n % 3, "sku": SKUS[n % 5], "qty": 1} for n in range(60)]
AS_LINES = {"basket_path": "receipt", "items_path": "sku"}


@pytest.fixture
def preview(itemstream, deployment):
    def run(*flags, **settings):
        return itemstream("preview", *as_flags(deployment.kafka | settings), *flags)

    return run


def suggested(text):
    return text.partition("These flags may fit:\n")[2].partition("\n")[0].strip()


def test_lines_are_put_together_from_every_partition_and_nothing_is_left(preview, deployment):
    deployment.create_input(3)
    lines = [(1, "tea", 1), (2, "fig", 1), (1, "jam", 1), (1, "rye", 1), (1, "rye", -1)]
    for n, (receipt, sku, qty) in enumerate(lines):
        deployment.send([{"receipt": receipt, "sku": sku, "qty": qty}], partition=n % 3)
    deployment.send([b"oops"], partition=0)
    result = preview(**AS_LINES, quantity_path="qty")
    assert result.status == 0
    assert "Read 6 records" in result.out
    assert "make 2 baskets" in result.out
    assert {"  ['jam', 'tea']", "  ['fig']"} <= set(result.out.splitlines())
    assert "1 rejected as invalid_json" in result.out
    assert "may fit" not in result.out
    output = deployment.kafka["output_topic"]
    assert not [topic for topic in deployment.admin.list_topics() if topic.startswith(output + ".")]
    assert not [group for group in deployment.admin.list_groups() if output in str(group)]


def test_either_end_is_read_past_aborted_records_and_an_open_transaction(preview, deployment):
    deployment.create_input(2)
    deployment.send([[f"i{n}", "x"] for n in range(20)], partition=1)
    topic = deployment.names.input
    producer = new_producer(KafkaSettings(**deployment.kafka), transactional_id=topic)
    try:
        producer.init_transactions()
        for end in producer.abort_transaction, lambda: None:
            producer.begin_transaction()
            for _ in range(30):
                producer.send(topic, b'["never"]', partition=1)
            producer.flush()
            end()
        assert "['i18', 'x']\n  ['i19', 'x']\nTheir" in preview(sample=2).out
        assert "['i0', 'x']\n  ['i1', 'x']\nTheir" in preview("--oldest", sample=2).out
    finally:
        producer.abandon()


def test_a_missing_or_empty_topic_is_said_and_not_created(preview, deployment):
    result = preview()
    assert (result.status, "There is no topic" in result.err) == (1, True)
    assert describe_topic(deployment.admin, deployment.names.input) is None
    deployment.create_input()
    assert "no committed record" in preview().err


def test_avro_gets_flags_that_then_work(preview, deployment):
    types = {"receipt": "long", "line_no": "int", "sku": "string", "qty": "int"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    deployment.create_input(1)
    with StandIn() as registry:
        schema = {"type": "record", "name": "Line", "fields": fields}
        deployment.send(map(registry.avro_writer(f"{deployment.names.input}-value", schema), LINES))
        assert "set --schema-registry-url" in preview().out
        flags = shlex.split(suggested(preview(schema_registry_url=registry.url).out))
        result = preview(*flags, schema_registry_url=registry.url)
    assert "The given flags make 20 baskets, with 3.0 items each" in result.out


def test_debezium_s_headers_tell_that_a_flat_row_may_have_moved(preview, deployment):
    deployment.create_input(1)
    headers = [("__debezium.context.taskId", b"0")]
    deployment.send([ROW, ROW | {"store": "south"}], key=b'{"id":3}', headers=headers)
    flags = {"basket_path": "order_id", "items_path": "sku", "id_path": "id", "scope_path": "store"}
    assert "in 1 scope:\n  'south': ['tea']\n" in preview(**flags).out


def said(documents, keys=None, **options):
    values = [json.dumps(one).encode() for one in documents]
    keys = [json.dumps(key).encode() for key in keys] if keys else [None] * len(values)
    records = [
        LeanRecord(0, n, n, *pair, None) for n, pair in enumerate(zip(keys, values, strict=True))
    ]
    sample = Sample(records, Decoder())
    return "\n".join(report(sample, InputSettings(**options), ItemSettings(), with_paths=False))


ORDERS = [
    {
        "id": n,
        "created_at": "2025-03-04T09:15:00Z",
        "customer": {"id": n % 2},
        "line_items": [
            {"id": 10 * n + k, "variant_id": (n + k) % 5, "title": "Tea", "current_quantity": 1}
            for k in range(2)
        ],
    }
    for n in range(9)
]


@pytest.mark.parametrize(
    ("documents", "flags"),
    [
        (
            LINES,
            "--basket-path receipt --items-path sku --id-path receipt --id-path line_no "
            "--quantity-path qty",
        ),
        (
            ORDERS,
            "--items-path 'line_items[].variant_id' --id-path id --quantity-path "
            "'line_items[].current_quantity' --label-path 'line_items[].title' "
            "--time-path created_at",
        ),
        ([{"cart": {"a.b": SKUS[:n]}} for n in range(5)], r"--items-path 'cart.a\.b'"),
        (
            [{"bon": one["receipt"], "ware": one["sku"], "filiale": 1} for one in LINES],
            "--basket-path bon --items-path ware",
        ),
        (
            [{"order": {"id": one["receipt"]}, "items": [one["sku"]]} for one in LINES],
            "--basket-path order.id --items-path 'items[0]'",
        ),
        ([{"sku": ["a", "b"], "time": "soon"}], "--items-path sku"),
        ([{"reading": 1.5}], ""),
    ],
)
def test_the_flags_that_fit_are_offered(documents, flags):
    assert suggested(said(documents)) == flags


TILLS = [one | {"store": store, "kind": "sale"} for store in "ab" for one in LINES]
FOR_TILLS = "--basket-path receipt --items-path sku"
FOR_LINES = "--id-path receipt --id-path line_no --quantity-path qty"


def test_the_scope_is_offered_only_if_stores_share_numbers():
    assert suggested(said(TILLS)) == f"{FOR_TILLS} {FOR_LINES} --scope-path store"
    assert "They make 40 baskets" in said(TILLS)
    assert "add --scope-path store" in said(TILLS, **AS_LINES)
    assert "--scope-path" not in said(TILLS, **AS_LINES | {"basket_path": ["store", "receipt"]})
    assert "--scope-path" not in said([one | {"store": one["receipt"] % 2} for one in LINES])
    orders = [one | {"shop_id": shop} for shop in (1, 2) for one in ORDERS]
    assert suggested(said(orders)).endswith("--scope-path shop_id")


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        (
            {"scope_path": "kind", "where": ["store=a", "qty>0"]},
            f"{FOR_TILLS} --where store=a --where 'qty>0' --scope-path kind {FOR_LINES}",
        ),
        (
            AS_LINES | {"id_path": "line_no", "scope_path": "store", "cancel_where": ["qty=0"]},
            f"{FOR_TILLS} --scope-path store --cancel-where qty=0 {FOR_LINES}",
        ),
        (
            {"scope_path": "store", "customer_path": "kind"},
            f"{FOR_TILLS} --scope-path store --customer-path kind {FOR_LINES}",
        ),
        (
            {"basket_path": ["store", "receipt"], "timezone": "Europe/Paris"},
            f"--basket-path store {FOR_TILLS} --timezone Europe/Paris --id-path store {FOR_LINES}",
        ),
    ],
)
def test_an_offer_keeps_the_flags_that_were_given(options, flags):
    assert suggested(said(TILLS, **options)) == flags


def test_a_given_flag_that_fits_few_records_or_none_is_named():
    text = said([*TILLS, LINES[0]], scope_path="store", time_path="paid")
    assert suggested(text) == f"{FOR_TILLS} --scope-path store {FOR_LINES}"
    assert text.count("Not every record fits --scope-path store") == 1
    assert text.count("Not every record fits --time-path paid") == 1
    text = said(LINES, items_path="lines[].sku", item_where=["qty=1"])
    assert "They leave out --item-where qty=1" in text


@pytest.mark.parametrize("form", [envelope, with_schema])
def test_debezium_gets_its_key_for_an_id(form):
    rows = [{"pk": n, **ROW, "sku": SKUS[n]} for n in range(5)]
    text = said([form("c", row) for row in rows], [{"pk": n} for n in range(5)])
    assert suggested(text) == (
        "--basket-path order_id --items-path sku --id-path pk --quantity-path quantity "
        "--time-path at"
    )


def test_a_quantity_that_cannot_be_read_is_not_passed_over_in_silence():
    text = said([envelope("u", ROW | {"quantity": "Bdw="})], [{"id": 3}])
    assert suggested(text) == "--basket-path order_id --items-path sku --id-path id --time-path at"
    assert "Not every record fits --quantity-path quantity" in text
    assert "decimal.handling.mode" in text


def test_what_a_record_says_cannot_steer_the_terminal():
    text = said([{"\x1b[2J": 1, "a[": 2, "$(x) y": ["\x1b]0;t\x07", "b"]}])
    assert text.replace("\n", "").isprintable()
    assert suggested(text) == "--items-path '$(x) y'"
