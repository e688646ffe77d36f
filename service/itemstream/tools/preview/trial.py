"""Reads a sample as the service would, from decoding to the baskets that the store holds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from itemstream.client.lean_records import LeanRecord
from itemstream.input.cleaning import Cleaner
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.events import Events
from itemstream.input.extraction import Extraction
from itemstream.input.extractor import Extractor
from itemstream.input.times import LATEST_TIME
from itemstream.log.entry import NO_TIME, LogEntry
from itemstream.mining.batch import Batch
from itemstream.settings.input import InputSettings
from itemstream.settings.items import ItemSettings
from itemstream.store.baskets import SCOPE
from itemstream.store.store import Store


class Basket(NamedTuple):
    scope: str
    items: list[str]


class Sample:
    def __init__(self, records: Sequence[LeanRecord], decoder: Decoder) -> None:
        self.records, self.decoder = records, decoder
        self.values = [record.value for record in records]
        self.keys = [record.key for record in records]
        self._timestamps = np.array([one.timestamp for one in records]).clip(0, LATEST_TIME)

    def extract(self, settings: InputSettings) -> Extraction:
        headers = [record.headers for record in self.records]
        read = Extractor(settings, self.decoder).read
        columns = self.values, self.keys, self._timestamps, headers
        return self.decoder.vouched_for(self.values, partial(read, *columns))

    def baskets(self, extraction: Extraction, items: ItemSettings) -> list[Basket]:
        """Give what is left after all edits and deletes, by scope."""
        store = Store(folds=[items.fold_case])
        list(store.apply([(0, LogEntry(self._as_logged(extraction)))]))
        table = store.table().now()
        rows = np.flatnonzero(store.table().standing())
        baskets = Cleaner(items).baskets(Batch(store.items.names, table.items_of(rows)))
        pairs = zip(table.rows[rows, SCOPE].tolist(), baskets.transactions(), strict=True)
        order = {name: place for place, name in enumerate(store.scopes.values())}
        found = (Basket(store.scopes[code], sorted(set(basket))) for code, basket in pairs)
        return sorted(found, key=lambda one: order[one.scope])

    def _as_logged(self, extraction: Extraction) -> Events:
        rows = extraction.accepted
        return replace(
            extraction.events,
            watermarks=np.full(len(rows), NO_TIME),
            sources=np.array([record.partition for record in self.records])[rows],
            timestamps=self._timestamps[rows],
        )
