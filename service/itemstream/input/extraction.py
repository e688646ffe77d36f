"""What became of each record of a poll, and the events that those which count make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from itemstream.input.documents import Key
from itemstream.input.encoder import Encoder
from itemstream.input.events import NO_VERSION, Events
from itemstream.input.labels import newest_labels
from itemstream.input.rejections import Rejection
from itemstream.input.times import LATEST_TIME
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs, Rows
from itemstream.settings.input import InputSettings


@dataclass(frozen=True, slots=True, eq=False)
class Extraction:
    """With ids, a filtered record may be a row too, which retracts its id. A record that may have
    moved its id from another scope is two rows: a tombstone, and then itself."""

    events: Events
    accepted: Longs  # For each row of `events`, the index of its record.
    rejections: list[Rejection]  # In order of index.
    filtered_indexes: list[int]
    filtered_records: dict[int, tuple[Any, Key]]  # Those that failed a filter, to say why.
    retractions: int  # The cancellations, deletes and tombstones.
    itemless: Sequence[Any] = ()  # Some documents of which --item-where left nothing, likewise.

    @property
    def filtered(self) -> int:
        return len(self.filtered_indexes)

    @property
    def emptied(self) -> int:
        """The filtered baskets of which --item-where or --quantity-path left nothing."""
        return self.filtered - len(self.filtered_records)


class Columns:
    """A place for each record of a poll. Those of records that are left out are dropped last."""

    def __init__(self, timestamps: Sequence[int] | Longs) -> None:
        size = len(timestamps)
        self.items: list[Sequence[Any]] = [()] * size
        self.labels: list[Sequence[Any]] = [()] * size
        self.quantities: list[Any] = [0] * size
        self.times = np.clip(np.asarray(timestamps, np.int64), 0, LATEST_TIME)
        self.scopes: list[str | None] = [None] * size
        self.ids = [""] * size
        self.basket_ids = [""] * size
        self.customers = [""] * size
        self.versions = np.full(size, NO_VERSION)
        self.counts = np.zeros(size, np.bool_)
        self.retracts = np.zeros(size, np.bool_)
        self.moves = np.zeros(size, np.bool_)
        self.filtered: dict[int, tuple[Any, Key]] = {}
        self.itemless: Sequence[Any] = ()
        self.refusals: dict[int, Rejection] = {}
        self._numbered: list[Rows] = []

    def number_items(self, part: slice, settings: InputSettings, encoder: Encoder) -> None:
        """Number the next part's items, and let go of their text while it is still in the cache."""
        quantities = self.quantities[part] if _nets(settings) else None
        rows, faults = encoder.number(self.items[part], quantities)
        self._numbered.append(rows)
        for row, why in faults.items():
            self.refusals.setdefault(part.start + row, why.at(part.start + row))
        if not settings.label_path:
            self.items[part] = [()] * len(rows)

    def extraction(self, settings: InputSettings, encoder: Encoder) -> Extraction:
        nets = _nets(settings)
        batch, faults = encoder.finish(self._numbered)
        refusals = {index: why.at(index) for index, why in faults.items()} | self.refusals
        self.counts[list(refusals)] = self.retracts[list(refusals)] = False
        retractions = int(self.retracts.sum() - self.retracts[list(self.filtered)].sum())
        emptied = self.counts & (batch.rows.lengths == 0) & bool(nets or settings.item_where)
        self.counts &= ~emptied
        self.retracts |= emptied & bool(settings.id_path)
        events = self._events(settings, batch)
        accepted = np.flatnonzero(self.counts | self.retracts)
        if len(accepted) < len(events):
            events = events.take(accepted)
        if settings.label_path:
            items, labels = (
                chain.from_iterable(compress(column, self.counts.tolist()))
                for column in (self.items, self.labels)
            )
            events = replace(events, labels=newest_labels(items, labels, events.baskets))
        if (moves := self.moves[accepted]).any():
            events, accepted = _after_tombstones(events, moves), accepted.repeat(1 + moves)
        rejections = [refusals[index] for index in sorted(refusals)]
        filtered = sorted([*self.filtered, *np.flatnonzero(emptied).tolist()])
        return Extraction(
            events, accepted, rejections, filtered, self.filtered, retractions, self.itemless
        )

    def _events(self, settings: InputSettings, batch: Batch) -> Events:
        events = Events(batch, self.times)
        if settings.scope_path:
            events = replace(events, scopes=self.scopes)
        if settings.id_path:
            events = replace(events, ids=self.ids)
        if settings.id_path or settings.cancel_where or self.retracts.any():
            events = replace(events, retracts=self.retracts)
        if settings.customer_path:
            customers = self.customers
            if settings.scope_path:  # A tombstone for every scope may have to outlast an erasure.
                pairs = zip(customers, self.scopes, strict=True)
                customers = ["" if scope is None else one for one, scope in pairs]
            events = replace(events, customers=customers)
        if settings.version_path:
            events = replace(events, versions=self.versions)
        if settings.basket_path:
            quantities = np.array(self.quantities, np.int64)
            events = replace(events, basket_ids=self.basket_ids, quantities=quantities)
        return events


def _nets(settings: InputSettings) -> bool:
    return bool(settings.quantity_path and not settings.basket_path)


def _after_tombstones(events: Events, moves: Flags) -> Events:
    """Put a tombstone for every other scope before each row that `moves`."""
    events = events.take(np.arange(len(events)).repeat(1 + moves))
    is_added = np.zeros(len(events), np.bool_)
    is_added[np.flatnonzero(moves) + np.arange(moves.sum())] = True
    assert events.scopes is not None and events.retracts is not None
    spares = [""] * len(events)
    for row in np.flatnonzero(is_added).tolist():
        spares[row], events.scopes[row] = events.scopes[row] or "", None
        if events.basket_ids is not None and events.quantities is not None:
            events.basket_ids[row], events.quantities[row] = "", 0
        if events.customers is not None:
            events.customers[row] = ""
    rows = events.baskets.rows
    baskets = Batch(events.baskets.names, rows.keep_items(~is_added.repeat(rows.lengths)))
    return replace(events, baskets=baskets, retracts=events.retracts | is_added, spares=spares)
