"""The recount agrees with every honest snapshot, and with no altered one."""

import random
from pathlib import Path

import pytest

from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.output.reporter import Reporter
from itemstream.settings.mining import MiningSettings
from itemstream.tools.verify import held, snapshots, tally
from itemstream.tools.verify.held import Held
from itemstream.views.held import new_miner
from tests.support.reports import report_of


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """Count in several chunks and passes, as over a long history."""
    monkeypatch.setattr(held, "_CHUNK_BASKETS", 17)
    monkeypatch.setattr(tally, "_COUNTS_AT_ONCE", 200)


def differences(manifest, rows, rules, baskets):
    return snapshots.differences(manifest, rows, rules, Held.of(baskets))


def published(baskets, **settings):
    mining = MiningSettings(**settings)
    miner = new_miner(mining)
    miner.update(baskets)
    report = Reporter("all", mining).report(miner.snapshot(), snapshot_id=1, ts=0)
    return report.manifest, list(report.itemsets), list(report.rules)


def random_case(seed):
    rng = random.Random(seed)
    density = rng.choice([0.2, 0.5, 0.8])
    baskets = [
        tuple(item for item in "abcdefgh" if rng.random() < density)
        for _ in range(rng.randint(1, 14))
    ]
    baskets += rng.choices(baskets, k=rng.randint(0, 6))
    settings = {
        "min_count": rng.randint(1, 3),
        "max_itemsets": rng.choice([5, 15, 40, 1000]),
        "max_size": rng.choice([None, None, 2, 4, 6]),
        "min_confidence": rng.choice([0, 0.5, 0.75]),
        "top_k": rng.choice([None, None, 3, 20]),
    }
    return baskets, *published(baskets, **settings)


def with_totals_of(manifest, rows):
    """Cover up an alteration, so that only the recount can find it."""
    size = 99 if manifest.complete else manifest.complete_to_size
    totals = {
        "rows": len(rows),
        "frequent": sum(row.size <= size for row in rows),
        "closed": sum(row.is_closed is True for row in rows),
        "maximal": sum(row.is_maximal is True for row in rows),
    }
    return manifest.model_copy(update=totals)


def test_whole_and_partial_snapshots_pass():
    kinds = set()
    for seed in range(200):
        baskets, manifest, rows, rules = random_case(seed)
        assert differences(manifest, rows, rules, baskets) == [], seed
        kinds.add((manifest.complete, manifest.maximal_min_count > manifest.min_count))
    assert kinds == {(True, False), (False, False), (False, True)}


def test_any_row_that_is_dropped_or_altered_is_found():
    for seed in range(80):
        baskets, manifest, rows, rules = random_case(seed)
        for place in random.Random(seed).sample(range(len(rows)), min(len(rows), 6)):
            row = rows[place]
            changes = [{"count": row.count + 1}, {"support": row.support / 2}]
            changes += [{"expected": row.expected * 1.001}, {"score": row.score + 0.001}]
            changes += [{"is_frequent": False}, {"previous_count": 0}, {"score": None}]
            flags = {flag: getattr(row, flag) for flag in ("is_closed", "is_maximal")}
            changes += [{flag: not value} for flag, value in flags.items() if value is not None]
            if row.count >= manifest.maximal_min_count:
                changes.append({"is_closed": None})
            for instead in [[], [row, row], *([row.model_copy(update=one)] for one in changes)]:
                altered = rows[:place] + instead + rows[place + 1 :]
                found = differences(with_totals_of(manifest, altered), altered, rules, baskets)
                assert found, (seed, row, instead)


def test_a_top_k_threshold_that_is_too_high_or_too_low_is_found():
    for seed in range(30):
        baskets, top_k = random_case(seed)[0] * 2, 1 + seed % 7
        true = published(baskets, top_k=top_k, min_count=3)[0].min_count
        for count in range(true - 2, true + 3):
            manifest, rows, rules = published(baskets, min_count=count)
            claim = manifest.model_copy(update={"top_k": top_k, "min_count_floor": 3})
            assert bool(differences(claim, rows, rules, baskets)) == (count != true), seed


def test_trends_dropped_sets_and_names_pass_only_as_they_are():
    altered = 0
    for seed in range(40):
        baskets, before = random_case(seed)[0], random_case(seed + 1)[0]
        names = {"a": "Tea", "b": "Tea", "c": "d"}
        report = report_of(baskets, before=before, names=names, min_count=2, max_itemsets=40)
        rows, rules, dropped = map(list, (report.itemsets, report.rules, report.dropped))
        held = Held.of(baskets)
        assert snapshots.differences(report.manifest, rows, rules, held, dropped) == [], seed
        for row in dropped[-1:]:
            for field in "count", "previous_count", "expected", "trend":
                wrong = [row.model_copy(update={field: getattr(row, field) + 1})]
                if field != "previous_count" or row.previous_count < len(before):
                    assert snapshots.differences(report.manifest, rows, rules, held, wrong), field
                    altered += 1
        if len(rows) > 1:
            twins = [rows[0].model_copy(update={"label": rows[1].label}), *rows[1:]]
            assert "have the label" in differences(report.manifest, twins, rules, baskets)[0]
    assert altered > 40


def test_rows_of_the_first_release_pass():
    path = Path(__file__).parents[1] / "output" / "records-v1.jsonl"
    manifest, *lines = path.read_text(encoding="utf-8").splitlines()
    rows = list(map(ItemsetRow.model_validate_json, lines[:3]))
    rules = list(map(RuleRow.model_validate_json, lines[3:5]))
    baskets = [("tea", "jam")] * 3 + [("tea",), ("café",)]
    assert differences(Manifest.model_validate_json(manifest), rows, rules, baskets) == []


def test_a_transaction_that_is_lost_or_counted_twice_is_found():
    baskets = [("jam", "tea"), ("tea",), ("jam", "tea"), ()]
    snapshot = published(baskets, min_count=2)
    assert "4 transactions, and the log has 3" in differences(*snapshot, baskets[:3])[0]
    assert differences(*snapshot, [*baskets[:3], ("tea",)]) == [
        "['tea'] has the count 3, and the log gives 4"
    ]


def test_a_partial_snapshot_that_claims_to_be_whole_is_found():
    baskets = [tuple(f"{item:02}" for item in range(40))] * 2
    manifest, rows, rules = published(baskets, min_count=2, max_itemsets=1000)
    assert not manifest.complete
    assert differences(manifest, rows, rules, baskets) == []
    boast = manifest.model_copy(update={"complete": True, "complete_to_size": None})
    assert "is missing" in differences(with_totals_of(boast, rows), rows, rules, baskets)[0]


@pytest.mark.parametrize(
    ("alter", "said"),
    [
        (lambda rule: [], "is missing"),
        (lambda rule: [rule, rule], "listed twice"),
        (lambda rule: [rule.model_copy(update={"lift": 9.0})], "has the lift 9.0"),
        (lambda rule: [rule.model_copy(update={"count": 9})], "has the count 9"),
        (lambda rule: [rule.model_copy(update={"p_value": rule.p_value * 0.999})], "the p_value"),
        (lambda rule: [rule.model_copy(update={"score": 9.0})], "has the score 9.0"),
        (lambda rule: [rule.model_copy(update={"consequent_names": ["R"]})], "has the names"),
        (lambda rule: [rule, rule.model_copy(update={"consequent": ["s"]})], "should not be"),
    ],
)
def test_a_wrong_rule_is_found(alter, said):
    baskets = [("p", "q", "r"), ("p", "q", "r"), ("p", "r"), ("s",)]
    manifest, rows, (first, *rest) = published(baskets, min_count=2)
    (found,) = differences(manifest, rows, alter(first) + rest, baskets)
    assert said in found
