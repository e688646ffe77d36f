"""How soon the command line answers, with the kernels cached and without."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(*arguments, **environment):
    command, start = [sys.executable, "-m", "itemstream", *arguments], time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - start, done


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "baskets.jsonl")
        file.write_text('["tea", "jam"]\n["tea"]\n' * 50)
        first, done = run("mine", file, NUMBA_CACHE_DIR=folder)
        assert "jam" in done.stdout
        mine = statistics.median(run("mine", file, NUMBA_CACHE_DIR=folder)[0] for _ in range(5))
    helping = statistics.median(run("--help")[0] for _ in range(5))
    print(f"--help: {helping:.2f} s; mine on 100 baskets: {mine:.2f} s (medians of five)")
    print(f"the first run: {first:.1f} s, saying: {done.stderr.strip()}")


if __name__ == "__main__":
    main()
