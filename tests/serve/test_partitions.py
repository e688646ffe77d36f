"""Log partitions are taken and recover one at a time, and the service says when it is behind."""

import threading

from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.log.routing import log_partition_of
from itemstream.monitoring.health import Health
from itemstream.serve import service as service_module
from itemstream.serve.miner.planner import Planner
from itemstream.views.view import View
from itemstream.web.status import status_of

SETTINGS = {"scope_path": "store", "log_partitions": 4, "min_count": 1}


def sell(deployment, *stores):
    deployment.send({"store": store, "items": ["tea"]} for store in stores)


def test_an_error_in_one_partition_costs_no_other_its_state_and_no_rebalance(deployment, start):
    deployment.create_input(1)
    sell(deployment, "north", "south")
    service = start(**SETTINGS).wait_until_ready()
    service.snapshot(1, "north")
    service.snapshot(1, "south")

    def members():
        (group,) = deployment.admin.describe_groups([deployment.names.miner_group]).values()
        return [one["member_id"] for one in group["members"]]

    before = members()
    fenced = deployment.names.miner_transactional_id(log_partition_of("north", 4))
    Writer(deployment.settings, fenced, SHORT_SECONDS).close()
    sell(deployment, "north", "south")
    service.snapshot(2, "north")
    service.snapshot(2, "south")

    assert service.metric("recoveries_total", stage="miner") == 1
    assert service.metric("restore_duration_seconds_count", source="log") == 4 + 1
    assert members() == before


def test_an_instance_that_is_slow_to_take_its_partitions_fences_no_later_owner(
    deployment, start, monkeypatch
):
    deployment.create_input(1)
    stores = [f"store {number}" for number in range(12)]
    assert len({log_partition_of(store, 4) for store in stores}) == 4
    sell(deployment, *stores)
    plans, begun, release = Planner.plans, threading.Event(), threading.Event()

    def slowly_at_first(planner, *arguments):
        if not begun.is_set():
            begun.set()
            release.wait(90)
        return plans(planner, *arguments)

    monkeypatch.setattr(Planner, "plans", slowly_at_first)
    slow = start(**SETTINGS)
    slow.wait_for(begun.is_set, "it to take its first partition, of all four")
    later = start(**SETTINGS)

    def own(service, transactions):
        found = filter(None, map(service.latest.published, stores))
        return {
            one.report.manifest.scope
            for one in found
            if one.report.manifest.transactions == transactions
        }

    later.wait_for(lambda: later.health.ready() and own(later, 1), "the later one to publish")
    release.set()
    slow.wait_until_ready()
    sell(deployment, *stores)
    later.wait_for(lambda: own(slow, 2) | own(later, 2) == set(stores), "both to publish")
    assert later.metric("recoveries_total", stage="miner") == 0


def test_lag_and_staleness_show_while_the_miner_is_stuck_and_the_log_says_when_it_is_over(
    deployment, start, monkeypatch, caplog
):
    monkeypatch.setattr(service_module, "_LEAST_OVERDUE_SECONDS", 1)
    deployment.create_input(1)
    deployment.send([["tea"]])
    service = start(min_count=1)
    service.snapshot(1)
    take, release = View.take, threading.Event()
    monkeypatch.setattr(View, "take", lambda *given: release.wait(90) and take(*given))
    deployment.send([["jam"]] * 50)
    ready = Health()
    ready.set_ready(True)

    def status():
        return status_of(service.latest, ready, "main")

    service.wait_for(lambda: "Working through a backlog" in caplog.text, "the announcement")
    assert "for a snapshot" in service.wait_for(lambda: status().stale, "the status to say so")
    assert status().lag > 0
    assert service.metric("miner_lag_offsets") > 0
    release.set()
    service.snapshot(51)
    service.wait_for(lambda: "The backlog is done" in caplog.text, "the end to be announced")
    service.wait_for(lambda: (status().stale, status().lag) == (None, 0), "the status to clear")
