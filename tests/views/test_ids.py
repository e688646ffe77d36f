from itertools import permutations

import pytest

from itemstream.store.store import Store
from tests.views.logs import DAY, HOUR, MONDAY, Intake, Pipeline, Record, line


def test_a_repeat_changes_nothing_whatever_the_order_of_its_items():
    pipeline = Pipeline()
    pipeline.send([Record("ab", "1")])
    applied = pipeline.send([Record("bab", "1")])
    assert (applied.added, applied.changed) == (0, {})
    assert pipeline.held() == "ab"


def test_the_newest_record_for_an_id_is_the_truth():
    pipeline = Pipeline()
    pipeline.send([Record("ab", "1"), Record("c", "2"), Record("ad", "1")])
    assert pipeline.held() == "acd"
    pipeline.send([Record(None, "2"), Record(None, "never seen")])
    assert pipeline.held() == "ad"
    pipeline.send([Record("c", "2"), Record("ab", "1")])
    assert pipeline.held() == "abc"


def test_an_empty_basket_with_an_id_is_a_transaction_and_can_be_retracted():
    pipeline = Pipeline()
    pipeline.send([Record("", "1"), Record("", "1"), Record("", "2"), Record(None, "2")])
    assert pipeline.view.scopes["all"].held.miner.transactions == 1


def test_ids_belong_to_a_scope_and_a_tombstone_reaches_every_scope():
    pipeline = Pipeline()
    pipeline.send([Record(item, item_id, scope=s) for s in "xyz" for item, item_id in ("a1", "b2")])
    pipeline.send([Record(None, "2", scope="x"), Record(None, "2", scope="unheard of")])
    pipeline.send([Record(None, "1", scope=None), Record("c", "1", scope="z")])
    assert [pipeline.held(scope) for scope in pipeline.view.scopes] == ["", "b", "bc"]


def test_in_the_last_few_a_repeat_keeps_its_place_and_an_edit_is_the_newest():
    pipeline = Pipeline(window="last:3")
    pipeline.send([Record(item, item) for item in "abcad"])
    assert pipeline.held() == "bcd"
    pipeline.send([Record("x", "b"), Record("e", "e")])
    assert pipeline.held() == "dex"
    pipeline.send([Record(None, "e"), Record("a", "a")])
    assert pipeline.held() == "cdx"


@pytest.mark.parametrize(
    ("has_time_path", "monday", "tuesday"), [(True, "a", "xzzz"), (False, "ax", "zzz")]
)
def test_an_id_is_remembered_after_its_day_has_closed(has_time_path, monday, tuesday):
    """A repeat never moves a basket. An edit does only if it gives a time of its own."""
    pipeline = Pipeline(window="daily", grace="1h", has_time_path=has_time_path)
    midnight = MONDAY + DAY
    pipeline.send([Record(item, item, midnight - 1) for item in "abc"])
    pipeline.send([Record("a", "a", midnight), Record("x", "b", midnight)])
    pipeline.send([Record("z", str(n), midnight + HOUR) for n in range(3)])
    pipeline.send([Record("a", "a", midnight + HOUR), Record(None, "c", midnight + HOUR)])
    assert (pipeline.finals, pipeline.held()) == ({("all", MONDAY): monday}, tuesday)


@pytest.mark.parametrize(("newer", "held"), [("b", "bxyz"), ("a", "axyz"), (None, "xyz")])
def test_a_span_never_holds_an_older_version_while_another_partition_keeps_the_clock_back(
    newer, held
):
    pipeline = Pipeline((0, 1), window="last:1h")
    later = MONDAY + 2 * HOUR
    pipeline.send([Record("a", "order", MONDAY)], unread=[1])
    pipeline.send([Record(item, item, later) for item in "xyz"], unread=[1])
    assert pipeline.held() == "axyz"
    pipeline.send([Record(newer, "order", later)], unread=[1])
    assert pipeline.held() == held
    pipeline.send([Record("", f"other {n}", later, partition=1) for n in range(3)])
    assert (pipeline.view.time.watermark, pipeline.held()) == (later, held.replace("a", ""))


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("scope", ["x", None])
@pytest.mark.parametrize(("last", "held"), [(None, "z"), ("c", "cz"), ("a", "az")])
def test_across_partitions_kafkas_timestamps_order_an_ids_records(together, scope, last, held):
    history = ["a", "b" if last is None else None, last]
    records = [
        Record(items, "7", scope="x" if items else scope, partition=n, sent=100 + n)
        for n, items in enumerate(history)
    ]
    for order in permutations(records):
        pipeline = Pipeline((0, 1, 2))
        for batch in [order] if together else zip(order):
            pipeline.send(batch)
        pipeline.send([Record("z", "8", scope="x")])
        assert pipeline.held("x") == held


@pytest.mark.parametrize(("earlier_by", "held"), [(100, "b"), (HOUR, "b"), (HOUR + 1, "a")])
def test_within_a_partition_the_offset_decides_unless_old_history_is_loaded(earlier_by, held):
    pipeline = Pipeline()
    pipeline.send([Record("a", "7", sent=MONDAY), Record("b", "7", sent=MONDAY - earlier_by)])
    assert pipeline.held() == held


@pytest.mark.parametrize("order", [1, -1])
def test_across_partitions_a_retraction_wins_a_tie(order):
    for partitions in (0, 1), (1, 0):
        pipeline, pairs = Pipeline((0, 1)), zip(["a", None], partitions, strict=True)
        records = [Record(items, "7", partition=number, sent=MONDAY) for items, number in pairs]
        pipeline.send([*records[::order], Record("z", "8")])
        assert pipeline.held() == "z"


def test_the_highest_version_wins_whenever_it_arrives():
    versions = [
        Record("a", "7", version=1),
        Record(None, "7", version=2),
        Record("c", "7", version=3),
    ]
    for count, held in (2, "z"), (3, "cz"):
        for order in permutations(versions[:count] * 2):
            pipeline = Pipeline()
            pipeline.send([*order, Record("z", "8", version=0)])
            assert pipeline.held() == held


def test_a_tombstone_outranks_the_version_that_it_took_out_but_no_later_one():
    pipeline = Pipeline()
    pipeline.send([Record("a", "7", version=10)])
    pipeline.send([Record(None, "7", scope=None)])
    pipeline.send([Record("a", "7", version=10), Record("b", "7", version=5)])
    assert pipeline.held() == ""
    pipeline.send([Record("c", "7", version=20)])
    assert pipeline.held() == "c"


def test_counted_together_scopes_still_have_ids_of_their_own():
    pipeline = Pipeline(by_scope=False)
    pipeline.send([Record(item, "7", scope=item) for item in "xyz"] + [Record("a", "8", scope="x")])
    pipeline.send([Record(None, "7", scope="y")])
    assert (list(pipeline.view.scopes), pipeline.held()) == (["all"], "axz")
    pipeline.send([Record(None, "7", scope=None)])
    assert pipeline.held() == "a"


def test_an_edit_of_an_excluded_item_alone_is_still_an_edit():
    pipeline = Pipeline(window="last:1", exclude=("B",), fold_case=True)
    pipeline.send([Record("ab", "1"), Record("c", "2")])
    assert (pipeline.send([Record("aA", "1")]).added, pipeline.held()) == (1, "a")


@pytest.mark.parametrize(
    "records",
    [
        [Record(items, name) for items, name in zip(["a", None] * 3, "111123", strict=True)],
        [line("1", "a"), line("2", None), line("3", "b")] + [line(name, None) for name in "1133"],
        [line("1", "a", id="7"), line("", None, id="7"), line("2", "b", id="8")]
        + [line(name, None, id="") for name in "223"],
    ],
    ids=["ids", "orders", "lines and orders"],
)
def test_the_retractions_that_took_something_out_are_counted_however_they_are_batched(records):
    for batches in [records], zip(records):
        intake, store, retracted = Intake(), Store(), 0
        for batch in batches:
            intake.send(batch)
            retracted += sum(changes.retracted for changes in store.apply(intake.log))
        assert retracted == 2
