"""Which items a person means by a text: for the commands, Python and the API."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

from itemstream.mining.items import ItemCounts, folded, item_name
from itemstream.output.cache import Cache, Same
from itemstream.output.results import Results
from itemstream.output.search import Directory


class CodesByName:
    """The codes of each name, in any letter case. An item without a name is left out."""

    def __init__(self, codes: Iterable[str], name_of: Callable[[str], str | None]) -> None:
        self.codes, self.listed = defaultdict[str, list[str]](list), set[str]()
        for code in codes:
            if name := name_of(code):
                self.codes[folded(name)].append(code)
                self.listed.add(code)
        self.size = 250 * len(self.listed)


class Indexes:
    def __init__(self) -> None:
        self.of_views, self.of_windows = Cache[CodesByName](), Cache[CodesByName]()
        self.directories = Cache[Directory]()


class ItemFinder:
    """Knows a snapshot's items, frequent or not, and the `names` of its whole view."""

    _names_version = 0  # Only a running service's names change.

    def __init__(
        self,
        results: Results,
        names: Mapping[str, str],
        items: ItemCounts,
        fold_case: bool,
        indexes: Indexes,
    ) -> None:
        self.names, self.items = names, items
        self._manifest, self._dropped = results.manifest, results.dropped.names.codes
        self._fold_case, self._indexes = fold_case, indexes

    def codes(self, text: str) -> list[str]:
        """Give the seen items that a text means: by code, name, label, or name in any letter case.

        The whole view's names decide, so that a scope which lacks the item does not take another.
        """
        code = self.spelled(text)
        if self.has_seen(code):
            return [code]
        if self.names.get(code):
            return []
        named = self._named(folded(text))
        meant = [one for one in named if self.name_of(one) == text] or self._labelled(text) or named
        return list(filter(self.has_seen, meant))

    def codes_to_list(self, text: str) -> list[str]:
        """Also take the one code that differs only in letter case, as rows show what they hold."""
        if (codes := self.codes(text)) or self.names.get(self.spelled(text)):
            return codes
        present = self.directory().exactly(text, self.items.present())
        near = {*map(self.items.codes.__getitem__, present.tolist()), *self._dropped}
        alike = [code for code in near if folded(code) == folded(text)]
        return alike if len(alike) == 1 else []

    def has_seen(self, code: str) -> bool:
        return self.items.count_of(code) > 0 or code in self._dropped

    def spelled(self, text: str) -> str:
        return folded(text) if self._fold_case else text

    def name_of(self, code: str) -> str:
        return self.names.get(code) or code

    def directory(self) -> Directory:
        names, codes = self.names, self.items.codes
        version = Same(codes), Same(names)
        return self._indexes.directories.get(
            self._window, version, lambda: Directory(codes, names), self._names_version
        )

    def _labelled(self, text: str) -> list[str]:
        """Read an item as a label writes it: `Milk [1029743]`, or `"Ham, cured"`."""
        name, _, tag = text.rpartition(" [")
        if name and tag.endswith("]"):
            code = self.spelled(_unquoted(tag[:-1]))
            return [code] if folded(self.name_of(code)) == folded(_unquoted(name)) else []
        return self.codes(plain) if (plain := _unquoted(text)) != text else []

    def _named(self, spelling: str) -> list[str]:
        listed = self._of_view.codes.get(spelling, [])
        if listed or self._manifest.level:
            return listed + self._of_window.codes.get(spelling, [])
        return []

    @cached_property
    def _of_view(self) -> CodesByName:
        names = self.names
        return self._indexes.of_views.get(
            Same(names), None, lambda: CodesByName(names, names.get), self._names_version
        )

    @cached_property
    def _of_window(self) -> CodesByName:
        """The items that the names do not list: a category, or 007 where a product table has 7."""
        names, codes = self.names, self.items.codes

        def build() -> CodesByName:
            every = dict.fromkeys([*codes, *self._dropped])
            others = filterfalse(self._of_view.listed.__contains__, every)
            index = CodesByName(others, self.name_of if self._manifest.level else names.get)
            index.size += 8 * len(codes)  # Its version keeps the list alive.
            return index

        version = Same(codes), Same(names), len(codes), self._dropped
        return self._indexes.of_windows.get(self._window, version, build, self._names_version)

    @property
    def _window(self) -> tuple[str, str, int | None]:
        return self._manifest.view, self._manifest.scope, self._manifest.window_start


def _unquoted(text: str) -> str:
    if text.startswith('"'):
        with suppress(ValueError):
            return item_name(json.loads(text))
    return text
