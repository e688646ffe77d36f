"""On the real broker, pauses, disorder and junk change no result."""

import time
from collections import Counter
from itertools import count
from uuid import uuid4

import pytest
from kafka import TopicPartition

from itemstream.client.offsets import first_offsets
from itemstream.tools.reader import Reader
from tests.serve.test_views import baskets, sales, verified
from tests.views.logs import DAY, MINUTE, MONDAY

OLD_DATA = {"time_path": "at", "idle_seconds": 0.3, "min_count": 5}


@pytest.fixture(autouse=True)
def quick_watermarks(monkeypatch):
    monkeypatch.setattr("itemstream.serve.intake.pacing.INTERVAL_MS", 300)


def test_a_pause_in_old_data_gives_a_corrected_final_and_does_not_empty_a_span(
    deployment, start, reader, check
):
    records = sales(720, step=8 * MINUTE)  # Four days of 180.
    deployment.create_input(2)
    deployment.send(records[:210])
    views = {"span": {"window": "last:24h"}}
    service = start(window="daily", keep_periods=1, views=views, **OLD_DATA)

    def finals():
        found = sorted(
            (one for one in reader.manifests() if one.final), key=lambda one: one.window_start
        )
        return [(one.transactions, one.revision, one.late) for one in found], found

    service.wait_for(lambda: finals()[0] == [(180, 1, 0), (30, 1, 0)], "the pause to close a day")
    check(service.snapshot(180, view="span"), baskets(records[30:210]), count=5)
    deployment.send(records[210:])
    corrected = [(180, 1, 0), (180, 2, 0), (180, 1, 0), (180, 1, 0)]
    service.wait_for(lambda: finals()[0] == corrected, "the day to be corrected")

    for day, final in enumerate(finals()[1]):
        assert final.window_start == MONDAY + day * DAY
        check(final, baskets(records[180 * day : 180 * day + 180]), count=5)
    assert verified(deployment).count("final from") == 4
    service.stop()  # That trims the log.
    assert "history have gone: 2 closed windows" in verified(deployment)
    assert service.metric("records_late_total", view="main") == 0
    with Reader(deployment.settings, "span") as span:
        check(*span.manifests(), baskets(records[-180:]), count=5)


def test_verify_finds_a_wrong_final_window(deployment, start, reader):
    deployment.create_input(1)
    deployment.send(sales(48))
    service = start(window="daily", **OLD_DATA)
    service.wait_for(lambda: sum(one.final for one in reader.manifests()) == 2, "two days")
    service.stop()
    final = next(one for one in reader.manifests() if one.final)
    wrong = final.model_copy(update={"transactions": 23}).model_dump_json().encode()
    deployment.producer.send(
        deployment.names.snapshots, wrong, final.key.encode(), partition=0
    ).get(60)

    result = deployment.run("verify")
    assert result.returncode == 1
    assert "the manifest has 23 transactions, and the log has 24" in result.stdout


def test_unkeyed_cancellations_hold_whichever_partition_is_read_first(deployment, start, check):
    deployment.create_input(3)
    stamps, kept = count(int(time.time() * 1000) - 60_000), []
    for partition in range(3):
        ids = range(100 * partition, 100 * partition + 30)
        orders = [{"id": n, "items": ["tea", "jam"][: 1 + n % 2]} for n in ids]
        deployment.send(orders, partition=partition, timestamp_ms=next(stamps))
        cancels = [{"id": n, "status": "cancelled"} for n in ids[:10]]
        deployment.send(cancels, partition=(partition + 1) % 3, timestamp_ms=next(stamps))
        for n in ids[10:15]:
            place = {"partition": (partition + 2) % 3, "timestamp_ms": next(stamps)}
            deployment.send([None], key=b'{"id":%d}' % n, **place)
        kept += baskets(orders[15:])
    service = start(min_count=1, id_path="id", cancel_where=["status=cancelled"], batch_size=10)
    service.wait_for(lambda: service.metric("records_read_total") == 135, "all to be read")
    deployment.send([{"id": -1, "items": ["last"]}])

    service.wait_for(lambda: "last" in str(deployment.rows(deployment.names.itemsets)), "the end")
    check(service.snapshot(46), [*kept, ["last"]], count=1)


def test_the_highest_version_wins_and_a_key_that_names_no_id_is_rejected(deployment, start, check):
    deployment.create_input(1)
    swapped = {"id": 7, "updated_at": "2025-01-31T10:00:00+01:00", "items": ["large"]}
    first = {"id": 7, "updated_at": "2025-01-31T08:59:59.5Z", "items": ["small"]}
    deployment.send([swapped, first, first | {"id": 8}])
    deployment.send([None], key=b"\0\0\0\7")
    service = start(min_count=1, id_path="id", version_path="updated_at")

    check(service.snapshot(2), [["large"], ["small"]], count=1)
    (row,) = service.wait_for(lambda: deployment.rows(deployment.names.rejected), "the reject")
    assert "--id-path @key" in row["message"]


def test_thirty_thousand_one_off_scopes_neither_shut_out_a_store_nor_stop_trimming(
    deployment, start, reader, check
):
    deployment.create_input(1)
    deployment.send({"store": str(uuid4()), "items": [str(uuid4())]} for _ in range(30_000))
    records = [one | {"store": "north"} for one in sales(200)]
    settings = {"scope_path": "store", "log_partitions": 1, "max_scopes": 20, "window": "last:50"}
    service = start(checkpoint_seconds=0.5, **settings)
    service.wait_for(lambda: service.metric("transactions_total") == 30_000, "the one-offs")
    deployment.send(records)

    def shows_the_last_fifty():  # The window is full from the first fifty on.
        north = service.latest.published("north")
        counts = Counter(item for record in records[-50:] for item in record["items"])
        return north and counts == {item: north.items.count_of(item) for item in counts}

    service.wait_for(shows_the_last_fifty, "the store's last records")
    check(service.snapshot(50, "north"), baskets(records[-50:]))
    log = TopicPartition(deployment.names.log, 0)
    service.wait_for(lambda: first_offsets(deployment.admin, [log])[log], "a trim")
    assert len(reader.manifests()) == 21
    assert service.metric("records_over_scope_limit_total", view="main") == 0
    verified(deployment)
