"""Several log entries' events as one table, with what the window makes of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Self

import numpy as np

from itemstream.input.events import Events
from itemstream.log.entry import FOREVER, NO_TIME, LogEntry
from itemstream.mining.rows import Flags, Longs, offsets_of
from itemstream.views.windows.rules import WindowRules


@dataclass(frozen=True, slots=True, eq=False)
class Arrivals:
    events: Events
    offsets: Longs  # The log offset of each event's entry.
    entries: dict[int, slice]  # The rows of the entry at each log offset.
    horizons: Longs  # The time it came at: the clock's, or its own partition's if that is later.
    expiries: Longs
    retracts: Flags
    late: Flags  # With those dated too far ahead.

    @classmethod
    def of(cls, entries: Sequence[tuple[int, LogEntry, int]], rules: WindowRules) -> Self:
        """Join (log offset, entry that has events, the clock before it) triples."""
        offsets, parts, clocks = zip(*entries, strict=True)
        events = Events.join([entry.events for entry in parts])
        sizes = np.array([len(entry) for entry in parts])
        reached = [
            np.full(len(entry), NO_TIME) if entry.reached is None else entry.reached
            for entry in parts
        ]
        horizons = np.maximum(np.repeat(clocks, sizes), np.concatenate(reached))
        expiries = rules.expiries(events.times)
        retracts = np.zeros(len(events), np.bool_) if events.retracts is None else events.retracts
        late = (rules.deadlines(events.times, expiries) <= horizons) & ~retracts
        spans = dict(
            zip(offsets, starmap(slice, pairwise(offsets_of(sizes).tolist())), strict=True)
        )
        return cls(events, np.repeat(offsets, sizes), spans, horizons, expiries, retracts, late)

    @property
    def ahead(self) -> Flags:
        return np.equal(self.horizons, FOREVER)
