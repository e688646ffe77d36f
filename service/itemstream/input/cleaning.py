"""Applies --fold-case and --exclude."""

from functools import lru_cache

import numpy as np

from itemstream.input.conditions import wildcard
from itemstream.mining.batch import Batch
from itemstream.mining.items import folded, item_name
from itemstream.mining.rows import Rows
from itemstream.settings.items import ItemSettings


class Cleaner:
    def __init__(self, settings: ItemSettings) -> None:
        self.changes_nothing = not (settings.fold_case or settings.exclude)
        self._fold_case = settings.fold_case
        self._excluded = [wildcard(self._spelled(item)) for item in settings.exclude]
        self.name = lru_cache(200_000)(self._name)

    def baskets(self, batch: Batch) -> Batch:
        if self.changes_nothing:
            return batch
        # Where two spellings become one, baskets must use one number for both.
        numbers: dict[str, int] = {"": -1}
        renumbered = [
            numbers.setdefault(name, len(numbers) - 1) for name in map(self.name, batch.names)
        ]
        items = np.array(renumbered, np.int32)[batch.rows.items]
        rows = Rows(batch.rows.offsets, items)
        return Batch(list(numbers)[1:], rows.keep_items(items >= 0))

    def _name(self, item: str) -> str:
        """Give the item's name, or "" if it is to be dropped."""
        name = self._spelled(item)
        return "" if any(matches(name) for matches in self._excluded) else name

    def _spelled(self, item: str) -> str:
        name = item_name(item)
        return folded(name) if self._fold_case else name
