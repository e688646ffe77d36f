"""`make chaos`. Variables named CHAOS_* set how long it runs, and what strikes when."""

import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chaos import BROKER_FAULTS, INSTANCE_FAULTS, Chaos
from tests.support.cluster import NODES, Cluster
from tests.support.faults import aborted_records

pytestmark = [pytest.mark.chaos, pytest.mark.timeout(0), pytest.mark.usefixtures("java_and_jars")]

FAULTS = int(os.environ.get("CHAOS_FAULTS", "300"))
ROUNDS = int(os.environ.get("CHAOS_ROUNDS", "2"))
MINUTES = float(os.environ.get("CHAOS_MINUTES", "20"))
SEED = int(os.environ.get("CHAOS_SEED", "0"))
# The test brokers shorten these, which would flatter the waits.
KAFKAS_OWN_TIMEOUTS = {
    "broker.session.timeout.ms": "9000",
    "broker.heartbeat.interval.ms": "2000",
    "group.initial.rebalance.delay.ms": "3000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "10000",
}


def report(chaos):
    deployment, names = chaos.deployment, chaos.deployment.names
    print(
        f"\n{len(chaos.struck)} faults, {len(chaos.traffic.sent):,} records, "
        f"{len(deployment.records(names.snapshots)):,} snapshots, all exact. "
        f"{aborted_records(deployment, names.itemsets):,} itemset rows were aborted.\n\n"
        "| Fault | Times | Median wait, s | Longest wait, s |\n|---|--:|--:|--:|"
    )
    for kind, waits in sorted(chaos.waits().items()):
        print(f"| {kind} | {len(waits)} | {statistics.median(waits):.1f} | {max(waits):.1f} |")


def test_one_fault_at_a_time_with_default_timeouts(tmp_path):
    with (
        Cluster(tmp_path, KAFKAS_OWN_TIMEOUTS) as cluster,
        Chaos(cluster, tmp_path, SEED, session_timeout_seconds=None) as chaos,
    ):
        for kind in (*INSTANCE_FAULTS, *BROKER_FAULTS):
            victims = len(NODES) if kind in BROKER_FAULTS else len(chaos.instances)
            for number in range(ROUNDS * (victims if kind == "broker hung" else 1)):
                chaos.strike_alone(kind, number % victims)
        chaos.assert_exact()
        report(chaos)
        assert max(chaos.waits()["broker hung"]) < 30


def keep_striking(chaos, kinds, victims, seed, failed):
    """Strike in bursts: the first fault meets work in progress, and the others a recovery."""
    rng, deadline = random.Random(seed), time.monotonic() + 60 * MINUTES
    try:
        while True:
            for kind in rng.sample(kinds, len(kinds)):
                rolls = kind.endswith("restarted")
                for number in range(victims) if rolls else [rng.randrange(victims)]:
                    if (
                        failed.is_set()
                        or len(chaos.struck) >= FAULTS
                        or time.monotonic() > deadline
                    ):
                        return
                    if rng.random() < 0.2:
                        chaos.wait_for_snapshots(of=any)
                    time.sleep(rng.random() / 2)
                    with chaos.fault(kind, number):
                        # A pause is now shorter, and now longer, than the session it may cost.
                        is_pause = kind.endswith(("frozen", "hung"))
                        time.sleep(rng.choice([0.3, 0.3, 1, 3, 4]) if is_pause else 0)
    except BaseException:
        failed.set()
        raise


def test_faults_of_instances_and_brokers_at_once(tmp_path):
    with (
        Cluster(tmp_path) as cluster,
        Chaos(cluster, tmp_path, SEED, session_timeout_seconds=2) as chaos,
    ):
        failed, ledger = threading.Event(), chaos.deployment.names.ledger
        lanes = [
            (INSTANCE_FAULTS[:2] * 2 + INSTANCE_FAULTS + ("instance frozen",) * 6, 2, SEED),
            (BROKER_FAULTS[:2] * 2 + BROKER_FAULTS + ("broker hung",) * 3, len(NODES), SEED + 1),
        ]
        with ThreadPoolExecutor() as pool:
            for lane in [pool.submit(keep_striking, chaos, *lane, failed) for lane in lanes]:
                lane.result()
        chaos.assert_exact()
        report(chaos)
        assert chaos.deployment.run("verify").returncode == 0
        positions = [one.offset for one in chaos.deployment.records(ledger) if one.partition == 1]
        assert min(positions) > 10, "The log cleaner has not run."
        assert len(chaos.struck) >= FAULTS, "This machine needs more CHAOS_MINUTES."
