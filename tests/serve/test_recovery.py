"""Errors and long restores within one process. tests/failures has the kills and the outages."""

import threading
import time

import pytest
from kafka import errors

from itemstream.client.transactions import Writer
from itemstream.errors import ItemstreamError
from itemstream.monitoring.health import Health, StageHealth
from itemstream.serve.recovery import keep_trying
from itemstream.views.view import View


class Impatient(threading.Event):
    def wait(self, timeout=None):
        return self.is_set()


def attempts_until_raised(failures, expected):
    made = []

    def attempt():
        made.append(None)
        raise failures[len(made) - 1]

    with pytest.raises(expected):
        keep_trying(attempt, StageHealth("miner", Health(), Impatient()))
    return len(made)


def test_kafkas_errors_are_tried_again_without_end_but_a_refusal_is_not():
    denied = errors.KafkaError("a send failed", errors.TopicAuthorizationFailedError("log"))
    assert (
        attempts_until_raised([errors.KafkaTimeoutError()] * 50 + [denied], ItemstreamError) == 51
    )


def test_an_unknown_error_that_keeps_coming_back_ends_the_service():
    assert attempts_until_raised([KeyError()] * 10, KeyError) == 3


def test_a_fenced_miner_restores_and_counts_nothing_twice(deployment, start, check):
    deployment.create_input(1)
    deployment.send([["tea"]] * 3)
    service = start(min_count=1)
    service.snapshot(3)
    Writer(deployment.settings, deployment.names.miner_transactional_id(0), 10).close()
    deployment.send([["jam"]] * 2)

    check(service.snapshot(5), [["tea"]] * 3 + [["jam"]] * 2, count=1)
    assert service.metric("recoveries_total", stage="miner") == 1
    assert service.metric("transactions_total") == 5


def test_a_long_restore_shows_progress_and_neither_leaves_nor_holds_up_its_group(
    deployment, start, caplog, monkeypatch
):
    settings = {"min_count": 1, "session_timeout_seconds": 3}
    deployment.create_input(1)
    deployment.send([["tea"]])
    first = start(**settings)
    first.snapshot(1)
    first.stop()
    go_live, begun, release = View.go_live, threading.Event(), threading.Event()

    def slowly(scopes):
        begun.set()
        while not release.is_set():
            scopes.heartbeat()
            time.sleep(0.05)
        return go_live(scopes)

    def members():
        (group,) = deployment.admin.describe_groups([deployment.names.miner_group]).values()
        return {one["member_id"] for one in group["members"] if group["group_state"] == "Stable"}

    monkeypatch.setattr(View, "go_live", slowly)
    restoring = start(**settings)
    restoring.wait_for(begun.is_set, "the restore to begin")
    member = members()
    standby = start(**settings).wait_until_ready()
    restoring.wait_for(lambda: "mining its history" in caplog.text, "a line of progress")

    assert len(member) == 1 and member < members()
    assert "restoring" in restoring.health.ready().reason
    release.set()
    manifest = restoring.snapshot(1)
    standby.wait_for(lambda: standby.latest.manifests().get("all") == manifest, "its manifest")
    assert standby.latest.published("all") is None
