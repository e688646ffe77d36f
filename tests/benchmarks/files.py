"""The whole command on line items as CSV, beside pandas' read_csv, a group-by and PyFIM."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from tests.benchmarks.timing import interleaved, ratios, spread
from tests.support.datasets import complete_journey_file

ROUNDS = {1: 5, 10: 3}  # By how many copies of Complete Journey the file holds.
MIN_COUNT = 156  # 0.1% of one copy.
PEER = """
import sys, fim, pandas
path, min_count, columns = sys.argv[1], int(sys.argv[2]), sys.argv[3:] or None
baskets = pandas.read_csv(path, usecols=columns).groupby("basket_id")["product_id"].agg(list)
for items, count in fim.fpgrowth(baskets.tolist(), supp=-min_count):
    print(count, *items)
"""


def write_lines(path, copies):
    """Each copy has basket ids of its own."""
    query = (
        "copy (select lines.* replace (basket_id + copy * 100000000000 as basket_id) "
        f"from range({copies}) as copies(copy), read_parquet($source) as lines "
        "order by copy, transaction_timestamp, basket_id) to $path"
    )
    duckdb.execute(query, {"source": str(complete_journey_file("transactions")), "path": path})


def run(*arguments):
    """Give a process's seconds from start to exit, its peak megabytes, and its output."""
    with tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=out, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, status
        assert status == 0, arguments
        out.seek(0)
        return seconds, usage.ru_maxrss * 1024 / 1e6, out.read().decode().splitlines()


def mine(path, min_count):
    columns = ["--basket-column=basket_id", "--item-column=product_id"]
    *cost, lines = run(
        "-m", "itemstream", "mine", path, *columns, f"--min-count={min_count}", "--format=jsonl"
    )
    rows = (row for row in map(json.loads, lines) if row["type"] == "itemset")
    return *cost, {frozenset(row["items"]): row["count"] for row in rows}


def peer(path, min_count, *columns):
    *cost, lines = run("-c", PEER, path, min_count, *columns)
    return *cost, {frozenset(items): int(count) for count, *items in map(str.split, lines)}


def compare(path, copies):
    min_count = MIN_COUNT * copies
    sides = {
        "itemstream mine": lambda: mine(path, min_count),
        "pandas and PyFIM": lambda: peer(path, min_count),
        "the same, two columns": lambda: peer(path, min_count, "basket_id", "product_id"),
    }
    results = interleaved(*sides.values(), rounds=ROUNDS[copies])
    answer, own = results[0][0][2], [seconds for seconds, *_ in results[0]]
    print(f"{copies} x Complete Journey, {path.stat().st_size / 1e6:,.0f} MB, {len(answer):,} sets")
    for name, runs in zip(sides, results, strict=True):
        seconds, peaks, answers = zip(*runs, strict=True)
        assert all(found == answer for found in answers)
        ratio = spread(ratios(own, seconds))
        print(f"  {name}: {spread(seconds)} s, at most {max(peaks):,.0f} MB; mine / this {ratio}")


def main():
    mine(complete_journey_file("transactions"), MIN_COUNT)  # So that the kernels are compiled.
    with tempfile.TemporaryDirectory() as folder:
        for copies in ROUNDS:
            path = Path(folder, "lines.csv")
            # In a child, or the memory that it takes would count in the peak of later children.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_lines, str(path), copies).result()
            compare(path, copies)
    print(
        f"mine --help: {spread([run('-m', 'itemstream', 'mine', '--help')[0] for _ in range(5)])} s"
    )


if __name__ == "__main__":
    main()
