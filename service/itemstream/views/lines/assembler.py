"""Turns lines into edits of whole baskets, which a view then counts as it counts any others."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from itemstream.input.cleaning import Cleaner
from itemstream.input.encoder import MAX_BASKET_BYTES
from itemstream.input.events import Events
from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs, offsets_of
from itemstream.settings.items import ItemSettings
from itemstream.views.lines.ids import Changes, LineIds
from itemstream.views.lines.store import MOST_LINES, LineStore, Versions

OVERSIZED = (
    f"A basket has more than {MOST_LINES:,} lines, or its items' names take more than "
    f"{MAX_BASKET_BYTES:,} bytes. Check that --basket-path names something like a receipt, and "
    "not a till or a day."
)
# Added to a time that is too far ahead, so that any other line of the basket is earlier.
_NOT_BELIEVED = 2**62


class Assembled(NamedTuple):
    events: Events  # Each has the basket's number for an id.
    offsets: Longs  # The log offset of each one's entry.
    repeats: int
    retracted: int
    oversized: int


class Assembler:
    """A basket gets one new version for each entry that changes it, so its versions do not depend
    on how entries are grouped.

    With `keeps_order`, the order of baskets matters, and must not depend on where entries end.
    """

    def __init__(
        self,
        directory: Path | None,
        heartbeat: Callable[[], None],
        *,
        fold_case: bool,
        keeps_order: bool,
    ) -> None:
        self.is_used = False
        self._store, self._ids = LineStore(directory), LineIds(directory, heartbeat)
        self._speller = Cleaner(ItemSettings(fold_case=fold_case))
        self._keeps_order = keeps_order

    def assemble(self, events: Events, offsets: Longs) -> Assembled:
        self.is_used = True
        events = replace(events, baskets=self._speller.baskets(events.baskets))
        times = events.times
        if events.watermarks is not None:
            times = times + _NOT_BELIEVED * (events.watermarks == FOREVER)
        lines = self._store.describe(events, times)
        if events.ids is None:
            changes = Changes(self._store.append(lines), offsets)
        else:
            changes = self._ids.revise(events, offsets, lines, self._store)
        versions = self._store.apply(changes.lines, self._ends(changes))
        is_oversized = versions.is_oversized | _too_heavy(versions.baskets)
        rows, baskets = self._as_events(versions, is_oversized)
        if events.scopes is not None:
            baskets = replace(baskets, scopes=self._store.scopes(versions.numbers[rows]))
        offsets = changes.offsets[versions.changes[rows]]
        oversized = int(is_oversized.sum())
        return Assembled(baskets, offsets, changes.repeats, changes.retracted, oversized)

    def export(self) -> Iterator[tuple[str, NDArray[Any]]]:
        if self.is_used:
            yield from self._store.export()
            yield from self._ids.export()

    def adopt(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        if arrays:
            self.is_used = True
            self._store.adopt(arrays)
            self._ids.adopt(arrays)

    def _ends(self, changes: Changes) -> Longs:
        """Cut the changes into runs, of which only the outcome counts."""
        cuts = np.diff(changes.offsets) != 0
        if self._keeps_order:  # A basket that empties frees a place, and then order tells whose.
            shrinks = (changes.lines < 0) | (self._store.quantities(np.abs(changes.lines)) < 0)
            cuts |= shrinks[1:] | shrinks[:-1]
        return np.append(np.flatnonzero(cuts) + 1, len(changes.lines))

    def _as_events(self, versions: Versions, is_oversized: Flags) -> tuple[Longs, Events]:
        """Give events, and the version that each is of."""
        is_gone = is_oversized | (versions.baskets.rows.lengths == 0)
        # An edit that leaves the items as they were would be taken for a repeat.
        moves = self._keeps_order | (versions.times != versions.earlier_times)
        is_retracted = (versions.earlier_times != FOREVER) & (is_gone | moves)
        rows, is_added = np.nonzero(np.column_stack([is_retracted, ~is_gone]))
        retracts, times = is_added == 0, versions.times[rows]
        names, kept = versions.baskets.names, versions.baskets.rows.take(rows[~retracts])
        lengths = np.zeros(len(rows), np.int64)
        lengths[~retracts] = kept.lengths
        return rows, Events(
            Batch(names, replace(kept, offsets=offsets_of(lengths))),
            np.where(retracts, 0, times % _NOT_BELIEVED),
            ids=list(map(str, versions.numbers[rows].tolist())),
            retracts=retracts,
            # A basket's lines come from any partitions, so none of those says that it is late.
            watermarks=np.where(~retracts & (times >= _NOT_BELIEVED), FOREVER, NO_TIME),
        )


def _too_heavy(baskets: Batch) -> Flags:
    """Flag those whose names would not fit in a record of the output."""
    # JSON spells a character in at most six bytes, and puts three more around a name.
    heaviest = 6 * max(map(len, baskets.names), default=0) + 3
    if heaviest * baskets.rows.lengths.max(initial=0) <= MAX_BASKET_BYTES:
        return np.zeros(len(baskets), np.bool_)
    sizes = np.fromiter(map(len, map(to_json, baskets.names)), np.int64) + 1
    totals = np.diff(offsets_of(sizes[baskets.rows.items])[baskets.rows.offsets])
    return totals > MAX_BASKET_BYTES
