import gc
import json
import weakref

from itemstream.output.records import Window
from itemstream.output.store import NEWS_BYTES, Board
from tests.support.boards import Feed

YESTERDAY, TODAY = Window("daily", 0, 10), Window("daily", 10, 20)


def test_a_scope_stays_listed_when_it_moves_and_follows_its_new_owner():
    board = Board()
    feed = Feed(board, served_by="http://one")
    first, second = feed.add("x"), feed.add("x")
    board.note_manifest(first)
    assert board.manifests() == {"all": second}
    board.drop("all")
    board.note_manifest(first)
    assert (board.answers("all"), board.manifests()) == (None, {"all": second})
    third = second.model_copy(update={"snapshot_id": 3, "served_by": "http://other"})
    board.note_manifest(third)
    assert board.manifests() == {"all": third}


def test_yesterdays_final_snapshot_does_not_replace_todays():
    board, elsewhere = Board(), Board()
    feed = Feed(board)
    today, final = feed.add("x", TODAY), feed.add("y", YESTERDAY._replace(final=True))
    assert board.answers("all").report.manifest == today
    elsewhere.note_manifest(today)
    elsewhere.note_manifest(final)
    assert elsewhere.manifests() == {"all": today}


def test_a_new_window_starts_its_changes_afresh():
    board = Board()
    feed = Feed(board, min_count=1)
    feed.add("x", YESTERDAY)
    feed.add("y", TODAY)
    assert [(news.snapshot_id, news.reset) for news in board.answers("all").news] == [(2, True)]


def test_recent_changes_are_bounded_and_say_how_many_were_left_out():
    board = Board()
    feed = Feed(board, min_support=0.5)
    feed.add("a b c d e f g h i")
    manifest = feed.add("p q r s t u v w x * 3")
    newest = board.answers("all").news[0]
    assert len(newest.rows) + newest.left_out == manifest.changes == 1024
    assert len({(row["kind"], row["change"]) for row in map(json.loads, newest.rows)}) == 4

    feed = Feed(board, min_count=1)
    for number in range(150):
        feed.add([[number]])
    news = board.answers("all").news
    assert NEWS_BYTES / 2 < sum(len(row) for one in news for row in one.rows) <= NEWS_BYTES
    assert [one.snapshot_id for one in news] == list(range(150, 150 - len(news), -1))


def test_the_board_does_not_keep_a_snapshots_python_objects_alive():
    board = Board()
    feed = Feed(board, min_count=1)
    feed.add("x y")
    snapshot = feed.miner.snapshot()
    board.publish(board.answers("all").report, snapshot)
    reference = weakref.ref(snapshot)
    del snapshot
    gc.collect()
    assert reference() is None
    assert sum(board.answers("all").count_in_steps(["x", "y"])) == 1
