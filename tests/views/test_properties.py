"""One set of records in any order, with restores and deletions between, against plain books."""

import random
from collections import Counter

import pytest

from itemstream.input.catalog.products import Categories
from itemstream.log.entry import NO_TIME, Erasure, Expiry
from itemstream.mining.history import segments
from itemstream.store import baskets, groups, table
from tests.support import oracle
from tests.views.instance import Instance, stored
from tests.views.logs import DAY, HOUR, MONDAY, counting, series
from tests.views.model import AHEAD, LENGTHS, Books, Trade, between, period_of, windows

WINDOWS = {
    "landmark": DAY,
    "last:1": DAY,
    "last:4": DAY,
    "last:12h": 12 * HOUR,
    "hourly": HOUR,
    "daily": DAY,
    "weekly": 7 * DAY,
}
KINDS = "baskets", "baskets with ids", "lines", "lines with ids"
KEEPING = "all", "needed", "retained", "erased"
AISLES = Categories({"a": "tea", "A": "tea", "b": "tea", "B": "jam", "c": "jam"}, "aisles")
ORDERS, INPUT_PARTITIONS = 24, 3


def make_tiny(monkeypatch, rng):
    """Have a few baskets spill, fill blocks and be compacted, as millions would."""
    monkeypatch.setattr(table, "MOST_IN_MEMORY", rng.choice([0, 600]))
    monkeypatch.setattr(table, "_CHUNK_ROWS", 7)
    monkeypatch.setattr(groups, "_CHUNK_KEYS", 5)
    monkeypatch.setattr(baskets, "LEAST_WASTE", 0)
    monkeypatch.setattr(baskets, "BLOCK_ROWS", 2)
    monkeypatch.setattr(baskets, "CHUNK_ROWS", rng.choice([2, 10]))
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 16)


def any_view(rng, window, keeping, **given):
    level = rng.choice([None, None, None, "aisle"])
    settings = counting(
        window=window,
        grace=rng.choice([None, "0", "40m"]),
        keep_periods={"needed": rng.randint(1, 2), "retained": None}.get(keeping, 500),
        exclude=rng.choice([(), ("a",)]),
        fold_case=rng.random() < 0.4,
        level=level,
        min_count=rng.choice([1, 1, 3]),
        **given,
    )
    return settings.with_categories(AISLES) if level else settings


def delivery(rng, orders):
    """Give (order, record) pairs: delayed or wholly shuffled, and repeated if they have ids."""
    pairs = [(name, one) for name, records in orders.items() for one in records]
    pairs += [pair for pair in pairs if pair[1].id is not None and rng.random() < 0.2]
    pairs.sort(key=lambda pair: pair[1].sent)
    delays = rng.choice([[0, 0, 0, 0, 5, 30], [0, 3], range(1000)])
    places = [place + rng.choice(delays) for place in range(len(pairs))]
    return [
        (name, one._replace(partition=rng.randrange(INPUT_PARTITIONS)))
        for _, (name, one) in sorted(zip(places, pairs, strict=True), key=lambda pair: pair[0])
    ]


class Inspection:
    """Holds all that an instance has published to the books."""

    def __init__(self, instance, books, keeping):
        self.instance, self.books, self.keeping = instance, books, keeping
        self.revisions = {}

    def check_drafts(self, drafts):
        every = {name: self.books.baskets(one) for name, one in self.instance.views.items()}
        for name, (report, _) in drafts:
            manifest = report.manifest
            if manifest.final:
                assert manifest.revision == self.revisions.get((name, manifest.key), 0) + 1
                self.revisions[name, manifest.key] = manifest.revision
            self.check_report(name, report, every[name])

    def check_all(self):
        self.check_drafts(self.instance.publish())
        for name, settings in self.instance.views.items():
            every, reports = self.books.baskets(settings), self.instance.reports[name]
            sizes = Counter(one.scope for one in every)
            large = {scope for scope, size in sizes.items() if size >= settings.mining.min_count}
            assert self.keeping == "needed" or large <= reports.keys()
            for view in (one.view for key, one in self.instance.drivers.items() if key[0] == name):
                for scope in view.scopes:
                    self.check_report(name, reports[scope], every)
                    self.check_history(view, scope, [one for one in every if one.scope == scope])
                if settings.windowing.is_calendar:
                    self.check_finals(name, view, every)

    def check_finals(self, name, view, every):
        """Each closed period that is kept has a final, and that is current."""
        window, reports = view.settings.windowing, self.instance.reports[name].values()
        finals = {
            (r.manifest.scope, r.manifest.window_start): r for r in reports if r.manifest.final
        }
        sold = {(one.scope, period_of(one.time, window)) for one in every if one.time < AHEAD}
        length, kept_from = LENGTHS[window.window], self.books.counted_from
        if self.keeping == "needed":
            kept_from = view.time.kept_from
        for scope, start in sold | finals.keys():
            is_closed = start + length + window.grace_ms <= view.time.closing
            if is_closed and scope in view.scopes and start >= kept_from:
                self.check_report(name, finals[scope, start], every, start - length >= kept_from)

    def check_report(self, name, report, every, compares=True):
        settings = self.instance.views[name]
        manifest, window = report.manifest, settings.windowing
        own = [one for one in every if one.scope == manifest.scope]
        start = manifest.span_start if window.span_ms else manifest.window_start
        held, before = windows(own, window, start)
        assert manifest.counts_from is None or self.keeping in ("retained", "needed")
        if manifest.counts_from is not None and self.keeping == "needed":
            assert manifest.final
            return
        assert manifest.transactions == len(held)
        rows, expected = list(report.itemsets), oracle.frequent(held, settings.mining.min_count)
        assert {frozenset(row.items): row.count for row in rows} == expected
        if not compares:
            return
        if manifest.previous_transactions is None:
            assert all(row.previous_count is None for row in rows)
            may_be_gone = self.keeping == "retained" or (
                self.keeping == "needed" and manifest.final
            )
            assert not before or may_be_gone
        else:
            assert manifest.previous_transactions == len(before)
            for row in rows:
                assert row.previous_count == sum(set(row.items) <= one for one in before)

    def check_history(self, view, scope, own):
        timeline, settings = view.timeline(scope), view.settings
        by, items = "hour" if settings.windowing.window == "hourly" else "day", ["b", "c"]
        items = ["tea"] if settings.level else items
        periods = list(timeline.periods(by))[::-1]
        assert series(timeline, items, periods) == [
            [sum(set(items) <= one for one in some), len(some)]
            for some in (between(own, *period) for period in periods)
        ]
        if self.keeping in ("all", "erased") and not settings.windowing.span_ms:
            total = sum(len(between(own, *period)) for period in periods)
            assert total == len(between(own, 0, AHEAD))


def run(window, kind, keeping, seed, folder, monkeypatch):
    rng, step = random.Random(f"{window} {kind} {keeping} {seed}"), WINDOWS[window]
    if rng.random() < 0.7:
        make_tiny(monkeypatch, rng)
    has_time_path = rng.random() < 0.7
    trade = Trade(rng, kind, step, has_time_path=has_time_path, strays=keeping != "retained")
    times = sorted(MONDAY + rng.randrange(6 * step) for _ in range(ORDERS))
    orders = {f"o{n:03}": trade.order(f"o{n:03}", time) for n, time in enumerate(times)}
    views = {
        "main": any_view(rng, window, keeping),
        "chain": any_view(rng, window, keeping, by_scope=False),
    }
    stores = rng.choice([1, 2, 3])
    instance = Instance(
        views,
        range(INPUT_PARTITIONS),
        stores,
        has_time_path=has_time_path,
        directory=folder,
        is_retained=keeping == "retained",
        small_scopes_shown=rng.choice([0, 9]),
    )
    books = Books(has_time_path=has_time_path)
    inspection, pending, sent = Inspection(instance, books, keeping), delivery(rng, orders), []
    total = len(pending)
    while pending:
        for _ in range(rng.choice([1, 1, 3])):
            size = rng.choice([1, 2, total // 8])
            batch, pending = pending[:size], pending[size:]
            instance.send([record for _, record in batch], mark=rng.random() < 0.7)
            sent += batch
            for _, record in batch:
                books.take(record)
        if rng.random() < 0.15:
            instance.stay_quiet()
        if keeping == "erased" and rng.random() < 0.25:
            customers, ids = rng.sample("pqrs", rng.randrange(2)), rng.sample(list(orders), 2)
            instance.delete(Erasure(instance.now, customers, ids, "", []))
            books.erase(customers, ids)
        if keeping == "retained" and rng.random() < 0.4:
            cutoff = books.counted_from = MONDAY + 4 * step * len(sent) // total
            deletes = rng.random() < 0.5
            instance.delete(Expiry(instance.now, cutoff, cutoff if deletes else NO_TIME))
            if deletes:  # A later record of a forgotten order would start it anew.
                old = {name for name, one in sent if one.time < cutoff}
                pending = [pair for pair in pending if pair[0] not in old or kind == "baskets"]
        for _ in range(4):  # The partitions are read at different paces.
            instance.read(rng.randrange(stores), rng.choice([1, 2, 9]))
        instance.read()
        if rng.random() < 0.7:  # Or it is killed before it can publish.
            inspection.check_all()
            if rng.random() < 0.5:
                inspection.check_drafts(instance.checkpoint())
                if keeping == "needed" and "lines" not in kind:
                    instance.delete(instance.unneeded())
                    instance.read()
        if rng.random() < 0.25:
            live = list(map(stored, instance.stores))
            instance.restore()
            assert list(map(stored, instance.stores)) == live
    instance.stay_quiet()
    instance.read()
    inspection.check_all()
    for name, settings in views.items():
        if settings.windowing.is_calendar and keeping in ("all", "erased"):
            finals = (one.manifest for one in instance.reports[name].values() if one.manifest.final)
            counted = sum(one.transactions for one in finals)
            shown = [one for one in books.baskets(settings) if one.scope in instance.reports[name]]
            assert counted == len(between(shown, 0, AHEAD))
    instance.checkpoint()
    instance.restore()
    again = instance.publish()
    assert [one.report.manifest.key for _, one in again if one.report.manifest.final] == []
    inspection.check_drafts(again)


@pytest.mark.parametrize("keeping", KEEPING)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("window", WINDOWS)
def test_any_delivery_restore_and_deletion_gives_what_the_shop_meant(
    window, kind, keeping, tmp_path, monkeypatch
):
    run(window, kind, keeping, 0, tmp_path, monkeypatch)
