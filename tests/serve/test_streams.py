"""Streams that run over days give the same counts, whether they come day by day or as a backlog."""

import random

import pytest

from itemstream.client.offsets import written_ends
from itemstream.serve.miner.reader import LogReader
from tests.support.faults import partitions_of
from tests.views.logs import DAY, HOUR, MINUTE, MONDAY, series

DAILY = {"window": "daily", "time_path": "at"}
LINES = {"basket_path": "order", "items_path": "sku"}
SHOPIFY = {
    "items_path": "line_items[].variant_id",
    "label_path": "line_items[].name",
    "item_where": ["current_quantity>0"],
    "id_path": "id",
    "version_path": "updated_at",
    "time_path": "created_at",
    "where": ["test=false"],
    "cancel_where": ["cancelled_at!=null"],
}


class Stream:
    """An input topic and a service. A backlog is all there before that starts."""

    def __init__(self, deployment, start, reader, reached, is_backlog):
        self.is_backlog, self.service = is_backlog, None
        self._deployment, self._start, self._reader = deployment, start, reader
        self._reached, self._sent = reached, 0

    def open(self, partitions=1, **settings):
        self._deployment.create_input(partitions, retention_ms=-1)
        # These days are long past, so only the records move time on, when three in a row agree.
        self._settings = {"min_count": 1, "idle_seconds": 600} | settings

    def send(self, at, *records, key=None, partition=0):
        for record in records:
            order = str(record.get("order", record.get("id")) if key is None else key).encode()
            self._deployment.send([record], key=order, timestamp_ms=at, partition=partition)
        self._sent += len(records)

    def pause(self):
        if not self.is_backlog:
            self.mine()

    def end(self, closed=None):
        """A stop publishes all that is mined. `closed` is the start of the last period to close."""
        self.mine()
        self.service.wait_for(lambda: closed in (None, *self.finals()), "the last final")
        self.service.stop()

    def finals(self, scope="all"):
        manifests = self._reader.manifests()
        return {one.window_start: one for one in manifests if one.final and one.scope == scope}

    def wait_for_final(self, start, scope="all"):
        if not self.is_backlog:
            self.mine()
            self.service.wait_for(lambda: start in self.finals(scope), "the first final")

    def mine(self):
        deployment = self._deployment
        service = self.service = self.service or self._start(**self._settings)
        service.wait_for(lambda: service.metric("records_read_total") == self._sent, "intake")
        ends = written_ends(deployment.admin, partitions_of(deployment, deployment.names.log))
        service.wait_for(
            lambda: all(self._reached.get(one.partition, 0) >= end for one, end in ends.items()),
            "the miner",
        )


@pytest.fixture
def live(deployment, start, reader, monkeypatch):
    reached, poll = {}, LogReader.poll

    def noted(log, *arguments):
        poll(log, *arguments)
        reached.update({number: feed.reached for number, feed in log.feeds.items()})

    monkeypatch.setattr("itemstream.serve.intake.pacing.INTERVAL_MS", 200)
    monkeypatch.setattr(LogReader, "poll", noted)
    return Stream(deployment, start, reader, reached, is_backlog=False)


@pytest.fixture(params=["day by day", "backlog"])
def stream(request, live):
    live.is_backlog = request.param == "backlog"
    return live


def test_a_cancellation_passes_a_filter_and_an_event_without_items_changes_nothing(
    stream, reader, check
):
    stream.open(id_path="id", where=["event=placed"], cancel_where=["event=cancelled"])
    events = [
        {"id": 1, "event": "placed", "items": ["tea"]},
        {"id": 2, "event": "placed", "items": ["jam"]},
        {"id": 2, "event": "cancelled"},
        {"id": 1, "event": "shipped"},
    ]
    for day, event in enumerate(events):
        stream.send(MONDAY + day * DAY, event)
        stream.pause()
    stream.end()
    check(*reader.manifests(), [["tea"]], count=1)


def test_a_cancellation_that_names_only_the_order_takes_all_its_lines(
    stream, deployment, reader, check
):
    stream.open(**LINES, id_path=["order", "n"], cancel_where=["event=cancelled"])
    stream.send(MONDAY, {"order": 1, "n": 1, "sku": "tea"}, {"order": 1, "n": 2, "sku": "jam"})
    stream.send(MONDAY, {"order": 2, "n": 1, "sku": "fig"})
    stream.pause()
    stream.send(MONDAY + DAY, {"order": 1, "event": "cancelled"})
    stream.end()
    check(*reader.manifests(), [["fig"]], count=1)
    assert not deployment.records(deployment.names.rejected)


def test_an_order_that_is_sent_at_each_status_counts_once_on_its_first_day(stream, check):
    stream.open(id_path="id", window="daily")
    for day, status in enumerate(["paid", "shipped", "delivered"]):
        order = {"id": 1, "status": status, "items": ["tea"]}
        stream.send(MONDAY + day * DAY + 12 * HOUR, order, {"id": 10 + day, "items": ["jam"]})
        stream.pause()
    stream.send(MONDAY + 3 * DAY + HOUR, *({"id": 20 + n, "items": ["fig"]} for n in range(3)))
    stream.mine()

    def history():
        published = stream.service.latest.published("all")
        periods = list(published.timeline.periods("day"))[::-1] if published else []
        return periods[3:] and series(published.timeline, ["tea"], periods[:3])

    assert stream.service.wait_for(history, "four days") == [[1, 2], [0, 1], [0, 1]]
    stream.end(closed=MONDAY + 2 * DAY)
    finals = stream.finals()
    assert [finals[MONDAY + day * DAY].revision for day in range(3)] == [1, 1, 1]
    check(finals[MONDAY], [["tea"], ["jam"]], count=1)
    check(finals[MONDAY + 2 * DAY], [["jam"]], count=1)


def test_an_order_that_is_cancelled_the_next_morning_leaves_its_day(stream):
    def order(number, created, updated, cancelled=None):
        line = {"variant_id": 800 + number, "name": "Shirt", "current_quantity": 1}
        times = {"created_at": created, "updated_at": updated, "cancelled_at": cancelled}
        return {"id": number, "test": False, "line_items": [line], **times}

    night, morning = MONDAY + DAY - 12 * MINUTE, MONDAY + DAY + 8 * HOUR
    stream.open(window="daily", **SHOPIFY)
    stream.send(night, order(1, night, night))
    stream.send(morning, *(order(number, morning, morning) for number in (2, 3, 4)))
    stream.wait_for_final(MONDAY)
    stream.send(morning + HOUR, order(1, night, morning + HOUR, morning + HOUR))
    stream.send(morning + DAY, *(order(n, morning + DAY, morning + DAY) for n in (5, 6, 7)))
    stream.end(closed=MONDAY + DAY)

    *night_before, next_day = (final for _, final in sorted(stream.finals().items()))
    finals = [(one.transactions, one.revision, one.rows) for one in night_before]
    assert finals == ([] if stream.is_backlog else [(0, 2, 0)])
    assert (next_day.transactions, next_day.previous_transactions or 0) == (3, 0)


def test_a_stores_last_evening_counts_when_it_comes_the_next_morning(stream, check):
    def sales(store, hours):
        return [{"id": store, "at": MONDAY + hour * HOUR, "items": [store]} for hour in hours]

    stream.open(**DAILY)
    stream.send(MONDAY + 16 * HOUR, *sales("north", range(9, 17)), *sales("pier", range(9, 17)))
    stream.send(MONDAY + 31 * HOUR, *sales("north", range(17, 32)))
    stream.wait_for_final(MONDAY)
    stream.send(MONDAY + 31 * HOUR, *sales("pier", range(17, 21)))
    stream.end(closed=MONDAY)

    [final] = stream.finals().values()
    check(final, [["north"]] * 15 + [["pier"]] * 12, count=1)
    assert (final.late, stream.service.metric("records_late_total", view="main")) == (0, 0)


def test_a_return_weeks_later_comes_off_the_week_of_the_sale(stream, check):
    stream.open(**LINES, quantity_path="qty", window="weekly")
    for day in range(30):
        lines = [
            {"order": 3 * day + number, "sku": sku, "qty": 1}
            for number in range(3)
            for sku in ("tea", "jam")
        ]
        returns = [{"order": 0, "sku": "tea", "qty": -1}] * (day == 24)
        stream.send(MONDAY + day * DAY + 12 * HOUR, *lines, *returns)
        stream.wait_for_final(MONDAY) if day == 23 else stream.pause()
    stream.end(closed=MONDAY + 21 * DAY)

    finals = stream.finals()
    check(finals[MONDAY], [["jam"]] + [["tea", "jam"]] * 20, count=1)
    assert [finals[MONDAY + 7 * week * DAY].transactions for week in range(4)] == [21] * 4


@pytest.mark.parametrize("first", [0, 1])
def test_a_tombstone_takes_both_versions_whichever_partition_is_read_first(
    stream, reader, check, first
):
    stream.open(2, id_path="id", version_path="v")
    records = [(0, {"id": 1, "v": 1, "items": ["tea"]}), (1, {"id": 1, "v": 2, "items": ["jam"]})]
    records += [(0, None), (0, {"id": 2, "v": 1, "items": ["fig"]})]
    for partition in first, 1 - first:
        for day, (own, record) in enumerate(records):
            if own == partition:
                key = record["id"] if record else 1
                stream.send(MONDAY + day * DAY, record, key=key, partition=partition)
        stream.pause()
    stream.end()
    check(*reader.manifests(), [["fig"]], count=1)


def test_a_store_that_has_gone_quiet_gets_its_final_when_the_others_close_the_day(live):
    def sell(store, hour):
        at = MONDAY + hour * HOUR
        live.send(at, *[{"id": store, "store": store, "at": at, "items": ["tea"]}] * 3)

    live.open(**DAILY, scope_path="store", log_partitions=1, grace="2h")
    sell("pier", 12)
    sell("north", 25)
    live.pause()
    live.service.snapshot(0, "pier")
    sell("north", 27)
    live.wait_for_final(MONDAY, "pier")


def test_old_history_loaded_newest_day_first_gives_the_right_finals_in_few_revisions(
    live, reader, check
):
    rng, days = random.Random(1), {}

    def sell(day, hour, sent_at):
        baskets = [rng.sample("abcdefg", 3) for _ in range(5)]
        days.setdefault(MONDAY + day * DAY, []).extend(baskets)
        at = MONDAY + day * DAY + hour * HOUR
        live.send(sent_at, *({"id": day, "at": at, "items": one} for one in baskets))
        live.pause()

    now = MONDAY + 5 * DAY + 12 * HOUR
    live.open(**DAILY, snapshot_seconds=3, batch_seconds=0.1)
    sell(4, 12, now - DAY)
    sell(5, 12, now)
    live.wait_for_final(MONDAY + 4 * DAY)
    for day in 3, 2, 1, 0:
        for hour in range(9, 15):
            sell(day, hour, now)
        sell(5, 12, now)
    live.service.wait_for(
        lambda: MONDAY in (finals := live.finals()) and finals[MONDAY].transactions == 30,
        "the oldest day's final, without a stop",
    )
    live.end()

    finals = live.finals()
    assert sorted(finals) == sorted(days)[:5]
    for start, final in finals.items():
        check(final, days[start], count=1)
        assert final.revision <= 2  # Its own baskets, and then those that it is compared with.
        assert (final.previous_transactions or 0) == len(days.get(start - DAY, ()))
    [current] = [one for one in reader.manifests() if not one.final]
    check(current, days[MONDAY + 5 * DAY], count=1)
    assert live.service.metric("records_late_total", view="main") == 0
