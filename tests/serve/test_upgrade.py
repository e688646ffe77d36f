"""What earlier releases stored opens whole. Those releases themselves write it, taken from git."""

import json
import random
import zlib
from collections import Counter, defaultdict
from itertools import chain

import pytest
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.ledger.store import Ledger
from itemstream.tools.reader import Reader
from tests.serve.test_views import baskets, sales, verified
from tests.support.exactness import Stores
from tests.support.release import FORMAT_1, FORMAT_2, release_environment
from tests.support.traffic import Order
from tests.views.logs import DAY, HOUR, MONDAY, series

CHAIN = {"chain": {"by_scope": False, "window": "landmark", "exclude": ["bag"]}}
both_releases = pytest.mark.parametrize("release", [FORMAT_1, FORMAT_2])


def serve_release(deployment, release, **settings):
    return deployment.serve(release_environment(release), checkpoint_seconds=0.2, **settings)


def wait_until_trimmed(deployment, old, records, partitions=1):
    log = [TopicPartition(deployment.names.log, number) for number in range(partitions)]
    old.wait_for(lambda: old.metric("itemstream_records_read_total") == records, "the input", 180)
    # The first trim can come before any basket is in the log, and does not count.
    old.wait_for(lambda: max(first_offsets(deployment.admin, log).values()) > 10, "a trim", 180)


def trims(deployment):
    facts = Ledger(deployment.settings, deployment.admin).facts()
    return [value for key, value in facts.items() if key.startswith(b"trim/")]


@both_releases
def test_a_landmark_goes_on_and_its_instances_can_be_replaced_one_at_a_time(
    deployment, release, start, check, reader
):
    records = [one | {"items": [*one["items"], "bag"]} for one in sales(300)]
    settings = {"min_count": 5, "exclude": ["bag"]}
    deployment.create_input(2)
    deployment.send(records[:100])
    old = serve_release(deployment, release, **settings).wait_until_ready()

    new = start(views={"whole": {"exclude": []}}, **settings)
    new.wait_for(lambda: "earlier release" in new.health.ready().reason, "it to wait")
    deployment.send(records[100:200])
    old.wait_for(lambda: [m.transactions for m in reader.manifests()] == [200], "it to go on")
    old.stop_or_kill()
    resumed = new.snapshot(200)
    deployment.send(records[200:])

    check(new.snapshot(300), baskets(records, ["bag"]), count=5)
    assert not resumed.changes_reset
    timeline = new.latest.published("all").timeline
    assert series(timeline, ["a"], list(timeline.periods("month"))) == [
        [sum("a" in one["items"] for one in records), 300]
    ]
    # Format 1 left the bags out of the log, so a view that counts them begins at the upgrade.
    known = records[200:] if release == FORMAT_1 else records
    check(whole := new.snapshot(len(known), view="whole"), baskets(known), count=5)
    assert (whole.counts_from is not None) == (release == FORMAT_1)
    assert old.start().wait_for_exit() == 1
    assert "written by a newer itemstream" in old.log
    new.stop()
    assert f"matches the log: {len(known)} transactions" in verified(deployment, "whole")
    check(start(**settings).snapshot(300), baskets(records, ["bag"]), count=5)


def test_baskets_of_lines_go_on(deployment, start, check, reader):
    def send(*lines):
        deployment.send(
            {"order": n, "line": f"{n}-{line}", "item": item} for n, line, item in lines
        )

    settings = {"basket_path": "order", "id_path": "line", "items_path": "item", "min_count": 1}
    deployment.create_input(1)
    send((1, 1, "tea"), (1, 2, "jam"), (2, 1, "tea"), (3, 1, "gum"), (3, 1, "bun"))
    old = serve_release(deployment, FORMAT_2, **settings)
    old.wait_for(lambda: [m.transactions for m in reader.manifests()] == [3], "three", 180)
    old.stop_or_kill()
    assert "matches the log: 3 transactions" in verified(deployment)

    send((1, 2, "bun"), (2, 2, "jam"), (3, 1, "bun"), (4, 1, "tea"))
    wanted = [["tea", "bun"], ["tea", "jam"], ["bun"], ["tea"]]
    check(start(**settings).snapshot(4), wanted, count=1)
    verified(deployment)


@both_releases
def test_ids_in_a_trimmed_last_n_go_on(deployment, release, start, check):
    rng, sent = random.Random(0), []

    def send(*orders):
        sent.extend(orders)
        deployment.send(
            {"store": one.store, "id": one.id, "items": one.items, "void": one.items is None}
            for one in orders
        )

    def order(store, number):
        return Order(rng.sample("abcde", 2), store, f"{store}-{number}")

    settings = {"scope_path": "store", "id_path": "id", "cancel_where": ["void=true"]}
    settings |= {"window": "last:10", "log_partitions": 1, "batch_size": 20}
    kiosk = [order("kiosk", number) for number in range(3)]
    deployment.create_input(1)
    send(*kiosk * (release == FORMAT_2))  # Format 1 could not trim past a quiet scope.
    for number in range(0, 600, 5):
        send(*(order(store, number + n) for n in range(5) for store in ("north", "south")))
        send(sent[-4], order("south", number + 2)._replace(items=["a", "edited"]))
    send(*kiosk * (release == FORMAT_1))
    old = serve_release(deployment, release, min_count=5, **settings)  # The kiosk is small.
    wait_until_trimmed(deployment, old, len(sent))
    if release == FORMAT_2:
        old.wait_for(
            lambda: any(
                json.loads(zlib.decompress(one[12:]))["carried"] for one in trims(deployment)
            ),
            "the kiosk to be carried",
        )
    old.stop_or_kill()
    assert "Start the service first" in deployment.run("verify").stderr

    send(kiosk[0]._replace(items=["x", "y"]), kiosk[1], order("kiosk", 3))
    send(order("north", 598)._replace(items=None), order("north", 600), order("south", 597))
    new = start(views=CHAIN, erase_within="4s", min_count=1, **settings)
    send(order("pier", 1))
    new.snapshot(1, "pier")
    for store in "kiosk", "north", "south":
        wanted = Stores(10, sent).window(store)
        check(new.snapshot(len(wanted), store), wanted, count=1)
    assert verified(deployment).count("matches the log") == 4
    assert "This view counts from" in verified(deployment, "chain")
    if release == FORMAT_2:
        new.wait_for(lambda: not trims(deployment), "the carried baskets to leave the ledger")


@both_releases
def test_trimmed_days_in_several_scopes_go_on(deployment, release, start, check, reader):
    records = sales(504, step=HOUR // 3)  # Seven days.
    settings = {"scope_path": "store", "log_partitions": 3, "time_path": "at", "min_count": 2}
    settings |= {"window": "daily", "batch_size": 20}
    kept = {"keep_periods": 2}
    deployment.create_input(1)
    deployment.send(records[:396])
    own = kept if release == FORMAT_2 else {}
    old = serve_release(deployment, release, idle_seconds=600, **settings, **own)
    wait_until_trimmed(deployment, old, 396, 3)
    old.wait_for(lambda: sum(one.final for one in reader.manifests()) == 25, "five days")
    old.stop_or_kill()

    deployment.send(records[396:])
    new = start(views=CHAIN, idle_seconds=0.5, **settings, **kept)
    new.wait_for(lambda: sum(one.final for one in reader.manifests()) == 35, "seven days")
    days = defaultdict(list)
    for record in records:
        days[record["store"], record["at"] - (record["at"] - MONDAY) % DAY].append(record)
    for final in (one for one in reader.manifests() if one.final):
        check(final, baskets(days[final.scope, final.window_start]), count=2)
    verified(deployment)
    with Reader(deployment.settings, "chain") as whole:
        new.wait_for(whole.manifests, "the chain")
        new.stop()
        (manifest,) = whole.manifests()
    assert sum(row["final"] for row in deployment.rows(deployment.names.snapshots)) == 35
    assert manifest.transactions >= sum(one["at"] >= manifest.counts_from for one in records) > 0
    verified(deployment, "chain")


@pytest.mark.parametrize("window", ["last:30", "last:24h"])
def test_a_trimmed_view_of_all_scopes_goes_on(deployment, start, check, reader, window):
    records = sales(400)
    settings = {"scope_path": "store", "log_partitions": 3, "time_path": "at", "min_count": 2}
    settings |= {"window": window, "batch_size": 20, "idle_seconds": 0.5}
    deployment.create_input(1)
    deployment.send(records[:390])
    old = serve_release(deployment, FORMAT_2, no_by_scope=True, **settings)
    old.wait_for(lambda: old.metric("itemstream_transactions_total") == 390, "all to be mined", 180)
    wait_until_trimmed(deployment, old, 390, 3)
    old.stop_or_kill()

    deployment.send(records[390:])
    new = start(by_scope=False, **settings)

    def is_current():
        (manifest,) = reader.manifests()
        singles = {row.items[0]: row.count for row in reader.itemsets(manifest) if row.size == 1}
        return singles == Counter(chain(*wanted)) and manifest.log_offsets and manifest

    wanted = baskets(records[-int(window[5:7]) :])  # There is one in each hour.
    check(manifest := new.wait_for(is_current, "the new baskets"), wanted, count=2)
    assert manifest.counts_from is None
    assert f"matches the log: {len(wanted)} transactions" in verified(deployment)
