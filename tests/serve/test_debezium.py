"""The recipe in docs/debezium.md, on real PostgreSQL and Debezium, ends with what SQL says."""

import random
import re
from collections import defaultdict
from pathlib import Path

import pytest

from itemstream.tools.reader import Reader
from tests.support import oracle
from tests.support.debezium import converters, debezium, postgres

PAGE = (Path(__file__).parents[2] / "docs/debezium.md").read_text()
TABLE, PROPERTIES, COMMAND, BASKETS = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
RECIPE = dict(line.split("=") for line in PROPERTIES.split())
FLAGS = re.findall(r"--(\w+-path) (\w+)", COMMAND)
FLAT = {
    "transforms": "flat",
    "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
}
# The recipe's flattened form must not lean on headers, which older versions do not send.
FLAT_WITH_OP = FLAT | {"transforms.flat.add.fields": "op", "extended.headers.enabled": "false"}
BYTES = {"decimal.handling.mode": "precise"}
FORMS = "schemas", "bare", "avro", "flat", "flat-op"
STORES = "north", "south", "pier"


def properties_of_forms(registry):
    avro = converters(
        "io.apicurio.registry.utils.converter.AvroConverter",
        {
            "apicurio.registry.url": registry.url.replace("ccompat/v6", "registry/v2"),
            "apicurio.registry.auto-register": "true",
            "apicurio.registry.as-confluent": "true",
            "apicurio.registry.use-id": "contentId",
            "apicurio.registry.headers.enabled": "false",
        },
    )
    bare = converters("org.apache.kafka.connect.json.JsonConverter", {"schemas.enable": "false"})
    avro |= BYTES | {"schema.name.adjustment.mode": "avro"}
    return BYTES, bare, avro, bare | FLAT, bare | FLAT_WITH_OP


class Shop:
    """Writes random statements. Orders of different stores share their numbers."""

    def __init__(self):
        self._rng = random.Random(1)
        self._ids = iter(range(1, 10**6))

    def _value(self, column):
        return self._rng.choice(
            {
                "order_id": range(25),
                "store": [f"'{store}'" for store in STORES],
                "sku": [f"'{sku}'" for sku in ("tea", "jam", "bun", "egg", "café")],
                "quantity": [1, 1, 2, 0.1, 0.2, 1.5, -0.3, -1, 0],
            }[column]
        )

    def insert(self):
        values = ", ".join(str(self._value(c)) for c in ("order_id", "store", "sku", "quantity"))
        return f"INSERT INTO order_lines VALUES ({next(self._ids)}, {values});"

    def change(self):
        kind = self._rng.choice(["insert", "delete", "id", "sku", "quantity", "order_id", "store"])
        place = self._rng.randrange(99)
        one = f"WHERE id = (SELECT id FROM order_lines ORDER BY id OFFSET {place} LIMIT 1);"
        if kind == "insert":
            return self.insert()
        if kind == "delete":
            return f"DELETE FROM order_lines {one}"
        value = next(self._ids) if kind == "id" else self._value(kind)
        return f"UPDATE order_lines SET {kind} = {value} {one}"


def by_sql(database):
    baskets = defaultdict(list)
    for row in database.rows(BASKETS):
        baskets[row["store"]].append(row["items"])
        baskets["all"].append(row["items"])
    return {scope: (len(some), oracle.frequent(some, 1)) for scope, some in baskets.items()}


def published(readers):
    found = {}
    for reader in readers:
        for manifest in filter(lambda one: one.transactions, reader.manifests()):
            counts = {frozenset(row.items): row.count for row in reader.itemsets(manifest)}
            found[manifest.scope] = manifest.transactions, counts
    return found


def agree(service, kafka, expected):
    service.wait_until_ready()
    with Reader(kafka) as stores, Reader(kafka, "chain") as chain:
        service.wait_for(
            lambda: published([stores, chain]) == expected,
            lambda: f"{kafka.output_topic}: {published([stores, chain])} to be {expected}",
        )


@pytest.mark.timeout(600)
def test_the_baskets_are_what_sql_says_after_every_kind_of_change(
    deployment, registry, start, tmp_path
):
    shop, unique = Shop(), deployment.names.input
    topics = {form: f"{unique}-{form}.public.order_lines" for form in FORMS}
    for topic in topics.values():
        deployment.create_topic(topic, 3)
    services = {
        form: start(
            **{flag.replace("-", "_"): path for flag, path in FLAGS},
            input_topic=topic,
            output_topic=f"{unique}-{form}",
            state_dir=tmp_path / form,
            views={"chain": {"by_scope": False}},
            schema_registry_url=registry.url if form == "avro" else None,
            log_partitions=2,
            min_count=1,
        )
        for form, topic in topics.items()
    }

    def all_agree(expected):
        for form, service in services.items():
            kafka = deployment.settings.model_copy(update={"output_topic": f"{unique}-{form}"})
            agree(service, kafka, expected)

    def rejected():
        return [[row["reason"] for row in deployment.rows(f"{unique}-{f}.rejected")] for f in FORMS]

    connectors = {
        f"{unique}-{form}": RECIPE | own
        for form, own in zip(FORMS, properties_of_forms(registry), strict=True)
    }
    with postgres() as database:
        database.run(TABLE + "".join(shop.insert() for _ in range(200)))
        with debezium(tmp_path, deployment.settings.bootstrap_servers, database, connectors):
            seen = [by_sql(database)]
            all_agree(seen[-1])
            for statements in (
                "".join(shop.change() for _ in range(400)),
                "UPDATE order_lines SET store = 'north' WHERE store = 'pier';",
                "DELETE FROM order_lines WHERE order_id > 5;",
            ):
                database.run(statements)
                assert by_sql(database) not in seen
                seen.append(by_sql(database))
                all_agree(seen[-1])
            assert rejected() == [[]] * len(FORMS)

            database.run("TRUNCATE order_lines")
            services["bare"].wait_for(lambda: all(rejected()[:3]), "the truncation")
            assert rejected() == [["truncate"]] * 3 + [[]] * 2  # Flattening drops it.

    headers = {name for one in deployment.records(topics["flat-op"]) for name, _ in one.headers}
    assert not any(name.startswith("__debezium.context") for name in headers)
    records = deployment.records(topics["bare"])
    operations = {record.value and re.search(rb'"op":"(.)"', record.value)[1] for record in records}
    assert operations == {b"r", b"c", b"u", b"d", b"t", None}
