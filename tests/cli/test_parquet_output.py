import io
import json
import os
import pty
import subprocess

import polars
import pytest

from tests.support.service import ITEMSTREAM, environment

RECORDS = [
    {"items": ["007", "=1+1", "a, b"][:size], "store": store}
    for store in "ns"
    for size in (1, 2, 3)
]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))

    def mine(*flags, stdout=subprocess.PIPE):
        command = [*ITEMSTREAM, "mine", tmp_path / "b.jsonl", "--scope-path=store", *flags]
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment())

    return mine


@pytest.mark.parametrize("kind", ["itemsets", "rules"])
def test_parquet_holds_the_rows_of_every_scope_and_keeps_its_types_when_empty(run, kind):
    flags = [f"--only={kind}", "--min-count=1"]
    table = polars.read_parquet(io.BytesIO(run(*flags, "--format=parquet").stdout))
    rows = map(json.loads, run(*flags, "--format=jsonl").stdout.splitlines())
    expected = {(row["scope"], row["id"]): row | {"ts": 0} for row in rows if "id" in row}
    names = list(next(iter(expected.values())))
    assert {(r["scope"], r["id"]): r | {"ts": 0} for r in table[names].to_dicts()} == expected
    empty = polars.read_parquet(io.BytesIO(run(flags[0], "--format=parquet").stdout))
    assert (len(empty), empty.schema) == (0, table.schema)


def test_parquet_is_not_written_to_a_terminal_or_after_a_failure(run):
    screen, terminal = pty.openpty()
    result = run("--format=parquet", stdout=terminal)
    os.close(screen)
    os.close(terminal)
    assert (result.returncode, b"> out.parquet" in result.stderr) == (2, True)
    result = run("--format=parquet", "--items-path=absent")
    assert (result.returncode, result.stdout) == (1, b"")


def test_parquet_cannot_follow(itemstream):
    result = itemstream("show", "--follow", "--format=parquet", "--bootstrap-servers=127.0.0.1:1")
    assert (result.status, "--follow does not" in result.err) == (2, True)
