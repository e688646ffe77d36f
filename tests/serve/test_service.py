"""What goes into the input topic comes out exactly, on the real broker."""

import json
import os
import random
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from itemstream.client.connection import new_producer
from itemstream.client.topics import describe_topic, topic_config
from itemstream.demo.broker_local import free_port
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import ViewDriver
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.upkeep import Upkeep
from tests.support import datasets
from tests.support.reports import crowded


def baskets_of(seed, count, items="abcdefghij"):
    rng = random.Random(seed)
    return [rng.sample(items, rng.randint(0, 5)) for _ in range(count)]


def test_a_stream_gives_the_oracles_answer_in_topics_that_the_service_makes(
    deployment, start, check, reader
):
    baskets = baskets_of(1, 900)
    deployment.create_input(3)
    deployment.send(baskets[:300])
    service = start(min_support="3%", min_confidence=0.3, min_lift=0, batch_size=100)
    check(service.snapshot(300), baskets[:300], support="3%")
    deployment.send({"items": basket} for basket in baskets[300:])
    manifest = service.snapshot(900)

    check(manifest, baskets, support="3%")
    assert len(reader.rules(manifest)) == manifest.rules > 0
    assert service.metric("transactions_total") == 900
    assert service.metric("batch_size_records_bucket", le="100.0") >= 9
    log = topic_config(deployment.admin, deployment.names.log)
    assert (log["cleanup.policy"], log["retention.ms"]) == ("delete", "-1")
    assert topic_config(deployment.admin, deployment.names.snapshots)["cleanup.policy"] == "compact"
    assert topic_config(deployment.admin, deployment.names.rules)["retention.ms"] == "86400000"


def test_bad_records_are_rejected_with_their_reasons_and_stop_nothing(deployment, start, check):
    bad = [
        (b"{", "invalid_json"),
        (b"\xff\xfe\xfa", "invalid_json"),
        (b'["\\ud800"]', None),
        (b"\x00\x00\x00\x00\x01x", "schema_registry"),
        (b'{"products":["tea"]}', "missing_path"),
        (b'{"items":"tea"}', "wrong_type"),
        (b"[" * 5000 + b"]" * 5000, "too_deep"),
        (b"[1.5]", "invalid_item"),
        (None, "tombstone"),
    ]
    deployment.create_input(1)
    sent = deployment.send([["tea"], *(value for value, _ in bad), ["tea", "jam"]], key=b"k")
    service = start(min_count=1)

    check(service.snapshot(2), [["tea"], ["tea", "jam"]], count=1)
    rows = service.wait_for(lambda: deployment.rows(deployment.names.rejected), "rejects")
    assert [row["offset"] for row in rows] == [one.offset for one in sent[1:-1]]
    assert all(reason in (None, row["reason"]) for row, (_, reason) in zip(rows, bad, strict=True))
    assert rows[4]["value_start"] == '{"products":["tea"]}'
    assert "products" in rows[4]["message"]
    assert service.metric("records_rejected_total", reason="wrong_type") == 1


def test_with_default_settings_the_safety_number_saves_looks_as_baskets_trickle_in(
    deployment, start
):
    baskets = datasets.fimi("retail")[:3100]
    deployment.create_input(1)
    deployment.send(baskets[:3000])
    service = start()
    service.snapshot(3000)
    saved, looks = (service.metric(f"border_looks{kind}_total") for kind in ("_saved", ""))
    for stop in range(3002, 3101, 2):
        deployment.send(baskets[stop - 2 : stop])
        service.wait_for(lambda n=stop: service.metric("transactions_total") == n, "two baskets")

    assert service.metric("border_looks_saved_total") > saved
    assert service.metric("border_looks_total") > looks


def test_one_record_is_published_and_then_a_quiet_stream_publishes_nothing(
    deployment, start, reader
):
    deployment.create_input(2)
    service = start(min_count=1).wait_until_ready()
    deployment.send([["tea"]])
    manifest = service.snapshot(1)
    quiet_since = time.time()
    service.wait_for(lambda: time.time() > quiet_since + 1.2, "six intervals to pass")

    assert reader.manifests() == [manifest]
    assert service.latest.samples()[-1][1:] == (1, 0, 0)  # Commit markers are not lag.


@pytest.mark.parametrize("start_from", ["earliest", "latest"])
def test_it_waits_for_its_input_topic_without_creating_it_and_misses_nothing(
    deployment, start, caplog, monkeypatch, start_from
):
    sent, sleep = threading.Event(), StageHealth.sleep

    def oversleep(stage, seconds):
        if "Waiting for the input topic" in caplog.text:
            sent.wait(60)
        sleep(stage, seconds)

    monkeypatch.setattr(StageHealth, "sleep", oversleep)
    service = start(min_count=1, start_from=start_from)
    service.wait_for(lambda: "Waiting for the input topic" in caplog.text, "the announcement")
    assert "waiting for the input topic" in service.health.ready().reason
    assert describe_topic(deployment.admin, deployment.names.input) is None

    deployment.create_input(1)
    deployment.send([["tea"]])
    sent.set()
    service.snapshot(1)


def test_every_compression_codec_is_read(deployment, start, check):
    deployment.create_input(1)
    baskets = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        baskets += (some := [[codec, "tea"]] * 50)
        with new_producer(deployment.settings, compression_type=codec) as producer:
            for basket in some:
                producer.send(deployment.names.input, json.dumps(basket).encode())

    check(start(min_count=1).snapshot(200), baskets, count=1)


def test_start_from_latest_holds_for_the_first_start_only(deployment, start, check):
    deployment.create_input(2)
    deployment.send([["old"]] * 5)
    start(min_count=1, start_from="latest").wait_until_ready().stop()
    deployment.send([["new"]] * 3)

    check(start(min_count=1, start_from="latest").snapshot(3), [["new"]] * 3, count=1)


@pytest.mark.parametrize("source", ["checkpoint", "log"])
def test_counts_and_the_change_feed_go_on_across_a_restart(
    deployment, start, check, reader, monkeypatch, source
):
    baskets = baskets_of(2, 200) + baskets_of(3, 400, "fghijklm")
    deployment.create_input(1)
    deployment.send(baskets[:200])
    first = start(min_support="5%")
    before = first.snapshot(200)
    with monkeypatch.context() as patch:
        if source == "log":  # As after a crash, which leaves no checkpoint.
            patch.setattr(Upkeep, "attend", lambda *_, **__: None)
        first.stop()
    deployment.send(baskets[200:])
    second = start(min_support="5%")
    after = second.snapshot(600)

    check(after, baskets, support="5%")
    assert second.metric("restore_duration_seconds_count", source=source) == 1
    assert second.metric("transactions_total") == 400
    later = [row for row in deployment.rows(deployment.names.snapshots) if row["ts"] > before.ts]
    assert [row["snapshot_id"] for row in later] == list(
        range(before.snapshot_id + 1, after.snapshot_id + 1)
    )
    assert not any(row["changes_reset"] for row in later)

    def listed(manifest):
        rows = reader.itemsets(manifest)
        return {("frequent", *row.items) for row in rows} | {
            ("maximal", *row.items) for row in rows if row.is_maximal
        }

    sets = listed(before)
    changes = [row for row in deployment.rows(deployment.names.changes) if row["ts"] > before.ts]
    for change in changes:
        (sets.add if change["change"] == "entered" else sets.remove)(
            (change["kind"], *change["items"])
        )
    assert sets == listed(after) != listed(before)
    assert all(200 < row["at"] <= 600 for row in changes if row["kind"] == "maximal")


def test_changes_begin_anew_if_the_last_rows_have_gone_with_their_topic(
    deployment, start, check, monkeypatch
):
    deployment.create_input(1)
    deployment.send([["tea"]])
    first = start(min_count=1)
    first.snapshot(1)
    with monkeypatch.context() as patch:  # The next checkpoint is then ahead of the snapshot.
        patch.setattr(Schedule, "due", lambda *_: [])
        patch.setattr(ViewDriver, "unpublished", lambda _: set())
        deployment.send([["jam"]])
        first.wait_for(lambda: first.metric("transactions_total") == 2, "it to be mined")
        first.stop()
    deployment.delete_topic(deployment.names.itemsets)
    manifest = start(min_count=1).snapshot(2)

    check(manifest, [["tea"], ["jam"]], count=1)
    assert manifest.changes_reset


def test_new_thresholds_mine_the_kept_history_again(deployment, start, check):
    baskets = baskets_of(4, 300)
    deployment.create_input(1)
    deployment.send(baskets)
    first = start(min_count=60)
    before = first.snapshot(300)
    first.stop()
    after = start(min_count=5).snapshot(300)

    check(after, baskets, count=5)
    assert after.changes_reset
    assert after.snapshot_id > before.snapshot_id


def test_nothing_is_counted_again_when_the_groups_offsets_are_lost(deployment, start, check):
    deployment.create_input(1)
    deployment.send([["tea"]] * 4)
    first = start(min_count=1)
    first.snapshot(4)
    first.stop()
    group = deployment.names.intake_group
    assert [at.offset for at in deployment.admin.list_group_offsets(group)[group].values()] == [4]
    assert deployment.admin.delete_groups([group]) == {group: "OK"}
    deployment.send([["jam"]])

    check(start(min_count=1).snapshot(5), [["tea"]] * 4 + [["jam"]], count=1)


def test_only_scopes_that_changed_are_published_and_they_share_transactions(
    deployment, start, check, reader
):
    by_store = {f"store {number}": baskets_of(number, 12) for number in range(60)}
    deployment.create_input(2)
    deployment.send({"store": s, "items": b} for s, some in by_store.items() for b in some)
    service = start(min_count=3, scope_path="store", log_partitions=2)
    service.wait_for(lambda: sum(one.transactions for one in reader.manifests()) == 720, "all")
    before = {manifest.scope: manifest for manifest in reader.manifests()}
    assert service.metric("commit_duration_seconds_count", stage="miner") < 30
    for store in list(by_store)[::15]:
        check(before[store], by_store[store], count=3)

    deployment.send([{"store": "store 7", "items": ["a"]}])
    service.snapshot(13, "store 7")
    assert [one.scope for one in reader.manifests() if one != before[one.scope]] == ["store 7"]


def test_a_quiet_scope_is_published_again_before_its_rows_expire(deployment, start, reader):
    deployment.create_input(1)
    deployment.send([["tea"]])
    service = start(min_count=1, row_retention_hours=2 / 3600)
    first = service.snapshot(1)
    (again,) = service.wait_for(
        lambda: set(map(str, m := reader.manifests())) != {str(first)} and m, "it"
    )

    assert again.ts - first.ts >= 1000
    assert (again.digest, again.changes, again.changes_reset) == (first.digest, 0, False)


def test_the_longest_basket_that_is_accepted_is_published_whole(deployment, start, reader):
    rng = random.Random(5)
    basket = [rng.randbytes(250).hex() for _ in range(990)]
    deployment.create_input(1)
    deployment.send([basket])
    manifest = start(min_count=1, max_itemsets=10).snapshot(1)

    assert [row.items for row in reader.itemsets(manifest) if row.is_maximal] == [sorted(basket)]


def test_a_crowd_is_logged_once_and_an_abridged_list_raises_no_alert(deployment, start, caplog):
    baskets = crowded() + [list(range(60))] * 70
    deployment.create_input(1)
    deployment.send(baskets)
    service = start(top_k=50, max_itemsets=1000)
    service.snapshot(len(baskets))
    deployment.send([["tea"]])
    manifest = service.snapshot(len(baskets) + 1)

    assert (manifest.crowd.baskets, manifest.abridged) == (60, True)
    assert caplog.text.count("60 near-identical baskets") == 1
    complete = {"result": "complete", "view": "main"}
    service.wait_for(lambda: service.metric("scopes", **complete) == 1, "a complete scope")


def test_output_topics_that_a_reader_had_made_by_default_are_made_fit(deployment, start, check):
    names = deployment.names
    deployment.create_topic(names.itemsets)
    deployment.create_topic(names.snapshots)
    deployment.create_input(1)
    deployment.send({"store": store, "items": ["tea"]} for store in "abcd")
    service = start(min_count=1, scope_path="store", log_partitions=2)

    manifests = [service.snapshot(1, store) for store in "abcd"]
    assert {manifest.itemsets_partition for manifest in manifests} == {0, 1}
    assert topic_config(deployment.admin, names.snapshots)["cleanup.policy"] == "compact"


def test_retail_on_three_partitions_with_a_restart_half_way(deployment, reader):
    baskets = datasets.fimi("retail")
    half = len(baskets) // 2
    deployment.create_input(3)
    deployment.send(baskets[:half])
    instance = deployment.serve(min_support="0.1%")

    def mined():
        return instance.metric("itemstream_transactions_total")

    instance.wait_for(lambda: mined() == half, "the first half", seconds=240)
    instance.stop()
    deployment.send(baskets[half:])
    instance.start()
    instance.wait_for(lambda: reader.manifests()[0].transactions == len(baskets), "the rest")

    (manifest,) = reader.manifests()
    rows = reader.itemsets(manifest)
    assert (manifest.frequent, manifest.maximal, manifest.complete) == (7589, 3452, True)
    assert (len(rows), sum(row.is_maximal for row in rows)) == (7589, 3452)
    assert mined() == len(baskets) - half
    assert "from the checkpoint" in instance.log
    assert "WARNING" not in instance.log.upper()
    instance.stop()


def test_it_waits_for_a_missing_broker_and_a_signal_ends_the_wait(deployment):
    instance = deployment.serve(bootstrap_servers=f"127.0.0.1:{free_port()}")
    instance.wait_for_log("Waiting for a broker")

    assert instance.get("/healthz")[0] == 200
    status, text = instance.get("/readyz")
    assert (status, "waiting for a broker" in text) == (503, True)
    instance.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a signal favour a thread")
def test_a_signal_stops_it_whichever_thread_receives_it(deployment):
    deployment.create_input(1)
    instance = deployment.serve().wait_until_ready()
    pid = instance.process.pid
    threads = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}

    os.kill(min(threads - {pid}), signal.SIGTERM)

    assert instance.wait_for_exit(40) == 0
    assert "Stopped." in instance.log


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can forbid another's core dump")
def test_a_native_crash_leaves_the_stacks_in_the_log(deployment):
    instance = deployment.serve(bootstrap_servers=f"127.0.0.1:{free_port()}")
    instance.wait_for_log("Waiting for a broker")
    resource.prlimit(instance.process.pid, resource.RLIMIT_CORE, (0, 0))

    instance.send_signal(signal.SIGSEGV)

    assert instance.wait_for_exit() == -signal.SIGSEGV
    assert "in wait_for_broker" in instance.log
