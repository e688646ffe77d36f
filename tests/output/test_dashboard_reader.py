"""The reader in docs/output.md, and the records it reads, against the service on a real broker."""

import re
import subprocess
import sys
from pathlib import Path

from kafka import TopicPartition

from itemstream.output.records import ChangeRow, ItemsetRow, Manifest, RejectedRow, RuleRow
from tests.support.compaction import leave_an_empty_marker
from tests.support.reports import baskets
from tests.support.service import environment
from tests.support.waiting import eventually

PAGE = Path(__file__).parents[2] / "docs" / "output.md"


def test_the_documented_reader_follows_the_rules(deployment, tmp_path):
    [program] = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    names, printed = deployment.names, tmp_path / "printed.txt"
    deployment.create_input(partitions=1)
    deployment.serve(min_count=2).wait_until_ready()
    deployment.send(baskets("tea jam * 2"))
    eventually(lambda: deployment.records(names.rules), "the first rules")
    deployment.send([["soap"], b"not JSON"])
    eventually(lambda: deployment.rows(names.snapshots)[-1]["transactions"] == 3, "more rules")
    # The first snapshot's rules expire before the reader starts.
    kept_from = deployment.rows(names.snapshots)[-1]["rules_first_offset"]
    deployment.admin.delete_records({TopicPartition(names.rules, 0): kept_from})
    oldest, *_, newest = deployment.records(names.snapshots)
    deployment.producer.send(names.snapshots, oldest.value, b"outlives compaction").get(30)
    leave_an_empty_marker(deployment, names.snapshots, newest.key, newest.value)
    with printed.open("w") as output:
        reader = subprocess.Popen(
            [sys.executable, "-c", program, deployment.kafka["bootstrap_servers"], names.itemsets],
            stdout=output,
            stderr=output,
            env=environment({"PYTHONUTF8": "1"}),
        )

    def expect(line):
        def lines():
            return printed.read_text(encoding="utf-8").splitlines()

        eventually(lambda: line in lines() or reader.poll() is not None, lambda: str(lines()))
        assert line in lines()

    try:
        expect("all 3 ['jam → tea', 'tea → jam']")
        deployment.send(baskets("tea * 3, gin lime * 3"))
        expect("all 9 ['gin → lime', 'lime → gin', 'jam → tea']")
        assert "all 2 " not in printed.read_text(encoding="utf-8")
    finally:
        reader.kill()
        reader.wait()

    for topic, model in [
        (names.snapshots, Manifest),
        (names.itemsets, ItemsetRow),
        (names.rules, RuleRow),
        (names.changes, ChangeRow),
        (names.rejected, RejectedRow),
    ]:
        values = [record.value for record in deployment.records(topic)]
        assert values
        for value in values:
            assert model.model_validate_json(value, strict=True).model_dump_json().encode() == value
    dated = [(row["items"], row["at"]) for row in deployment.rows(names.changes) if row["at"]]
    assert (["jam", "tea"], 2) in dated
    assert (["gin", "lime"], 8) in dated
