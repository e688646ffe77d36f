"""show, verify and reset, as processes against the real service."""

import contextlib
import json
import os
import pty
import signal
import subprocess

import pytest
from kafka import TopicPartition

from itemstream.client.connection import new_producer
from itemstream.client.topics import describe_topic
from itemstream.errors import ItemstreamError
from itemstream.ledger.store import Ledger
from itemstream.tools.reader import Reader, RecordsGoneError
from tests.support.deployment import Deployment
from tests.support.exactness import Witness
from tests.support.service import ITEMSTREAM, as_flags, environment, hear_ctrl_c
from tests.support.waiting import eventually

ORDERS = [
    *[{"store": "café", "items": ["tea", "jam"]}] * 3,
    {"store": "café", "items": ["tea"]},
    *[{"store": "kiosk", "items": ["gum"]}] * 2,
]


def counts(deployment):
    return {one.scope: one.transactions for one in Witness(deployment).manifests()}


def serve_orders(deployment, **flags):
    deployment.create_input()
    deployment.send(ORDERS)
    instance = deployment.serve(scope_path="store", min_count=2, log_partitions=2, **flags)
    instance.wait_for(lambda: counts(deployment) == {"café": 4, "kiosk": 2}, "both scopes")
    return instance


def spawn(deployment, command, *flags, **streams):
    arguments = [*ITEMSTREAM, command, *flags, *as_flags(deployment.kafka)]
    return subprocess.Popen(arguments, env=environment(), preexec_fn=hear_ctrl_c, **streams)


@pytest.fixture(scope="module")
def mined(broker, tmp_path_factory):
    """Two scopes' results. A test may add to their topics, but leaves café's newest as it is."""
    with Deployment(broker, tmp_path_factory.mktemp("mined")) as deployment:
        serve_orders(deployment).stop()
        yield deployment


def newest_of(deployment, scope):
    return next(one for one in Witness(deployment).manifests() if one.scope == scope)


def test_show_prints_a_manifest_and_its_rows_as_the_topics_hold_them(mined):
    manifest = newest_of(mined, "café")
    held = [
        row
        for topic in (mined.names.snapshots, mined.names.itemsets, mined.names.rules)
        for row in mined.rows(topic)
        if (row["scope"], row["snapshot_id"]) == ("café", manifest.snapshot_id)
    ]
    assert [row["type"] for row in held] == ["snapshot", *["itemset"] * 3, *["rule"] * 2]

    # Neither rows with no manifest nor a manifest that is not committed make a newer snapshot.
    where = {"key": manifest.key.encode(), "partition": manifest.log_partition}
    stray = held[1] | {"snapshot_id": 999}
    mined.producer.send(mined.names.itemsets, json.dumps(stray).encode(), **where).get(30)
    with new_producer(mined.settings, transactional_id=mined.names.input) as writer:
        writer.init_transactions()
        writer.begin_transaction()
        early = manifest.model_copy(update={"snapshot_id": 999}).model_dump_json().encode()
        writer.send(mined.names.snapshots, early, **where).get(30)
        shown = mined.run("show", scope="cafe\N{COMBINING ACUTE ACCENT}", format="jsonl")
        writer.abort_transaction()
    assert [json.loads(line) for line in shown.stdout.splitlines()] == held


def test_show_covers_every_scope_and_names_them_when_one_is_misspelt(mined):
    table = mined.run("show").stdout
    assert all(word in table for word in ("café", "jam", "kiosk", "gum"))
    misspelt = mined.run("show", scope="cafe")
    assert (misspelt.returncode, misspelt.stdout) == (1, "")
    assert "'café'" in misspelt.stderr


def test_verify_exits_1_on_a_wrong_count(mined):
    right = mined.run("verify")
    assert right.returncode == 0
    assert "'café' matches the log: 4 transactions, 3 itemsets, 2 rules" in right.stdout

    manifest = newest_of(mined, "kiosk")
    with Reader(mined.settings) as reader:
        (row,) = reader.itemsets(manifest)

    def publish(topic, record):
        value = record.model_dump_json().encode()
        return mined.producer.send(topic, value, b"kiosk", None, manifest.log_partition).get(30)

    offset = publish(mined.names.itemsets, row.model_copy(update={"count": 3})).offset
    moved = manifest.location("itemsets")._replace(first_offset=offset, last_offset=offset)
    publish(mined.names.snapshots, manifest.located("itemsets", moved))
    wrong = mined.run("verify")
    assert wrong.returncode == 1
    assert "['gum'] has the count 3, and the log gives 2" in wrong.stdout
    assert "'café' matches" in wrong.stdout


def test_rows_that_are_gone_or_too_few_are_never_given_as_a_snapshot(mined):
    manifest = newest_of(mined, "café")
    expired = mined.names.input + "-expired"
    mined.create_topic(expired)
    mined.producer.send(expired, b"{}").get(30)
    mined.admin.delete_records({TopicPartition(expired, 0): 1})
    gone = manifest.location("itemsets")._replace(topic=expired, partition=0, first_offset=0)
    with Reader(mined.settings) as reader:
        with pytest.raises(RecordsGoneError, match="no longer holds offset 0"):
            reader.itemsets(manifest.located("itemsets", gone))
        with pytest.raises(ItemstreamError, match="counts 4 itemsets, but 3 lie"):
            reader.itemsets(manifest.model_copy(update={"rows": 4}))


def test_with_no_snapshot_show_says_so_and_creates_no_topic(deployment):
    done = deployment.run("show")
    assert done.returncode == 1
    assert f"There is no snapshot in {deployment.names.snapshots}" in done.stderr
    assert describe_topic(deployment.admin, deployment.names.snapshots) is None


def test_reset_leaves_another_programs_topic_alone(deployment):
    assert deployment.run("reset", yes=True).returncode == 0
    deployment.create_topic(deployment.names.log)
    done = deployment.run("reset", yes=True)
    assert done.returncode == 1
    assert "Nothing shows that itemstream made" in done.stderr
    assert describe_topic(deployment.admin, deployment.names.log)


def test_reset_needs_a_stop_and_then_a_follower_sees_the_new_landmark(deployment, request):
    followed = deployment.folder / "followed.jsonl"
    with followed.open("w") as output:
        follower = spawn(deployment, "show", "--follow", "--format=jsonl", stdout=output)
    request.addfinalizer(follower.kill)

    def last_followed():
        rows = map(json.loads, followed.read_text().split("\n")[:-1])
        return {row["scope"]: row["transactions"] for row in rows if row["type"] == "snapshot"}

    # The commands are not told of this group id, and must find the instance even so.
    instance = serve_orders(deployment, group_id=f"{deployment.names.input}-group")
    eventually(lambda: last_followed().get("kiosk") == 2, "the follower to start")
    deployment.send(ORDERS[-1:])
    eventually(lambda: last_followed().get("kiosk") == 3, "the follower to follow")
    refused = deployment.run("reset", yes=True, wait_seconds=0)
    assert refused.returncode == 1
    assert "still running" in refused.stderr
    instance.stop()

    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"\n")
        assert spawn(deployment, "reset", stdin=stdin).wait(120) == 1
    unasked = deployment.run("reset")
    assert (unasked.returncode, "Add --yes" in unasked.stderr) == (2, True)
    assert counts(deployment) == {"café": 4, "kiosk": 3}
    highest = max(one.snapshot_id for one in Witness(deployment).manifests())

    Ledger(deployment.settings, deployment.admin).end_generation(0)  # As a reset cut short would.
    assert "a reset was cut short" in deployment.run("verify").stderr
    assert deployment.run("reset", yes=True).returncode == 0
    assert counts(deployment) == {}
    instance.start(scope_path=None, log_partitions=None)  # Refused, but for the reset.
    eventually(lambda: last_followed().get("all") == 7, "the follower to see the new landmark")
    (manifest,) = Witness(deployment).manifests()
    assert manifest.snapshot_id > highest
    follower.send_signal(signal.SIGINT)
    assert follower.wait(60) == 128 + signal.SIGINT


def test_a_follower_goes_on_when_the_topic_is_made_again_under_it(mined, deployment, monkeypatch):
    monkeypatch.setattr("itemstream.tools.reader._TOPIC_CHECK_SECONDS", 60)  # A fetch finds out.
    topic, manifest = deployment.names.snapshots, newest_of(mined, "café")

    def publish(snapshot_id):
        value = manifest.model_copy(update={"snapshot_id": snapshot_id}).model_dump_json()
        with contextlib.closing(new_producer(deployment.settings)) as producer:
            producer.send(topic, value.encode(), b"key", partition=0).get(60)

    deployment.create_topic(topic)
    publish(1)
    with Reader(deployment.settings) as reader, contextlib.closing(reader.follow()) as followed:
        assert next(followed).snapshot_id == 1
        publish(2)
        assert next(followed).snapshot_id == 2
        deployment.delete_topic(topic)
        deployment.create_topic(topic)
        publish(3)
        assert next(followed).snapshot_id == 3


def test_an_instance_that_was_frozen_through_a_reset_brings_nothing_back(deployment):
    frozen = serve_orders(deployment)
    frozen.send_signal(signal.SIGSTOP)
    deployment.send(ORDERS)
    assert deployment.run("reset", yes=True, wait_seconds=60).returncode == 0
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait_for_exit() == 1
    assert "Traceback" not in frozen.log
    assert describe_topic(deployment.admin, deployment.names.log) is None
    assert counts(deployment) == {}


def test_closed_days_are_shown_and_the_open_one_is_verified(deployment):
    deployment.create_input(partitions=1)
    day = 86_400_000
    for number, baskets in (20_000, [["tea", "jam"]] * 3), (20_001, [["gum"]] * 4):
        deployment.send(baskets, timestamp_ms=number * day + day // 2)
    deployment.send([["late"]], timestamp_ms=20_000 * day)
    # The input never counts as idle, so the second day stays open.
    instance = deployment.serve(window="daily", idle_seconds=3600, min_count=2)

    def days():
        with Reader(deployment.settings) as reader:
            return {(one.final, one.transactions) for one in reader.manifests()}

    instance.wait_for(lambda: days() == {(True, 4), (False, 4)}, "a closed and an open day")
    instance.stop()
    final = deployment.run("show", final=True, format="csv").stdout
    assert "jam" in final
    assert "gum" not in final
    verified = deployment.run("verify")
    assert (verified.returncode, verified.stderr) == (0, "")
    assert "4 transactions, 1 itemset" in verified.stdout
    assert "4 transactions, 3 itemsets" in verified.stdout
