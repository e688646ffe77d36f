"""Random mixes of inserts, repeats, edits, retractions and expiry, against brute force."""

import random
from collections import Counter, defaultdict
from functools import partial

import pytest

from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.settings.mining import MiningSettings
from itemstream.settings.window import WindowSettings
from itemstream.tools.verify.audit import live_baskets
from itemstream.views import checkpoint
from itemstream.views.event_time import EventTime
from itemstream.views.trim import Trim
from itemstream.views.view import View
from itemstream.views.windows.rules import WindowRules
from tests.support import oracle
from tests.support.streams import assert_exact, drifting_baskets
from tests.views.logs import DAY, HOUR, MINUTE, MONDAY, TODAY, Intake, Record

WINDOWS = ["landmark", "last:1", "last:6", "last:2h", "hourly", "daily"]
SEEDS = range(10)


class Model:
    """The rules of docs/windows.md for times in UTC, on plain lists."""

    def __init__(self, window):
        self.window, self.clock = window, EventTime()
        self.length = {"hourly": HOUR, "daily": DAY}.get(window.window)
        self.held, self.late, self.finals = defaultdict(list), Counter(), {}
        self.open, self.numbers = set(), Counter()

    def is_over(self, time, now):
        if self.length:
            return time - time % self.length + self.length + self.window.grace_ms <= now
        return self.window.span_ms is not None and time <= now - self.window.span_ms

    def take(self, offset, entry):
        events = entry.events
        for row, items in enumerate(events.baskets.transactions() if events else []):
            now = max(self.clock.time, NO_TIME if entry.reached is None else entry.reached[row])
            key, basket = events.ids and events.ids[row], frozenset(items)
            if key and events.retracts[row]:
                for scope in self.held:
                    if events.scopes[row] in (scope, None):
                        self.forget(scope, key, now)
            else:
                self.insert(events.scopes[row], key, basket, int(events.times[row]), now)
        self.clock.advance(entry, WindowRules(self.window))
        for scope, start in sorted(self.open):
            if self.is_over(start, self.clock.time):
                self.open.remove((scope, start))
                self.finals[scope, start] = offset, self.baskets(scope, start)
        for held in self.held.values():
            held[:] = [each for each in held if not self.is_over(each[2], self.clock.time)]

    def insert(self, scope, key, basket, time, now):
        held = self.held[scope]
        past_grace = self.window.span_ms and now - time > self.window.grace_ms
        if now == FOREVER or past_grace or self.is_over(time, now):
            self.late[scope] += 1
            return
        if key and any(
            each[:2] == [key, basket] and not self.is_over(each[2], now) for each in held
        ):
            return
        self.forget(scope, key, now)
        held.append([key, basket, time])
        self.numbers[scope] += 1
        if self.window.capacity:
            del held[: -self.window.capacity]
        if self.length:
            self.open.add((scope, time - time % self.length))

    def forget(self, scope, key, now):
        for each in list(self.held[scope]):
            if key and each[0] == key:
                each[0] = None
                if not (self.length and self.is_over(each[2], now)):
                    self.held[scope].remove(each)

    def baskets(self, scope, start=None):
        held = self.held[scope]
        if self.length:
            held = [each for each in held if each[2] - each[2] % self.length == start]
        return [each[1] for each in held]


def random_log(rng, window, with_ids):
    step = 4 * HOUR if window.window == "daily" else 15 * MINUTE
    intake, time, sent = Intake(window, (0, 1)), MONDAY, []
    baskets = iter(drifting_baskets(rng, 400, items=5))
    for _ in range(24):
        batch = []
        for _ in range(rng.choice([1, 3, 12])):
            time += rng.randrange(step // 2)
            dated = rng.choices([time, time - rng.randrange(8 * step), TODAY * 2], [20, 5, 1])[0]
            key = rng.randrange(25)
            record = Record(next(baskets), None, dated, rng.choice("xxy"), key % 2)
            if with_ids:
                record = record._replace(id=str(key))
                earlier = rng.choice(sent[-12:] or [record])
                record = rng.choice(
                    [
                        *[record] * 4,
                        earlier,
                        earlier._replace(time=time),
                        earlier._replace(items=None, scope=rng.choice([earlier.scope, None])),
                    ]
                )
                if record.items is not None:
                    sent.append(record)
            batch.append(record)
        intake.send(batch, mark=rng.random() < 0.7)
        if rng.random() < 0.04:
            intake.stay_quiet()
            time += 8 * step
    return intake.log


def assert_matches(scopes, model, mining):
    assert list(scopes.scopes) == list(model.held)
    for name, scope in scopes.scopes.items():
        baskets = model.baskets(name, scope.bounds and scope.bounds.start)
        assert_mined(scope.miner, baskets, mining)
        assert scope.late == model.late[name]
        if not model.length:
            assert scope.numbers_skipped + scope.miner.last_number == model.numbers[name]
        elif model.clock.time != NO_TIME:
            starts = [start for each, start in model.open if each == name]
            now = model.clock.time - model.clock.time % model.length
            assert scope.bounds.start == min((s for s in starts if s >= now), default=now)


def assert_mined(miner, baskets, mining):
    threshold = oracle.min_count(len(baskets), mining.min_support, mining.min_count)
    assert_exact(miner.snapshot(), baskets, threshold)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", WINDOWS)
def test_any_grouping_restart_and_trim_gives_the_brute_force_result(name, seed, tmp_path):
    rng = random.Random(f"{name} {seed}")
    window = WindowSettings(window=name, grace=rng.choice([None, "0", "40m"]))
    mining = rng.choice([MiningSettings(min_count=2), MiningSettings(min_support="30%")])
    log = random_log(rng, window, with_ids=seed % 5 > 0)
    new = partial(View, window, mining, directory=tmp_path)
    scopes, model, finals = new(), Model(window), {}
    scopes.catch_up()
    trim, path, done = None, tmp_path / "checkpoint", 0
    while done < len(log):
        group = log[done : done + rng.choice([1, 1, 2, 6])]
        done += len(group)
        before = {
            name: (s.bounds, s.miner.snapshot().frequent) for name, s in scopes.scopes.items()
        }
        applied = scopes.apply(group)
        for pair in group:
            model.take(*pair)
        assert_matches(scopes, model, mining)
        for each, scope in scopes.scopes.items():
            if before.get(each) != (scope.bounds, scope.miner.snapshot().frequent):
                assert each in applied.changed
        for closed in applied.closed:
            key = closed.scope, closed.bounds.start
            assert key not in finals
            finals[key], baskets = model.finals[key]
            assert closed.offset == finals[key]
            assert_mined(closed.miner, baskets, mining)

        if rng.random() < 0.5 and (newer := scopes.trim(trim.start if trim else 0)):
            trim = Trim.decode(newer.encode())
        kept = [pair for pair in log[:done] if trim is None or pair[0] >= trim.start]
        if rng.random() < 0.15:
            assert checkpoint.save(scopes, path, "log")
        if rng.random() < 0.3:
            oldest = trim.start if trim else 0
            loaded = rng.random() < 0.5 and checkpoint.load(new, path, "log", oldest, FOREVER)
            scopes, cut = loaded or new(trim=trim), rng.randint(0, len(kept))
            scopes.apply(kept[:cut])
            scopes.apply(kept[cut:])
            scopes.catch_up()
            assert_matches(scopes, model, mining)
            for each, scope in scopes.scopes.items():
                start = scope.bounds and scope.bounds.start
                audited = live_baskets(kept, each, window, trim=trim, window_start=start)
                assert Counter(map(frozenset, audited)) == Counter(model.baskets(each, start))
    assert finals.keys() == model.finals.keys()
    assert name not in ("hourly", "daily") or finals
    assert (trim is None) == (name == "landmark")
