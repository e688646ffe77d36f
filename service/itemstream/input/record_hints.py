"""Notices records that the flags may take otherwise than the shop means them."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, islice

from itemstream.input.conditions import Filter, Lookup, Verdict, values_in
from itemstream.input.contents import lists_items
from itemstream.input.documents import brief
from itemstream.input.events import Events
from itemstream.input.extraction import Extraction
from itemstream.input.fields import IdField
from itemstream.input.files.baskets import Baskets
from itemstream.input.files.questions import flag
from itemstream.input.rejections import RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import Condition, FieldPath

_WATCHED, _WATCHED_LATER = 10_000, 20  # The first filtered records, and then those of a poll.
_MOST_HINTS = 10
_FIVE_DIGITS = range(10_000_000, 100_000_000)  # As seconds, in milliseconds.


class RecordHints:
    def __init__(self, settings: InputSettings) -> None:
        self._settings, self._filter = settings, Filter.of(settings)
        self._items = FieldPath.parse(settings.items_path)
        self._id_paths = set(map(FieldPath.parse, settings.id_path))
        self._id = IdField.of(settings)
        self._given: set[str] = set()
        self._left = _WATCHED
        self._kinds = Filter(settings.event_conditions())
        cancelling = [Condition.parse(text).path for text in settings.cancel_where]
        self._telling_events = {path for path in cancelling if path.is_kind_of_event}
        self._about_id = None
        if path := next(filter(self._id_paths.__contains__, cancelling), None):
            self._about_id = (
                f"--cancel-where tests {path.text!r}, which is part of the id, so a cancellation "
                "never has the id of a basket that counts. Take that field out of --id-path."
            )

    def observe(self, extraction: Extraction) -> list[str]:
        """Give each warning at most once."""
        hints = [self._about_days(extraction.events)]
        records = list(islice(extraction.filtered_records.items(), self._left + _WATCHED_LATER))
        self._left = max(self._left - len(records), 0)
        retracting = set(extraction.accepted.tolist()) if records else set()
        for index, (document, key) in records:
            with suppress(RefusedError):  # It has no id, and so changes nothing.
                lookup = values_in(document, key)
                hints.append(self._about_snapshot(lookup))
                if self._id and self._id.name(document, key):
                    has_items = lists_items(document, self._items)
                    hints.append(self._about_event(lookup, index in retracting, has_items))
        return self._new(hints)

    def observe_table(self, baskets: Baskets) -> list[str]:
        """Do the same for the baskets of a table, of which all rows may be filtered."""
        hints = []
        if self._id and self._settings.event_conditions():
            paths, left_out = list(baskets.fields), baskets.verdicts < Verdict.KEPT
            rows = zip(*baskets.fields.values(), baskets.verdicts.tolist(), strict=True)
            for *cells, verdict in islice(compress(rows, left_out), self._left):
                lookup = {path: [cell] for path, cell in zip(paths, cells, strict=True)}.__getitem__
                retracts = verdict == Verdict.FILTERED
                hints.append(self._about_event(lookup, retracts, retracts))
            self._left -= len(hints)
        return self._new(hints)

    def _new(self, hints: Iterable[str | None]) -> list[str]:
        found = dict.fromkeys(filter(None, [self._about_id, *hints]))
        new = [one for one in found if one not in self._given][: _MOST_HINTS - len(self._given)]
        self._given.update(new)
        return new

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

    def _about_snapshot(self, lookup: Lookup) -> str | None:
        failed = self._filter.failed_by(lookup)
        if not failed or failed.ignores or not failed.path.is_operation:
            return None
        if lookup(failed.path) != ["r"]:
            return None
        return (
            f"--where {failed} leaves out the rows of Debezium's snapshot, which the table had "
            f"before it started. To count them, add --where {failed.path.text}=r."
        )

    def _about_event(self, lookup: Lookup, retracts: bool, has_items: bool) -> str | None:
        first, kind = self._filter.failed_by(lookup), self._kinds.failed_by(lookup)
        if not first or first.ignores or self._filter.cancels(lookup):
            return None
        path = (kind or first).path
        # A basket's new state leaves no doubt, nor does an event that --cancel-where leaves out.
        if (has_items and not kind) or (not retracts and path in self._telling_events):
            return None
        values = lookup(path)
        if path in self._id_paths or len(values) != 1 or type(values[0]) not in (str, int):
            return None
        condition = f"{path.text}={values[0]!s:.100}"
        outcome = "takes its basket out" if retracts else "leaves its basket as it is"
        return (
            f"A record whose {path.text!r} is {brief(values[0])} fails --where, and {outcome}. If "
            f"it cancels the basket, add {flag('cancel-where', condition)}. If it is only news of "
            f"it, add {flag('ignore-where', condition)}."
        )
