"""Reports from baskets written as in `"x y * 7, z * 93"`, and the rules by their definition."""

import random
from fractions import Fraction
from itertools import combinations
from math import comb, copysign, log

from itemstream.output.manifest import Coverage, Provenance
from itemstream.output.reporter import Reporter
from itemstream.settings.mining import MiningSettings
from itemstream.views.held import new_miner

NO_LOG = Provenance()


def baskets(text):
    parts = (part.partition("*") for part in text.split(","))
    return [items.split() for items, _, times in parts for _ in range(int(times or 1))]


def variations(order, times):
    rng = random.Random(0)
    return [[item for item in order if rng.random() < 0.9] for _ in range(times)]


def crowded(order="abcdefghijkl"):
    """A small shop in which 60 variations of one order take the top 50."""
    return baskets("tea jam * 20, milk * 200") + variations(order, 60)


def report_of(transactions, scope="all", provenance=NO_LOG, names=None, before=None, **settings):
    settings = MiningSettings(**settings)

    def snapshot_of(given):
        miner = new_miner(settings)
        miner.update(baskets(given) if isinstance(given, str) else given)
        return miner.snapshot()

    return Reporter(scope, settings).report(
        snapshot_of(transactions),
        snapshot_id=1,
        ts=1_700_000_000_000,
        coverage=Coverage("landmark" if before is None else "last:1h"),
        provenance=provenance,
        names=names or {},
        earlier=None if before is None else snapshot_of(before),
    )


def naive_score(count, expected):
    deviance = (count and count * log(count / expected)) - (count - expected)
    return copysign(deviance, count - expected)


def naive_statistics(count, left, right, n):
    """Give the figures of a rule that are not fractions of its counts."""
    ways = sum(comb(left, k) * comb(n - left, right - k) for k in range(count, right + 1))
    expected = left * right / n
    return {
        "expected": expected,
        "score": naive_score(count, expected),
        "p_value": ways / comb(n, right),
    }


def naive_rules(frequent, n, min_confidence, min_lift):
    """Give {(antecedent, consequent): its counts and measures, as exact fractions}."""

    def confidence(antecedent, item):
        return Fraction(frequent[antecedent | {item}], frequent[antecedent])

    found = {}
    for itemset, count in frequent.items():
        for item in itemset if len(itemset) > 1 else ():
            antecedent = itemset - {item}
            own, share = confidence(antecedent, item), Fraction(frequent[frozenset([item])], n)
            simpler = (
                frozenset(subset)
                for size in range(1, len(antecedent))
                for subset in combinations(antecedent, size)
            )
            if own < Fraction(str(min_confidence)) or own / share < Fraction(str(min_lift)):
                continue
            if any(confidence(subset, item) >= own for subset in simpler):
                continue
            found[antecedent, item] = {
                "count": count,
                "antecedent_count": frequent[antecedent],
                "consequent_count": frequent[frozenset([item])],
                "support": Fraction(count, n),
                "confidence": own,
                "lift": own / share,
                "leverage": Fraction(count, n) - Fraction(frequent[antecedent], n) * share,
                "conviction": None if own == 1 else (1 - share) / (1 - own),
            }
    return found
