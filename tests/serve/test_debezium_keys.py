"""Real Debezium's other keys, dates and placeholders, on real PostgreSQL."""

import re
from datetime import UTC, datetime

import pytest

from itemstream.tools.reader import Reader
from tests.support.debezium import converters, debezium, postgres

TABLES = """
CREATE TABLE sales (id bigint, sold_on date, receipt bigint, sku text, PRIMARY KEY (id, sold_on));
INSERT INTO sales VALUES (1, '2025-03-04', 7, 'tea');
CREATE TABLE orders (id int PRIMARY KEY, state text, skus text[], codes int[], uuids uuid[]);
ALTER TABLE orders ALTER skus SET STORAGE EXTERNAL, ALTER codes SET STORAGE EXTERNAL,
    ALTER uuids SET STORAGE EXTERNAL;
INSERT INTO orders SELECT n, 'paid', array_fill('tea'::text, '{900}'), array_fill(5, '{900}'),
    array_fill('00000000-0000-0000-0000-000000000005'::uuid, '{900}') FROM generate_series(1, 3) n;
"""
MARCH_4 = int(datetime(2025, 3, 4, tzinfo=UTC).timestamp() * 1000)
LINES = {"basket_path": "receipt", "items_path": "sku", "time_path": "sold_on"}
BY_ID, BY_DAY = LINES | {"id_path": "id"}, LINES | {"id_path": ["id", "sold_on"]}
SALES = {
    "one-value": (
        BY_ID,
        {
            "transforms": "key",
            "transforms.key.type": "org.apache.kafka.connect.transforms.ExtractField$Key",
            "transforms.key.field": "id",
        },
    ),
    "bare": (
        BY_DAY,
        converters("org.apache.kafka.connect.json.JsonConverter", {"schemas.enable": "false"}),
    ),
    "struct": (BY_DAY, {"key.converter": "org.apache.kafka.connect.storage.StringConverter"}),
    "iso": (BY_DAY, {"time.precision.mode": "isostring"}),
    # Nothing in these records says that they are Debezium's.
    "connect": (
        BY_DAY,
        {
            "time.precision.mode": "connect",
            "extended.headers.enabled": "false",
            "transforms": "flat",
            "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        },
    ),
}
ORDERS = {"skus": "tea", "codes": "5", "uuids": "00000000-0000-0000-0000-000000000005"}


@pytest.mark.timeout(600)
def test_deletes_dates_and_large_arrays_end_as_the_tables_do(deployment, start, tmp_path):
    unique, services = deployment.names.input, {}
    connectors = {
        form: own | {"table.include.list": "public.sales"} for form, (_, own) in SALES.items()
    }
    connectors["large"] = {"table.include.list": "public.orders"}

    def serve(name, source, **flags):
        topics = {"input_topic": f"{unique}-{source}", "output_topic": f"{unique}-{name}"}
        services[name] = start(**topics, state_dir=tmp_path / name, min_count=1, **flags)

    def expect(name, counts):
        def published():
            kafka = deployment.settings.model_copy(update={"output_topic": f"{unique}-{name}"})
            with Reader(kafka) as reader:
                rows = (row for one in reader.manifests() for row in reader.itemsets(one))
                return {row.label: row.count for row in rows}

        services[name].wait_until_ready()
        services[name].wait_for(lambda: published() == counts, lambda: f"{name}: {published()}")

    def rejected(name, count):
        def rows():
            found = deployment.rows(f"{unique}-{name}.rejected")
            return len(found) >= count and found

        return services[name].wait_for(rows, f"rejections of {name}")

    for form, (flags, _) in SALES.items():
        deployment.create_topic(f"{unique}-{form}.public.sales")
        serve(form, f"{form}.public.sales", **flags, views={"days": {"window": "daily"}})
    serve("no-id", "bare.public.sales", **LINES)
    deployment.create_topic(f"{unique}-large.public.orders")
    for column in ORDERS:
        flags = {"items_path": column, "id_path": "id", "cancel_where": ["state=void"]}
        serve(column, "large.public.orders", **flags)

    properties = {
        f"{unique}-{form}": own
        | {"connector.class": "io.debezium.connector.postgresql.PostgresConnector"}
        | {"plugin.name": "pgoutput"}
        for form, own in connectors.items()
    }
    with postgres() as database:
        database.run(TABLES)
        with debezium(tmp_path, deployment.settings.bootstrap_servers, database, properties):
            database.run("INSERT INTO sales VALUES (2, '2025-03-04', 7, 'jam')")
            for form in SALES:
                expect(form, {"tea": 1, "jam": 1, "jam, tea": 1})
            database.run(
                "UPDATE sales SET sku = 'bun' WHERE id = 2; DELETE FROM sales WHERE id = 2"
            )
            for form in SALES:
                expect(form, {"tea": 1})
                kafka = deployment.settings.model_copy(update={"output_topic": f"{unique}-{form}"})
                with Reader(kafka, "days") as days:
                    starts = services[form].wait_for(
                        lambda: {one.window_start for one in days.manifests() if one.transactions},
                        "a day",
                    )
                assert starts == {MARCH_4}

            advised = re.findall(r"--where (\w+=\w)", rejected("no-id", 1)[0]["message"])
            serve("advised", "bare.public.sales", **LINES, where=advised)
            expect("advised", {"tea": 1, "jam": 1, "jam, tea": 1})

            database.run(
                "UPDATE orders SET state = 'shipped' WHERE id = 1;"
                "ALTER TABLE orders REPLICA IDENTITY FULL;"
                "UPDATE orders SET state = 'shipped' WHERE id = 2;"
                "ALTER TABLE orders REPLICA IDENTITY DEFAULT;"
                "UPDATE orders SET state = 'void' WHERE id = 3;"
            )
            for column, item in ORDERS.items():
                expect(column, {item: 2})
                [row] = rejected(column, 1)
                assert (row["offset"], "REPLICA IDENTITY FULL" in row["message"]) == (3, True)
