import json
import subprocess
from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest

from itemstream.cli.main import main
from itemstream.demo.quest import generate
from itemstream.settings.quest import QuestSettings
from tests.support.service import ITEMSTREAM, environment


def transactions(**settings):
    model = QuestSettings(**settings)
    return [row for rows in generate(model) for row in rows.named(range(model.items))]


def test_the_seed_decides_the_transactions_and_more_only_adds_to_the_end():
    few = transactions(transactions=100, seed=1)
    assert few == transactions(transactions=60_000, seed=1)[:100]
    assert few != transactions(transactions=100, seed=2)


@pytest.mark.parametrize("corruption", [0, 0.5])
def test_transactions_have_the_size_asked_for(corruption):
    made = transactions(
        transactions=20_000, mean_length=8, max_length=15, items=300, corruption=corruption
    )
    assert len(made) == 20_000
    assert fmean(map(len, made)) == pytest.approx(8, abs=0.1)
    assert (min(map(len, made)), max(map(len, made))) == (1, 15)
    assert all(row == sorted(set(row)) and 0 <= row[0] <= row[-1] < 300 for row in made)


def test_patterns_make_items_occur_together_and_corruption_weakens_them():
    def pairs_far_above_chance(corruption):
        made = transactions(transactions=5_000, patterns=50, items=5_000, corruption=corruption)
        singles = Counter(item for row in made for item in row)
        pairs = Counter(pair for row in made for pair in combinations(row, 2))
        return sum(n > 50 and n > 0.75 * max(singles[a], singles[b]) for (a, b), n in pairs.items())

    assert pairs_far_above_chance(0) > max(50, 2 * pairs_far_above_chance(0.5))


def test_too_few_items_in_the_patterns_give_short_transactions_and_no_hang():
    made = transactions(transactions=50, patterns=1, mean_pattern_length=2, max_pattern_length=2)
    assert {len(row) for row in made} <= {1, 2}


def test_a_mean_above_its_limit_is_refused(capsys):
    assert main(["generate", "--max-length", "3"]) == 2
    assert "--mean-length (10) is above --max-length (3)" in capsys.readouterr().err


def test_mine_reads_both_formats_alike(capsys, tmp_path):
    results = []
    for form, name in ("jsonl", "-"), ("fimi", "quest.dat"):
        assert main(["generate", "--transactions", "500", "--output-format", form]) == 0
        text = capsys.readouterr().out
        (tmp_path / "quest.dat").write_text(text)
        mined = subprocess.run(
            [*ITEMSTREAM, "mine", name, "--format", "jsonl"],
            input=text,
            cwd=tmp_path,
            env=environment(),
            capture_output=True,
            text=True,
            check=True,
        )
        manifest = json.loads(mined.stdout.partition("\n")[0])
        results.append((manifest["transactions"], manifest["rows"] > 0, manifest["digest"]))
    assert results[0] == results[1]
    assert results[0][:2] == (500, True)
