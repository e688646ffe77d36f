"""Finds a command's items in snapshot after snapshot, and says why no row had one."""

from collections.abc import Iterator, Sequence

import numpy as np

from itemstream.mining.items import ItemCounts, Numbering, folded, item_name
from itemstream.output.finder import Indexes, ItemFinder
from itemstream.output.item_names import ItemNames
from itemstream.output.labels import item_label, quoted, shortened
from itemstream.output.reporter import Report
from itemstream.output.results import Results
from itemstream.output.search import HINTS, Directory

_LABEL_LENGTH = 200


class AskedItems:
    def __init__(self, asked: Sequence[str], fold_case: bool) -> None:
        self._texts = list(dict.fromkeys(map(item_name, asked)))
        self._fold_case, self._indexes = fold_case, Indexes()
        self._missing = set(self._texts)
        self._rare: dict[str, int] = {}  # A text's highest count.
        self._met: dict[str, str] = {}  # The items' names, while any text may be a misspelling.
        self._taken: dict[tuple[str, str], None] = {}  # Texts, and their names in another case.
        self._knows_all = True
        self._level: str | None = None

    def find(self, results: Results, shown: ItemNames) -> list[list[str]]:
        """Give each text's codes in a snapshot. `shown` are the items of its rows."""
        if not self._texts:
            return []
        self._knows_all, self._level = isinstance(results, Report), results.manifest.level
        finder = self._finder(results, shown)
        found = list(map(finder.codes_to_list if self._knows_all else finder.codes, self._texts))
        for text, codes in zip(self._texts, found, strict=True):
            for number in shown.numbers_of(codes):
                self._missing.discard(text)
                spellings = shown.codes[number], shown.names[number]
                if text not in spellings and finder.spelled(text) != spellings[0]:
                    alike = (one for one in spellings if folded(one) == folded(text))
                    self._taken.update(((text, one), None) for one in alike)
            if codes:
                self._rare[text] = max(self._rare.get(text, 0), *map(finder.items.count_of, codes))
        if self._missing - self._rare.keys():
            codes = [finder.items.codes[one] for one in finder.items.present().tolist()]
            self._met.update((code, finder.name_of(code)) for code in codes)
        return found

    def notices(self) -> Iterator[str]:
        for text, name in self._taken:
            yield f"{quoted(text)} is taken to mean {_label(name)}, which differs in letter case."
        for text in filter(self._missing.__contains__, self._texts):
            lead = f"No itemset has the item {quoted(text)}:"
            if text in self._rare:
                yield f"{lead} it is too rare, with a count of at most {self._rare[text]:,}."
                continue
            met = Directory(list(self._met), self._met)
            found, _ = met.search(text, np.ones(len(self._met), np.int64))
            near = list(dict.fromkeys(map(met.name_of, found)))[:HINTS]
            why = "no counted transaction holds it"
            yield (
                f"{lead} {why if self._knows_all else 'it is unknown, or not frequent'}."
                + f" Here each item is the catalog's {self._level!r}." * bool(self._level)
                + f" Near in spelling: {', '.join(map(_label, near))}." * bool(near)
            )

    def _finder(self, results: Results, shown: ItemNames) -> ItemFinder:
        if isinstance(results, Report):
            names, items = results.names, results.item_counts
            return ItemFinder(results, names, items, self._fold_case, self._indexes)
        # The topics have only the items of rows, and those never need their counts here.
        items = ItemCounts(Numbering(shown.codes), np.ones(len(shown.codes), np.int64))
        return ItemFinder(results, shown.by_code, items, self._fold_case, Indexes())


def _label(name: str) -> str:
    return item_label(shortened(name, _LABEL_LENGTH))
