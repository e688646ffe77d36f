"""kill -9 under steady input. CHAOS_KILLS sets how many, and CHAOS_SEED when."""

import itertools
import os
import random
import signal
import time
from collections import Counter

from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client.offsets import first_offsets
from tests.support.exactness import Witness
from tests.support.faults import aborted_records, freeze_in_transaction, is_in_transaction
from tests.support.traffic import ID_FLAGS, Traffic, baskets, revised_orders

KILLS = int(os.environ.get("CHAOS_KILLS", "3"))
SEED = int(os.environ.get("CHAOS_SEED", "0"))
# A stage's name means inside one of its transactions. A short run takes only the first few.
MOMENTS = ("miner", "random", "intake", "starting", "random")
STAGES = "intake", "miner"


def restores(instance):
    name = "itemstream_restore_duration_seconds_count"
    return {source for source in ("log", "checkpoint") if instance.metric(name, source=source)}


def planned(moments):
    return itertools.islice(itertools.cycle(moments), KILLS)


def until_both_stages_are_cut_short(cut_short):
    """A kill can miss its transaction, so a stage that was not cut short is struck again."""
    yield from planned(MOMENTS)
    for stage in STAGES:
        for _ in range(3):
            if not cut_short[stage]:
                yield stage


def kill_again_and_again(deployment, witness, orders, moments, cut_short, **flags):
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
    with Traffic(deployment, orders) as traffic:
        witness.wait_for_snapshots_by(instance)
        for moment in moments:
            saves = "itemstream_checkpoint_duration_seconds_count"
            instance.wait_for(lambda name=saves: instance.metric(name), "a checkpoint")
            if moment in STAGES:
                freeze_in_transaction(deployment, instance, moment)
            elif moment == "starting":
                instance.stop()
                instance.start()
                time.sleep(rng.uniform(0.5, 2))
            else:
                time.sleep(rng.uniform(0, 1))
            instance.kill()
            assert instance.process.returncode == -signal.SIGKILL, instance.log
            cut_short.update(one for one in STAGES if is_in_transaction(deployment, one))
            instance.start()
            witness.wait_for_snapshots_by(instance)
            assert restores(instance) == {"checkpoint"}
            struck[moment] += 1
    witness.assert_exact(traffic.sent)
    log = TopicPartition(deployment.names.log, 0)
    assert first_offsets(deployment.admin, [log])[log] > 0
    assert deployment.run("verify").returncode == 0
    print(
        f"\nKills {dict(struck)}: {len(traffic.sent):,} records, "
        f"{len(deployment.rows(deployment.names.snapshots)):,} snapshots, all exact; "
        f"transactions cut short: {dict(cut_short)}"
    )


def test_a_landmark_loses_nothing_and_repeats_nothing(deployment):
    moments = until_both_stages_are_cut_short(cut_short := Counter())
    kill_again_and_again(deployment, Witness(deployment), baskets(SEED), moments, cut_short)
    assert cut_short.keys() == set(STAGES)
    assert aborted_records(deployment, deployment.names.itemsets)


def test_ids_and_a_sliding_window_survive_on_a_trimmed_log(deployment):
    kill_again_and_again(
        deployment,
        Witness(deployment, capacity=200),
        revised_orders(SEED),
        planned(MOMENTS[3:] + MOMENTS[:3]),
        Counter(),
        **ID_FLAGS,
        log_partitions=1,
    )
