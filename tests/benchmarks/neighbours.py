"""How long a calm scope waits for its snapshots beside hard ones, through a real broker."""

import random
import threading
import time

import numpy as np

from itemstream.demo.broker import trial_broker
from itemstream.mining.warmup import compile_kernels
from itemstream.tools.reader import Reader
from tests.benchmarks.service import DEFAULTS, PATIENCE, check, filled
from tests.benchmarks.workloads import resampled
from tests.support.datasets import online_retail

SECONDS, TICKS_A_SECOND, CALM_A_TICK = 40, 5, 20
TICKS = SECONDS * TICKS_A_SECOND


def no_neighbour():
    return [[]] * TICKS


def young_scopes():
    """Five scopes each get Online Retail's first 1,000 baskets, whose results explode."""
    baskets = online_retail()[:1000]
    return [
        [(f"young {n}", basket) for n in range(5) for basket in baskets[tick * 5 : tick * 5 + 5]]
        for tick in range(TICKS)
    ]


def long_records():
    """One scope gets 100 overlapping records of 7,000 items."""
    rng = random.Random(1)
    baskets = [list(map(str, rng.sample(range(10_000), 7_000))) for _ in range(100)]
    return [[("long", baskets[tick // 2])] if tick % 2 else [] for tick in range(TICKS)]


def long_basket():
    """One scope has a 35-item basket as 2% of its traffic."""
    baskets, repeated = resampled("retail", 200 * TICKS), [f"kit {n}" for n in range(35)]
    baskets[::50] = [repeated] * len(baskets[::50])
    return [
        [("kit", one) for one in baskets[200 * tick : 200 * tick + 200]] for tick in range(TICKS)
    ]


def waits_beside(broker, hard):
    calm = resampled("retail", CALM_A_TICK * TICKS, seed=2)
    sent_at, shown_at = np.empty(len(calm)), np.full(len(calm), np.inf)
    with filled(broker, [], partitions=1) as deployment:
        settings = DEFAULTS | {"scope_path": "store", "log_partitions": 1, "snapshot_seconds": 2}
        instance = deployment.serve(**settings).wait_until_ready()

        def watch():
            with Reader(deployment.settings) as reader:
                for manifest in (one for one in reader.follow() if one.scope == "calm"):
                    shown = shown_at[: manifest.transactions]
                    np.minimum(shown, time.perf_counter(), out=shown)
                    if manifest.transactions == len(calm):
                        return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        began = time.perf_counter()
        for tick, others in enumerate(hard):
            own = slice(CALM_A_TICK * tick, CALM_A_TICK * (tick + 1))
            sent_at[own] = due = began + tick / TICKS_A_SECOND
            time.sleep(max(due - time.perf_counter(), 0))
            sales = [*others, *(("calm", basket) for basket in calm[own])]
            deployment.send({"store": store, "items": items} for store, items in sales)
        instance.wait_for(lambda: not watcher.is_alive(), "the last snapshot", PATIENCE)
        with Reader(deployment.settings) as reader:
            check(reader, next(one for one in reader.manifests() if one.scope == "calm"), calm)
    return shown_at - sent_at


def main():
    compile_kernels(lambda: None)
    with trial_broker() as broker:
        for neighbour in no_neighbour, young_scopes, long_records, long_basket:
            waits = waits_beside(broker, neighbour())
            name = neighbour.__name__.replace("_", " ")
            print(f"beside {name}: median {np.median(waits):.1f} s, longest {waits.max():.1f} s")


if __name__ == "__main__":
    main()
