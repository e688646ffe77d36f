import random
from collections import defaultdict

import numpy as np
import pytest

from itemstream.log.entry import NO_TIME
from itemstream.log.watermarks import WatermarkTracker
from itemstream.settings.window import WindowSettings
from itemstream.views.windows import window_of
from tests.views.logs import (
    DAY,
    HOUR,
    MINUTE,
    MONDAY,
    TODAY,
    Intake,
    Pipeline,
    Record,
    at,
    events_of,
    feed,
)


def run_of(items, time, partition=0):
    return [Record(item, time=time, partition=partition) for item in items]


@pytest.mark.parametrize(
    ("window", "zone", "time", "start", "hours"),
    [
        ("daily", "Europe/London", "2024-03-31T12:00", "2024-03-31T00:00", 23),
        ("daily", "Europe/London", "2024-10-27T23:59", "2024-10-26T23:00", 25),
        ("daily", "America/Sao_Paulo", "2018-11-04T12:00", "2018-11-04T03:00", 23),  # No midnight.
        ("daily", "Asia/Kathmandu", "2024-01-01T18:15", "2024-01-01T18:15", 24),
        ("daily", "America/New_York", "1970-01-01T00:00", "1969-12-31T05:00", 24),
        ("weekly", "UTC", "2025-01-05T23:59", "2024-12-30T00:00", 168),  # Over the new year.
        ("weekly", "Europe/London", "2024-03-31T12:00", "2024-03-25T00:00", 167),
        ("monthly", "UTC", "2024-02-29T12:00", "2024-02-01T00:00", 29 * 24),
        ("monthly", "Europe/London", "2024-10-01T00:00", "2024-09-30T23:00", 31 * 24 + 1),
        ("hourly", "Europe/London", "2024-10-27T00:30", "2024-10-27T00:00", 1),
        ("hourly", "Europe/London", "2024-10-27T01:30", "2024-10-27T01:00", 1),
        ("hourly", "Asia/Kolkata", "2024-01-01T10:00", "2024-01-01T09:30", 1),
        ("hourly", "Australia/Lord_Howe", "2024-10-05T15:40", "2024-10-05T15:30", 0.5),
    ],
)
def test_windows_follow_the_local_clock(window, zone, time, start, hours):
    rules = window_of(WindowSettings(window=window, timezone=zone, grace="0"))
    start, end = at(start), at(start) + int(hours * HOUR)
    assert rules.period(at(time)) == (start, end)
    expiries = rules.expiries(np.array([end, end - 1, start, start - 1]))
    assert list(expiries) == [rules.period(end).end, end, end, start]


def test_a_day_closes_when_its_grace_is_over_and_later_records_revise_it():
    pipeline = Pipeline(window="daily", grace="1h")
    pipeline.send(run_of("a", MONDAY) + run_of("xyz", MONDAY + DAY + HOUR - 1))
    pipeline.send(run_of("b", MONDAY))
    assert (pipeline.finals, pipeline.held()) == ({}, "xyz")
    pipeline.send(run_of("xyz", MONDAY + DAY + HOUR) + run_of("c", MONDAY))
    assert pipeline.finals == {("all", MONDAY): "abc"}
    pipeline.send(run_of("de", MONDAY))
    assert (pipeline.finals, pipeline.late) == ({("all", MONDAY): "abcde"}, 0)
    assert [(one.revision, one.late) for one in pipeline.manifests if one.final] == [(1, 0), (2, 0)]


def test_a_record_older_than_all_that_is_kept_is_late_and_revises_nothing():
    pipeline = Pipeline(window="daily", keep_periods=1)
    for day in range(4):
        pipeline.send(run_of("abc", MONDAY + day * DAY + HOUR))
    pipeline.send()  # A day is let go once the final that is compared with it is out.
    closings = list(pipeline.closings)
    assert (pipeline.send(run_of("d", MONDAY + DAY)).late, pipeline.closings) == (1, closings)
    assert pipeline.send(run_of("d", MONDAY + 2 * DAY)).late == 0
    assert pipeline.finals["all", MONDAY + 2 * DAY] == "abcd"


def test_a_final_snapshot_comes_from_the_model_that_was_kept_current():
    pipeline = Pipeline(window="weekly")
    pipeline.send(run_of("abc", MONDAY))
    scope = pipeline.view.scopes["all"]
    held, week = scope.held, scope.bounds
    pipeline.send(run_of("xyz", MONDAY + 7 * DAY))
    pipeline.send(run_of("d", MONDAY))  # Within the grace, when the next week is the current one.
    Intake.send(pipeline, run_of("xyz", MONDAY + 8 * DAY))
    feed(pipeline.store, pipeline.log, pipeline.driver)
    [final] = scope.periods([week])
    assert final.held is held
    summary = held.miner.catch_up()
    assert (summary.stepped, summary.rescanned, summary.transactions) == (True, False, 4)


@pytest.mark.parametrize("window", ["hourly", "daily", "last:24h"])
@pytest.mark.parametrize("pause", [15, 3 * 86_400])
def test_results_do_not_depend_on_a_pause_in_old_data(window, pause):
    records = [
        Record("abcdefg"[n % 7], time=MONDAY + n * 24 * MINUTE, partition=n % 2) for n in range(180)
    ]
    steady, paused = Pipeline((0, 1), window=window), Pipeline((0, 1), window=window)
    steady.send(records)
    paused.send(records[:71])
    paused.stay_quiet(16)
    paused.now += pause * 1000
    paused.stay_quiet()
    for start in range(71, 180, 10):
        assert not paused.send(records[start : start + 10]).late
    for pipeline in steady, paused:
        pipeline.stay_quiet()
    assert (paused.finals, paused.held()) == (steady.finals, steady.held())
    if window == "last:24h":
        assert len(paused.held()) == 60
    else:  # The window that the pause fell in is closed once more, and no other.
        assert len(paused.closings) == len(steady.closings) + 1
        assert len("".join(paused.finals.values())) == 180


@pytest.mark.parametrize("after", ["", "f"])
def test_a_stray_date_of_today_does_not_make_old_data_live(after):
    pipeline = Pipeline(window="last:24h")
    pipeline.send(run_of("abcde", MONDAY) + run_of("z", TODAY) + run_of(after, MONDAY))
    pipeline.stay_quiet()
    pipeline.send(run_of("g", MONDAY + MINUTE))
    assert pipeline.held() == f"abcde{after}gz"


def test_a_sparse_live_stream_runs_out_also_after_old_data():
    pipeline = Pipeline(window="last:1h")
    pipeline.send(run_of("xyz", MONDAY))
    for item in "abc":
        pipeline.send(run_of(item, pipeline.now))
        pipeline.now += DAY
        pipeline.stay_quiet()
    assert pipeline.held() == ""


def test_an_outage_upstream_gives_a_corrected_final_while_the_day_is_kept():
    pipeline = Pipeline((0, 1), now=MONDAY + HOUR, window="daily")
    pipeline.send(run_of("abc", MONDAY) + run_of("abc", MONDAY, 1))
    for days in 1, 6.9, 7.1:
        pipeline.now += int(days * DAY)
        pipeline.stay_quiet()
        assert pipeline.send(run_of("d", MONDAY + MINUTE, 1)).late == 0
        pipeline.stay_quiet()
    assert pipeline.closings == [("all", MONDAY)] * 4
    assert pipeline.finals == {("all", MONDAY): "aabbccddd"}


@pytest.mark.parametrize("grace", [None, "1h", "59m", "0"])
def test_a_span_takes_what_lies_within_it_whatever_the_grace(grace):
    pipeline = Pipeline(window="last:24h", grace=grace)
    pipeline.send(run_of("xyz", MONDAY))
    records = run_of("a", MONDAY - DAY + 1) + run_of("b", MONDAY - DAY)
    assert pipeline.send(records + run_of("c", MONDAY - 2 * DAY)).late == 1
    last = pipeline.manifests[-1]
    assert (pipeline.held(), last.span_start) == ("axyz", MONDAY - DAY + 1)
    assert last.previous_transactions == 1


def shop_week(rng):
    """Orders on three partitions, with stragglers, and cancellations some time afterwards."""
    records, orders = [], defaultdict(list)
    for number in range(900):
        time, partition = MONDAY + number * 11 * MINUTE, number % 3
        if orders[partition] and rng.random() < 0.1:
            records.append(Record(None, rng.choice(orders[partition]), time, "all", partition))
        else:
            orders[partition].append(str(number))
            time -= DAY * (rng.random() < 0.05)
            records.append(Record(rng.sample("abcdef", 2), str(number), time, "all", partition))
    return records


def test_a_backlog_drained_one_partition_at_a_time_gives_the_live_results():
    records = shop_week(random.Random(3))
    live = Pipeline((0, 1, 2), now=MONDAY, window="daily")
    for start in range(0, len(records), 5):
        live.now = max(live.now, *(record.time for record in records[start : start + 5]))
        live.send(records[start : start + 5])
    live.now += DAY
    live.stay_quiet()

    backlog = Pipeline((0, 1, 2), window="daily")
    for partition in range(3):
        own = [record for record in records if record.partition == partition]
        for start in range(0, len(own), 50):
            backlog.send(own[start : start + 50], unread=range(partition, 3))
    backlog.stay_quiet()
    assert len(live.finals) >= 7
    assert {key: held for key, held in backlog.finals.items() if held} == live.finals
    assert backlog.late == live.late == 0


@pytest.mark.parametrize("window", ["daily", "last:24h"])
@pytest.mark.parametrize("stray", [at("2099-01-01T00:00"), MONDAY + 400 * DAY])
def test_one_record_far_in_the_future_does_not_empty_the_window(window, stray):
    pipeline = Pipeline(window=window)
    for records in run_of("abc", MONDAY), run_of("z", stray), run_of("d", MONDAY + MINUTE):
        pipeline.send(records)
    assert pipeline.held().replace("z", "") == "abcd"
    assert not pipeline.finals


def test_many_records_from_the_future_are_set_aside():
    pipeline = Pipeline(window="last:1h")
    applied = pipeline.send(run_of("zzzzz", TODAY + 2 * DAY))
    pipeline.send(run_of("abc", TODAY))
    assert (applied.late, pipeline.manifests[-1].late, pipeline.held()) == (5, 5, "abc")


def test_a_till_with_a_fast_clock_cannot_move_time_past_its_kafka_timestamps():
    tracker = WatermarkTracker(5, {0: None}, TODAY)
    events = events_of(run_of("abcde", MONDAY + 10 * HOUR))
    reached = tracker.observe(events, np.zeros(5, np.int64), np.full(5, MONDAY), TODAY)
    assert list(reached) == [NO_TIME] * 3 + [MONDAY] * 2


def test_a_quiet_stream_closes_its_day_by_the_wall_clock():
    pipeline = Pipeline((0, 1, 2), now=MONDAY + 20 * HOUR, window="daily")
    pipeline.send(run_of("a", pipeline.now))
    pipeline.stay_quiet()
    assert (pipeline.finals, pipeline.held()) == ({}, "a")
    pipeline.now = MONDAY + DAY + 15 * MINUTE
    pipeline.stay_quiet(6)
    assert (pipeline.finals, pipeline.held()) == ({("all", MONDAY): "a"}, "")
    assert pipeline.view.scopes["all"].bounds.start == MONDAY + DAY


def test_a_quiet_stream_lets_a_span_run_out():
    pipeline = Pipeline(window="last:1h")
    pipeline.send(run_of("a", TODAY - 2 * HOUR) + run_of("b", TODAY))
    pipeline.stay_quiet()
    assert pipeline.held() == "b"
    pipeline.now += HOUR
    pipeline.stay_quiet()
    assert pipeline.held() == ""


def test_old_data_can_be_loaded_into_a_service_that_was_waiting_and_after_a_pause():
    pipeline = Pipeline((0, 1), window="daily")
    pipeline.stay_quiet()
    pipeline.send(run_of("a", MONDAY) + run_of("xyz", MONDAY + 2 * DAY))
    pipeline.send(run_of("b", MONDAY, partition=1))
    pipeline.stay_quiet(60)
    pipeline.send(run_of("c", MONDAY + 3 * DAY))
    pipeline.stay_quiet()
    assert list(pipeline.finals.values()) == ["ab", "xyz", "c"]


def test_a_partition_that_was_idle_before_an_outage_is_waited_for_after_it():
    pipeline = Pipeline((0,), count=2, now=MONDAY, window="daily")
    other = Intake((1,), 2, pipeline.log, MONDAY)
    other.stay_quiet()
    pipeline.stay_quiet()
    pipeline.now = other.now = MONDAY + 3 * DAY
    pipeline.send(run_of("a", MONDAY + HOUR) + run_of("xyz", MONDAY + 2 * DAY))
    pipeline.stay_quiet(60)
    assert not pipeline.finals
    other.send(run_of("b", MONDAY + HOUR, 1) + run_of("xyz", MONDAY + 2 * DAY, 1))
    other.stay_quiet(60)
    pipeline.mine()
    assert pipeline.finals == {("all", MONDAY): "ab"}


def test_a_partition_with_unread_records_is_never_idle():
    pipeline = Pipeline((0, 1), window="daily")
    pipeline.send(run_of("a", MONDAY), unread=[1])
    for _ in range(30):
        pipeline.send(unread=[1])
    assert not pipeline.finals


def test_a_partition_of_filtered_records_is_idle_though_never_at_its_end():
    tracker = WatermarkTracker(5, {0: None}, 0)
    marks = [tracker.watermarks(n * 2000, 1, {0: n * 100}, {0: n * 100 + 5})[0] for n in range(6)]
    assert [mark.idle for mark in marks] == [False] * 4 + [True] * 2
    assert marks[-1].at == 8000


def test_an_added_partition_is_waited_for():
    pipeline = Pipeline((0,), window="daily")
    pipeline.send(run_of("abc", MONDAY))
    pipeline.count = 2
    pipeline.send(run_of("xyz", MONDAY + 2 * DAY))
    assert not pipeline.finals
    added = Intake((1,), 2, pipeline.log, pipeline.now)
    added.send(run_of("d", MONDAY, 1) + run_of("xyz", MONDAY + 2 * DAY, 1))
    pipeline.mine()
    assert pipeline.finals == {("all", MONDAY): "abcd"}


def test_an_input_topic_made_again_with_fewer_partitions_still_closes_windows():
    pipeline = Pipeline((0, 1), window="daily")
    pipeline.send(run_of("abc", MONDAY))
    Intake((0,), 1, pipeline.log).send(run_of("xyz", MONDAY + 2 * DAY))
    pipeline.mine()
    assert pipeline.finals == {("all", MONDAY): "abc"}


def test_a_new_owner_judges_a_partition_as_the_old_one_would_have():
    rng = random.Random(5)
    records = [Record("a", time=MONDAY + n * HOUR + rng.randrange(DAY)) for n in range(40)]
    steady = Intake()
    steady.send(records)
    log, state = [], None
    for record in records:
        owner = Intake(log=log, states={0: state})
        owner.send([record])
        state = owner.tracker.state(0)
    assert [entry.events.watermarks[0] for _, entry in log] == list(
        steady.log[0][1].events.watermarks
    )


def test_a_new_owner_without_its_state_neither_reopens_a_day_nor_keeps_one_open():
    pipeline = Pipeline(window="daily")
    pipeline.send(run_of("a", MONDAY) + run_of("xyz", MONDAY + 2 * DAY))
    pipeline.tracker = WatermarkTracker(5, {0: None}, pipeline.now)
    pipeline.send(run_of("b", MONDAY))
    assert (pipeline.finals, pipeline.held()) == ({("all", MONDAY): "ab"}, "xyz")
    pipeline.stay_quiet()
    assert list(pipeline.finals.values()) == ["ab", "xyz"]
