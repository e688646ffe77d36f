"""Notices records that the flags may take otherwise than the shop means them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from itemstream.input.conditions import Filter, values_in
from itemstream.input.contents import lists_items
from itemstream.input.documents import Key, brief
from itemstream.input.events import Events
from itemstream.input.extraction import Extraction
from itemstream.input.fields import IdField
from itemstream.input.files.questions import flag
from itemstream.input.rejections import RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import Condition, FieldPath

_WATCHED = 100  # Filtered records of a poll.
_MOST_HINTS = 10
_FIVE_DIGITS = range(10_000_000, 100_000_000)  # As seconds, in milliseconds.


class RecordHints:
    def __init__(self, settings: InputSettings) -> None:
        self._settings, self._filter = settings, Filter.of(settings)
        self._items = FieldPath.parse(settings.items_path)
        self._id_paths = set(map(FieldPath.parse, settings.id_path))
        self._id = IdField.of(settings)
        self._given: set[str] = set()
        cancelling = (Condition.parse(text).path for text in settings.cancel_where)
        self._about_id = None
        if path := next(filter(self._id_paths.__contains__, cancelling), None):
            self._about_id = (
                f"--cancel-where tests {path.text!r}, which is part of the id, so a cancellation "
                "never has the id of a basket that counts. Take that field out of --id-path."
            )

    def observe(self, extraction: Extraction) -> Iterator[str]:
        """Give each warning at most once."""
        hints = [self._about_id, self._about_days(extraction.events)]
        for index, record in islice(extraction.filtered_records.items(), _WATCHED):
            with suppress(RefusedError):  # It has no id, and so changes nothing.
                hints.append(self._about_filtered(*record, index in extraction.accepted))
        for hint in filter(None, hints):
            if hint not in self._given and len(self._given) < _MOST_HINTS:
                self._given.add(hint)
                yield hint

    def _about_days(self, events: Events) -> str | None:
        times = events.times if events.retracts is None else events.times[~events.retracts]
        if not (self._settings.time_path and len(times)):
            return None
        if int(times.min()) not in _FIVE_DIGITS or int(times.max()) not in _FIVE_DIGITS:
            return None
        return (
            "--time-path leads to numbers of five digits, which as Unix times fall at the start "
            "of 1970. If they count days since then, as Kafka Connect's dates do, set "
            "--time-format days."
        )

    def _about_filtered(self, document: Any, key: Key, retracts: bool) -> str | None:
        lookup = values_in(document, key)
        failed = self._filter.failed_by(lookup)
        assert failed is not None
        path, values = failed.path, lookup(failed.path)
        if (
            failed.ignores
            or failed.compares
            or len(values) != 1
            or type(value := values[0]) is not str
        ):
            return None
        condition = f"{path.text}={value[:100]}"
        if path.is_operation and value == "r":
            return (
                f"--where {failed} leaves out the rows of Debezium's snapshot, which the table had "
                f"before it started. To count them, add {flag('where', condition)}."
            )
        if self._id is None or path in self._id_paths or self._filter.cancels(lookup):
            return None
        self._id.name(document, key)
        # There is no doubt about an event without items, or about a status with them.
        if lists_items(document, self._items) != path.is_kind_of_event:
            return None
        outcome = "takes its basket out" if retracts else "leaves its basket as it is"
        return (
            f"A record whose {path.text!r} is {brief(value)} fails --where, and {outcome}. If it "
            f"cancels the basket, add {flag('cancel-where', condition)}. If it is only news of it, "
            f"add {flag('ignore-where', condition)}."
        )
