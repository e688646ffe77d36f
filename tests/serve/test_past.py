"""The window before and history on the real broker, across a trim and a restart."""

from collections import defaultdict

from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.tools.reader import Reader
from tests.serve.test_views import baskets, sales, verified
from tests.views.logs import DAY, HOUR, MONDAY, series


def assert_compared(reader, manifest, earlier):
    rows = [*reader.itemsets(manifest), *reader.dropped(manifest)]
    assert manifest.previous_transactions == len(earlier)
    assert rows
    for row in rows:
        assert row.previous_count == sum(set(row.items) <= set(one) for one in earlier)


def test_a_checkpoint_gives_the_window_before_and_history(deployment, start, reader):
    records = [one | {"id": n} for n, one in enumerate(sales(12 * 48, step=HOUR // 2))]
    settings = {"window": "daily", "keep_periods": 3, "time_path": "at", "id_path": "id"}
    settings |= {"min_count": 8, "batch_size": 24, "idle_seconds": 600}
    settings["views"] = {"recent": {"window": "last:60"}, "span": {"window": "last:36h"}}
    edited = records[500] | {"items": ["a", "b", "z"]}
    deployment.create_input(1)
    deployment.send([*records[:502], edited, *records[502:550]])
    service = start(checkpoint_seconds=0.2, **settings)
    service.snapshot(550 - 11 * 48)
    log = TopicPartition(deployment.names.log, 0)
    service.wait_for(lambda: first_offsets(deployment.admin, [log])[log] >= 20, "a trim")
    service.stop()

    deployment.send(records[550:])
    service = start(**settings)
    records[500:502] = records[501], edited
    days = defaultdict(list)
    for record in records:
        days[(record["at"] - MONDAY) // DAY].append(record["items"])
    assert_compared(reader, service.snapshot(48), days[10])

    timeline = service.latest.published("all").timeline
    periods = list(timeline.periods("day"))[::-1]
    assert [one.start for one in periods] == [MONDAY + day * DAY for day in range(8, 12)]
    assert series(timeline, ["a", "b"], periods) == [
        [sum({"a", "b"} <= set(one) for one in days[day]), 48] for day in range(8, 12)
    ]
    assert series(timeline, ["z"], periods) == [[0, 48], [0, 48], [1, 48], [0, 48]]

    def caught_up(view):
        published = service.latest.published("all", view)
        return published and published.timeline.latest == records[-1]["at"]

    service.wait_for(lambda: caught_up("recent") and caught_up("span"), "the other views")
    service.stop()
    with Reader(deployment.settings, "recent") as recent:
        assert_compared(recent, *recent.manifests(), baskets(records[-120:-60]))
    with Reader(deployment.settings, "span") as span:
        [manifest] = span.manifests()
        end = len(records) - manifest.transactions
        assert_compared(span, manifest, baskets(records[end - 72 : end]))
    assert verified(deployment).count("matches the log") >= 4
    assert "matches the log" in verified(deployment, "recent")
    assert "matches the log" in verified(deployment, "span")
