"""Holds a snapshot's rules to its itemset rows, which are themselves held to the log."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.tools.verify.itemsets import whole_to_size
from itemstream.tools.verify.tally import Items

Rule = tuple[Items, Items]


def rule_differences(
    manifest: Manifest, itemsets: Sequence[ItemsetRow], rules: Sequence[RuleRow]
) -> Iterator[str]:
    size = whole_to_size(manifest)
    counts = {tuple(row.items): row.count for row in itemsets if row.size <= size}
    due = dict(_rules_due(manifest, counts))
    for row in rules:
        rule = tuple(row.antecedent), tuple(row.consequent)
        if rule not in due:
            yield f"the rule {_spell(rule)} is listed twice, or should not be listed"
            continue
        measures = _measures(due.pop(rule), counts[rule[0]], counts[rule[1]], manifest.transactions)
        for name, truth in measures.items():
            if not _agree(stated := getattr(row, name), truth):
                yield f"the rule {_spell(rule)} has the {name} {stated}, not {truth}"
    if not manifest.rules_cut:
        yield from (f"the rule {_spell(rule)} is missing" for rule in due)


def _rules_due(manifest: Manifest, counts: dict[Items, int]) -> Iterator[tuple[Rule, int]]:
    min_confidence = Fraction(str(manifest.min_confidence))
    min_lift = Fraction(str(manifest.min_lift))
    best: dict[Rule, Fraction] = {}  # The highest confidence of a rule or of any simpler one.
    for items in sorted((items for items in counts if len(items) > 1), key=len):
        for antecedent, consequent in _splits(items):
            confidence = Fraction(counts[items], counts[antecedent])
            simpler = (best[fewer, consequent] for fewer, _ in _splits(antecedent) if fewer)
            to_beat = max(simpler, default=Fraction(0))
            best[antecedent, consequent] = max(confidence, to_beat)
            if (
                confidence > to_beat
                and confidence >= min_confidence
                and confidence * manifest.transactions >= min_lift * counts[consequent]
            ):
                yield (antecedent, consequent), counts[items]


def _splits(items: Items) -> Iterator[Rule]:
    for place, item in enumerate(items):
        yield items[:place] + items[place + 1 :], (item,)


def _measures(both: int, left: int, right: int, n: int) -> dict[str, float | None]:
    return {
        "count": both,
        "antecedent_count": left,
        "consequent_count": right,
        "support": both / n,
        "confidence": both / left,
        "lift": both * n / (left * right),
        "leverage": (both * n - left * right) / n**2,
        "conviction": (n - right) * left / (n * (left - both)) if left > both else None,
    }


def _agree(stated: float | None, truth: float | None) -> bool:
    if isinstance(stated, float) and isinstance(truth, float):
        return math.isclose(stated, truth, abs_tol=1e-12)
    return stated == truth


def _spell(rule: Rule) -> str:
    return f"{list(rule[0])} -> {list(rule[1])}"
