"""Explains a stream of which nearly everything is rejected or filtered."""

import logging
from collections import Counter
from collections.abc import Sequence

from itemstream.input.amounts import BASE64_REMEDY, looks_like_base64
from itemstream.input.conditions import Filter, values_in
from itemstream.input.documents import Key, brief, describe, find
from itemstream.input.extraction import Extraction
from itemstream.input.hints import IdHints
from itemstream.input.record_hints import RecordHints
from itemstream.input.rejections import Reason
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import Condition, FieldPath

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.9
_STRETCH = 100
_LONGEST_STRETCH = 1_000_000


class RecordCounts:
    """Counts what became of records, and keeps an example of each fate."""

    def __init__(self, settings: InputSettings) -> None:
        self.seen = 0
        self.filtered = 0
        self.rejected: Counter[Reason] = Counter()
        self._settings = settings
        self._filter = Filter.of(settings)
        self._examples: dict[Reason, str] = {}
        self._filtered_example = ""

    def add(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], extraction: Extraction
    ) -> None:
        self.seen += len(values)
        for rejection in extraction.rejections:
            self.rejected[rejection.reason] += 1
            self._examples.setdefault(rejection.reason, rejection.message)
        if extraction.emptied and not self._filtered_example:
            self._filtered_example = _why_emptied(self._settings, extraction.itemless)
        if extraction.filtered_records and not self._filtered_example:
            document, key = next(iter(extraction.filtered_records.values()))
            condition, found = why_filtered(self._filter, document, key)
            self._filtered_example = (
                f"{condition.as_flag} found {found or 'nothing'} in {describe(document)}."
            )
            if condition.compares and any(
                map(looks_like_base64, values_in(document, key)(condition.path))
            ):
                self._filtered_example += f" {BASE64_REMEDY}"
        self.filtered += extraction.filtered

    @property
    def nearly_all_lost(self) -> bool:
        return self.rejected.total() + self.filtered >= max(_NEARLY_ALL * self.seen, 1)

    def explain(self, separator: str = " ") -> str:
        parts = [
            f"{count:,} rejected as {reason}, such as: {self._examples[reason]}"
            for reason, count in self.rejected.most_common(3)
        ]
        if self.filtered:
            parts.append(f"{self.filtered:,} filtered, such as: {self._filtered_example}")
        lost = self.rejected.total() + self.filtered
        return separator.join([f"{lost:,} of {self.seen:,} records were left out.", *parts])


def why_filtered(where: Filter, document: object, key: Key) -> tuple[Condition, str]:
    """Give the condition that a filtered record fails, and what it found there."""
    lookup = values_in(document, key)
    condition = where.failed_by(lookup)
    assert condition is not None
    return condition, ", ".join(map(brief, lookup(condition.path)[:3]))


def _why_emptied(settings: InputSettings, documents: Sequence[object]) -> str:
    where = Filter(settings.item_conditions())
    steps = FieldPath.parse(settings.items_path).to_members
    for document in documents:
        for member in find(document, steps, settings.single_as_array)[:1]:
            if where.failed_by(values_in(member, None)):
                condition, found = why_filtered(where, member, None)
                return (
                    f"--item-where {condition} left a basket no item. It found "
                    f"{found or 'nothing'} in {describe(member)}."
                )
    if settings.quantity_path:
        path = f"{settings.quantity_path!r} (--quantity-path)"
        return f"A basket has no item whose {path} sums to more than 0."
    return f"A basket has no item at {settings.items_path!r} (--items-path)."


class Diagnosis:
    """Watches an endless stream, and warns at once and then ever more rarely."""

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._tally = RecordCounts(settings)
        self._warn_after = 1
        self._id_hints, self._record_hints = IdHints(), RecordHints(settings)

    def observe(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], extraction: Extraction
    ) -> None:
        hints = self._id_hints.observe(extraction.events), *self._record_hints.observe(extraction)
        for hint in filter(None, hints):
            logger.warning("%s", hint)
        for rejection in extraction.rejections:
            if rejection.reason is Reason.TRUNCATE:
                logger.error("%s", rejection.message)
                break
        tally = self._tally
        tally.add(values, keys, extraction)
        if tally.nearly_all_lost:
            if tally.seen < self._warn_after:
                return
            logger.warning("%s", tally.explain())
            self._warn_after = min(max(10 * tally.seen, _STRETCH), _LONGEST_STRETCH)
        elif tally.seen >= _STRETCH:
            self._warn_after = max(self._warn_after, _STRETCH)
        else:
            return
        self._tally = RecordCounts(self._settings)
