"""An update against mining again, and a whole stream against one batch run."""

import gc
import time

import numpy as np

from itemstream import Miner
from itemstream.mining.warmup import compile_kernels
from tests.benchmarks import peers
from tests.benchmarks.workloads import SUPPORTS, check, fresh, in_batches, resampled

HISTORY = 900_000


def timed_updates(miner, baskets):
    seconds = []
    for batch in map(fresh, in_batches(baskets)):
        start = time.perf_counter()
        miner.update(batch)
        seconds.append(time.perf_counter() - start)
    return np.array(seconds)


def main():
    compile_kernels(lambda: None)
    for name, support in SUPPORTS.items():
        baskets = resampled(name, HISTORY + 100_000)
        gc.freeze()
        miner = Miner(support)
        before = timed_updates(miner, baskets[:HISTORY])
        earlier, rescans = miner.snapshot(), miner.stats().rescans
        after = timed_updates(miner, baskets[HISTORY:])
        snapshot = miner.snapshot()
        # At once, so that a shared machine has less time to change its speed.
        once = peers.pyfim_seconds(baskets, snapshot.min_count, len(snapshot.frequent))
        check(snapshot, baskets)

        remines = peers.remine_seconds(baskets[:HISTORY], earlier.min_count, len(earlier.frequent))
        fastest = min(remines, key=remines.get)
        ratio = remines[fastest] / after.mean()
        total = before.sum() + after.sum()
        print(f"{name} at {support}: {len(snapshot.frequent):,} frequent sets, equal to PyFIM's")
        for peer, took in remines.items():
            print(f"  {peer}:", f"{took:.3f} s" if took < np.inf else "out of time or memory")
        print(
            f"  update: mean {after.mean() * 1e3:.2f} ms, 99th percentile "
            f"{np.percentile(after, 99) * 1e3:.2f} ms, {miner.stats().rescans - rescans} rescans: "
            f"{ratio:.0f} times cheaper than {fastest}"
        )
        print(
            f"  from empty: {total:.2f} s with {miner.stats().rescans} rescans, "
            f"{total / once:.2f} times one PyFIM run of {once:.2f} s"
        )


if __name__ == "__main__":
    main()
