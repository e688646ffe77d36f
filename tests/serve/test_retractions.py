"""Events and deletes on the real broker, and what is said when they find nothing."""

import json

import pytest

from itemstream.serve.lag import Lag
from itemstream.serve.progress import Progress
from itemstream.serve.retractions import RetractionWatch

WARNING = "took anything out"


def test_placed_shipped_and_cancelled_leave_the_order_that_was_not_cancelled(
    deployment, start, check
):
    deployment.create_input(1)
    deployment.send(
        [
            {"id": 1, "event": "placed", "items": ["tea"]},
            {"id": 2, "event": "placed", "items": ["jam"]},
            {"id": 2, "event": "cancelled"},
            {"id": 1, "event": "shipped"},
        ]
    )
    service = start(
        id_path="id", where=["event=placed"], cancel_where=["event=cancelled"], min_count=1
    )
    service.wait_for(lambda: service.metric("records_read_total") == 4, "every record")
    check(service.snapshot(1), [["tea"]], count=1)
    counts = [service.metric(f"retractions_{what}_total") for what in ("read", "matched")]
    assert counts == [1, 1]


@pytest.mark.parametrize("flags", [{}, {"basket_path": "order", "items_path": "items[0]"}])
def test_retractions_that_keep_matching_nothing_show(deployment, start, caplog, flags):
    def counts():
        return [service.metric(f"retractions_{what}_total") for what in ("read", "matched")]

    def delete(ids):
        for number in ids:
            key = {"schema": {"type": "int64"}, "payload": number}
            deployment.send([None], key=json.dumps(key).encode())

    deployment.create_input(1)
    rows = [{"id": n, "order": n, "store": n % 3, "items": ["tea"], "ok": 1} for n in range(30)]
    deployment.send([*rows, *(rows[0] | {"id": -n, "ok": 0} for n in range(1, 50))])
    service = start(id_path="id", scope_path="store", where=["ok=1"], log_partitions=3, **flags)
    delete(range(5))
    service.wait_for(lambda: counts() == [5, 5], counts)
    assert WARNING not in caplog.text
    delete(range(100, 200))
    service.wait_for(lambda: WARNING in caplog.text, "the warning")
    service.wait_for(lambda: counts() == [105, 5], counts)


def test_a_backlog_is_not_judged_before_it_is_mined(caplog):
    progress = Progress(miner={"main": [object()]})
    watch = RetractionWatch(progress)
    for now in range(60):
        progress.retractions_read += 100 * (now < 10)
        progress.retractions_matched = 500 * (now >= 30)
        watch.look(Lag(0, now * (now < 30)), now)
    assert not caplog.text
    for now in range(60, 80):
        progress.retractions_read += 5
        watch.look(Lag(0, 0), now)
    assert caplog.text.count(WARNING) == 1
