"""What `verify` takes over a long history. The log is filled directly, which saves minutes.

An argument is the number of baskets, by default 10,000,000.
"""

import os
import random
import subprocess
import sys
import time

from itemstream.demo.broker import trial_broker
from itemstream.log.entry import LogEntry
from itemstream.log.routing import pack
from itemstream.tools.reader import Reader
from tests.benchmarks.service import PATIENCE, filled
from tests.benchmarks.windows import events_of
from tests.support.datasets import fimi
from tests.support.service import ITEMSTREAM, as_flags, environment

BATCH = 10_000


def main(size=10_000_000):
    retail, rng = fimi("retail"), random.Random(1)
    with trial_broker() as broker, filled(broker, [], partitions=1) as deployment:
        instance = deployment.serve(min_support="0.1%", snapshot_seconds=10).wait_until_ready()
        for _ in range(size // BATCH):
            entry = LogEntry(events_of(rng.choices(retail, k=BATCH)))
            for partition, value in pack([entry], 1, 0, scoped=False):
                deployment.producer.send(deployment.names.log, value, partition=partition).get()
        with Reader(deployment.settings) as reader:
            published = lambda: [one.transactions for one in reader.manifests()] == [size]  # noqa: E731
            instance.wait_for(published, "the last snapshot", PATIENCE)
        instance.kill()
        began = time.perf_counter()
        command = [*ITEMSTREAM, "verify", *as_flags(deployment.kafka)]
        _, status, usage = os.wait4(subprocess.Popen(command, env=environment()).pid, 0)
        assert status == 0
        print(
            f"verify of {size:,} retail baskets at 0.1%: {time.perf_counter() - began:.0f} s, "
            f"{usage.ru_utime + usage.ru_stime:.0f} s of processor time, "
            f"peak memory {usage.ru_maxrss / 1024:.0f} MB"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
