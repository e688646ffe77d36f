"""An instance gives back the memory and the scratch files of what it no longer mines."""

import gc
import json
import random
import weakref
from contextlib import closing

import pytest
from kafka import TopicPartition, errors

from itemstream.client.group import GroupMember
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.serve.miner.ownership import Ownership
from itemstream.settings.serve import ServeSettings
from itemstream.views.view import View
from tests.support import datasets
from tests.support.bulk import send_in_bulk
from tests.support.latest import Service
from tests.support.waiting import eventually

MONDAY, DAY = 1_299_456_000_000, 86_400_000


def test_memory_after_ten_takeovers_is_within_a_fifth_of_that_after_the_first(deployment):
    stores, baskets_a_store = 80, 1_000
    baskets = random.Random(1).choices(datasets.fimi("retail"), k=stores * baskets_a_store)
    orders = ({"store": number % stores, "items": one} for number, one in enumerate(baskets))
    deployment.create_input()
    send_in_bulk(deployment, (json.dumps(order).encode() for order in orders))
    instance = deployment.serve(scope_path="store", log_partitions=2, top_k=50)
    instance.wait_until_ready()

    def answered():
        rows = json.loads(instance.get("/api/scopes")[1])["rows"]
        return sum(row["local"] and row["transactions"] == baskets_a_store for row in rows)

    def take_over():
        # A partner that holds its share and mines nothing starts far sooner than an instance.
        log = [TopicPartition(deployment.names.log, 0)]
        with closing(GroupMember(deployment.settings, deployment.names.miner_group, log, 30)) as it:
            it.join(lambda: None)
            instance.wait_for(lambda: answered() < stores, "a partition to be dropped")
        instance.wait_for(lambda: answered() == stores, "the takeover")
        return instance.metric("itemstream_process_resident_memory_bytes") / 2**20

    instance.wait_for(lambda: answered() == stores, "all to be mined")
    megabytes = [round(take_over()) for _ in range(10)]
    assert 0 < megabytes[-1] <= 1.2 * megabytes[0], megabytes


@pytest.fixture
def views(monkeypatch):
    """Weak references to each view that is made. As in the service, no collection comes by."""
    made, init = [], View.__init__

    def noted(view, *arguments, **keywords):
        made.append(weakref.ref(view))
        init(view, *arguments, **keywords)

    monkeypatch.setattr(View, "__init__", noted)
    gc.disable()
    yield made
    gc.enable()


@pytest.mark.parametrize("cause", ["new categories", "a partition's error", "a stage's error"])
def test_a_view_that_is_replaced_leaves_nothing_behind(
    deployment, tmp_path, monkeypatch, views, cause
):
    def write_table(aisle_of_jam):
        table.write_text(f"sku,name,aisle\ntea,Tea,drinks\njam,Jam,{aisle_of_jam}\nfig,Fig,fruit\n")

    def sell(day):
        deployment.send([{"at": MONDAY + day * DAY, "items": ["tea", "jam", "fig"]}] * 50)

    def scratch_files():
        return set(tmp_path.glob("state/*/scratch-*/*"))

    def has_two_closed_days():
        rows = service.get("/api/windows").json().get("rows", [])
        return sum(row["is_closed"] for row in rows) >= 2

    def fail_once(ownership):
        monkeypatch.setattr(Ownership, "claims", claims)
        raise errors.KafkaTimeoutError

    monkeypatch.setattr("itemstream.serve.catalog.LOOK_SECONDS", 0.05)
    monkeypatch.setattr("itemstream.mining.history.segments.SEGMENT_WEIGHT", 64)  # To have files.
    table, claims = tmp_path / "products.csv", Ownership.claims
    write_table("spreads")
    deployment.create_input(1)
    for day in range(4):
        sell(day)
    settings = ServeSettings(
        **deployment.kafka,
        **{"catalog": table, "level": "aisle", "window": "daily", "time_path": "at"},
        **{"min_count": 1, "snapshot_seconds": 0.2, "state_dir": tmp_path / "state"},
    )
    with closing(Service(settings)) as service:
        eventually(has_two_closed_days, "the first days to close")
        for day in range(4):  # These fill the API's caches.
            for query in "itemsets", "goes-with", "count":
                service.ask(query, item=["drinks", "unknown"], during=MONDAY + day * DAY)
        [old], old_files = views, scratch_files()
        assert old_files

        if cause == "new categories":
            write_table("fruit")
        elif cause == "a partition's error":
            partition = service.ask("snapshot")["log_partition"]
            fenced = deployment.names.miner_transactional_id(partition)
            Writer(deployment.settings, fenced, SHORT_SECONDS).close()
            sell(3)
        else:
            monkeypatch.setattr(Ownership, "claims", fail_once)

        eventually(lambda: old() is None, "the old view to be freed", seconds=30)
        eventually(lambda: not old_files & scratch_files(), "its files to go", seconds=30)
        eventually(has_two_closed_days, "the new view")
