import gc
import json
import weakref

from itemstream.output.latest import RECENT_CHANGES_BYTES, LatestReports
from itemstream.output.manifest import Coverage
from tests.support.latest import Feed

YESTERDAY, TODAY = Coverage("daily", 0, 10), Coverage("daily", 10, 20)


def test_a_scope_stays_listed_when_it_moves_and_follows_its_new_owner():
    latest = LatestReports()
    feed = Feed(latest, served_by="http://one")
    first, second = feed.add("x"), feed.add("x")
    latest.note_manifest(first)
    assert latest.manifests() == {"all": second}
    latest.drop("all")
    latest.note_manifest(first)
    assert (latest.published("all"), latest.manifests()) == (None, {"all": second})
    third = second.model_copy(update={"snapshot_id": 3, "served_by": "http://other"})
    latest.note_manifest(third)
    assert latest.manifests() == {"all": third}


def test_yesterdays_final_snapshot_does_not_replace_todays():
    latest, elsewhere = LatestReports(), LatestReports()
    feed = Feed(latest)
    today, final = feed.add("x", TODAY), feed.add("y", YESTERDAY._replace(final=True))
    assert latest.published("all").report.manifest == today
    elsewhere.note_manifest(today)
    elsewhere.note_manifest(final)
    assert elsewhere.manifests() == {"all": today}


def test_a_new_window_starts_its_changes_afresh():
    latest = LatestReports()
    feed = Feed(latest, min_count=1)
    feed.add("x", YESTERDAY)
    feed.add("y", TODAY)
    assert [
        (recent_changes.snapshot_id, recent_changes.reset)
        for recent_changes in latest.published("all").recent_changes
    ] == [(2, True)]


def test_recent_changes_are_bounded_and_say_how_many_were_left_out():
    latest = LatestReports()
    feed = Feed(latest, min_support=0.5)
    feed.add("a b c d e f g h i")
    manifest = feed.add("p q r s t u v w x * 3")
    newest = latest.published("all").recent_changes[0]
    assert len(newest.rows) + newest.left_out == manifest.changes == 1024
    assert len({(row["kind"], row["change"]) for row in map(json.loads, newest.rows)}) == 4

    feed = Feed(latest, min_count=1)
    for number in range(150):
        feed.add([[number]])
    recent_changes = latest.published("all").recent_changes
    assert (
        RECENT_CHANGES_BYTES / 2
        < sum(len(row) for one in recent_changes for row in one.rows)
        <= RECENT_CHANGES_BYTES
    )
    assert [one.snapshot_id for one in recent_changes] == list(
        range(150, 150 - len(recent_changes), -1)
    )


def test_the_latest_reports_do_not_keep_a_snapshots_python_objects_alive():
    latest = LatestReports()
    feed = Feed(latest, min_count=1)
    feed.add("x y")
    snapshot = feed.miner.snapshot()
    latest.publish(latest.published("all").report, snapshot)
    reference = weakref.ref(snapshot)
    del snapshot
    gc.collect()
    assert reference() is None
    assert sum(latest.published("all").count_in_steps(["x", "y"])) == 1
