"""From records to baskets, for each of the three kinds of input, and back again to delete them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from itemstream.input.events import Events
from itemstream.log.cursor import UNDATED
from itemstream.log.entry import NO_TIME, Deletion, Erasure, Expiry
from itemstream.mining.counting import distinct_items
from itemstream.mining.rows import Flags, Ints, Longs, Rows
from itemstream.store import baskets
from itemstream.store.baskets import BasketTable, Delta, NewBaskets
from itemstream.store.groups import (
    ARRIVAL,
    CUSTOMER,
    HIGH,
    KEY,
    KEY_SCOPE,
    KEY_TIME,
    NONE,
    PLACE,
    TIME,
    renumber,
)
from itemstream.store.ids import BASKET, Ids, Outcome
from itemstream.store.lines import CANCELLATION, ITEM, NO_ITEM, QUANTITY, REMOVED, Lines
from itemstream.store.names import Items, customers_of, hashes_of, id_hashes, mixed

_NO_FLAGS = np.empty(0, np.bool_)


@dataclass(slots=True)
class Contents:
    """What a store and its resolver share."""

    tables: Sequence[BasketTable]  # One for each of `folds`. Only lines need a second.
    folds: Sequence[bool]  # Whether lines are summed regardless of letter case.
    directory: Path | None
    has_time_path: bool
    items: Items = field(default_factory=Items)
    scopes: dict[int, str] = field(default_factory=dict)  # By hash.
    counted_from: int = NO_TIME


class Resolved(NamedTuple):
    deltas: Sequence[Delta]  # By table.
    retracted: int = 0  # Baskets or lines.
    oversized: int = 0


class Doomed(NamedTuple):
    """What a deletion would take."""

    rows: Flags  # Of the baskets' table or, with lines, of the lines.
    ids: Flags = _NO_FLAGS

    @property
    def share(self) -> float:
        return float((self.rows.sum() + self.ids.sum()) / max(len(self.rows) + len(self.ids), 1))


class Resolver(ABC):
    def __init__(self, contents: Contents) -> None:
        self._contents, self._table = contents, contents.tables[0]
        # While an erasure waits for intake, the baskets that it took: each id's hash plus its
        # scope's. Their unread records need not name the customer.
        self.erased: Longs = np.empty(0, np.int64)

    @abstractmethod
    def take(self, events: Events, scopes: Longs) -> Resolved: ...

    @abstractmethod
    def doomed_by(self, deletion: Deletion) -> Doomed: ...

    @abstractmethod
    def forget(self, doomed: Doomed) -> tuple[Sequence[Delta], Longs]:
        """Delete baskets and records. Give the arrivals of the records."""

    def compact(self) -> Sequence[Flags]:
        """Drop the rows that are gone from each table, and flag the others."""
        return [self._table.compact()]

    def item_columns(self) -> list[Ints | Longs]:
        return [table.now().items for table in self._contents.tables]

    def scopes_in_use(self) -> Longs:
        return self._table.now().rows[:, baskets.SCOPE]

    def _newest(self, count: int) -> Flags:
        """Flag the newest standing baskets of each scope."""
        table, newest = self._table.now().rows, np.zeros(len(self._table), np.bool_)
        if count:
            rows = np.flatnonzero(self._table.standing())
            rows = rows[np.lexsort((table[rows, baskets.ORDER], table[rows, baskets.SCOPE]))]
            scopes = table[rows, baskets.SCOPE]
            newest[rows] = np.searchsorted(scopes, scopes, "right") - np.arange(len(rows)) <= count
        return newest


def resolver_for(events: Events, contents: Contents) -> Resolver:
    if events.basket_ids is not None:
        return FromLines(contents, has_ids=events.ids is not None)
    return Plain(contents) if events.ids is None else WithIds(contents)


class Plain(Resolver):
    """Each record is a basket for good."""

    def take(self, events: Events, scopes: Longs) -> Resolved:
        assert events.arrivals is not None
        items, arrivals = self._contents.items.number(events.baskets), events.arrivals
        new = NewBaskets(
            items, arrivals, events.times, scopes, mixed(arrivals), customers_of(events)
        )
        return Resolved([self._table.change(arrivals[:0], new, self._contents.counted_from)])

    def doomed_by(self, deletion: Deletion) -> Doomed:
        rows = self._table.now().rows
        if isinstance(deletion, Erasure):
            return Doomed(np.isin(rows[:, baskets.CUSTOMER], hashes_of(deletion.customers)))
        is_old = rows[:, baskets.TIME] % UNDATED < deletion.kept_from
        return Doomed(is_old & ~self._newest(deletion.newest_kept))

    def forget(self, doomed: Doomed) -> tuple[Sequence[Delta], Longs]:
        delta = self._table.change(np.flatnonzero(doomed.rows))
        # Those that had expired go too, as their rows are all that tells of their records.
        orders = self._table.now().rows[:, baskets.ORDER][~self._table.standing()]
        return [delta], orders >> baskets.PARTITION_BITS


class WithIds(Resolver):
    """Each id is a basket. An edit takes its row out, whenever that was, and adds another."""

    def __init__(self, contents: Contents) -> None:
        super().__init__(contents)
        self._ids = Ids(contents.directory, has_time_path=contents.has_time_path)

    def take(self, events: Events, scopes: Longs) -> Resolved:
        items, table = self._contents.items, self._table
        sent = items.number(events.baskets)
        offsets = np.asarray(sent.offsets, np.int64)
        sent = Rows(*distinct_items(offsets, sent.items, len(items.names)))
        outcome = self._ids.resolve(events, scopes, self._contents.scopes, items.digests(sent))
        keys = self._ids.keys.rows
        old = keys[outcome.keys, PLACE]
        own, redated = _sources(outcome, old)
        bought = Rows.join([table.now().items_of(old[redated]), sent.take(outcome.rows[own])])
        both = np.append(redated, own)
        facts = outcome.arrivals[both], outcome.times[both], keys[outcome.keys[both], KEY_SCOPE]
        keys[outcome.keys, PLACE] = NONE
        keys[outcome.keys[both], PLACE] = len(table) + np.arange(len(both))
        new = NewBaskets(bought, *facts, items.digests(bought))
        delta = table.change(old[old != NONE], new, self._contents.counted_from)
        return Resolved([delta], outcome.retracted)

    def doomed_by(self, deletion: Deletion) -> Doomed:
        ids, keys = self._ids, self._ids.keys.rows
        if isinstance(deletion, Erasure):
            is_theirs = np.isin(ids.members.rows[:, CUSTOMER], hashes_of(deletion.customers))
            own = keys[:, HIGH] + keys[:, KEY_SCOPE]
            self.erased = np.append(self.erased, own[ids.with_any(is_theirs)])
            doomed = np.isin(own, self.erased) | np.isin(
                keys[:, HIGH], id_hashes(deletion.ids)[:, 0]
            )
        elif (doomed := ids.older(deletion)).any():
            doomed &= ~_at(self._newest(deletion.newest_kept), keys[:, PLACE])
        return Doomed(_NO_FLAGS, ids.without_needed_tombstones(doomed))

    def forget(self, doomed: Doomed) -> tuple[Sequence[Delta], Longs]:
        rows = self._ids.keys.rows[doomed.ids, PLACE]
        return [self._table.change(rows[rows != NONE])], self._ids.forget(doomed.ids)

    def compact(self) -> Sequence[Flags]:
        renumber(self._ids.keys.rows[:, PLACE], kept := self._table.compact())
        return [kept]

    def scopes_in_use(self) -> Longs:
        return self._ids.keys.rows[:, KEY_SCOPE]


class FromLines(Resolver):
    """Ids decide which lines stand, and those make the baskets."""

    def __init__(self, contents: Contents, *, has_ids: bool) -> None:
        super().__init__(contents)
        self._lines, self._has_ids = Lines(contents.directory), has_ids
        self._ids = Ids(contents.directory, has_time_path=contents.has_time_path)

    def take(self, events: Events, scopes: Longs) -> Resolved:
        names, lines = id_hashes(events.basket_ids or []), self._as_lines(events)
        is_cancellation = lines[:, ITEM] == CANCELLATION
        # Those without an id are for good, and go straight to their baskets.
        unnamed = np.flatnonzero(is_cancellation | (not self._has_ids))
        self._lines.add(names[unnamed], scopes[unnamed], added := lines[unnamed])
        touched, retracted, news_from = [added[:, KEY]], 0, int(lines[0, ARRIVAL])
        if len(unnamed) < len(events):
            if len(unnamed):
                rows = np.flatnonzero(~is_cancellation)
                events = events.take(rows)
                scopes, names, lines = scopes[rows], names[rows], lines[rows]
            outcome = self._resolve(events, scopes, names, lines)
            touched += self._replace(outcome, scopes, names, lines)
            retracted = outcome.retracted
        cancelled = np.unique(added[is_cancellation[unnamed], KEY])
        retracted += self._lines.count_cancelled(cancelled, news_from)
        return self._assemble(np.concatenate(touched))._replace(retracted=retracted)

    def doomed_by(self, deletion: Deletion) -> Doomed:
        lines, keys, ids = self._lines.members.rows, self._lines.keys.rows, self._ids
        places = ids.keys.rows[:, PLACE]
        if isinstance(deletion, Expiry):
            whole = keys[:, KEY_TIME] % UNDATED < deletion.kept_from
            doomed = ids.older(deletion) & (places == NONE)
        else:
            whole, doomed = self._erased(deletion)
        # A line and its id go together, whichever of the two was doomed.
        rows = whole[lines[:, KEY]] & (lines[:, ITEM] != REMOVED)
        doomed |= _at(rows, places)
        rows[places[doomed & (places != NONE)]] = True
        return Doomed(rows, ids.without_needed_tombstones(doomed))

    def forget(self, doomed: Doomed) -> tuple[Sequence[Delta], Longs]:
        lines = self._lines.members.rows
        lines[doomed.rows, ITEM] = REMOVED
        deltas = self._assemble(lines[doomed.rows, KEY]).deltas
        arrivals = np.append(lines[doomed.rows, ARRIVAL], self._ids.forget(doomed.ids))
        self._lines.keep(kept := lines[:, ITEM] != REMOVED)
        renumber(self._ids.keys.rows[:, PLACE], kept)
        return deltas, arrivals

    def compact(self) -> Sequence[Flags]:
        kept = [table.compact() for table in self._contents.tables]
        for number, flags in enumerate(kept):
            renumber(self._lines.keys.rows[:, PLACE + number], flags)
        return kept

    def item_columns(self) -> list[Ints | Longs]:
        return [*super().item_columns(), self._lines.members.rows[:, ITEM]]

    def scopes_in_use(self) -> Longs:
        return np.append(self._lines.keys.rows[:, KEY_SCOPE], self._ids.keys.rows[:, KEY_SCOPE])

    def _as_lines(self, events: Events) -> Longs:
        assert events.arrivals is not None and events.quantities is not None
        items = self._contents.items.number(events.baskets)
        lines = np.zeros((len(events), QUANTITY + 1), np.int64)
        lines[:, ARRIVAL], lines[:, CUSTOMER] = events.arrivals, customers_of(events)
        lines[:, TIME], lines[:, QUANTITY] = events.times, events.quantities
        lines[:, ITEM] = NO_ITEM
        lines[items.lengths > 0, ITEM] = items.items
        if events.retracts is not None:
            rows = np.flatnonzero(events.retracts).tolist()
            unnamed = [row for row in rows if not (events.ids and events.ids[row])]
            lines[unnamed, ITEM] = CANCELLATION
        return lines

    def _resolve(self, events: Events, scopes: Longs, names: Longs, lines: Longs) -> Outcome:
        contents, own = self._contents, lines[:, ITEM].astype(np.int32)
        items = Rows(np.arange(len(lines) + 1), own).keep_items(own >= 0)
        content = mixed(contents.items.digests(items) + names[:, 0]) + lines[:, QUANTITY]
        if contents.has_time_path:  # Otherwise a line that is sent again is only stamped again.
            # What an UNDATED time adds depends on when it came, and must not spoil a repeat.
            content = mixed(content) + np.minimum(lines[:, TIME], UNDATED)
        return self._ids.resolve(events, scopes, contents.scopes, content, names[:, 0])

    def _replace(self, outcome: Outcome, scopes: Longs, names: Longs, lines: Longs) -> list[Longs]:
        """Make each id's line what the id now comes to. Give the keys of the baskets concerned."""
        table, ids = self._lines.members.rows, self._ids.keys.rows
        old = ids[outcome.keys, PLACE]
        own, redated = _sources(outcome, old)
        table[old[redated], TIME] = outcome.times[redated]
        replaced = np.delete(np.arange(len(old)), redated)
        table[old[replaced][old[replaced] != NONE], ITEM] = REMOVED
        ids[outcome.keys[replaced], PLACE] = NONE
        ids[outcome.keys[own], PLACE] = len(table) + np.arange(len(own))
        rows = outcome.rows[own]
        new = lines[rows]
        new[:, TIME], new[:, ARRIVAL] = outcome.times[own], outcome.arrivals[own]
        self._lines.add(names[rows], scopes[rows], new)
        return [table[old[old != NONE], KEY], new[:, KEY]]

    def _assemble(self, touched: Longs) -> Resolved:
        contents, touched, deltas, oversized = self._contents, np.unique(touched), [], 0
        for number, (table, fold) in enumerate(zip(contents.tables, contents.folds, strict=True)):
            new, keys, oversized = self._lines.assemble(touched, contents.items, fold_case=fold)
            places = self._lines.keys.rows[:, PLACE + number]
            old, places[touched] = places[touched], NONE
            places[keys] = len(table) + np.arange(len(keys))
            deltas.append(table.change(old[old != NONE], new, contents.counted_from))
        return Resolved(deltas, oversized=oversized)

    def _erased(self, erasure: Erasure) -> tuple[Flags, Flags]:
        """Flag the baskets that any record ties to a customer, and every id that was in one."""
        lines, keys = self._lines.members.rows, self._lines.keys.rows
        records = self._ids.members.rows
        customers, named = hashes_of(erasure.customers), id_hashes(erasure.ids)[:, 0]
        # A basket's name and its scope, as one number.
        own = keys[:, HIGH] + keys[:, KEY_SCOPE]
        of_records = records[:, BASKET] + self._ids.keys.rows[records[:, KEY], KEY_SCOPE]
        bought = np.isin(lines[:, CUSTOMER], customers) & (lines[:, ITEM] != REMOVED)
        is_theirs = np.isin(records[:, CUSTOMER], customers)
        has_basket = ~np.isin(records[:, BASKET], id_hashes([""])[:, 0])
        found = own[lines[bought, KEY]], of_records[is_theirs & has_basket]
        theirs = self.erased = np.concatenate([self.erased, *found])
        was_in = is_theirs | np.isin(of_records, theirs) | np.isin(records[:, BASKET], named)
        return np.isin(own, theirs) | np.isin(keys[:, HIGH], named), self._ids.with_any(was_in)


def _sources(outcome: Outcome, old: Longs) -> tuple[Longs, Longs]:
    """Give the outcomes whose content is in an event, and those whose content is in their row."""
    is_own = outcome.rows != NONE
    return np.flatnonzero(is_own), np.flatnonzero(outcome.stands & ~is_own & (old != NONE))


def _at(flags: Flags, rows: Longs) -> Flags:
    """Give the flags of these rows, and False for NONE."""
    return np.append(flags, False)[rows]
