"""Every record of every id, and which of them is the truth.

Each time that an id gets a record, `decide` looks at all its records again. It knows nothing of
windows or watermarks, so it does not matter when a record comes.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from itemstream.input.events import NO_VERSION, Events
from itemstream.log.cursor import UNDATED
from itemstream.log.entry import FOREVER, Expiry
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Flags, Longs, offsets_of
from itemstream.store.groups import (
    ARRIVAL,
    CUSTOMER,
    HIGH,
    KEY,
    KEY_SCOPE,
    KEY_TIME,
    LAST,
    NONE,
    SINCE,
    TIME,
    Groups,
)
from itemstream.store.names import ANY_SCOPE, customers_of, id_hashes, optional_hashes

# A record's further columns. STAMP is twice its Kafka timestamp, plus 1 if it retracts, so that a
# retraction wins a tie. A tombstone's CONTENT is the scope that it spares. BASKET is for lines.
VERSION, STAMP, SOURCE, RETRACTS, CONTENT, BASKET = range(CUSTOMER + 1, CUSTOMER + 7)
# Producers' clocks differ. Within one input partition, the later record wins unless it is stamped
# more than this much earlier, as old history is that is loaded later.
SKEW_MS = 3_600_000
_PROBES_AT_ONCE = 1 << 18


class Outcome(NamedTuple):
    """The ids that now come to something else, in the order of their `arrivals`."""

    keys: Longs
    stands: Flags
    rows: Longs  # That of the event with its content, or NONE if only its time has changed.
    times: Longs
    arrivals: Longs
    retracted: int  # How often one of the records took out an id that stood.


class Ids(Groups):
    """`has_time_path` is false where a record's time is only its Kafka timestamp."""

    def __init__(self, directory: Path | None, *, has_time_path: bool) -> None:
        super().__init__(BASKET + 1, directory)
        self._has_time_path = has_time_path
        self._has_tombstones = False

    def resolve(
        self, events: Events, scopes: Longs, known_scopes: Collection[int], *facts: Longs
    ) -> Outcome:
        """Take records. `facts` are their CONTENT, and for lines their BASKET."""
        first, hashes = len(self.members), id_hashes(events.ids or [])
        records = _records(events, scopes, *facts)
        self.add(hashes, scopes, records)
        touched = [records[:, KEY]]
        if len(tombstones := hashes[scopes == ANY_SCOPE]):
            self._has_tombstones = True
            touched += self._in_scopes(tombstones, np.fromiter(known_scopes, np.int64))
        keys = np.unique(np.concatenate(touched))
        offsets, rows = self._records_of(keys)
        news_from = records[0, ARRIVAL]
        decided = decide(offsets, self.members.rows[rows], self._has_time_path, news_from)
        winners, times, since, retractions = decided.T
        table = self.keys.rows
        before = table[keys, SINCE]
        is_redated = (times != table[keys, KEY_TIME]) & (since != NONE)
        changed = np.flatnonzero((since != before) | is_redated)
        changed = changed[np.argsort(since[changed], kind="stable")]
        table[keys, KEY_TIME], table[keys, SINCE] = times, since
        stands = since[changed] != NONE
        own = np.where(stands, np.maximum(rows[winners[changed]] - first, NONE), NONE)
        retracted = int(retractions.sum())
        return Outcome(keys[changed], stands, own, times[changed], since[changed], retracted)

    def older(self, expiry: Expiry) -> Flags:
        """Flag the ids that are old enough to go."""
        keys = self.keys.rows
        is_idle = self.members.rows[keys[:, LAST], ARRIVAL] < expiry.ids_kept_from
        is_old: Flags = is_idle & (keys[:, KEY_TIME] % UNDATED < expiry.kept_from)
        return is_old

    def without_needed_tombstones(self, doomed: Flags) -> Flags:
        """A tombstone stays while any scope has its id, or a restore would bring that back."""
        keys = self.keys.rows
        is_tombstone = keys[:, KEY_SCOPE] == ANY_SCOPE
        if len(tombstones := np.flatnonzero(doomed & is_tombstone)):
            staying = keys[~doomed & ~is_tombstone, HIGH]
            doomed[tombstones] = ~np.isin(keys[tombstones, HIGH], staying)
        return doomed

    def forget(self, doomed: Flags) -> Longs:
        """Drop the flagged ids, and give the arrivals of their records."""
        gone = doomed[self.members.rows[:, KEY]]
        arrivals: Longs = self.members.rows[:, ARRIVAL][gone]
        self.keep(~gone)
        return arrivals

    def _in_scopes(self, hashes: Longs, scopes: Longs) -> list[Longs]:
        found = []
        for some in np.array_split(hashes, 1 + len(hashes) * len(scopes) // _PROBES_AT_ONCE):
            keys = self.find(some.repeat(len(scopes), axis=0), np.tile(scopes, len(some)))
            found.append(keys[keys != NONE])
        return found

    def _records_of(self, keys: Longs) -> tuple[Longs, Longs]:
        """Give each id's records by arrival, with the tombstones that reach its scope."""
        offsets, rows = self.members_of(keys)
        if not self._has_tombstones:
            return offsets, rows
        own = self.keys.rows[keys]
        shared = self.find(own[:, :KEY_SCOPE], np.full(len(keys), ANY_SCOPE))
        reached = np.flatnonzero((shared != NONE) & (shared != keys))
        starts, tombstones = self.members_of(shared[reached])
        targets = reached.repeat(np.diff(starts))
        hits = self.members.rows[tombstones, CONTENT] != own[targets, KEY_SCOPE]
        owners = np.append(np.arange(len(keys)).repeat(np.diff(offsets)), targets[hits])
        rows = np.append(rows, tombstones[hits])
        return offsets_of(np.bincount(owners)), rows[np.lexsort((rows, owners))]


def _records(events: Events, scopes: Longs, contents: Longs, baskets: Longs | int = 0) -> Longs:
    assert events.retracts is not None and events.arrivals is not None
    records = np.zeros((len(events), BASKET + 1), np.int64)
    records[:, ARRIVAL], records[:, CUSTOMER] = events.arrivals, customers_of(events)
    records[:, TIME], records[:, BASKET] = events.times, baskets
    records[:, VERSION] = NO_VERSION if events.versions is None else events.versions
    records[:, STAMP] = records[:, RETRACTS] = events.retracts
    if events.timestamps is not None:
        records[:, STAMP] += 2 * events.timestamps
    if events.sources is not None:
        records[:, SOURCE] = events.sources
    spared = optional_hashes(events.spares, len(events))
    records[:, CONTENT] = np.where(scopes == ANY_SCOPE, spared, contents)
    return records


@kernel
def decide(offsets: Longs, records: Longs, has_time_path: bool, news_from: int) -> Longs:
    """Give each id's winning record, its time, the arrival since which it has had the winner's
    content (NONE if it is retracted), and how often the records that arrived from `news_from` took
    it out. The records' stamps are changed.

    The highest version wins, and then the record that was sent last. A retraction without a
    version takes out each version that was first sent before it.
    """
    outcomes = np.zeros((len(offsets) - 1, 4), np.int64)
    for each in range(len(outcomes)):
        start, stop = offsets[each], offsets[each + 1]
        winner = first_sent = retraction = since = NONE
        for row in range(start, stop):
            _keep_partition_order(records, start, row)
            version, stood = records[row, VERSION], since != NONE
            if records[row, RETRACTS] and version == NO_VERSION:
                if retraction == NONE or _is_later(records, row, retraction):
                    retraction = row
            elif winner == NONE or version >= records[winner, VERSION]:
                is_higher = winner == NONE or version > records[winner, VERSION]
                if is_higher or _is_later(records, row, winner):
                    if winner != NONE and records[row, CONTENT] != records[winner, CONTENT]:
                        since = NONE
                    winner = row
                if is_higher or version == NO_VERSION:
                    first_sent = winner
                elif _is_later(records, first_sent, row):
                    first_sent = row
            if (
                winner == NONE
                or records[winner, RETRACTS]
                or (retraction != NONE and _is_later(records, retraction, first_sent))
            ):
                since = NONE
                outcomes[each, 3] += stood and records[row, ARRIVAL] >= news_from
            elif since == NONE:
                since = records[row, ARRIVAL]
        dated_by = winner if has_time_path and since != NONE else NONE
        outcomes[each, 0], outcomes[each, 2] = winner, since
        outcomes[each, 1] = _earliest(records, start, stop, dated_by)
    return outcomes


@kernel
def _keep_partition_order(records: Longs, start: int, row: int) -> None:
    """Raise a stamp that lies a little before the last one from the same input partition."""
    for earlier in range(row - 1, start - 1, -1):
        if records[earlier, SOURCE] == records[row, SOURCE]:
            if 0 < records[earlier, STAMP] - records[row, STAMP] <= 2 * SKEW_MS:
                records[row, STAMP] = records[earlier, STAMP]
            return


@kernel
def _is_later(records: Longs, row: int, other: int) -> bool:
    own = records[row, STAMP], records[row, SOURCE], row
    return own > (records[other, STAMP], records[other, SOURCE], other)


@kernel
def _earliest(records: Longs, start: int, stop: int, like: int) -> int:
    """Give the earliest time of the records with this one's content or, with NONE, of any."""
    time = FOREVER
    for row in range(start, stop):
        is_alike = like == NONE or records[row, CONTENT] == records[like, CONTENT]
        if is_alike and not records[row, RETRACTS]:
            time = min(time, records[row, TIME])
    return int(records[start, TIME]) if time == FOREVER else time
