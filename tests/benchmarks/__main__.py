"""Runs the benchmarks, each in a process of its own. Name some to run only those."""

import os
import subprocess
import sys

PARTS = (
    "real_order",
    "top_k",
    "drift",
    "long_basket",
    "update",
    "bounds",
    "start",
    "files",
    "windows",
    "service",
    "api",
    "formats",
    "restore",
    "lines",
    "views",
    "neighbours",
    "verify",
    "chain",
    "papers",
)

chosen = sys.argv[1:] or PARTS
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
if not os.environ.get("ITEMSTREAM_DATA"):
    sys.exit("Set ITEMSTREAM_DATA to the folder of public data sets: see docs/development.md.")
failed = []
for part in chosen:
    print(f"\n== {part}", flush=True)
    if subprocess.run([sys.executable, "-u", "-m", f"tests.benchmarks.{part}"]).returncode:
        failed.append(part)
sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)
