import random

import numpy as np
import pytest

from itemstream.mining.batch import Batch
from itemstream.mining.changes import Dates
from itemstream.output.manifest import Coverage
from itemstream.output.records import Manifest
from itemstream.output.reporter import Reporter
from itemstream.settings.mining import MiningSettings
from itemstream.views.held import new_miner
from tests.support import oracle
from tests.support.reports import baskets
from tests.support.streams import drifting_baskets


class Scope:
    """A miner and its reporter, as the service holds them."""

    def __init__(self, **settings):
        self.settings = MiningSettings(**settings)
        self.miner = new_miner(self.settings)
        self.reporter = Reporter("all", self.settings)
        self.last = None

    def add(self, text):
        self.reporter.note(self.miner.update(baskets(text)))

    def report(self, **window):
        number = self.last.snapshot_id + 1 if self.last else 1
        snapshot = self.miner.snapshot()
        report = self.reporter.report(
            snapshot, snapshot_id=number, ts=0, coverage=Coverage(**window)
        )
        self.last = report.manifest
        return report

    def restarted(self, **changed):
        scope = Scope(**self.settings.model_dump() | changed)
        scope.miner.follow(self.miner.recorded())
        scope.last = Manifest.model_validate_json(self.last.model_dump_json())
        scope.reporter.resume(scope.miner.snapshot(), scope.last)
        return scope


def feed(report):
    return [(row.kind, row.change, "".join(row.items), row.count, row.at) for row in report.changes]


def lists_of(report):
    rows = list(report.itemsets)
    return {
        "frequent": {frozenset(row.items) for row in rows},
        "maximal": {frozenset(row.items) for row in rows if row.is_maximal},
    }


def applied(changes, lists):
    for row in changes:
        held = lists[row.kind]
        assert (frozenset(row.items) in held) == (row.change == "left")
        held ^= {frozenset(row.items)}
    return lists


def test_a_maximal_change_names_the_transaction_that_caused_it():
    scope = Scope(min_count=2)
    scope.add("x * 2")
    scope.report()
    scope.add("z, x y, w, x y, x")
    report = scope.report()
    assert not report.manifest.changes_reset
    assert feed(report) == [
        ("maximal", "entered", "xy", 2, 6),
        ("maximal", "left", "x", 5, 6),
        ("frequent", "entered", "y", 2, None),
        ("frequent", "entered", "xy", 2, None),
    ]


def test_the_first_snapshot_resets_and_lists_everything_as_entered():
    scope = Scope(min_count=2)
    scope.add("x, y, x")
    report = scope.report()
    assert report.manifest.changes_reset
    assert feed(report) == [
        ("maximal", "entered", "x", 2, 3),
        ("frequent", "entered", "x", 2, None),
    ]


def test_a_set_that_left_and_came_back_is_no_change_and_one_that_is_gone_has_its_last_count():
    scope = Scope(min_support=0.5)
    scope.add("x, x")
    scope.report()
    scope.add("y, z, w")
    scope.add("x")
    assert feed(scope.report()) == []
    scope.add("v")
    assert feed(scope.report()) == [
        ("maximal", "left", "x", 3, 7),
        ("frequent", "left", "x", 3, None),
    ]


@pytest.mark.parametrize("seed", range(120))
def test_changes_lead_from_each_snapshot_to_the_next(seed):
    scores = {}
    rng = random.Random(seed)
    threshold = rng.choice([{"min_count": 3}, {"min_support": 0.2}, {"min_support": 0.4}])
    budget, span = rng.choice([4, 15, 250_000, 250_000]), rng.choice([12, 1_000])
    scope = Scope(**threshold, max_itemsets=budget)
    stream = drifting_baskets(rng, 70, items=6)
    lists, maximal, flipped_at = {"frequent": set(), "maximal": set()}, set(), {}
    done, all_stepped = 0, True
    while batch := stream[done : done + rng.randint(1, 8)]:
        numbers = np.arange(done + 1, done + len(batch) + 1)
        summary = scope.miner.apply(Batch.of(batch), np.maximum(numbers - span, 0))
        scope.reporter.note(summary)
        all_stepped &= summary.stepped
        for done in numbers.tolist():
            live = stream[max(done - span, 0) : done]
            least = oracle.min_count(len(live), *map(threshold.get, ["min_support", "min_count"]))
            before, maximal = maximal, set(oracle.maximal(oracle.frequent(live, least)))
            flipped_at |= dict.fromkeys(before ^ maximal, done)
        if rng.random() < 0.5:
            continue

        last, report = scope.last, scope.report()
        manifest = report.manifest
        assert manifest.changes == len(report.changes)
        if last and manifest.changes_reset:
            assert not (last.complete and manifest.complete)
            assert manifest.changes == 0
            lists = lists_of(report)
        assert applied(report.changes, lists) == lists_of(report)
        scores |= {tuple(row.items): row.score for row in report.itemsets}
        assert all(row.score == scores[tuple(row.items)] for row in report.changes)
        for row in report.changes:
            exact = flipped_at[frozenset(row.items)] if row.kind == "maximal" else None
            assert row.at == exact or (row.at is None and not all_stepped)
        all_stepped = True
        if rng.random() < 0.3:
            scope = scope.restarted()


def test_other_thresholds_after_a_restart_reset_the_feed_once():
    scope = Scope(min_count=2)
    scope.add("x y * 2, x")
    scope.report()
    scope = scope.restarted(min_count=3)
    report = scope.report()
    assert (report.manifest.changes_reset, feed(report)) == (True, [])
    scope.add("y")
    assert not scope.report().manifest.changes_reset


def test_a_state_that_is_not_what_was_published_resets_the_feed():
    scope = Scope(min_count=1)
    scope.add("x")
    scope.reporter.resume(Scope(min_count=1).miner.snapshot(), scope.report().manifest)
    report = scope.report()
    assert (report.manifest.changes_reset, feed(report)) == (True, [])


def test_sets_dropped_by_the_budget_are_not_reported_as_having_left():
    scope = Scope(min_count=1, max_itemsets=12)
    scope.add("a b c")
    scope.report()
    scope.add("a b c d e")
    report = scope.report()
    assert not report.manifest.complete
    assert (report.manifest.changes_reset, feed(report)) == (True, [])


def test_a_date_from_before_a_bulk_step_is_dropped():
    scope = Scope(min_count=2)
    scope.report()
    scope.add("x * 2")
    scope.miner.defer()
    scope.add("z")
    assert feed(scope.report())[0] == ("maximal", "entered", "x", 2, None)


def test_each_window_has_its_own_changes_and_dates():
    settings = MiningSettings(min_count=1)
    reporter, miners = Reporter("all", settings), {}

    def add(start, text):
        miner = miners.setdefault(start, new_miner(settings))
        reporter.note(miner.update(baskets(text)), start)

    def report(start, final=False):
        window = Coverage("hourly", start, start + 3_600_000, final)
        return reporter.report(miners[start].snapshot(), snapshot_id=1, ts=0, coverage=window)

    add(0, "x")
    assert report(0).manifest.key == "all"
    add(0, "x, y")
    add(3_600_000, "z, y")
    miners[0].update([["w"]])  # Within the grace, and so unseen by the reporter.
    closing, opening = report(0, final=True), report(3_600_000)
    assert not closing.manifest.changes_reset
    assert ("maximal", "entered", "y", 1, None) in feed(closing)
    assert closing.manifest.key == " final 0 all"
    assert opening.manifest.changes_reset
    assert feed(opening)[0] == ("maximal", "entered", "y", 1, 2)

    # A final snapshot may come between two of the next window's, which is then no longer new.
    for interrupted in report(0, final=True), report(3_600_000):
        assert (interrupted.manifest.changes_reset, feed(interrupted)) == (True, [])


def test_what_is_remembered_between_reports_does_not_grow_with_the_stream():
    miner, dates = new_miner(MiningSettings(min_count=1)), Dates()
    for number in range(200):  # Each transaction replaces the last, so its item enters and leaves.
        dates.note(miner.apply(Batch.of([[f"item {number}"]]), np.array([number])))
    assert len(dates) == 1
