"""The program in docs/databases.md, against the service on a real broker."""

import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from tests.support.service import ITEMSTREAM, as_flags, environment
from tests.support.waiting import eventually

PAGE = Path(__file__).parents[2] / "docs" / "databases.md"
QUOTED = "it's \xe9"


@contextmanager
def following(deployment, file):
    [program] = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    command = [*ITEMSTREAM, "show", "--follow", "--format=jsonl", *as_flags(deployment.kafka)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as show,
        subprocess.Popen([sys.executable, "-c", program, file], stdin=show.stdout) as keeper,
    ):
        try:
            yield
            assert keeper.poll() is None
        finally:
            keeper.kill()
            show.kill()


def test_the_tables_follow_the_topics_over_a_restart(deployment, tmp_path):
    file = tmp_path / "shop.duckdb"

    def tables():
        with suppress(duckdb.Error), duckdb.connect(file, read_only=True) as db:
            itemsets = db.sql("select scope, items, count from itemsets order by all").fetchall()
            return itemsets, db.sql("select scope, antecedent from rules order by all").fetchall()

    def expect(itemsets, rules):
        eventually(lambda: tables() == (itemsets, rules), lambda: str(tables()))

    def send(store, *baskets):
        deployment.send([{"store": store, "items": basket} for basket in baskets])

    deployment.create_input(partitions=1)
    deployment.serve(scope_path="store", min_support="60%").wait_until_ready()
    send("north", ["007", QUOTED])
    send(QUOTED, ["gin"])
    eventually(lambda: deployment.records(deployment.names.rules), "the first rules")
    with following(deployment, file):
        pair = [("north", ["007"], 1), ("north", ["007", QUOTED], 1), ("north", [QUOTED], 1)]
        expect([(QUOTED, ["gin"], 1), *pair], [("north", ["007"]), ("north", [QUOTED])])
        send(QUOTED, ["ham"])
        expect(pair, [("north", ["007"]), ("north", [QUOTED])])
    send("north", ["007"])
    with following(deployment, file):
        expect([("north", ["007"], 2)], [])
