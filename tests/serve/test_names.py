"""Names and levels on the real broker, with a product table that changes under the service."""

import random
import re
import shutil

import pytest
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.ledger.store import Ledger
from itemstream.tools.reader import Reader, newest
from tests.views.logs import DAY, HOUR, MONDAY

AISLES = dict(zip("abcdef", "XXYYZZ", strict=True))
MOVED = AISLES | {"a": "Z", "g": "W"}
LEVEL = {"level": "aisle"}


def sales(count, start=MONDAY):
    chance = random.Random(start)
    return [
        {"store": f"s{n % 2}", "at": start + n * HOUR, "items": chance.sample("abcdefg", 2)}
        for n in range(count)
    ]


def at_level(records, aisles):
    return [{aisles[item] for item in record["items"] if item in aisles} for record in records]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr("itemstream.serve.catalog.LOOK_SECONDS", 0.05)

    def write(aisles=AISLES, name="products.csv", **names):
        rows = (f"{code},{names.get(code, code * 3)},{aisle}\n" for code, aisle in aisles.items())
        (tmp_path / name).write_text("sku,name,aisle\n" + "".join(rows))
        return tmp_path / name

    return write


def next_after(service, manifest):
    def newer():
        found = service.latest.published(manifest.scope, manifest.view).report.manifest
        assert service.health.working()
        return found.snapshot_id > manifest.snapshot_id and found

    found = service.wait_for(newer, "another snapshot")
    return service.snapshot(found.transactions, manifest.scope, manifest.view)


def test_a_rename_is_published_where_it_shows_and_nothing_is_mined_again(
    deployment, start, reader, write, caplog
):
    deployment.create_input(1)
    deployment.send([{"store": "north", "items": ["a", "b"]}, {"store": "south", "items": ["c"]}])
    service = start(
        catalog=write(), views={"aisles": LEVEL}, scope_path="store", log_partitions=1, min_count=1
    ).wait_until_ready()
    north, south = service.snapshot(1, "north"), service.snapshot(1, "south")
    aisles = service.snapshot(1, "north", "aisles")
    write(a="Apples", f="Figs")

    renamed = next_after(service, north)
    assert {row.label for row in reader.itemsets(renamed)} == {"Apples", "bbb", "Apples, bbb"}
    assert (renamed.digest, renamed.changes, renamed.changes_reset) == (north.digest, 0, False)
    assert service.latest.published("south").report.names["f"] == "Figs"
    service.stop()
    assert (service.latest.manifests()["south"], service.latest.manifests("aisles")["north"]) == (
        south,
        aisles,
    )
    assert "mined again" not in caplog.text


def test_changed_categories_are_mined_again_and_so_are_those_that_come_back(
    deployment, start, check, write
):
    records = sales(100)
    deployment.create_input(1)
    deployment.send(records)
    views = {"aisles": LEVEL | {"by_scope": False}, "days": LEVEL | {"window": "daily"}}
    scoped = {"scope_path": "store", "log_partitions": 2, "time_path": "at", "idle_seconds": 0.5}
    settings = {"catalog": write(), "views": views, "min_count": 1, **scoped}
    first = start(**settings)
    with Reader(deployment.settings, "days") as days:

        def check_days(service, aisles, revision):
            def finals():
                found = [one for one in days.manifests() if one.final and one.scope == "s0"]
                return [one.revision for one in found] == [revision] * 5 and found

            for final in service.wait_for(finals, f"five days in revision {revision}"):
                day = [r for r in records[::2] if 0 <= r["at"] - final.window_start < DAY]
                check(final, at_level(day, aisles), count=1)

        check_days(first, AISLES, 1)
        first.snapshot(100, view="aisles")
        first.stop()  # This leaves checkpoints and trims, which the table that comes back finds.
        service = start(**settings).wait_until_ready()
        shown, main = service.snapshot(100, view="aisles"), service.snapshot(50, "s0")
        check(shown, at_level(records, AISLES), count=1)
        digests = [shown.view_digest]
        for revision, aisles in enumerate([MOVED, AISLES], 2):
            old = service.latest.published("all", "aisles")
            write(aisles, g="g")
            shown = next_after(service, shown)
            check(shown, at_level(records, aisles), count=1)
            assert (shown.level, shown.unlisted_items) == ("aisle", int("g" not in aisles))
            assert shown.changes_reset
            assert sum(old.count_in_steps([])) == 100
            digests.append(shown.view_digest)
            check_days(service, aisles, revision)

    assert digests[0] == digests[2] != digests[1]
    assert service.snapshot(50, "s0") == main
    snapshots = deployment.rows(f"{deployment.names.itemsets}.aisles.snapshots")
    assert {one["transactions"] for one in snapshots if one["view_digest"] == digests[1]} == {100}

    verified = deployment.run("verify", view="days", catalog=settings["catalog"])
    assert (verified.returncode, verified.stdout.count("final from")) == (0, 10), verified.stderr
    other = deployment.run("verify", view="aisles", catalog=write(MOVED, "other.csv"))
    assert (other.returncode, "is not the catalog that was mined" in other.stderr) == (1, True)
    assert "with --catalog" in deployment.run("verify", view="aisles").stderr


def test_a_window_whose_log_was_trimmed_comes_back_whole_and_is_trimmed_again(
    deployment, start, check, write
):
    def log_start():
        where = TopicPartition(deployment.names.log, 0)
        return first_offsets(deployment.admin, [where])[where]

    deployment.create_input(1)
    deployment.send(records := sales(300))
    quick = {"batch_size": 20, "checkpoint_seconds": 0.2, "min_count": 1}
    service = start(catalog=write(), window="last:50", **LEVEL, **quick).wait_until_ready()
    service.wait_for(lambda: service.metric("transactions_total") == 300, "all to be mined")
    trimmed_to = service.wait_for(log_start, "a trim")
    before = service.snapshot(50)
    write(MOVED)
    service.wait_for(
        lambda: service.latest.manifests()["all"].view_digest != before.view_digest, "the change"
    )
    after = service.snapshot(50)
    check(after, at_level(records[-50:], MOVED), count=1)
    assert after.counts_from is None

    trimmed_to = log_start()
    deployment.send(sales(300, MONDAY + 30 * DAY))
    service.wait_for(lambda: log_start() > trimmed_to, "a trim with the new categories")
    service.wait_for(lambda: service.metric("transactions_total") == 600, "each to count once")


def test_two_instances_may_get_the_new_table_at_different_times(
    deployment, start, check, reader, write, tmp_path
):
    records = [record | {"store": f"s{n % 6}"} for n, record in enumerate(sales(120))]
    deployment.create_input(1)
    deployment.send(records)
    settings = {"scope_path": "store", "log_partitions": 2, "min_count": 1, **LEVEL}
    one = start(catalog=write(), **settings).wait_until_ready()
    other = start(catalog=write(name="other.csv"), state_dir=tmp_path / "other", **settings)

    def own(service):
        found = filter(None, (service.latest.published(f"s{n}") for n in range(6)))
        return [each.report.manifest for each in found if each.report.manifest.transactions == 20]

    one.wait_for(lambda: own(other) and own(one) and len(own(one) + own(other)) == 6, "a split")
    behind = {manifest.scope for manifest in own(other)}

    def check_stores(old):
        def shown():
            found = newest(reader.manifests())
            return {m.scope for m in found if m.unlisted_items} == old and found

        manifests = one.wait_for(shown, "the new categories")
        assert len(manifests) == 6
        for manifest in manifests:
            store = [record for record in records if record["store"] == manifest.scope]
            check(manifest, at_level(store, AISLES if manifest.scope in old else MOVED), count=1)

    write(MOVED)
    check_stores(behind)
    shutil.copy(tmp_path / "products.csv", tmp_path / "other.csv")
    check_stores(set())


def test_a_table_that_was_cut_short_waits_for_a_word_also_across_a_restart(
    deployment, start, check, write, caplog
):
    aisles = {f"p{number}": f"A{number % 3}" for number in range(100)}
    short = dict(list(aisles.items())[:95])  # It lacks few products, but they sell well.
    records = [{"items": [f"p{number % 100}", f"p{95 + number % 5}"]} for number in range(200)]
    deployment.create_input(1)
    deployment.send(records)
    service = start(catalog=(path := write(aisles)), min_count=1, **LEVEL)
    whole = service.snapshot(200)

    write(short)
    service.wait_for(lambda: service.metric("catalog_stale") == 1, "the refusal")
    ledger = Ledger(deployment.settings, deployment.admin)
    service.wait_for(
        lambda: ledger.coverage(ledger.read().generation).refused, "the refusal on record"
    )
    assert service.snapshot(200) == whole
    service.stop()

    refusal = start(catalog=path, min_count=1, **LEVEL).refusal()
    [digest] = re.findall(r"--accept-catalog (\w+)", refusal)
    assert f"--accept-catalog {digest}" in caplog.text
    assert "--accept-catalog" in start(catalog=path, accept_catalog="other", **LEVEL).refusal()
    for accepted in digest, None:
        service = start(catalog=path, min_count=1, accept_catalog=accepted, **LEVEL)
        check(service.snapshot(200), at_level(records, short), count=1)
        service.stop()


def test_an_instance_with_another_table_says_so_and_follows_one_that_was_accepted(
    deployment, tmp_path
):
    rows = [f"p{number},A{number % 3}\n" for number in range(100)]
    paths = tmp_path / "one.csv", tmp_path / "other.csv"
    for path, count in zip(paths, (100, 60), strict=True):
        path.write_text("sku,aisle\n" + "".join(rows[:count]))
    deployment.create_input(1)
    one = deployment.serve(catalog=paths[0], **LEVEL).wait_until_ready()
    other = deployment.serve(catalog=paths[1], **LEVEL)
    assert other.wait_for_exit() == 1
    assert one.metric("itemstream_catalog_differs") == 0

    other.start(accept_catalog=re.search(r"--accept-catalog (\w+)", other.log)[1])
    one.wait_for_log("Another instance has taken the catalog")
    one.wait_for(lambda: one.metric("itemstream_catalog_differs") == 1, "the metric")
    shutil.copy(paths[1], paths[0])
    one.wait_for(lambda: one.metric("itemstream_catalog_differs") == 0, "the same table")
    assert one.metric("itemstream_catalog_stale") == other.metric("itemstream_catalog_differs") == 0
