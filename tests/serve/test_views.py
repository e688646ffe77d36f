"""Views on the real broker: several from one log, and added, changed and dropped at a restart."""

import json
import random
import urllib.parse
from collections import defaultdict
from contextlib import closing
from functools import partial

import pytest
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets, written_ends
from itemstream.ledger.checkpoints import Checkpoints
from itemstream.ledger.names import Names
from itemstream.log.routing import log_partition_of
from itemstream.tools.reader import Reader, newest
from itemstream.tools.reset import reset
from tests.support import datasets, oracle
from tests.support.exactness import stated
from tests.views.logs import DAY, HOUR, MONDAY

WEEK = 7 * DAY
STORES = ("north", "south", "east", "west", "pier")
SCOPED = {"scope_path": "store", "log_partitions": 4, "min_count": 3}
TIMED = {"time_path": "at", "idle_seconds": 0.5}


def sales(count, start=MONDAY, step=HOUR, seed=0):
    rng = random.Random(seed)
    return [
        {"store": rng.choice(STORES), "at": start + n * step, "items": rng.sample("abcdefg", 3)}
        for n in range(count)
    ]


def baskets(records, without=""):
    return [[item for item in record["items"] if item not in without] for record in records]


def log_offsets(deployment, find, partitions=4):
    log = [TopicPartition(deployment.names.log, number) for number in range(partitions)]
    return list(map(find(deployment.admin, log).get, log))


def answer_of(instance, path):
    status, text = instance.get(path)
    return status == 200 and text


def verified(deployment, view="main"):
    result = deployment.run("verify", view=view)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_each_view_has_its_own_window_thresholds_exclusions_grouping_and_topics(
    deployment, start, check
):
    records = sales(400)
    deployment.create_input(1)
    deployment.send(records)
    views = {
        "chain": {"by_scope": False, "min_count": 20, "exclude": "a"},
        "recent": {"by_scope": False, "window": "last:50"},
        "week": {"window": "weekly"},
    }
    service = start(views=views, batch_size=90, **SCOPED, **TIMED)

    check(service.snapshot(400, view="chain"), baskets(records, "a"), count=20)
    service.wait_for(lambda: service.metric("transactions_total") == 400, "the main view")
    north = [record for record in records if record["store"] == "north"]
    check(service.snapshot(len(north), "north"), baskets(north), count=3)
    with Reader(deployment.settings, "week") as reader:
        service.wait_for(lambda: sum(one.final for one in reader.manifests()) == 15, "the weeks")
        for final in (one for one in reader.manifests() if one.final and one.scope == "north"):
            week = [one for one in north if final.window_start <= one["at"] < final.window_end]
            check(final, baskets(week), count=3)
            assert final.itemsets_topic == f"{deployment.names.itemsets}.week"
    service.stop()
    with Reader(deployment.settings, "recent") as reader:
        check(*reader.manifests(), baskets(records[-50:]), count=3)

    assert {row["view"] for row in deployment.rows(deployment.names.snapshots)} == {"main"}
    assert "400 transactions" in deployment.run("show", view="chain").stdout
    assert verified(deployment, "week").count("final from") == 15
    assert "50 transactions" in verified(deployment, "recent")


def test_a_view_is_added_changed_and_dropped_with_no_input_left(deployment, start, check, reader):
    records = sales(300)
    deployment.create_input(1)
    deployment.send(records)
    north = [record for record in records if record["store"] == "north"]
    first = start(**SCOPED, **TIMED)
    before = first.snapshot(len(north), "north")
    first.stop()
    deployment.admin.delete_records({TopicPartition(deployment.names.input, 0): 300})

    second = start(
        views={"chain": {"by_scope": False, "exclude": ["a"]}, "month": {"window": "monthly"}},
        **SCOPED,
        **TIMED,
    )
    added = second.snapshot(300, view="chain")
    check(added, baskets(records, "a"), count=3)
    undisturbed = second.snapshot(len(north), "north")
    assert (added.counts_from, undisturbed.digest, undisturbed.changes_reset) == (
        None,
        before.digest,
        False,
    )
    with Reader(deployment.settings, "month") as month:
        finals = second.wait_for(
            lambda: [one for one in month.manifests() if one.final and one.scope == "north"],
            "March",
        )
        check(*finals, baskets(north), count=3)
    second.stop()

    third = start(window="last:20", exclude=["B"], fold_case=True, **SCOPED, **TIMED)
    changed = third.snapshot(20, "north")
    check(changed, baskets(north[-20:], "b"), count=3)
    assert changed.changes_reset
    third.stop()
    assert "was dropped" in deployment.run("verify", view="chain").stderr

    reset(reader, 30, lambda: None)
    assert not deployment.rows(Names.of(deployment.settings, "chain").snapshots)


def test_a_main_view_that_stops_counting_by_scope_no_longer_shows_its_stores(
    deployment, start, check, reader
):
    deployment.create_input(1)
    deployment.send(records := sales(100))
    first = start(**SCOPED)
    first.wait_for(lambda: sum(one.transactions for one in reader.manifests()) == 100, "all")
    first.stop()
    check(start(by_scope=False, **SCOPED).snapshot(100), baskets(records), count=3)
    assert [one.scope for one in newest(reader.manifests())] == ["all"]


def test_what_no_view_needs_is_deleted_and_a_later_one_says_from_when_it_counts(
    deployment, start, check
):
    def has_deleted(store):
        number = log_partition_of(store, 4)
        with closing(Checkpoints(deployment.settings, deployment.admin, number)) as checkpoints:
            return checkpoints.newest().store.deleted_at

    records = sales(1000)
    by_store = {store: [one for one in records if one["store"] == store] for store in STORES}
    deployment.create_input(1)
    deployment.send(records)
    settings = {"window": "last:5", "batch_size": 50, **SCOPED, **TIMED}
    views = {"chain": {"by_scope": False, "window": "last:30"}}
    service = start(views=views, **settings)
    service.wait_for(lambda: service.metric("transactions_total") == 1000, "all to be mined")
    service.stop()
    service = start(views=views, checkpoint_seconds=0.2, **settings)
    service.wait_for(lambda: all(map(has_deleted, STORES)), "old baskets to be deleted")
    service.wait_for(lambda: sum(map(bool, log_offsets(deployment, first_offsets))) >= 3, "trims")
    service.stop()

    views |= {"ever": {"by_scope": False, "window": "landmark"}, "stores": {"window": "landmark"}}
    service = start(views=views, **settings).wait_until_ready()
    chain = service.snapshot(30, view="chain")
    check(chain, baskets(records[-30:]), count=3)
    assert chain.counts_from is None
    # Each store keeps twice the longest window, for the comparison with the one before.
    ever, north = service.snapshot(300, view="ever"), service.snapshot(60, "north", "stores")
    check(ever, baskets(one for own in by_store.values() for one in own[-60:]), count=3)
    assert ever.counts_from == max(own[-61]["at"] for own in by_store.values()) + 1
    check(north, baskets(by_store["north"][-60:]), count=3)
    assert north.counts_from == by_store["north"][-61]["at"] + 1
    assert "This view counts from 2011-" in verified(deployment, "ever")


def test_a_quiet_landmarks_log_stops_growing(deployment, start, monkeypatch):
    monkeypatch.setattr("itemstream.serve.intake.pacing.INTERVAL_MS", 100)
    monkeypatch.setattr("itemstream.serve.intake.pacing._CONFIRMING_MS", 500)
    deployment.create_input(2)
    deployment.send([["tea"]])
    service = start(min_count=1, idle_seconds=0.2)
    service.snapshot(1)
    ends = []

    def has_stood_still():
        ends.append(log_offsets(deployment, written_ends, 1))
        return len(ends) > 50 and ends[-1] == ends[-50]

    service.wait_for(has_stood_still, "the log to stand still")


def test_the_zone_is_a_fact_only_once_a_time_has_named_none(deployment, start):
    deployment.create_input(1)
    deployment.send([{"at": "2011-03-07T09:00:00Z", "items": ["tea"]}])
    first = start(min_count=1, time_path="at")
    first.snapshot(1)
    first.stop()
    deployment.send([{"at": "2011-03-07 10:00", "items": ["tea"]}])
    second = start(min_count=1, time_path="at", timezone="Asia/Tokyo")
    second.snapshot(2)
    second.stop()
    assert '--timezone was "Asia/Tokyo" and is now "UTC"' in start(time_path="at").refusal()


def test_another_deployments_topics_are_not_taken_for_a_views(deployment, start):
    deployment.create_input(1)
    foreign = f"{deployment.names.itemsets}.week.snapshots"
    deployment.create_topic(foreign)
    deployment.producer.send(foreign, b"{}", b"all").get(60)
    assert "Give the view week another name" in start(views={"week": {}}).refusal()


@pytest.mark.timeout(600)
def test_complete_journey_by_store_for_the_chain_and_by_week_across_kills(deployment):
    journey = datasets.complete_journey()
    records = [{"store": store, "at": at, "items": items} for store, at, items in journey]
    views = {
        "chain": {"by_scope": False, "min_support": "0.2%"},
        "week": {"by_scope": False, "window": "weekly"},
    }
    settings = {"scope_path": "store", "time_path": "at", "min_support": "2%", "min_count": 30}
    settings |= {"snapshot_seconds": 2, "checkpoint_seconds": 2, "batch_size": 5000}
    deployment.create_input(2)

    def send(some):
        for start in range(0, len(some), 5000):
            deployment.send(some[start : start + 5000])

    send(records[:50_000])
    first, second = (deployment.serve(views=json.dumps(views), **settings) for _ in range(2))
    for instance, some in (first, records[50_000:100_000]), (second, records[100_000:]):
        instance.wait_for(lambda: instance.metric("itemstream_snapshots_total"), "a snapshot")  # noqa: B023
        send(some)
        instance.kill()
        instance.start()

    def assert_exact(view, expected, support):
        with Reader(deployment.settings, view) as reader:

            def published():
                found = {
                    (one.scope, one.window_start): one
                    for one in reader.manifests()
                    if one.final or not one.window_start
                }
                sizes = {key: one.transactions for key, one in found.items()}
                return (
                    found if sizes == {key: len(held) for key, held in expected.items()} else None
                )

            for key, manifest in first.wait_for(published, f"the view {view}", 240).items():
                rows = map(dict, reader.itemsets(manifest))
                least = oracle.min_count(len(expected[key]), support, 30)
                counts = {items: row[0] for items, row in stated(dict(manifest), rows)[2].items()}
                assert counts == oracle.frequent(expected[key], least), (view, key)

    stores, weeks = defaultdict(list), defaultdict(list)
    for store, at, items in journey:
        stores[store, None].append(items)
        weeks["all", at - (at - MONDAY) % WEEK].append(items)
    everything = [items for _, _, items in journey]
    assert_exact("main", stores, "2%")
    assert_exact("chain", {("all", None): everything}, "0.2%")
    assert_exact("week", weeks, "2%")
    query = urllib.parse.urlencode({"view": "chain", "item": "1082185"})
    for instance in first, second:  # One of them passes the query on.
        answer = instance.wait_for(partial(answer_of, instance, f"/api/count?{query}"), "a count")
        assert json.loads(answer)["count"] == sum("1082185" in items for items in everything)

    second.stop()
    first.stop()
    inputs = [TopicPartition(deployment.names.input, number) for number in range(2)]
    deployment.admin.delete_records(written_ends(deployment.admin, inputs))
    views["rest"] = views["chain"] | {"exclude": "1082185"}
    first.start(views=json.dumps(views))
    rest = [[item for item in items if item != "1082185"] for items in everything]
    assert_exact("rest", {("all", None): rest}, "0.2%")
