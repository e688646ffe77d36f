"""The least count that is frequent, in exact arithmetic."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from math import ceil, sqrt
from numbers import Integral
from typing import Self

from itemstream.errors import UsageError

Support = float | str | Fraction | Decimal
DEFAULT_TOP_K = 1000
DEFAULT_MIN_COUNT = 10  # Under top_k.
DEFAULT_MAX_ITEMSETS = 250_000
# From S_u down to S_l, as a share of S_u. A wider gap makes rescans rarer and the trie larger,
# which pays once history is long.
_WIDEST_GAP = 0.1
_WIDEST_GAP_FROM = 500_000  # Transactions.
# A rescan costs as much as hundreds of small batches, so these get a gap of at least so many
# standard deviations of a count.
_SMALL_BATCH, _SMALL_BATCH_GAP = 100, 1.5
MOST_COUNT = 2**62
MOST_SETS = 2**31 - 1  # Node numbers have 31 bits.


def parse_support(value: Support) -> Fraction:
    """Read `0.01` or `1%` as the decimal that was written, not as the nearest binary float."""
    text = str(value).strip()
    is_percentage = text.endswith("%")
    try:
        number = value if isinstance(value, Fraction) else Decimal(text.removesuffix("%"))
        # An exponent such as 1e-999999999 would take minutes to expand.
        if isinstance(number, Decimal) and abs(number.adjusted()) > 30:
            raise ValueError(text)
        support = Fraction(number) / (100 if is_percentage else 1)
    except (InvalidOperation, ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a support. Write it as 0.01 or as 1%.") from None
    if not is_percentage and 1 <= support <= 100:
        raise UsageError(
            f"A support is a share of the transactions, below 1. Did you mean the percentage "
            f"{text}%? For a number of transactions, set a minimum count instead."
        )
    if not 0 < support <= 1:
        raise UsageError(f"A support is above 0 and at most 100%, such as 0.01 or 1%, not {text}.")
    return support


def positive(name: str, value: object, most: int = MOST_SETS) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) <= most:
        raise UsageError(f"{name} is a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Pre-FUT's S_u (`upper`) and S_l (`lower`, if the user chose it), and a floor on the count.

    With `top_k`, the threshold also depends on the data, and `min_count` is the least it can be.
    """

    upper: Fraction
    floor: int
    lower: Fraction | None
    top_k: int | None = None

    @classmethod
    def parse(
        cls,
        min_support: Support | None,
        min_count: int | None,
        lower_support: Support | None,
        top_k: int | None = None,
        max_itemsets: int = DEFAULT_MAX_ITEMSETS,
    ) -> Self:
        if top_k is None and min_support is None and min_count is None:
            top_k = DEFAULT_TOP_K
        if top_k is not None:
            top_k = positive("top_k", top_k)
            if top_k > (most := max(max_itemsets, DEFAULT_MAX_ITEMSETS)):
                raise UsageError(
                    f"The top {top_k:,} itemsets are more than the {most:,} that can be held. "
                    "Lower --top-k, or raise --max-itemsets."
                )
            min_count = DEFAULT_MIN_COUNT if min_count is None else min_count
        upper = Fraction(0) if min_support is None else parse_support(min_support)
        lower = None if lower_support is None else parse_support(lower_support)
        if lower is not None and min_support is not None and lower > upper:
            raise UsageError(
                f"The lower support ({lower_support}) is above the minimum support "
                f"({float(upper):g}). Lower it, or leave it for the miner to choose."
            )
        floor = 1 if min_count is None else positive("min_count", min_count, MOST_COUNT)
        return cls(upper, floor, lower, top_k)

    def min_count(self, transactions: int) -> int:
        return max(self.floor, -(-self.upper.numerator * transactions // self.upper.denominator))

    def most_transactions(self, min_count: int) -> int:
        """Give the most transactions for which `upper` asks no more than this."""
        return (
            min_count * self.upper.denominator // self.upper.numerator if self.upper else MOST_COUNT
        )

    def lower_count(self, min_count: int, transactions: int, batch: int) -> int:
        """Give S_l as a count. It changes what mining costs, never what it finds."""
        if self.lower is not None:
            return max(min(ceil(self.lower * transactions), min_count), 1)
        gap = _WIDEST_GAP * min(0.2 + transactions / _WIDEST_GAP_FROM, 1)
        if batch <= _SMALL_BATCH:
            gap = max(gap, min(_SMALL_BATCH_GAP / sqrt(min_count), 0.3))
        # Counts near 100% vary less, and the family below them grows faster.
        share = min_count / max(transactions, min_count)
        return max(min_count - round(min_count * (1 - share) * gap), 1)
