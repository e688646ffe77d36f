"""Takes one log partition's entries in order, and says how they change the baskets."""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from itemstream.input.events import DEFAULT_SCOPE, Events
from itemstream.log.codec import factorize
from itemstream.log.cursor import UNDATED, Cursor
from itemstream.log.entry import NO_TIME, Deletion, Entries, Erasure, Expiry
from itemstream.mining.rows import Longs, offsets_of
from itemstream.store.baskets import SCOPE, TIME, BasketTable, Delta, Picks
from itemstream.store.names import ANY_SCOPE, Items, hashes_of
from itemstream.store.resolvers import Contents, FromLines, Plain, Resolver, resolver_for

_GROUP_SIZE = 1_500_000  # Items and records. Entries are cheaper to take together.


class StoreState(BaseModel):
    """What the kept records alone would not tell a restore."""

    cursor: Cursor = Cursor()
    counted_from: int = NO_TIME  # As in the last Expiry.
    deleted_at: int = 0  # When an Expiry last deleted anything, by the wall clock.
    # Baskets dated before this may have expired. Under last:N, that differs by scope.
    whole_from: int = NO_TIME
    scopes_whole_from: dict[str, int] = {}


class Changes(NamedTuple):
    """What some entries did. Every view must take it before the store takes more."""

    store: "Store"
    entries: Entries
    deltas: Sequence[Delta]  # By table.
    retracted: int = 0  # Baskets or lines that stood, and were taken out by a retraction.
    oversized: int = 0  # Baskets that are left out for having too many lines.
    expired: int = 0  # Baskets that were too old for --retain as they came.
    has_deleted: bool = False


class Deleted(NamedTuple):
    offset: int
    deletion: Deletion
    arrivals: Longs  # Of the records that went.


class Store:
    """Its baskets are a function of the records that it keeps. After any exception, drop it.

    `folds` has the --fold-case of each view that will select from it.
    """

    def __init__(
        self,
        partition: int = 0,
        state: StoreState | None = None,
        *,
        folds: Collection[bool] = (False,),
        has_time_path: bool = True,
        directory: Path | None = None,
    ) -> None:
        self.partition = partition
        self.state = state.model_copy(deep=True) if state else StoreState()
        self.labels: dict[str, str] = {}  # The newest name that the records have given each item.
        self.deleted: list[Deleted] = []  # For a checkpoint. Its writer takes them away.
        self.unfinished: list[Erasure] = []  # They must be logged again, once intake has caught up.
        folds = sorted(set(folds))
        tables = [BasketTable(partition, directory) for _ in folds]
        self._contents = Contents(tables, folds, directory, has_time_path)
        self._contents.counted_from = self.state.counted_from
        self._resolver: Resolver | None = None

    @property
    def position(self) -> int:
        return self.state.cursor.position

    @property
    def items(self) -> Items:
        return self._contents.items

    @property
    def scopes(self) -> dict[int, str]:
        return self._contents.scopes

    @property
    def has_lines(self) -> bool:
        return isinstance(self._resolver, FromLines)

    def table_number(self, fold_case: bool) -> int:
        return self._contents.folds.index(fold_case) if self.has_lines else 0

    def table(self, fold_case: bool | None = None) -> BasketTable:
        return self._contents.tables[0 if fold_case is None else self.table_number(fold_case)]

    def restore(self, records: Events) -> None:
        """Take the next of a checkpoint's records, before there is any view."""
        self._resolve(records)
        if self._is_wasteful:
            self._compact()

    def apply(self, entries: Entries) -> Iterator[Changes]:
        """Take (log offset, entry) pairs. Those before `position` were taken already."""
        entries = [pair for pair in entries if pair[0] >= self.position]
        for group in _in_groups(entries):
            parts = [events for pair in group if (events := self.state.cursor.take(*pair))]
            offset, entry = group[0]
            if entry.deletion:
                yield from self._delete(offset, entry.deletion)
            else:
                yield self._resolve(Events.join(parts) if parts else None)._replace(entries=group)
            if self._is_wasteful:
                yield self._compact()

    def share_deleted_by(self, expiry: Expiry) -> float:
        return self._resolver.doomed_by(expiry).share if self._resolver else 0

    def _resolve(self, events: Events | None) -> Changes:
        if events is None:
            return Changes(self, [], [Delta()] * len(self._contents.tables))
        self._resolver = self._resolver or resolver_for(events, self._contents)
        self.labels.update(events.labels or {})
        table, first = self.table(), len(self.table())
        resolved = self._resolver.take(events, self._scopes_of(events))
        if expired := len(table) - first - len(resolved.deltas[0].added):
            new = table.now().rows[first:]
            self._note_missing(new[new[:, TIME] % UNDATED < self.state.counted_from])
        return Changes(self, [], *resolved, expired)

    def _scopes_of(self, events: Events) -> Longs:
        names, places = factorize(events.scopes or [DEFAULT_SCOPE])
        codes = hashes_of(name or "" for name in names) * [name is not None for name in names]
        pairs = zip(codes.tolist(), names, strict=True)
        self.scopes.update((code, name) for code, name in pairs if name is not None)
        return codes[places] if events.scopes else codes.repeat(len(events))

    def _delete(self, offset: int, deletion: Deletion) -> Iterator[Changes]:
        if isinstance(deletion, Erasure):
            self.unfinished = [one for one in self.unfinished if one[:3] != deletion[:3]]
            self.unfinished += [deletion] if deletion.unread else []
            yield from self._forget(offset, deletion)
            if self._resolver and not self.unfinished:
                self._resolver.erased = np.empty(0, np.int64)
            return
        if deletion.counted_from < self.state.counted_from:  # What has expired must not come back.
            yield from self._forget(offset, Expiry(deletion.at, kept_from=self.state.counted_from))
        elif deletion.counted_from > self.state.counted_from:
            yield self._expire(deletion.counted_from)
        self.state.counted_from = self._contents.counted_from = deletion.counted_from
        if deletion.kept_from != NO_TIME:
            yield from self._forget(offset, deletion)

    def _expire(self, time: int) -> Changes:
        deltas = []
        for table in self._contents.tables:
            now = table.now()
            old = (*now.select(end=time), *now.select(start=UNDATED, end=UNDATED + time))
            deltas.append(table.change(np.concatenate([np.empty(0, np.int64), *old])))
        self._note_missing(deltas[0].removed)
        return Changes(self, [], deltas)

    def _forget(self, offset: int, deletion: Deletion) -> Iterator[Changes]:
        doomed = self._resolver.doomed_by(deletion) if self._resolver else None
        if self._resolver is None or doomed is None or not doomed.share:
            self.deleted.append(Deleted(offset, deletion, np.empty(0, np.int64)))
            return
        deltas, arrivals = self._resolver.forget(doomed)
        self.deleted.append(Deleted(offset, deletion, arrivals))
        if isinstance(deletion, Expiry):
            self.state.deleted_at = deletion.at
            self._note_missing(deltas[0].removed, by_scope=deletion.newest_kept > 0)
        yield Changes(self, [], deltas)
        compaction = self._compact()
        self._drop_unused_names(self._resolver)
        yield compaction._replace(has_deleted=True)

    @property
    def _is_wasteful(self) -> bool:
        """A plain basket's row is all that tells of its record, so only a deletion drops it."""
        return self.table().is_wasteful and not isinstance(self._resolver, Plain)

    def _compact(self) -> Changes:
        assert self._resolver is not None
        return Changes(self, [], [Delta(kept=kept) for kept in self._resolver.compact()])

    def _note_missing(self, gone: Picks, *, by_scope: bool = False) -> None:
        state, times = self.state, gone[:, TIME] % UNDATED + 1
        if not by_scope:
            state.whole_from = int(times.max(initial=state.whole_from))
            return
        order = np.argsort(times)
        latest = dict(zip(gone[order, SCOPE].tolist(), times[order].tolist(), strict=True))
        for code, time in latest.items():
            name = self.scopes[code]
            state.scopes_whole_from[name] = max(time, state.scopes_whole_from.get(name, NO_TIME))

    def _drop_unused_names(self, resolver: Resolver) -> None:
        """Items and scopes that have come and gone would otherwise fill memory."""
        contents, columns = self._contents, resolver.item_columns()
        in_use = set(np.unique(resolver.scopes_in_use()).tolist()) - {ANY_SCOPE}
        contents.scopes = {code: name for code, name in self.scopes.items() if code in in_use}
        used = np.zeros(len(self.items.names), np.bool_)
        for column in columns:
            used[column[column >= 0]] = True
        if 2 * used.sum() < len(used):
            numbers = offsets_of(used)
            for column in columns:
                column[column >= 0] = numbers[column[column >= 0]]
            contents.items = Items(compress(self.items.names, used.tolist()))
            self.labels = {
                item: one for item, one in self.labels.items() if item in self.items.numbering
            }


def _in_groups(entries: Entries) -> Iterator[Entries]:
    """A deletion stands alone, so that it finds the same baskets however entries are grouped."""
    for is_deletion, run in groupby(entries, lambda pair: pair[1].deletion is not None):
        group: Entries = []
        size = 0
        for offset, entry in run:
            group.append((offset, entry))
            size += len(entry) + (len(entry.events.baskets.rows.items) if entry.events else 0)
            if is_deletion or size >= _GROUP_SIZE:
                yield group
                group, size = [], 0
        if group:
            yield group
