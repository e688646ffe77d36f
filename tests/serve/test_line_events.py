"""Line events through the real broker and the real registry."""

import json
from collections import defaultdict

import pandas
import pytest

from itemstream.tools.reader import Reader
from tests.support import datasets, oracle
from tests.support.bulk import send_in_bulk
from tests.support.exactness import stated

LINE = {
    "type": "record",
    "name": "Line",
    "fields": [
        {"name": "store", "type": "int"},
        {"name": "basket", "type": "long"},
        {"name": "product", "type": "long"},
        {"name": "quantity", "type": "int"},
    ],
}


@pytest.mark.timeout(900)
def test_complete_journey_as_shuffled_avro_lines_by_store_and_for_the_chain_across_kills(
    deployment, registry
):
    frame = pandas.read_parquet(datasets.complete_journey_file("transactions"))
    frame = frame[["store_id", "basket_id", "product_id", "quantity"]].astype("int64")
    frame.columns = [field["name"] for field in LINE["fields"]]
    lines = frame.sample(frac=1, random_state=1)
    assert len(lines) == 1_469_307
    write = registry.avro_writer(f"{deployment.names.input}-value", LINE)
    deployment.create_input(3)

    def send(start, stop):
        send_in_bulk(deployment, map(write, lines[start:stop].to_dict("records")))

    send(0, 300_000)
    instance = deployment.serve(
        schema_registry_url=registry.url,
        scope_path="store",
        basket_path="basket",
        items_path="product",
        quantity_path="quantity",
        min_support="2%",
        min_count=30,
        views=json.dumps({"chain": {"by_scope": False, "min_support": "0.2%"}}),
        snapshot_seconds=2,
        checkpoint_seconds=2,
    )
    saves = "itemstream_checkpoint_duration_seconds_count"
    for start, stop in (300_000, 500_000), (500_000, len(lines)):
        instance.wait_for(lambda: instance.metric(saves), "a checkpoint")
        send(start, start + 100_000)
        instance.kill()
        instance.start()
        send(start + 100_000, stop)
        instance.wait_for_log("from the checkpoint")

    bought = frame.groupby(["store", "basket", "product"])["quantity"].sum()
    baskets, stores = defaultdict(list), defaultdict(list)
    for store, basket, product in bought[bought > 0].index:
        baskets[str(store), basket].append(str(product))
    for (store, _), items in baskets.items():
        stores[store].append(items)
    assert_published(deployment, instance, "main", stores, "2%")
    assert_published(deployment, instance, "chain", {"all": list(baskets.values())}, "0.2%")
    assert not deployment.records(deployment.names.rejected)


def assert_published(deployment, instance, view, baskets, support):
    """A basket counts from its first line, so the number of baskets cannot tell when all are in."""
    expected = {
        scope: (len(held), oracle.frequent(held, oracle.min_count(len(held), support, 30)))
        for scope, held in baskets.items()
    }
    with Reader(deployment.settings, view) as reader:

        def is_exact(manifest):
            transactions, frequent = expected[manifest.scope]
            if manifest.transactions != transactions:
                return False
            rows = stated(dict(manifest), map(dict, reader.itemsets(manifest)))[2]
            return {items: row[0] for items, row in rows.items()} == frequent

        def all_are_exact():
            manifests = reader.manifests()
            return len(manifests) == len(expected) and all(map(is_exact, manifests))

        instance.wait_for(all_are_exact, f"the oracle's answer in the view {view}", 400)
