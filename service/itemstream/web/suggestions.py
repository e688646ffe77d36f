"""What goes with a basket. A shop asks this for each page, so a snapshot's work is done once."""

from collections.abc import Sequence
from itertools import islice

from itemstream.mining.suggestions import RuleIndex, all_rules
from itemstream.output.console.spreadsheet import RULE_COLUMNS
from itemstream.output.encoding import Picks
from itemstream.output.results import Results
from itemstream.output.rows import RuleRows
from itemstream.output.selection import Selection, select_rules
from itemstream.web.lists import Listed
from itemstream.web.lookup import Lookup
from itemstream.web.parameters import BasketQuery
from itemstream.web.replies import Answer

_MOST_ROWS_KEPT = 10_000
_MOST_ROWS_AHEAD = 512
_ROW_BYTES = 700


class Suggester:
    """One snapshot's rules in one order, with the JSON of those that have been asked for.

    They come from the itemsets, so that `--min-confidence` does not leave most baskets with none.
    """

    def __init__(self, report: Results, sort: str) -> None:
        listing = report.itemsets.listing
        stamp, names, manifest = report.rules.stamp, report.itemsets.names, report.manifest
        rules = all_rules(listing, manifest.transactions, manifest.rules_to_size)
        rules = rules.take(select_rules(RuleRows(stamp, rules, names), Selection(sort)))
        self._index, self._rows = RuleIndex(rules), RuleRows(stamp, rules, names)
        self._manifest, self._source = manifest, Answer.fields_of(manifest)
        self._encoded: dict[int, bytes] = {}
        self._ahead = iter(range(min(len(rules), _MOST_ROWS_KEPT // 2)))
        self.size = 60 * len(rules) + _ROW_BYTES * min(len(rules), _MOST_ROWS_KEPT)

    def suggest(self, lookup: Lookup, query: BasketQuery) -> Listed:
        unknown: dict[str, None] = {}
        rare: dict[str, None] = {}
        basket = self._frequent(lookup, query.item, unknown, rare)
        excluded = self._frequent(lookup, query.exclude, unknown, rare)
        about = {"unknown_items": list(unknown), "near_spellings": {}, "rare_items": list(rare)}
        order = self._index.best(basket, excluded, query.min_lift)
        return Listed(self._source | about, order, self._encode, RULE_COLUMNS, self._manifest)

    def _frequent(
        self, lookup: Lookup, texts: list[str], unknown: dict[str, None], rare: dict[str, None]
    ) -> list[int]:
        """Give the numbers of the items that have rows, and note the other texts."""
        numbers, found = self._rows.names.numbers, set()
        for text in texts:
            if text in numbers:  # The code of a frequent item needs no looking up.
                found.add(numbers[text])
            elif not (codes := lookup.codes(text)):
                unknown[text] = None
            elif not numbers.keys().isdisjoint(codes):
                found.update(self._rows.names.numbers_of(codes))
            elif self._manifest.complete or lookup.is_rare(codes):
                rare[text] = None
        return list(found)

    def _encode(self, picks: Picks) -> Sequence[bytes]:
        encoded = self._encoded
        try:
            return [encoded[pick] for pick in picks]
        except KeyError:
            if len(encoded) > _MOST_ROWS_KEPT:
                encoded.clear()
        # Encoding has a high fixed cost, so the more that is asked, the more is done ahead.
        wanted = {*picks, *islice(self._ahead, min(len(encoded), _MOST_ROWS_AHEAD))}
        missing = list(wanted - encoded.keys())
        encoded.update(zip(missing, self._rows.encoded(missing), strict=True))
        return [encoded[pick] for pick in picks]
