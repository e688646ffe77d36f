"""From the items that a query names to the codes that were counted."""

from collections.abc import Iterable, Mapping
from typing import Any

from itemstream.output.finder import Indexes, ItemFinder
from itemstream.output.latest import Published
from itemstream.output.naming import Names
from itemstream.output.search import HINTS
from itemstream.web.replies import Answer, Item, Refusal

_UNKNOWN_WITH_HINTS = 3


class Lookup(ItemFinder):
    """Knows the items of one snapshot, and of the windows that are kept beside it."""

    def __init__(self, published: Published, fold_case: bool, indexes: Indexes) -> None:
        self.published, self.report = published, published.report
        super().__init__(self.report, self.report.names, published.items, fold_case, indexes)
        self._names_version = version_of(self.names)

    def has_seen(self, code: str) -> bool:
        return bool(code) and self.published.has_seen(code)

    def is_rare(self, codes: list[str]) -> bool:
        return bool(codes) and max(map(self.items.count_of, codes)) < self.report.manifest.min_count

    def one_each(self, texts: Iterable[str]) -> list[str]:
        """Give the sorted set that is meant. An unknown item stands as it was typed."""
        items = set()
        for text in texts:
            codes = self.codes(text)
            if len(codes) > 1:
                commonest = sorted(sorted(codes), key=self.items.count_of, reverse=True)
                raise Refusal(
                    400,
                    f"{len(codes):,} items are named {text!r:.200}. Ask by code, such as "
                    f"{', '.join(commonest[:HINTS]):.500}; /api/items lists them.",
                )
            items.add(codes[0] if codes else self.spelled(text))
        return sorted(items)

    def head(self, texts: Iterable[str], *, is_list: bool = True) -> dict[str, Any]:
        """Give an answer's fields, which name its unknown items, with hints, and its rare ones."""
        find = self.codes_to_list if is_list else self.codes
        found = {text: find(text) for text in texts}
        unknown = [text for text, codes in found.items() if not codes]
        return Answer.fields_of(self.report.manifest) | {
            "unknown_items": unknown,
            "near_spellings": {text: self._like(text) for text in unknown[:_UNKNOWN_WITH_HINTS]},
            "rare_items": [text for text, codes in found.items() if self.is_rare(codes)],
        }

    def _like(self, text: str) -> list[Item]:
        directory, counts = self.directory(), self.items.counts
        return [
            Item(item=directory.codes[one], name=directory.name_of(one), count=counts[one])
            for one in directory.search(text, counts)[0][:HINTS]
        ]


def version_of(names: Mapping[str, str]) -> int:
    return names.version if isinstance(names, Names) else 0
