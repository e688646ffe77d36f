"""Applies --fold-case and --exclude."""

from itemstream.input.conditions import wildcard
from itemstream.mining.items import RawItem, folded, item_name
from itemstream.settings.input import InputSettings


class Cleaner:
    def __init__(self, settings: InputSettings) -> None:
        self._fold_case = settings.fold_case
        self._excluded = [wildcard(self._spelled(item)) for item in settings.exclude]

    def name(self, item: RawItem) -> str:
        """Give the item's name, or "" if it is to be dropped."""
        name = self._spelled(item)
        return "" if any(matches(name) for matches in self._excluded) else name

    def _spelled(self, item: RawItem) -> str:
        name = item_name(item)
        return folded(name) if self._fold_case else name
