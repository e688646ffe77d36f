"""Turns a poll of records into events. No record can make it raise, though its decoder may."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from itemstream.input.cancellations import BasketCancellations, Named, refuse_line
from itemstream.input.conditions import Filter, Verdict, values_in
from itemstream.input.contents import BasketContents, LineContents, lists_items
from itemstream.input.debezium import (
    FROM_DEBEZIUM,
    UNAVAILABLE,
    Change,
    ChangeReader,
    may_hold_changes,
    require_no_change,
    require_values,
)
from itemstream.input.decoded import Decoded
from itemstream.input.decoding.decoder import Decoder, Headers
from itemstream.input.documents import Key
from itemstream.input.encoder import Encoder
from itemstream.input.events import NO_VERSION
from itemstream.input.extraction import Columns, Extraction
from itemstream.input.fields import IdField, OptionalField, SingleField, dated, is_structured
from itemstream.input.rejections import Reason, RefusedError
from itemstream.input.times import TimeReader
from itemstream.mining.rows import Longs
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import Condition, FieldPath

_AT_ONCE = 500  # So many documents stay in the processor's cache while their fields are read.


class Extractor:
    def __init__(self, settings: InputSettings, decoder: Decoder | None = None) -> None:
        def field(text: str | None, flag: str) -> SingleField | None:
            return None if text is None else SingleField(text, flag, settings.max_item_length)

        self._settings = settings
        self._decoder = decoder or Decoder()
        self._changes = ChangeReader(settings)
        self._contents = (LineContents if settings.basket_path else BasketContents)(settings)
        self._items = FieldPath.parse(settings.items_path)
        basket = settings.basket_path
        self._basket = IdField(basket, "--basket-path", settings) if basket else None
        self._scope = field(settings.scope_path, "--scope-path")
        self._id = IdField.of(settings)
        self._cancellations = BasketCancellations(settings) if basket else None
        customer, longest = settings.customer_path, settings.max_item_length
        self._customer = OptionalField(customer, "--customer-path", longest) if customer else None
        self._version = field(settings.version_path, "--version-path")
        self._time = field(settings.time_path, "--time-path")
        self._filter, self._tested = Filter.of(settings), settings.tested_paths()
        self._kinds = Filter(kinds) if (kinds := settings.event_conditions()) else None
        quantities = None if basket else settings.beside_items(settings.quantity_path)
        self._cancelling = [Condition.parse(text).path for text in settings.cancel_where]
        self._fields = settings.field_paths(of_items=False, of_customer=False)
        self._counted = [self._items, *filter(None, [quantities])]
        self._counted += [self._customer.path] if self._customer else []
        self._reads_key = any(path.in_key for path in settings.field_paths())
        self._picks_changes = any(path.is_operation for path in self._tested)
        self.times = TimeReader(settings.zone, settings.time_format)
        self._encoder = Encoder(settings)

    def read(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        timestamps: Sequence[int] | Longs,
        headers: Sequence[Headers | None] | None = None,
    ) -> Extraction:
        """If the decoder raises anything but RefusedError, the call can be made again."""
        columns, headers = Columns(timestamps), headers or [None] * len(values)
        for start in range(0, len(values), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            raw = Decoded(range(len(values))[part], values[part], keys[part], columns.refusals)
            records, changes = self._decode(raw, headers[part])
            if changes:
                records = self._apply_basket_tombstones(columns, records, headers)
                records = self._apply_changes(columns, records, changes)
                self._require_fields(records.where([one in changes for one in records.indexes]))
            records = records.unrefused()
            if self._tested:
                records = self._apply_filter(columns, records, changes)
            if changes and not self._id:
                kinds = [changes.get(index) for index in records.indexes]
                if self._picks_changes:  # Its updates are wanted, but a delete is never a sale.
                    kinds = [kind if kind is Change.DELETE else None for kind in kinds]
                records.each(require_no_change, kinds, records.documents)
            if self._id or changes:  # A flattened update may not show that it is one.
                require_values(records, self._counted)
            if records:
                self._count(columns, records)
            columns.number_items(part, self._settings, self._encoder)
        return columns.extraction(self._settings, self._encoder)

    def _decode(
        self, raw: Decoded, headers: Sequence[Headers | None]
    ) -> tuple[Decoded, dict[int, Change]]:
        """Also give, by index, the records that are updates or deletes."""
        documents, changes = self._documents(raw, headers), {}
        if may_hold_changes(documents, headers):
            opened = raw.each(self._changes.open, documents, headers, or_=(None, None))
            documents = [document for document, _ in opened]
            changes = {
                index: change
                for index, (_, change) in zip(raw.indexes, opened, strict=True)
                if change and index not in raw.refusals
            }
        keys = raw.keys
        if self._reads_key or (changes and (self._id or self._basket)):
            needed = [self._reads_key or index in changes for index in raw.indexes]
            keys = raw.each(self._key, keys, headers, needed)
        return replace(raw, documents=documents, keys=keys), changes

    def _documents(self, raw: Decoded, headers: Sequence[Headers | None]) -> list[Any]:
        with suppress(TypeError):  # Some value is missing.
            fit = max(map(len, raw.documents)) <= self._settings.max_record_bytes
            if fit and (documents := self._decoder.alike(raw.documents, headers)):
                return documents
        return raw.each(self._document, raw.documents, headers)

    def _document(self, value: bytes | None, headers: Headers | None) -> Any:
        if value is None:
            return None
        if len(value) > self._settings.max_record_bytes:
            raise RefusedError(
                Reason.TOO_LARGE,
                f"The value has {len(value):,} bytes. The limit is "
                f"{self._settings.max_record_bytes:,} (--max-record-bytes).",
            )
        return self._decoder.value(value, headers)

    def _key(self, raw: bytes | None, headers: Headers | None, is_needed: bool) -> Key:
        return self._decoder.framed_key(raw, headers) if raw is not None and is_needed else None

    def _apply_basket_tombstones(
        self, columns: Columns, records: Decoded, headers: Sequence[Headers | None]
    ) -> Decoded:
        """Cancel the baskets that tombstones name, and give the other records.

        Debezium's tombstone stands for one row, whichever columns make its key.
        """
        if not self._cancellations:
            return records
        are_plain = [
            document is None and FROM_DEBEZIUM not in (headers[index] or ())
            for index, document in zip(records.indexes, records.documents, strict=True)
        ]
        tombstones = records.where(are_plain).unrefused()
        named = tombstones.on_trial().each(self._cancellations.of_tombstone, tombstones.keys)
        self._cancel_baskets(columns, tombstones, named)
        return records.where((~columns.retracts[records.places]).tolist())

    def _apply_changes(
        self, columns: Columns, records: Decoded, changes: dict[int, Change]
    ) -> Decoded:
        """Make tombstones of the deletes, and give the other records."""
        is_delete = [changes.get(index) is Change.DELETE for index in records.indexes]
        if not self._id:  # A delete that has a value may yet be filtered, and so not be rejected.
            pairs = zip(is_delete, records.documents, strict=True)
            is_delete = [one and (doc is None or not self._tested) for one, doc in pairs]
        deletes = records.where(is_delete)
        if self._id:
            ids = deletes.each(self._id.of_delete, deletes.documents, deletes.keys, or_="")
            deletes.put(columns.ids, ids)
            columns.retracts[deletes.places] = True
            self._note_customers(columns, replace(deletes, documents=[None] * len(deletes)))
        else:
            deletes.each(require_no_change, [Change.DELETE] * len(deletes))
        if self._id and self._scope:
            # A row cannot leave a scope that is part of its key, and others may have its id.
            changed = records.where(
                list(map(_is_row, map(changes.get, records.indexes), records.keys))
            )
            scopes = list(map(self._scope.in_key, changed.keys))
            if self._scope.path.steps[-1] == self._settings.time_field:  # Keys spell it otherwise.
                scopes = [None] * len(changed)
            changed.put(columns.scopes, scopes)
            changed.put(columns.moves, [scope is None for scope in scopes])
            columns.moves[deletes.places] = False
        return records.where([not one for one in is_delete])

    def _require_fields(self, changed: Decoded) -> None:
        """A cancellation holds whatever its other fields were."""
        if self._cancelling:
            require_values(changed, self._cancelling)
            lookups = map(values_in, changed.documents, changed.keys)
            cancels = changed.on_trial().each(self._filter.cancels, lookups)
            changed = changed.where([not one for one in cancels])
        require_values(changed, self._fields)

    def _apply_filter(
        self, columns: Columns, records: Decoded, changes: dict[int, Change]
    ) -> Decoded:
        """Deal with the records that are cancelled or filtered, and give the others."""
        verdicts = records.each(self._filter.judge, map(values_in, records.documents, records.keys))
        if verdicts.count(Verdict.KEPT) == len(records):
            return records
        ignored, filtered, kept, cancelled = (
            records.where([one is verdict for one in verdicts]) for verdict in Verdict
        )
        if self._cancellations and self._cancelling:
            self._apply_basket_cancellations(columns, filtered, cancelled, changes)
            filtered, cancelled = (
                some.where((~columns.retracts[some.places]).tolist())
                for some in (filtered, cancelled)
            )
        for some in ignored, filtered:
            some.put(columns.filtered, list(zip(some.documents, some.keys, strict=True)))
        if self._id and self._kinds:
            facts = filtered.documents, filtered.keys, map(changes.get, filtered.indexes)
            filtered = filtered.where(filtered.on_trial().each(self._takes_out, *facts))
        # Other kinds of event share the topic, and need have no id or scope.
        self._retract(columns, filtered.on_trial())
        self._retract(columns, cancelled)
        return kept

    def _apply_basket_cancellations(
        self, columns: Columns, filtered: Decoded, cancelled: Decoded, changes: dict[int, Change]
    ) -> None:
        """An event of the whole order may well fail a --where on a field that only lines have."""
        cancellations = self._cancellations
        assert cancellations is not None

        def basket(document: Any, key: Key, change: Change | None) -> Named | None:
            if change is Change.DELETE:  # Its fields may be invented. With ids, none comes here.
                require_no_change(change)
            if not self._filter.cancels(values_in(document, key)):
                return None
            if cancellations.names_no_line(document, key):
                return cancellations.basket(document, key)
            if not self._id:
                refuse_line()
            return None

        for some in filtered.on_trial(), cancelled:
            named = some.each(basket, some.documents, some.keys, map(changes.get, some.indexes))
            self._cancel_baskets(columns, some, named)

    def _cancel_baskets(
        self, columns: Columns, records: Decoded, named: Sequence[Named | None]
    ) -> None:
        if records := records.where(named):
            baskets, scopes = zip(*filter(None, named), strict=True)
            records.put(columns.basket_ids, baskets)
            records.put(columns.scopes, scopes)
            columns.retracts[records.places], columns.moves[records.places] = True, False
            self._order(columns, records.on_trial())
            self._note_customers(columns, records)

    def _note_customers(self, columns: Columns, retractions: Decoded) -> None:
        """A retraction holds even if its customer cannot be read."""
        if self._customer and retractions:
            names = self._customer.names(retractions.on_trial())
            retractions.put(columns.customers, ["" if one == UNAVAILABLE else one for one in names])

    def _takes_out(self, document: Any, key: Key, change: Change | None) -> bool:
        """Another kind of event that lists no items, such as "shipped", leaves its basket alone."""
        if change is Change.UPDATE or lists_items(document, self._items):
            return True
        assert self._kinds is not None
        lookup = values_in(document, key)
        return not self._kinds.failed_by(lookup) or self._filter.cancels(lookup)

    def _retract(self, columns: Columns, records: Decoded) -> None:
        if not (self._id and records):
            return
        records.put(columns.ids, self._id.names(records))
        if self._scope:  # One that may have moved is retracted in every scope, and needs none.
            staying = records.where((~columns.moves[records.places]).tolist())
            staying.put(columns.scopes, self._scope.names(staying))
            columns.moves[records.places] = False
        records = records.unrefused()
        columns.retracts[records.places] = True
        # Like a tombstone, a retraction needs no time or version of its own.
        self._order(columns, records.on_trial())
        self._note_customers(columns, records)

    def _count(self, columns: Columns, records: Decoded) -> None:
        contents = self._contents.read(records)
        records.put(columns.items, contents.items)
        columns.counts[records.places] = True
        if self._settings.item_where and not all(contents.items):
            columns.itemless = records.where([not one for one in contents.items]).documents
        if contents.quantities:
            records.put(columns.quantities, contents.quantities)
        if contents.labels:
            records.put(columns.labels, contents.labels)
        if self._basket:
            records.put(columns.basket_ids, self._basket.names(records))
        if self._scope:
            records.put(columns.scopes, self._scope.names(records))
        if self._id:
            records.put(columns.ids, self._id.names(records))
        if self._customer:
            records.put(columns.customers, self._customer.names(records))
        self._order(columns, records)

    def _order(self, columns: Columns, records: Decoded) -> None:
        if self._time:
            values = self._time.values(records)
            if self._time.path.in_key:
                values = list(map(dated, values))
            if (times := self.times.all_at_once(values)) is None:
                times = np.array(records.each(self.times.milliseconds, values, or_=-1), np.int64)
            sent = columns.times[records.places]
            columns.times[records.places] = np.where(times < 0, sent, times)
        if self._version:
            values = self._version.values(records)
            records.put(columns.versions, records.each(self.times.version, values, or_=NO_VERSION))


def _is_row(change: Change | None, key: Key) -> bool:
    """Debezium also relays an outbox's events, which are no rows and have a plain key."""
    return is_structured(key) if change is Change.INSERT_OR_UPDATE else bool(change)
