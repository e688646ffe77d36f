"""The names that one view shows, and which scopes a new name concerns."""

import heapq
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from itemstream.input.catalog.products import Catalog
from itemstream.input.documents import brief
from itemstream.output.manifest import Coverage
from itemstream.output.notices import counted
from itemstream.output.reporter import Report
from itemstream.views.view import View

logger = logging.getLogger(__name__)


class Names(Mapping[str, str]):
    """The newest name of every item that has one. The catalog's wins over the records'.

    Any thread may read it. `version` rises when it changes.
    """

    def __init__(self, listed: Mapping[str, str], labels: dict[str, str]) -> None:
        self.listed, self._labels, self.version = listed, labels, 0

    def get(self, item: str, default: Any = None) -> Any:
        return self.listed.get(item) or self._labels.get(item, default)

    def __getitem__(self, item: str) -> str:
        return self.listed.get(item) or self._labels[item]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self.listed) | self._labels)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Naming:
    def __init__(self, view: View, catalog: Catalog) -> None:
        self._view, self._catalog = view, catalog
        self.names = Names(catalog.names_in(view.settings), view.labels)
        self._shown: dict[str, Collection[str]] = {}  # The items of each scope's current report.
        self._has_warned = False

    def with_level(self, coverage: Coverage) -> Coverage:
        unlisted = len(self._view.selector.cleaner.unlisted)
        return coverage._replace(level=self._view.settings.level, unlisted_items=unlisted)

    def note_report(self, report: Report) -> None:
        items = report.itemsets.listing.names
        if not report.manifest.final:
            self._shown[report.manifest.scope] = [*items, *report.dropped.listing.names]
        self._check_fit(items)

    def follow_labels(self) -> set[str]:
        """Give the scopes that show an item whose name the records have changed."""
        changed = {one for one in self._view.relabelled if one not in self.names.listed}
        self._view.relabelled.clear()
        self.names.version += bool(changed)
        return self._showing(changed) if changed else set()

    def follow_catalog(self, catalog: Catalog) -> set[str]:
        """Take the names of a new reading, and give the scopes that show one that changed."""
        names, shown = self.names, set().union(*self._shown.values())
        before = {item: names.get(item, item) for item in shown}
        self._catalog, self._has_warned = catalog, False
        names.listed = catalog.names_in(self._view.settings)
        names.version += 1
        return self._showing(
            {item for item, name in before.items() if names.get(item, item) != name}
        )

    def _showing(self, changed: set[str]) -> set[str]:
        return {scope for scope, items in self._shown.items() if not changed.isdisjoint(items)}

    def _check_fit(self, items: Sequence[str]) -> None:
        """Warn once if the catalog lacks items of a level, or nearly all of a report's."""
        if self._has_warned:
            return
        catalog, cleaner, listed = self._catalog, self._view.selector.cleaner, self.names.listed
        if cleaner.unlisted:
            is_nearly_all = cleaner.missed > 9 * cleaner.found
            examples = heapq.nsmallest(3, cleaner.unlisted)
            logger.warning(
                "Left out %s with no %r in the catalog %s, such as %s.%s",
                *(counted(len(cleaner.unlisted), "item"), self._view.settings.level),
                *(catalog.source, ", ".join(map(brief, examples))),
                f" That is nearly all. {catalog.mismatch(examples[0])}" * is_nearly_all,
            )
        elif listed and 10 * sum(item in listed for item in items) < len(items):
            logger.warning(
                "The catalog %s names next to none of the frequent items. %s",
                *(catalog.source, catalog.mismatch(next(i for i in items if i not in listed))),
            )
        else:
            return
        self._has_warned = True
