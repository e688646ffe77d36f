"""`itemstream.Miner`: the core's miner, with snapshots that give frames and show themselves."""

import sys
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itemstream.errors import UsageError
from itemstream.mining import miner, snapshot
from itemstream.mining.crowd import Crowd, find_crowd
from itemstream.mining.rules import find_rules
from itemstream.mining.statistics import score
from itemstream.notebook.display import ROWS_SHOWN, html_table, html_text

if TYPE_CHECKING:
    import pandas

_COUNTS = "count", "antecedent_count", "consequent_count"
_MEASURES = "support", "confidence", "lift", "leverage", "conviction"
_STATISTICS = "expected", "score", "p_value"


class Snapshot(snapshot.Snapshot):
    def __init__(self, mined: snapshot.Snapshot, top_k: int | None) -> None:
        vars(self).update(vars(mined))
        self._top_k = top_k

    @cached_property
    def crowd(self) -> Crowd | None:
        """The near-identical baskets that take most of the top k, if there are such."""
        return find_crowd(self, self._top_k)

    def rules(self, min_confidence: float = 0.5, min_lift: float = 1.0) -> "pandas.DataFrame":
        """Give the rules that the service would publish, the highest score first."""
        if not (0 <= min_confidence <= 1 and 0 <= min_lift < float("inf")):
            raise UsageError(
                "min_confidence is from 0 to 1, such as 0.5, and min_lift is 0 or more."
            )
        library, listing = _pandas("rules"), self.listing
        rules = find_rules(
            listing,
            self.transactions,
            min_confidence=Fraction(str(min_confidence)),
            min_lift=Fraction(str(min_lift)),
            max_rules=sys.maxsize,
            to_size=self.complete_to_size,
            abridged=self.abridged,
        )
        rules = rules.take(np.argsort(-rules.score, kind="stable"))
        sides = {
            "antecedent": rules.antecedent_items,
            "consequent": listing.rows.take(rules.consequents),
        }
        return library.DataFrame(
            {
                name: library.Series(rows.named(listing.names), dtype=object)
                for name, rows in sides.items()
            }
            | {name: getattr(rules, f"{name}s") for name in _COUNTS}
            | {name: getattr(rules, name) for name in _MEASURES + _STATISTICS}
        )

    def to_pandas(self) -> "pandas.DataFrame":
        """Give `frequent` as the columns `support` and `itemsets`, as mlxtend takes them."""
        library = _pandas("to_pandas")
        supports = np.array(list(self.frequent.values())) / max(self.transactions, 1)
        itemsets = library.Series(list(self.frequent), dtype=object)
        return library.DataFrame({"support": supports, "itemsets": itemsets})

    def _repr_html_(self) -> str:
        # These load the settings and their libraries, which a script that only mines need not.
        from itemstream.output.manifest import crowd_of
        from itemstream.output.notices import crowding

        listing, expected = self.listing, self.expected
        scores = score(listing.counts, expected)
        picks = listing.by_score(scores)[:ROWS_SHOWN]
        figures = (column[picks].tolist() for column in (listing.counts, expected, scores))
        rows = zip(listing.rows.take(picks).named(listing.names), *figures, strict=True)
        table = html_table(["items", "count", "expected", "score"], rows)
        said = [repr(self).strip("<>"), *crowding(crowd_of(self, self._top_k, {}))]
        return "".join(map(html_text, said)) + table


class Miner(miner.Miner):
    def snapshot(self) -> Snapshot:
        return Snapshot(super().snapshot(), self._thresholds.top_k)


def _pandas(method: str) -> Any:
    try:
        import pandas
    except ImportError:
        raise UsageError(
            f"{method}() needs pandas. Install it, or itemstream's `pandas` extra."
        ) from None
    return pandas
