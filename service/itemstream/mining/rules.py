"""Association rules with one-item consequents, decided in exact arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from math import prod
from operator import and_
from typing import NamedTuple

import numpy as np

from itemstream.mining.listing import Listing
from itemstream.mining.rows import Flags, Floats, Longs, Rows
from itemstream.mining.statistics import fisher_p, score
from itemstream.mining.subsets import levels_with_subsets

# Far wider than the rounding error of a few products, so that floats decide only clear cases.
_TOO_CLOSE = 1e-12


@dataclass(frozen=True, slots=True, eq=False)
class Rules:
    """Rules in columns, the highest leverage first.

    A rule's consequent is an index into the listing's names, and its antecedent a row of it.
    """

    listing: Listing
    transactions: int
    antecedents: Longs
    consequents: Longs
    counts: Longs
    cut: bool = False

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, picks: Longs, *, cut: bool = False) -> "Rules":
        columns = self.antecedents[picks], self.consequents[picks], self.counts[picks]
        return Rules(self.listing, self.transactions, *columns, cut)

    @property
    def antecedent_items(self) -> Rows:
        return self.listing.rows.take(self.antecedents)

    @property
    def antecedent_counts(self) -> Longs:
        return self.listing.counts[self.antecedents]

    @property
    def consequent_counts(self) -> Longs:
        # Single items lead a listing, in the order of their names.
        return self.listing.counts[self.consequents]

    @property
    def support(self) -> Floats:
        return self.counts / self.transactions

    @property
    def confidence(self) -> Floats:
        return self.counts / self.antecedent_counts

    @property
    def lift(self) -> Floats:
        return self.counts * float(self.transactions) / self._by_chance

    @property
    def leverage(self) -> Floats:
        transactions = float(self.transactions)
        return (self.counts * transactions - self._by_chance) / transactions**2

    @property
    def conviction(self) -> Floats:
        """NaN where the rule never fails."""
        failures = self.antecedent_counts - self.counts
        without = (self.transactions - self.consequent_counts).astype(np.float64)
        observed = np.where(failures > 0, failures * float(self.transactions), np.nan)
        return self.antecedent_counts * without / observed

    @property
    def expected(self) -> Floats:
        return self._by_chance / self.transactions

    @property
    def score(self) -> Floats:
        return score(self.counts, self.expected)

    @property
    def p_value(self) -> Floats:
        sides = self.antecedent_counts, self.consequent_counts
        return fisher_p(self.counts, *sides, self.transactions)

    @property
    def _by_chance(self) -> Floats:
        """The count that independent sides would have, times the number of transactions."""
        return self.antecedent_counts.astype(np.float64) * self.consequent_counts


def find_rules(
    listing: Listing,
    transactions: int,
    *,
    min_confidence: Fraction,
    min_lift: Fraction,
    max_rules: int,
    to_size: int | None = None,
    abridged: bool = False,
) -> Rules:
    """Give the rules that pass both limits and are more confident than every simpler one.

    A simpler rule has the same consequent and a non-empty proper subset of the antecedent, and
    need not pass the limits itself. The listing must be downward closed up to `to_size`; longer
    sets give no rules. Of more than `max_rules` rules, those of the highest leverage are kept.

    If `abridged`, listed pairs always give rules. A larger set gives none if most of its
    transactions hold one set past `to_size`, or a repeated order would give thousands.
    """
    reach = max(to_size, 2) if abridged and to_size else to_size
    found = np.concatenate([np.empty((3, 0), np.int64), *_improving(listing, reach)], axis=1)
    rules = Rules(listing, transactions, found[0], found[1], found[2])
    counts, given = rules.counts, rules.antecedent_counts
    everything = np.full(len(rules), transactions)
    confident = _reaches([counts], [given], min_confidence)
    lifted = _reaches([counts, everything], [given, rules.consequent_counts], min_lift)
    rules = rules.take(np.flatnonzero(confident & lifted))
    if abridged and to_size:
        left = rules.antecedent_items
        items = np.insert(left.items, left.offsets[1:], rules.consequents)
        sets = Rows(left.offsets + np.arange(len(left) + 1), items)
        is_own = 2 * _best_longer_counts(listing, to_size, sets) <= rules.counts
        rules = rules.take(np.flatnonzero(is_own | (left.lengths == 1)))
    order = np.lexsort((rules.antecedents, -rules.confidence, -rules.leverage))
    return rules.take(order[:max_rules], cut=len(rules) > max_rules)


def _best_longer_counts(listing: Listing, to_size: int, sets: Rows) -> Longs:
    """Give each set the highest count of a listed superset of over `to_size` items, or 0."""
    longer = np.flatnonzero(listing.rows.lengths > to_size)
    longer = longer[np.argsort(listing.counts[longer])]
    rows, holders = listing.rows.take(longer), [0] * len(listing.names)
    places = np.arange(len(rows)).repeat(rows.lengths)
    for place, item in zip(places.tolist(), rows.items.tolist(), strict=True):
        holders[item] |= 1 << place
    bits = [holders[item] for item in sets.items.tolist()]
    best = [reduce(and_, bits[a:b]).bit_length() for a, b in pairwise(sets.offsets.tolist())]
    return np.append(0, listing.counts[longer])[best]


class _Ratios(NamedTuple):
    """Fractions of counts, which compare exactly."""

    tops: Longs
    bottoms: Longs

    def exceed(self, other: "_Ratios") -> Flags:
        own, others = self.tops / self.bottoms, other.tops / other.bottoms
        # Rounding keeps order, so unequal floats decide. Where they are equal the cross products
        # are so close that their difference is right even if each of them wraps around.
        excess = self.tops * other.bottoms - other.tops * self.bottoms
        return np.where(own == others, excess > 0, own > others)

    def where(self, flags: Flags, other: "_Ratios") -> "_Ratios":
        return _Ratios(
            np.where(flags, self.tops, other.tops), np.where(flags, self.bottoms, other.bottoms)
        )


def _improving(listing: Listing, to_size: int | None) -> Iterator[Longs]:
    """Give the antecedents, consequents and counts of rules that beat all their simpler ones.

    Matrices have a row for each itemset of one size, and a column for each choice of consequent.
    `best` is the highest confidence of a rule and all its simpler ones. Every simpler rule is
    reached by dropping one item at a time, so each size needs only the `best` of the size below.
    """
    # The empty antecedent makes no rule redundant, so its confidence stands as 0.
    best = _Ratios(*np.repeat([[0], [1]], len(listing.names), axis=1))
    for span, matrix, below, without in levels_with_subsets(listing, to_size):
        rival = _best_simpler(best, without)
        own = _Ratios(listing.counts[span, np.newaxis], listing.counts[below][without])
        improves = own.exceed(rival)
        best = own.where(improves, rival)
        sets, columns = np.nonzero(improves)
        antecedents = below.start + without[sets, columns]
        yield np.stack([antecedents, matrix[sets, columns], listing.counts[span][sets]])


def _best_simpler(best: _Ratios, without: Longs) -> _Ratios:
    height, size = without.shape
    rival = _Ratios(np.zeros((height, size), np.int64), np.ones((height, size), np.int64))
    consequents = np.arange(size)
    for step in range(size - 1):
        # Each consequent drops its step-th other item, and moves left if that stood before it.
        dropped = step + (step >= consequents)
        cells = without[:, dropped] * (size - 1) + (consequents - (dropped < consequents))
        simpler = _Ratios(best.tops.take(cells), best.bottoms.take(cells))
        rival = simpler.where(simpler.exceed(rival), rival)
    return rival


def _reaches(tops: list[Longs], bottoms: list[Longs], limit: Fraction) -> Flags:
    """Tell where the product of the tops over that of the bottoms is at least the limit."""
    ratios = np.prod(tops, axis=0, dtype=np.float64) / np.prod(bottoms, axis=0, dtype=np.float64)
    reaches: Flags = ratios >= float(limit)
    close = np.flatnonzero(np.abs(ratios - float(limit)) <= _TOO_CLOSE * ratios)
    top, bottom = (prod(part[close].astype(object) for part in side) for side in (tops, bottoms))
    reaches[close] = top * limit.denominator >= bottom * limit.numerator
    return reaches
