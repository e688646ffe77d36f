import math
from itertools import pairwise

from itemstream.serve.miner.schedule import ROUND_SECONDS, Schedule


def rounds_of_a_steady_stream(snapshot_seconds, costs, is_behind=False, length=600):
    """Give, for each scope's rounds, the start and end and when the oldest record was sent."""
    schedule, now = Schedule(snapshot_seconds, 0.5), 0.0
    rounds, oldest = {scope: [] for scope in costs}, dict.fromkeys(costs, 0.0)
    while now < length:
        now += 0.05
        schedule.note_change(costs, now, now, 10)
        for scopes in schedule.due(now) if now >= schedule.due_at else ():
            began, taken = now, {}
            for scope in scopes:
                if now - began < ROUND_SECONDS:
                    taken[scope] = costs[scope]
                    now += costs[scope]
            for scope in taken:
                rounds[scope].append((began, now, oldest[scope]))
                oldest[scope] = began - 0.5  # Intake was still holding those.
            schedule.note_round(taken, began, now, is_behind=is_behind)
    return rounds


def longest_wait(rounds):
    return max(ended - oldest for _, ended, oldest in rounds)


def test_nothing_is_due_until_something_changes():
    schedule = Schedule(10, 0.5)
    assert schedule.due_at == math.inf
    schedule.note_change("a", 5, 5, 1)
    assert 10 < schedule.due_at < 14.5
    schedule.note_round({"a": 0.1}, 14, 14.1, is_behind=False)
    assert schedule.due_at == math.inf


def test_every_record_shows_in_time_and_rounds_are_not_much_more_frequent_than_that():
    rounds = rounds_of_a_steady_stream(10, {"a": 0.6})["a"]
    assert longest_wait(rounds) <= 10
    assert len(rounds) <= 600 / 7.5


def test_slow_publishing_takes_at_most_a_quarter_of_the_time_during_a_backlog():
    rounds = rounds_of_a_steady_stream(1, {"a": 6}, is_behind=True)["a"]
    assert {round(later[0] - one[0]) for one, later in pairwise(rounds[1:])} == {4 * 6}


def test_one_slow_round_does_not_hold_up_the_next():
    schedule = Schedule(1, 0.25)
    schedule.note_round({"a": 0.5}, 0, 0.5, is_behind=True)
    schedule.note_change("a", 0.5, 0.5, 10)
    assert schedule.due_at < 1


def test_a_stream_that_goes_quiet_does_not_wait_out_the_stretched_interval():
    schedule = Schedule(10, 0.5)
    schedule.note_round({"a": 20}, 0, 20, is_behind=True)
    schedule.note_change("a", 21, 21, 1)
    assert schedule.due_at <= 21 + 10


def test_a_backlog_is_published_soon_after_it_ends():
    schedule = Schedule(60, 0.5)
    schedule.note_change("a", 0, 1, 50_000)
    assert schedule.due_at < 3

    schedule.note_round({"a": 1}, 1, 2, is_behind=True)  # Its last few records come after a round.
    schedule.note_change("a", 2, 2.1, 10)
    assert schedule.due_at < 4


def test_dear_scopes_slow_only_themselves():
    costs = {"calm": 0.02} | dict.fromkeys(range(10), 4)
    rounds = rounds_of_a_steady_stream(2, costs)
    assert longest_wait(rounds["calm"]) < 10
    assert sum(len(rounds[dear]) for dear in range(10)) * 4 < 0.7 * 600
    assert min(len(rounds[dear]) for dear in range(10)) >= 8


def test_one_dear_scope_gets_the_time_that_many_cheap_ones_leave():
    rounds = rounds_of_a_steady_stream(10, {"dear": 1} | dict.fromkeys(range(400), 0.001))
    assert max(longest_wait(some[1:]) for some in rounds.values()) <= 10  # Once costs are known.
