"""A second, plain reading of the log, one record at a time, to check the first against.

It shares with the service the log's format, the calendar and the cleaning of items.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from itemstream.input.cleaning import Cleaner
from itemstream.input.events import DEFAULT_SCOPE, Events
from itemstream.log.cursor import UNDATED, Cursor
from itemstream.log.entry import FOREVER, NO_TIME, Erasure, Expiry, LogEntry
from itemstream.output.records import Manifest
from itemstream.settings.views import ViewSettings
from itemstream.store.names import sealed
from itemstream.tools.verify.held import Held, Places
from itemstream.tools.verify.records import Record, assembled, records_of, standing
from itemstream.views.windows import Calendar, window_of

_Key = tuple[str | None, str]  # A scope, and an id in it.


class _Baskets:
    """Every basket that there has been, with its items as the view counts them."""

    def __init__(self, settings: ViewSettings) -> None:
        self.held, cleaner = Held(), Cleaner.of(settings)
        self.live, self.times, self.arrivals = bytearray(), array("q"), array("q")

        @cache
        def number(item: str) -> int:
            name = item if cleaner.changes_nothing else cleaner.name(item)
            return self.held.numbers[name] if name else -1

        self._number = number

    def add(self, items: Iterable[str], time: int, arrival: int) -> int:
        numbers = set(map(self._number, items))
        numbers.discard(-1)
        self.live.append(True)
        self.times.append(time)
        self.arrivals.append(arrival)
        return self.held.add(numbers)

    def by_arrival(self, places: Places) -> Places:
        return places[np.argsort(np.asarray(self.arrivals)[places], kind="stable")]


class Partition:
    """One of the log's. Give it a checkpoint's records, and then the entries after it."""

    def __init__(self, baskets: _Baskets, *, fold_case: bool, has_time_path: bool) -> None:
        self.cursor, self.counted_from = Cursor(), NO_TIME
        self._baskets, self._fold_case, self._has_time_path = baskets, fold_case, has_time_path
        self._by_scope: dict[str | None, array[int]] = defaultdict(lambda: array("I"))
        self._by_customer: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self._records: dict[str, list[Record]] = defaultdict(list)  # By sealed id.
        self._winners: dict[_Key, Record] = {}
        self._lines: dict[_Key, dict[int, Record]] = defaultdict(dict)  # By basket, then arrival.
        self._places: dict[_Key, int] = {}
        # The erasures that wait for intake, and the orders that they have tied to a customer.
        self._unfinished: list[object] = []
        self._erased: set[tuple[str | None, str | None]] = set()
        # What has had a record since it was last worked out.
        self._new_ids, self._new_baskets = set[str](), set[_Key]()

    def take(self, offset: int, entry: LogEntry) -> None:
        if events := self.cursor.take(offset, entry):
            self.add(events)
        elif isinstance(deletion := entry.deletion, Erasure):
            self._erase(set(deletion.customers), set(map(sealed, deletion.ids)))
            self._unfinished = [one for one in self._unfinished if one != deletion[:3]]
            self._unfinished += [deletion[:3]] if deletion.unread else []
            if not self._unfinished:
                self._erased.clear()
        elif deletion:
            if deletion.counted_from < self.counted_from:  # What has expired does not come back.
                self._expire(Expiry(deletion.at, kept_from=self.counted_from))
            self.counted_from = deletion.counted_from
            self._expire(deletion)

    def add(self, events: Events) -> None:
        is_plain = events.ids is None and events.basket_ids is None
        for one in records_of(events):
            if is_plain:
                place = self._add(one)
                if one.customer:
                    self._by_customer[one.customer].append(place)
            elif one.basket is not None and not one.id:
                self._lines_of(one)[one.arrival] = one
            else:
                self._records[name := sealed(one.id)].append(one)
                self._new_ids.add(name)

    def counted(self, scope: str | None) -> list[Places]:
        """Give the places of the baskets that count, in one scope or, with None, in each."""
        self._settle()
        live, times = np.asarray(self._baskets.live), np.asarray(self._baskets.times)
        found = []
        for name in self._by_scope if scope is None else [scope]:
            places = np.asarray(self._by_scope[name])
            places = places[live[places] > 0]
            if self.counted_from != NO_TIME:
                places = places[times[places] % UNDATED >= self.counted_from]
            found.append(places)
        return found

    def _add(self, basket: Record) -> int:
        place = self._baskets.add(basket.items, basket.time, basket.arrival)
        self._by_scope[basket.scope].append(place)
        return place

    def _put(self, key: _Key, basket: Record | None) -> None:
        if key in self._places:
            self._baskets.live[self._places.pop(key)] = False
        if basket:
            self._places[key] = self._add(basket)

    def _lines_of(self, line: Record) -> dict[int, Record]:
        self._new_baskets.add(key := (line.scope, line.basket or ""))
        return self._lines[key]

    def _in_scopes(self, name: str) -> dict[str | None, list[Record]]:
        """Give an id's records in each scope, with the tombstones that reach it."""
        records = self._records[name]
        scopes = {one.scope for one in records}
        return {scope: [one for one in records if one.reaches(scope)] for scope in scopes}

    def _settle(self) -> None:
        for name in self._new_ids:
            for scope, records in self._in_scopes(name).items():
                self._set((scope, name), standing(records, has_time_path=self._has_time_path))
        for key in self._new_baskets:
            self._put(key, assembled(self._lines[key].values(), fold_case=self._fold_case))
        self._new_ids, self._new_baskets = set(), set()

    def _set(self, key: _Key, winner: Record | None) -> None:
        if (old := self._winners.pop(key, None)) and old.basket is not None:
            self._lines_of(old).pop(old.arrival, None)
        if winner:
            self._winners[key] = winner
        if winner and winner.basket is not None:
            self._lines_of(winner)[winner.arrival] = winner
        elif not self._lines:
            self._put(key, winner)

    def _erase(self, customers: set[str], ids: set[str]) -> None:
        """With lines, whole baskets go, and every id that was ever in one of them."""
        self._settle()
        for customer in customers:
            for place in self._by_customer.pop(customer, ()):
                self._baskets.live[place] = False
        records = [(name, one) for name, some in self._records.items() for one in some]
        lines = [one for some in self._lines.values() for one in some.values()]
        self._erased |= {
            (one.scope, sealed(one.id) if one.basket is None else one.basket)
            for one in (*lines, *(one for _, one in records))
            if one.customer in customers
        }
        baskets = {
            (one.scope, one.basket)
            for one in (*lines, *(one for _, one in records))
            if one.basket and ((one.scope, one.basket) in self._erased or sealed(one.basket) in ids)
        }
        theirs = {
            (one.scope, name)
            for name, one in records
            if one.customer in customers
            or (one.basket is None and (name in ids or (one.scope, name) in self._erased))
            or (one.scope, one.basket) in baskets
        }
        self._forget(theirs, baskets)

    def _expire(self, expiry: Expiry) -> None:
        if expiry.kept_from == NO_TIME:
            return
        self._settle()
        is_old = np.asarray(self._baskets.times) % UNDATED < expiry.kept_from
        for places in self.counted(None) if expiry.newest_kept else ():
            is_old[self._baskets.by_arrival(places)[-expiry.newest_kept :]] = False
        if not (self._records or self._lines):
            for own in map(np.asarray, self._by_scope.values()):
                np.asarray(self._baskets.live)[own[is_old[own]]] = False
        dates = {key: _earliest(lines.values()) for key, lines in self._lines.items() if lines}
        baskets = {key for key, time in dates.items() if time < expiry.kept_from}
        ids = {key for key, one in self._winners.items() if (one.scope, one.basket) in baskets}
        for name in self._records:
            for scope, records in self._in_scopes(name).items():
                if winner := self._winners.get(key := (scope, name)):
                    may_go = winner.basket is None and is_old[self._places[key]]
                else:
                    may_go = _earliest(records) < expiry.kept_from
                last = max(one.arrival for one in records if one.scope == scope)
                if may_go and last < expiry.ids_kept_from:
                    ids.add(key)
        self._forget(ids, baskets)

    def _forget(self, ids: set[_Key], baskets: Iterable[_Key]) -> None:
        for key in ids:
            self._set(key, None)
        for name in {name for _, name in ids}:
            records = self._records.pop(name)
            left = [one for one in records if (one.scope, name) not in ids]
            if left:  # A tombstone stays while any scope has its id.
                self._records[name] = sorted({*left, *(one for one in records if not one.scope)})
        for key in baskets:
            self._lines[key].clear()
            self._new_baskets.add(key)


def _earliest(records: Iterable[Record]) -> int:
    """A retraction's time counts only where there is no other."""
    return min((one.retracts, one.time) for one in records)[1] % UNDATED


class Audit:
    """One view's baskets. It leaves out those that arrived before `from_arrival`."""

    def __init__(
        self, settings: ViewSettings, *, has_time_path: bool = True, from_arrival: int = 0
    ) -> None:
        self._settings, self._from_arrival = settings, from_arrival
        self._window, self._baskets = window_of(settings.windowing), _Baskets(settings)
        self.partitions: dict[int, Partition] = defaultdict(
            lambda: Partition(
                self._baskets, fold_case=settings.items.fold_case, has_time_path=has_time_path
            )
        )

    def take(self, offset: int, entry: LogEntry, partition: int = 0) -> None:
        self.partitions[partition].take(offset, entry)

    def baskets(self, scope: str = DEFAULT_SCOPE, start: int = 0, end: int = FOREVER) -> Held:
        """Give a scope's baskets from `start` to before `end` or, under last:N, its last N."""
        places, size = self._places(scope, start, end), self._settings.windowing.capacity
        return self._baskets.held.among(places[-size:] if size else places)

    def windows(self, manifest: Manifest, whole_from: int = NO_TIME) -> tuple[Held, Held | None]:
        """Give a snapshot's baskets, and the window before unless that starts too early."""
        scope, windowing = manifest.scope, self._settings.windowing
        if size := windowing.capacity:
            before = self._baskets.held.among(self._places(scope)[-2 * size : -size])
            return self.baskets(scope), before
        if isinstance(self._window, Calendar) and (start := manifest.window_start) is not None:
            earlier, end = self._window.period(start - 1).start, manifest.window_end or UNDATED
        elif windowing.span_ms and (start := manifest.span_start) is not None:
            earlier, end = start - windowing.span_ms, UNDATED
        else:
            return self.baskets(scope, end=UNDATED if self._window.is_timed else FOREVER), None
        known = self.baskets(scope, earlier, start) if max(earlier, 0) >= whole_from else None
        return self.baskets(scope, start, end), known

    def _places(self, scope: str, start: int = 0, end: int = FOREVER) -> Places:
        baskets, name = self._baskets, scope if self._settings.by_scope else None
        # The lower partition comes first where two arrivals tie.
        parts = [some for _, one in sorted(self.partitions.items()) for some in one.counted(name)]
        places = np.concatenate([np.empty(0, np.uint32), *parts])
        times = np.asarray(baskets.times)[places]
        places = places[(start <= times) & (times < end)]
        if self._from_arrival:
            places = places[np.asarray(baskets.arrivals)[places] >= self._from_arrival]
        return baskets.by_arrival(places) if self._settings.windowing.capacity else places
