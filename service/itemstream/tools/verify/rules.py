"""Holds a snapshot's rules to its itemset rows, which are themselves held to the log."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile

from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.tools.verify.itemsets import whole_to_size
from itemstream.tools.verify.measures import score, wrong_fields
from itemstream.tools.verify.tally import Items

Rule = tuple[Items, Items]


def rule_differences(
    manifest: Manifest, itemsets: Sequence[ItemsetRow], rules: Sequence[RuleRow]
) -> Iterator[str]:
    size = manifest.rules_to_size or whole_to_size(manifest)
    counts = {tuple(row.items): row.count for row in itemsets if row.size <= size}
    due = dict(_rules_due(manifest, counts))
    if manifest.abridged:
        longer = [(set(row.items), row.count) for row in itemsets if row.size > size]
        longer.sort(key=lambda one: -one[1])
        due = {rule: n for rule, n in due.items() if not _restates(rule, n, longer)}
    for row in rules:
        rule = tuple(row.antecedent), tuple(row.consequent)
        if rule not in due:
            yield f"the rule {_spell(rule)} is listed twice, or should not be listed"
            continue
        measures = _measures(due.pop(rule), counts[rule[0]], counts[rule[1]], manifest.transactions)
        # The logarithms of large factorials lose digits.
        for wrong in wrong_fields(row, measures, slack=manifest.transactions * 1e-13):
            yield f"the rule {_spell(rule)} has {wrong}"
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


def _restates(rule: Rule, count: int, longer: list[tuple[set[str], int]]) -> bool:
    """Tell whether most of a rule's baskets hold one of the longer sets, the commonest first."""
    items, rivals = {*rule[0], *rule[1]}, takewhile(lambda one: 2 * one[1] > count, longer)
    return len(items) > 2 and any(items <= rival for rival, _ in rivals)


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
        "expected": left * right / n,
        "score": score(both, left * right / n),
        "p_value": _p_value(both, left, right, n),
    }


@lru_cache(4096)
def _p_value(both: int, left: int, right: int, n: int) -> float:
    """Sum the hypergeometric distribution from `both` up, but for terms too small to matter."""
    mean = left * right / n
    reach = 30 + 10 * math.sqrt(mean * (1 - left / n) * (1 - right / n))
    first, last = max(both, int(mean - reach)), min(left, right, int(max(both, mean) + reach))
    logs = (_log_ways(left, k) + _log_ways(n - left, right - k) for k in range(first, last + 1))
    every_way = _log_ways(n, right)
    return math.fsum(math.exp(ways - every_way) for ways in logs)


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _spell(rule: Rule) -> str:
    return f"{list(rule[0])} -> {list(rule[1])}"
