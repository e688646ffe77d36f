"""What Kafka keeps of old baskets, with --retain and without."""

import time
from contextlib import closing, suppress

import pytest
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.errors import StaleError
from itemstream.ledger.checkpoints import Checkpoints
from itemstream.timer import now_milliseconds
from tests.serve.test_erase import bytes_in, holds
from tests.serve.test_views import baskets, verified
from tests.views.logs import DAY, HOUR

SOON = {"erase_within": "4s", "min_count": 2, "time_path": "at"}
LINES = {"basket_path": "order", "items_path": "item"}


class Clock:
    """The one by which baskets expire, which a test can put forward."""

    def __init__(self, monkeypatch):
        self.ahead = 0
        monkeypatch.setattr("itemstream.serve.miner.upkeep.now_milliseconds", self.now)

    def now(self):
        return now_milliseconds() + self.ahead


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def readable(deployment):
    return b"".join(
        bytes_in(deployment, one) for one in (deployment.names.log, deployment.names.kept)
    )


def records_kept(deployment):
    with closing(Checkpoints(deployment.settings, deployment.admin, 0)) as checkpoints:
        head = checkpoints.newest()
        with suppress(StaleError):
            return head and not head.purges and sum(map(len, checkpoints.records(head.segments)))


def test_old_baskets_leave_every_view_and_then_kafka(deployment, start, check, clock):
    now = clock.now()
    old = [{"at": now - 5 * DAY, "items": ["tea", "stale-bun"]}] * 3
    young = [{"at": now - 2 * DAY, "items": ["tea", "jam"]}] * 4
    deployment.create_input(1)
    deployment.send([*old, *young, b"{"])
    views = {"last": {"window": "last:100"}, "days": {"window": "daily"}}
    service = start(retain="1w", views=views, idle_seconds=0.5, **SOON)

    def kept_days():
        periods = service.latest.published("all", "days").timeline.windows
        return sum(one.contents != "0" for one in periods.values())

    assert service.snapshot(7).counts_from is None
    service.snapshot(7, view="last")
    service.wait_for(lambda: records_kept(deployment) == 7, "a checkpoint")
    service.wait_for(lambda: kept_days() == 2, "both days")
    assert len(deployment.records(deployment.names.rejected)) == 1
    assert holds(readable(deployment), "stale-bun")

    clock.ahead = 3 * DAY
    check(manifest := service.snapshot(4), baskets(young), count=2)
    assert old[0]["at"] < manifest.counts_from <= young[0]["at"]
    assert service.snapshot(4, view="last").counts_from == manifest.counts_from
    service.wait_for(lambda: kept_days() == 1, "the old day to go")
    service.wait_for(lambda: not holds(readable(deployment), "stale-bun"), "compaction")
    assert "matches the log: 4 transactions" in verified(deployment, "last")
    assert "1 closed window" in verified(deployment, "days")

    service.stop()  # With a longer limit, what has gone stays gone, and what comes counts.
    service = start(retain="4w", views=views, **SOON)
    service.snapshot(4)
    with closing(Checkpoints(deployment.settings, deployment.admin, 0)) as kept:
        service.wait_for(lambda: kept.newest().store.counted_from < now - 3 * 7 * DAY, "the limit")
    deployment.send(old[:1])
    service.snapshot(5)
    assert "matches the log: 5 transactions" in verified(deployment)

    clock.ahead = 30 * DAY
    service.snapshot(0)
    service.wait_for(lambda: not deployment.records(deployment.names.rejected), "old rejections")


def test_a_long_stream_of_lines_takes_no_more_room_as_it_goes_on(deployment, start, clock):
    deployment.create_input(1)
    first, sizes = clock.now() - 8 * DAY, []
    service = start(retain="10d", id_path="line", **LINES, **SOON)
    for day in range(6):
        clock.ahead = day * DAY + 12 * HOUR  # So that two days are kept.
        deployment.send(
            {
                "order": f"{day}-{n // 2}",
                "line": f"{day}-{n}",
                "item": n % 7,
                "at": first + day * DAY,
            }
            for n in range(1000 + 2 * day)
        )
        wanted = 1000 + 2 * day + (998 + 2 * day if day else 0)
        service.snapshot(wanted // 2)
        if day in (1, 5):
            service.wait_for(lambda n=wanted: records_kept(deployment) == n, "compaction")
            sizes.append(len(readable(deployment)))
    assert sizes[1] < 1.5 * sizes[0]
    verified(deployment)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({}, [4, 4]), ({"id_path": "order"}, [20, 4]), (LINES, [20, 20])],
    ids=["plain", "ids", "lines"],
)
def test_without_it_a_window_keeps_what_it_needs_and_young_ids_and_all_lines(
    deployment, start, clock, settings, kept
):
    first = clock.now() - 30 * DAY
    deployment.create_input(1)
    deployment.send(
        {"order": n, "item": "tea", "items": ["tea"], "at": first + n * HOUR} for n in range(20)
    )
    service = start(window="last:2", **settings, **SOON)
    service.snapshot(2)
    for days, count in zip((89, 91), kept, strict=True):
        clock.ahead = days * DAY
        time.sleep(3)  # Long enough for a deletion to be logged and reach a checkpoint.
        service.wait_for(lambda n=count: records_kept(deployment) == n, f"{count} records")
    log = TopicPartition(deployment.names.log, 0)
    assert first_offsets(deployment.admin, [log])[log] > 0
    assert "matches the log: 2 transactions" in verified(deployment)
