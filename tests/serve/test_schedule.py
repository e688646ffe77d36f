import math
from itertools import pairwise

from itemstream.serve.miner.schedule import Schedule


def rounds_of_a_steady_stream(snapshot_seconds, publishing_seconds, length=600):
    """Give each round's start and end, and when the oldest record in it was sent."""
    schedule, now, rounds, oldest = Schedule(snapshot_seconds, 0.5), 0.0, [], 0.0
    while now < length:
        now += 0.05
        schedule.note_change(now, now, 10)
        if now >= schedule.due_at:
            rounds.append((now, now + publishing_seconds, oldest))
            oldest = now - 0.5  # Intake was still holding those.
            schedule.note_round(now, now := now + publishing_seconds)
    return rounds


def test_nothing_is_due_until_something_changes():
    schedule = Schedule(10, 0.5)
    assert schedule.due_at == math.inf
    schedule.note_change(5, 5, 1)
    assert 10 < schedule.due_at < 14.5
    schedule.note_round(14, 14.1)
    assert schedule.due_at == math.inf


def test_every_record_shows_in_time_and_rounds_are_not_much_more_frequent_than_that():
    rounds = rounds_of_a_steady_stream(10, publishing_seconds=0.6)
    assert max(ended - oldest for _, ended, oldest in rounds) <= 10
    assert len(rounds) <= 600 / 7.5


def test_slow_publishing_takes_at_most_a_quarter_of_a_busy_streams_time():
    rounds = rounds_of_a_steady_stream(1, publishing_seconds=6)
    assert {round(later[0] - one[0]) for one, later in pairwise(rounds[1:])} == {4 * 6}


def test_one_slow_round_does_not_hold_up_the_next():
    schedule = Schedule(1, 0.25)
    schedule.note_round(0, 0.5)
    schedule.note_change(0.5, 0.5, 10)
    assert schedule.due_at < 1


def test_a_stream_that_goes_quiet_does_not_wait_out_the_stretched_interval():
    schedule = Schedule(10, 0.5)
    schedule.note_round(0, 20)
    schedule.note_change(21, 21, 1)
    assert schedule.due_at <= 21 + 10


def test_a_backlog_is_published_soon_after_it_ends():
    schedule = Schedule(60, 0.5)
    schedule.note_change(0, 1, 50_000)
    assert schedule.due_at < 3

    schedule.note_round(1, 2)  # Its last few records come after a round.
    schedule.note_change(2, 2.1, 10)
    assert schedule.due_at < 4
