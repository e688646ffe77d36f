import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from itemstream.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def rows(self, kind):
        return [row for row in map(json.loads, self.out.splitlines()) if row["type"] == kind]

    @property
    def manifest(self):
        [manifest] = self.rows("snapshot")
        return manifest

    def counts(self, flag=None):
        rows = [row for row in self.rows("itemset") if flag is None or row[flag]]
        return {frozenset(row["items"]): row["count"] for row in rows}


@pytest.fixture
def itemstream(capsys, monkeypatch):
    """Runs a command in this process, which spares each test the loading of the kernels."""
    for name in [name for name in os.environ if name.startswith("ITEMSTREAM_")]:
        if name != "ITEMSTREAM_DATA":
            monkeypatch.delenv(name)
    monkeypatch.setattr(logging.getLogger(), "handlers", logging.getLogger().handlers[:])
    level = logging.getLogger("itemstream").level

    def run(*arguments):
        return Outcome(main(list(map(str, arguments))), *capsys.readouterr())

    yield run
    logging.getLogger("itemstream").setLevel(level)


@pytest.fixture
def mine(itemstream, tmp_path):
    """Mines a file, a text or a list of records, to JSON Lines unless a flag says otherwise."""

    def run(source, *flags, name="baskets.jsonl"):
        if isinstance(source, list):
            source = "".join(json.dumps(record) + "\n" for record in source)
        if not isinstance(source, Path):
            (tmp_path / name).write_text(source, encoding="utf-8")
            source = tmp_path / name
        usual = () if "--format" in flags else ("--format", "jsonl")
        return itemstream("mine", source, *usual, *flags)

    return run
