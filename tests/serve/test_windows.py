"""Windows on the real broker: time from a backlog, final snapshots, and trimming the log."""

import random
from collections import defaultdict

from kafka import TopicPartition

from itemstream.client.offsets import first_offsets

DAY = 86_400_000
FIRST_DAY = 19_000 * DAY


def test_a_backlog_that_arrives_a_partition_at_a_time_gives_each_day_one_exact_final(
    deployment, start, reader, check
):
    rng = random.Random(1)
    days, partitions = defaultdict(list), defaultdict(list)
    for time in sorted(rng.randrange(FIRST_DAY, FIRST_DAY + 4 * DAY) for _ in range(600)):
        basket = rng.sample("abcdefg", 3)
        days[time // DAY * DAY].append(basket)
        partitions[rng.randrange(3)].append({"at": time, "items": basket})
    deployment.create_input(3)
    for partition, records in partitions.items():
        deployment.send(records, partition=partition)
    settings = {"window": "daily", "time_path": "at", "grace": "1m", "idle_seconds": 0.5}
    service = start(min_count=5, batch_size=40, **settings)

    def finals():
        return sorted(
            (one for one in reader.manifests() if one.final), key=lambda one: one.window_start
        )

    service.wait_for(lambda: len(finals()) == 4, "the last day to close on a quiet stream")
    assert [manifest.window_start for manifest in finals()] == sorted(days)
    for manifest in finals():
        check(manifest, days[manifest.window_start], count=5)
    assert service.metric("records_late_total", view="main") == 0
    service.stop()

    deployment.send([{"at": FIRST_DAY, "items": ["a"]}], partition=0)
    service = start(min_count=5, **settings)
    service.wait_for(lambda: finals()[1].revision == 2, "the next day's comparison to follow")
    assert [(one.revision, one.late) for one in finals()] == [(2, 0), (2, 0), (1, 0), (1, 0)]
    check(finals()[0], [*days[FIRST_DAY], ["a"]], count=5)
    assert finals()[1].previous_transactions == len(days[FIRST_DAY]) + 1
    service.stop()
    start(min_count=5, **settings).snapshot(0)
    assert sum(row["final"] for row in deployment.rows(deployment.names.snapshots)) == 6


def test_the_log_is_trimmed_behind_a_sliding_window_and_still_restores_it(deployment, start, check):
    rng = random.Random(2)
    orders = [{"id": number, "items": rng.sample("abcdefg", 3)} for number in range(520)]
    baskets = [order["items"] for order in orders]
    log = TopicPartition(deployment.names.log, 0)
    deployment.create_input(1)
    deployment.send(orders[:500])
    settings = {"min_count": 5, "window": "last:100", "id_path": "id", "batch_size": 50}
    service = start(checkpoint_seconds=0.2, **settings)
    service.wait_for(lambda: service.metric("transactions_total") == 500, "all to be mined")
    service.wait_for(lambda: first_offsets(deployment.admin, [log])[log] >= 12, "a trim")
    service.stop()

    deployment.send(orders[480:])  # The first twenty are repeats.
    service = start(**settings)
    service.wait_for(lambda: service.metric("transactions_total") == 20, "the rest to be mined")
    service.stop()
    manifest = service.latest.manifests()["all"]
    check(manifest, baskets[-100:], count=5)
    assert not manifest.changes_reset
