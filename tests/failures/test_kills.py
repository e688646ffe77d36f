"""kill -9 under steady input. CHAOS_KILLS sets how many, and CHAOS_SEED when."""

import itertools
import os
import random
import shutil
import signal
import time
from collections import Counter

from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client.offsets import first_offsets
from tests.support.exactness import Witness
from tests.support.faults import aborted_records, freeze_in_transaction
from tests.support.traffic import ID_FLAGS, Traffic, baskets, revised_orders

KILLS = int(os.environ.get("CHAOS_KILLS", "3"))
SEED = int(os.environ.get("CHAOS_SEED", "0"))
# A stage's name means inside one of its transactions. A short run takes only the first few.
MOMENTS = ("miner", "random", "intake", "starting", "random")


def damage(state_dir, how, rng):
    checkpoints = list(state_dir.rglob("*.checkpoint"))
    assert checkpoints
    if how == "deleted":
        shutil.rmtree(state_dir)
    for path in checkpoints if how == "corrupted" else ():
        data = bytearray(path.read_bytes())
        if rng.random() < 0.5:
            start = rng.randrange(len(data) - 200)
            data[start : start + 200] = rng.randbytes(200)
        else:
            del data[rng.randrange(len(data)) :]
        path.write_bytes(data)


def restores(instance):
    name = "itemstream_restore_duration_seconds_count"
    return {source for source in ("log", "checkpoint") if instance.metric(name, source=source)}


def planned(moments):
    return itertools.islice(itertools.cycle(moments), KILLS)


def until_both_stages_are_cut_short(deployment):
    """A kill can miss its transaction, so a stage with no aborted record is struck again."""
    yield from planned(MOMENTS)
    for stage, topic in ("intake", deployment.names.log), ("miner", deployment.names.itemsets):
        for _ in range(3):
            if aborted_records(deployment, topic):
                break
            yield stage


def kill_again_and_again(deployment, witness, orders, moments, **flags):
    rng, struck = random.Random(SEED), Counter()
    deployment.create_input()
    instance = deployment.serve(
        **witness.flags, **flags, checkpoint_seconds=0.5, session_timeout_seconds=2
    )
    instance.wait_until_ready()
    # Every manifest is checked at the end, so none may be compacted away in a long run.
    lag = {"min.compaction.lag.ms": "86400000"}
    snapshots = ConfigResource(ConfigResourceType.TOPIC, deployment.names.snapshots, lag)
    deployment.admin.alter_configs([snapshots])
    fates = itertools.cycle(["kept", "corrupted", "deleted"])
    with Traffic(deployment, orders) as traffic:
        witness.wait_for_snapshots_by(instance)
        for moment, fate in zip(moments, fates, strict=False):
            saves = "itemstream_checkpoint_duration_seconds_count"
            instance.wait_for(lambda name=saves: instance.metric(name), "a checkpoint")
            if moment in ("miner", "intake"):
                freeze_in_transaction(deployment, instance, moment)
            elif moment == "starting":
                instance.stop()
                instance.start()
                time.sleep(rng.uniform(0.5, 2))
            else:
                time.sleep(rng.uniform(0, 1))
            instance.kill()
            assert instance.process.returncode == -signal.SIGKILL, instance.log
            damage(instance.state_dir, fate, rng)
            instance.start()
            witness.wait_for_snapshots_by(instance)
            assert restores(instance) == {"checkpoint" if fate == "kept" else "log"}, fate
            struck.update([moment, fate])
    witness.assert_exact(traffic.sent)
    topics = deployment.names.log, deployment.names.itemsets
    aborted = [aborted_records(deployment, topic) for topic in topics]
    assert deployment.run("verify").returncode == 0
    print(
        f"\nKills {dict(struck)}: {len(traffic.sent):,} records, "
        f"{len(deployment.rows(deployment.names.snapshots)):,} snapshots, all exact; "
        f"aborted records still in the log and the itemsets topic: {aborted}"
    )
    return aborted


def test_a_landmark_loses_nothing_and_repeats_nothing(deployment):
    moments = until_both_stages_are_cut_short(deployment)
    aborted = kill_again_and_again(deployment, Witness(deployment), baskets(SEED), moments)
    assert all(aborted), "The kills should have cut transactions short in both stages."


def test_ids_and_a_sliding_window_survive_on_a_trimmed_log(deployment):
    witness = Witness(deployment, capacity=200)
    kill_again_and_again(
        deployment,
        witness,
        revised_orders(SEED),
        planned(MOMENTS[3:] + MOMENTS[:3]),
        **ID_FLAGS,
        log_partitions=1,
    )
    log = TopicPartition(deployment.names.log, 0)
    assert first_offsets(deployment.admin, [log])[log] > 0
