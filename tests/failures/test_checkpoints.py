"""A crash in the middle of a checkpoint, and a log that another instance trims."""

import itertools
import json
import signal
import sys
from contextlib import closing

import pytest

from itemstream.client.offsets import first_offsets
from itemstream.ledger.checkpoints import Checkpoints
from itemstream.log.routing import home_partition, log_partition_of
from itemstream.tools.reader import Reader
from tests.support.exactness import Stores, Witness, stated
from tests.support.faults import partitions_of
from tests.support.traffic import Traffic, baskets

_DIE_BEFORE_THE_HEAD = """
import os, runpy, signal, sys
from itemstream.ledger.checkpoints import Checkpoints

Checkpoints._write_head = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
sys.argv = sys.argv[3:]
runpy.run_module("itemstream", run_name="__main__")
"""


def test_a_crash_between_the_segments_and_the_head_loses_and_repeats_nothing(deployment):
    witness, orders, sent = Witness(deployment), baskets(), []

    def send():
        sent.extend(some := list(itertools.islice(orders, 200)))
        deployment.send(list(one.items) for one in some)

    def unlisted_segments():
        newest = {one.key: one.value for one in deployment.records(deployment.names.kept)}
        with closing(Checkpoints(deployment.settings, deployment.admin, 0)) as checkpoints:
            head = checkpoints.newest()
        listed = {b"%d" % one.key for one in (head.segments if head else ())}
        return {key for key, value in newest.items() if value} - listed - {b"head"}

    deployment.create_input(1)
    flags = witness.flags | {"session_timeout_seconds": 2}
    for _ in "first checkpoint", "later one":
        send()
        wrapper = [sys.executable, "-c", _DIE_BEFORE_THE_HEAD]
        crashing = deployment.serve(wrapper=wrapper, checkpoint_seconds=3, **flags)
        while crashing.running:  # A checkpoint of no new record would have no new segment.
            send()
            deployment.rows(deployment.names.snapshots)
        assert crashing.wait_for_exit() == -signal.SIGKILL
        assert unlisted_segments()

        send()
        instance = deployment.serve(**flags)
        witness.wait_for_answer(sent)
        instance.stop()
        assert not unlisted_segments()
        witness.assert_history_is_exact(sent)


@pytest.mark.parametrize("view", ["chain", "main"])
def test_a_view_of_all_scopes_stays_exact_while_another_instance_trims_most_of_the_log(
    deployment, view
):
    """As the main view it is the only one, so the other instances have nothing to mine."""
    witness, partitions = Witness(deployment), 6
    stores = [f"store {number}" for number in range(30)]
    assert len({log_partition_of(store, partitions) for store in stores}) == partitions
    flags = witness.flags | {"scope_path": "store", "log_partitions": partitions}
    if view == "main":
        flags |= {"no_by_scope": True}
    else:
        flags |= {"views": json.dumps({view: {"by_scope": False}})}
    # The log is trimmed a checkpoint late, by a margin that --erase-within bounds.
    flags |= {"checkpoint_seconds": 1, "erase_within": "48s"}
    deployment.create_input(1)
    instances = [deployment.serve(**flags) for _ in range(3)]

    def is_shared():
        name = "itemstream_owned_log_partitions"
        return [one.metric(name, state="mining") for one in instances] == [2, 2, 2]

    def wait_for_trims():
        log = partitions_of(deployment, deployment.names.log)
        before = first_offsets(deployment.admin, log)
        instances[0].wait_for(
            lambda: all(at > before[n] for n, at in first_offsets(deployment.admin, log).items()),
            "every partition to be trimmed",
        )

    instances[0].wait_for(is_shared, "an even share", 180)
    with Reader(deployment.settings, view) as reader:
        with Traffic(deployment, baskets(stores=stores), 100) as traffic:
            wait_for_trims()
            [manifest] = instances[0].wait_for(reader.manifests, "a snapshot")
            assert manifest.log_partition == home_partition(partitions)
            [home] = [one for one in instances if one.url == manifest.served_by]
            wait_for_trims()
            assert home.metric("itemstream_recoveries_total", stage="miner") == 0
            instances.remove(home)
            home.kill()  # Its successor starts from the others' checkpoints.
            instances[0].wait_for(lambda: reader.manifests()[0].served_by != home.url, "a takeover")
            wait_for_trims()
        everything = Stores(orders=(one._replace(store="all") for one in traffic.sent))
        instances[0].wait_for(
            lambda: reader.manifests()[0].transactions == len(traffic.sent), "every basket"
        )
        [manifest] = reader.manifests()
        answer = stated(dict(manifest), map(dict, reader.itemsets(manifest)))
        assert answer == everything.answer("all", **witness.thresholds)
        history = deployment.rows(reader.names.snapshots)
    for before, after in itertools.pairwise(history):
        assert before["transactions"] <= after["transactions"]
        assert all(a <= b for a, b in zip(before["log_offsets"], after["log_offsets"], strict=True))
        assert not after["changes_reset"]
    if view != "main":
        witness.assert_exact(traffic.sent)
