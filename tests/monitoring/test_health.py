import time

from itemstream.monitoring.health import Health
from itemstream.monitoring.metrics import REGISTRY


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_a_starting_instance_is_alive_but_not_ready():
    health = Health()
    assert health.alive()
    assert not health.ready()
    assert health.ready().reason == "starting"


def test_one_stalled_loop_fails_both_probes_until_it_moves_again():
    clock = Clock()
    health = Health(stall_seconds=60, clock=clock)
    health.set_ready(True)
    health.beat("intake")
    health.beat("miner")
    clock.now = 60
    assert health.alive()
    assert health.ready()

    clock.now = 61
    health.beat("intake")
    assert not health.alive()
    assert not health.ready()
    assert health.alive().reason == "the miner loop has made no progress for 61 s"

    health.beat("miner")
    assert health.alive()
    assert health.ready()


def test_readiness_waits_for_every_part_and_leaves_liveness_alone():
    health = Health()
    health.set_ready(False, "restoring", part="miner")
    health.set_ready(True, part="intake")
    assert not health.ready()
    assert health.ready().reason == "restoring"
    assert health.alive()

    health.set_ready(True, part="miner")
    assert health.ready()


def test_once_started_it_is_ready_through_every_wait_until_it_stops():
    health = Health()
    health.set_ready(False, "restoring", part="miner")
    health.set_ready(True, part="intake")
    health.set_ready(False, "waiting for the schema registry", part="intake")
    assert not health.ready()

    health.set_ready(True, part="miner")
    health.set_ready(False, "restoring", part="miner")
    assert health.ready()
    assert not health.working()
    assert health.working().reason == "restoring; waiting for the schema registry"
    assert health.working().reason in health.ready().reason

    health.set_stopping()
    assert not health.ready()
    assert health.ready().reason == "stopping"


def test_a_beat_shows_in_the_metrics():
    before = time.time()
    Health().beat("miner")
    name = "itemstream_loop_progress_timestamp_seconds"
    assert REGISTRY.get_sample_value(name, {"loop": "miner"}) >= before
