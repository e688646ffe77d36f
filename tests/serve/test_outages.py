"""What the probes and the API say while an instance starts, restores or waits."""

import threading
import time
from contextlib import ExitStack, closing

import pytest

from itemstream.client.group import Assignment
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.log.routing import log_partition_of
from itemstream.output.driver import ViewDriver
from itemstream.output.latest import LatestReports
from itemstream.serve import service
from itemstream.serve.miner.reader import FETCH
from itemstream.settings.serve import ServeSettings
from itemstream.views.view import View
from tests.support.deployment import Deployment
from tests.support.latest import Service
from tests.support.waiting import eventually

STORES = [f"store {number}" for number in range(12)]
PARTITIONS = 3
SETTINGS = {"scope_path": "store", "log_partitions": PARTITIONS, "min_count": 1}


class Member(Service):
    @property
    def own(self):
        return {store for store in STORES if self.latest.published(store)}

    @property
    def is_ready(self):
        return self.get("/readyz").status_code == 200

    @property
    def stale(self):
        return self.ask("status")["stale"] or ""

    def excuse(self, scope):
        """Give the reason for a 503 that says to come back."""
        reply = self.get("/api/itemsets", **{"scope": scope} if scope else {})
        assert (reply.status_code, reply.headers.get("retry-after")) == (503, "2"), reply.text
        return reply.json()["detail"]


@pytest.fixture
def join(deployment, tmp_path):
    """Starts one more instance on a topic that has a basket for each store."""
    deployment.create_input(1)
    deployment.send({"store": store, "items": ["tea"]} for store in STORES)
    quick = {"snapshot_seconds": 0.2, "state_dir": tmp_path / "state"}
    settings = ServeSettings(**deployment.kafka | quick | SETTINGS)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Member(settings)))


@pytest.fixture
def hold(join, monkeypatch):
    """Has a function wait from now on. Gives events for its being called, and for letting it go."""
    with ExitStack() as stack:

        def hold(owner, name):
            original, reached, release = getattr(owner, name), threading.Event(), threading.Event()

            def held(*arguments):
                reached.set()
                release.wait()
                return original(*arguments)

            monkeypatch.setattr(owner, name, held)
            stack.callback(release.set)
            return reached, release

        yield hold


@pytest.fixture
def leave(monkeypatch):
    """Stops a member, as if the others then joined just once.

    Now and then the client repeats a join. Its instance cannot tell who had its partitions in the
    generation between, and rightly restores them too.
    """

    def leave(member):
        monkeypatch.setattr(Assignment, "follows", lambda *_: True)
        member.close()

    return leave


def share(*members):
    def is_shared():
        own = [member.own for member in members]
        listed = (member.ask("scopes")["total"] == len(STORES) for member in members)
        is_whole = sorted(store for some in own for store in some) == sorted(STORES)
        return is_whole and all(own) and all(listed) and not any(one.stale for one in members)

    eventually(is_shared, "each instance to answer for a share of the stores")
    return members


def test_a_survivor_stays_ready_answers_for_its_own_and_tells_of_the_restore(join, hold, leave):
    survivor, partner = share(join(), join())
    own, lost = survivor.own, partner.own
    reached, release = hold(View, "go_live")
    leave(partner)
    eventually(reached.is_set, "the restore")

    assert survivor.is_ready
    assert "restoring" in survivor.stale
    assert [survivor.ask("itemsets", scope=store)["total"] for store in own] == [1] * len(own)
    excuses = [survivor.excuse(store) for store in lost]
    assert all("is being restored" in excuse for excuse in excuses)
    assert any("mining its history" in excuse for excuse in excuses)
    homes = {log_partition_of(store, PARTITIONS) for store in own}
    unknown = next(one for one in "abcdefgh" if log_partition_of(one, PARTITIONS) in homes)
    assert survivor.get("/api/itemsets", scope=unknown).status_code == 404

    release.set()
    share(survivor)
    assert {survivor.get("/api/itemsets", scope=one).status_code for one in "abcdefgh"} == {404}


def test_a_query_goes_to_the_instance_that_restores_and_not_to_the_one_that_left(join, hold, leave):
    *others, leaving = share(join(), join(), join())
    store = min(leaving.own)
    reached, release = hold(View, "go_live")
    leave(leaving)
    eventually(reached.is_set, "the restore")

    for member in others:
        eventually(lambda one=member: "mining its history" in one.excuse(store), "the progress")
        assert member.is_ready
    release.set()
    share(*others)
    assert [member.ask("itemsets", scope=store)["total"] for member in others] == [1, 1]


def test_a_starting_instance_denies_no_store_and_is_ready_only_once_it_can_answer(join, hold):
    share(join())[0].close()
    steps = [
        ("is starting", *hold(service, "compile_walk")),
        ("mining its history", *hold(View, "go_live")),
        ("publishing", *hold(ViewDriver, "drafts")),
    ]
    member = join()
    for said, reached, release in steps:
        eventually(reached.is_set, f"it to be {said}")
        excuses = [member.excuse(store) for store in STORES]
        assert any(said in excuse for excuse in excuses)
        assert all("is starting" in one or "is being restored" in one for one in excuses)
        assert not member.is_ready
        release.set()
    eventually(lambda: member.is_ready, "readiness")
    assert member.own == set(STORES)


def test_an_instance_is_not_ready_before_it_knows_the_stores_of_the_others(join, monkeypatch):
    def slowly(latest, manifest):
        time.sleep(0.3)
        note_manifest(latest, manifest)

    share(join())
    note_manifest = LatestReports.note_manifest
    monkeypatch.setattr(LatestReports, "note_manifest", slowly)
    monkeypatch.setitem(FETCH, "max_poll_records", 1)
    later = join()
    eventually(lambda: later.is_ready, "readiness")
    assert later.ask("scopes")["total"] == len(STORES)


def test_a_partition_that_recovers_costs_no_readiness_but_a_stop_does(deployment, join, hold):
    [member] = share(join())
    store = STORES[0]
    restoring, restore = hold(View, "go_live")
    fenced = deployment.names.miner_transactional_id(log_partition_of(store, PARTITIONS))
    Writer(deployment.settings, fenced, SHORT_SECONDS).close()
    deployment.send([{"store": store, "items": ["jam"]}])
    eventually(restoring.is_set, "the restore")

    assert member.is_ready
    assert "mining its history" in member.excuse(store)
    member.stop.set()
    eventually(lambda: not member.is_ready, "the stop to show")
    assert "stopping" in member.get("/readyz").text
    restore.set()


def test_an_instance_stays_ready_and_answers_while_its_broker_is_away(own_broker, tmp_path):
    with Deployment(own_broker.bootstrap_servers, tmp_path) as deployment:
        deployment.create_input(1)
        deployment.send([["tea"]])
        instance = deployment.serve(min_count=1)
        instance.wait_for(lambda: instance.get("/api/itemsets")[0] == 200, "a snapshot")
        instance.wait_until_ready()
        own_broker.kill()

        def says_so():
            assert instance.get("/readyz")[0] == 200
            return "intake: " in instance.get("/api/status")[1]

        instance.wait_for(says_so, "the status to tell of the outage")
        assert [instance.get(path)[0] for path in ("/readyz", "/api/itemsets")] == [200, 200]
