"""Says how the input was read, so that no misreading is silent."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from itemstream.input.cleaning import Cleaner
from itemstream.input.documents import brief
from itemstream.input.events import Events
from itemstream.input.hints import IdHints
from itemstream.input.rejections import Reason, Rejection
from itemstream.mining.batch import Batch
from itemstream.settings.files import NONE
from itemstream.settings.paths import Condition

logger = logging.getLogger(__name__)

AS_HEADER = "as a title or a header"
_REJECTIONS_SHOWN = 10
_ITEMS_SHOWN = 8
_MANY_ITEMS = 5
_VALUES_SHOWN = 5
_VALUES_KEPT = 10_000
_QUANTITY = re.compile(r"^\d+ ?[\u00d7x] ")  # As in a shop's report: "2 x tea".


class InputReport:
    """`cleaner` is that of the view that will count the baskets."""

    def __init__(self, cleaner: Cleaner | None = None) -> None:
        self.name = self.layout = ""
        self.unit = "line"  # What numbers a basket, for a rejection to name it by.
        self.rows = 0  # Where a basket can have several.
        self.baskets = self.retractions = 0
        self.emptied = 0  # Baskets of which --item-where or --quantity-path left nothing.
        self.skipped: Counter[str] = Counter()  # Rows, by why.
        self.without_item: dict[str, int] = {}  # Rows, by what stood in the item's place.
        self.warnings: list[str] = []
        self.rejected: Counter[Reason] = Counter()
        self._examples: dict[Reason, str] = {}
        self._filtered: dict[Condition, Counter[str]] = defaultdict(Counter)
        self._cleaner = None if cleaner is None or cleaner.changes_nothing else cleaner
        self.folds_case = bool(cleaner and cleaner.folds_case)
        self._first: list[list[str]] = []
        self._longest = 0
        self._hints = IdHints()
        self._first_line = ""  # Where records are lines, which `baskets` then counts.
        self._items: set[str] = set()
        self._scopes: set[str] = set()

    def note_baskets(self, batch: Batch) -> None:
        self.baskets += len(batch)
        self._first += batch.take(np.arange(min(2 - len(self._first), len(batch)))).transactions()
        self._longest = max(self._longest, int(batch.rows.lengths.max(initial=0)))
        self._items.update(batch.without_unused_names().names)

    def note_events(self, events: Events) -> None:
        if hint := self._hints.observe(events):
            self.warnings.append(hint)
        if events.retracts is not None:
            self.retractions += int(events.retracts.sum())
            events = events.take(np.flatnonzero(~events.retracts))
        if events.basket_ids and not self._first_line:
            item = _listed(events.baskets.take(np.arange(1)).transactions()[0])
            self._first_line = f"{item} in the basket {brief(events.basket_ids[0])}"
        self.note_baskets(events.baskets)
        self._scopes.update(filter(None, events.scopes or ()))

    def note_filtered(self, condition: Condition, found: str, count: int = 1) -> None:
        values = self._filtered[condition]
        values[found if found in values or len(values) < _VALUES_KEPT else "others"] += count

    def note_rejections(self, rejections: Iterable[Rejection], lines: Sequence[int]) -> None:
        for one in rejections:
            if self.rejected.total() < _REJECTIONS_SHOWN:
                place = f"{self.unit.title()} {lines[one.index]}"
                logger.warning("%s is rejected as %s. %s", place, one.reason, one.message)
            self.rejected[one.reason] += 1
            self._examples.setdefault(one.reason, one.message)

    def rejections(self) -> str:
        return " ".join(
            f"{count:,} rejected as {reason}, such as: {self._examples[reason]}"
            for reason, count in self.rejected.most_common(3)
        )

    def log(self) -> None:
        for level, sentence in self.sentences():
            logger.log(level, "%s", sentence)

    def sentences(self) -> Iterator[tuple[int, str]]:
        """Give what there is to say, each with its level in the log."""
        source = f" from {counted(self.rows, 'row')}" * bool(self.rows)
        number = counted(self.baskets, "line" if self._first_line else "basket")
        counts = f"{number}{source}, {counted(len(self._items), 'item')}"
        counts += f", {counted(self.retractions, 'retraction')}" * bool(self.retractions)
        yield logging.INFO, f"Read {self.name} as {self.layout}: {counts}."
        if self._first:
            first = self._first_line or " and ".join(map(_listed, self._first))
            yield logging.INFO, f"It starts with {first}."
        if self.emptied:
            yield (
                logging.INFO if self.baskets else logging.WARNING,
                f"Left out {counted(self.emptied, 'basket')} with no item left by --quantity-path "
                "or --item-where.",
            )
        if skipped := [f"{counted(n, 'row')} {why}" for why, n in self.skipped.items() if n]:
            yield logging.INFO, f"Skipped {', '.join(skipped)}."
        for condition, values in self._filtered.items():
            shown = [f"{value} ({count:,})" for value, count in values.most_common(_VALUES_SHOWN)]
            found = ", ".join(shown) + " and more" * (len(values) > _VALUES_SHOWN)
            is_nearly_all = values.total() >= 9 * max(self.rows - values.total(), self.baskets)
            yield (
                logging.WARNING if is_nearly_all else logging.INFO,
                f"Filtered {counted(values.total(), 'row')}: {condition.as_flag} found {found}.",
            )
        yield from ((logging.WARNING, warning) for warning in self._doubts())

    def _doubts(self) -> Iterator[str]:
        yield from self.warnings
        for word, count in self.without_item.items():
            yield f"{count:,} of {self.rows:,} rows had no item." + (
                f" {word} stands for no item, unless you set --missing-value {NONE}." * bool(word)
            )
        if self._longest == 1 and len(self._items) >= _MANY_ITEMS and not self._first_line:
            yield (
                "No basket has two items. If the items above are really lists, see --delimiter and "
                "--item-separator. If the basket column differs in every row, name another."
            )
        if self.rejected:
            yield self.rejections()
        elif not (self.baskets or self.retractions or self._filtered or self.emptied):
            yield "The input holds no transactions."
        items = set(map(self._cleaner.name, self._items)) if self._cleaner else self._items
        for kind, names in ("items", items), ("scopes", self._scopes):
            if twins := lookalikes(names):
                is_case = kind == "items" and twins[0][0].casefold() == twins[0][1].casefold()
                yield (
                    f"Some {kind} ({len(twins)}) differ from another only in letter case, spacing, "
                    f"a quantity or the like, such as {' and '.join(map(brief, twins[0]))}. They "
                    f"are counted apart.{' See --fold-case.' * is_case}"
                )


def lookalikes(names: Iterable[str]) -> list[tuple[str, str]]:
    first_spellings: dict[str, str] = {}
    twins = []
    for name in sorted(names):
        plain = name if name.isdecimal() and name.isascii() else _plain(name)
        if (first := first_spellings.setdefault(plain, name)) != name:
            twins.append((first, name))
    return twins


def _plain(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return _QUANTITY.sub("", " ".join(folded.split()).rstrip("."))


def _listed(basket: list[str]) -> str:
    items = list(dict.fromkeys(basket))
    more = f" and {len(items) - _ITEMS_SHOWN:,} more" * (len(items) > _ITEMS_SHOWN)
    return f"[{', '.join(map(brief, items[:_ITEMS_SHOWN]))}{more}]"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
