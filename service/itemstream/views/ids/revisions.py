"""Makes the newest record for an id the truth: repeats, edits, cancellations and tombstones."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from xxhash import xxh3_64_digest

from itemstream.input.events import NO_VERSION
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs
from itemstream.views.arrivals import Arrivals
from itemstream.views.ids.index import (
    ANY_SCOPE,
    DIGEST,
    MISSING,
    NUMBER,
    RETRACTED,
    STAMP,
    IdIndex,
    hash_ids,
    keys_of,
    scope_codes_of,
)
from itemstream.views.ids.order import NO_STAMP, stamps_of, supersedes
from itemstream.views.ids.plain_edits import PlainEdits
from itemstream.views.queues import Queue
from itemstream.views.window_state import WindowState

_PROBES_AT_ONCE = 1 << 18


class Holder(Protocol):
    """One window, which numbers what it is given."""

    @property
    def queue(self) -> Queue: ...

    def add(self, rows: list[int]) -> int: ...

    def remove(self, number: int, offset: int) -> None: ...


class Holders(Protocol):
    """A scope's windows."""

    def runs(self, expiries: Longs, alone: Flags) -> Iterator[tuple[int, int]]: ...

    def state_for(self, expiry: int) -> Holder: ...


class _Known(NamedTuple):
    """A slot's values."""

    number: int
    expiry: int
    digest: int
    version: int
    stamp: int


class _Event(NamedTuple):
    row: int
    slot: int
    expiry: int
    digest: int
    version: int
    stamp: int
    offset: int
    horizon: int
    standing: int
    retracts: bool
    is_tombstone: bool
    set_aside: bool


def basket_digests(baskets: Batch) -> Longs:
    """Give each basket a number that depends only on its set of items."""
    names, rows = baskets.names, baskets.rows
    hashes = np.frombuffer(b"".join(map(xxh3_64_digest, map(str.encode, names))), "<i8")
    cells = np.repeat(np.arange(len(rows)) << 32, rows.lengths) | rows.items
    cells.sort()
    terms = hashes[cells & 0xFFFF_FFFF]
    terms[1:][cells[1:] == cells[:-1]] = 0
    sums = np.concatenate([[0], np.cumsum(terms)])
    return np.diff(sums[rows.offsets])


class Revisions:
    """The id side of one table of arrivals. It finds each event's slot in the index.

    A tombstone has a row for every scope that knows its id. It is also remembered by itself, for
    records of other scopes that it overtook. Retractions from before the log offset
    `remembered_from` are forgotten. Events whose `digests` are equal say the same.
    `from_lines` says that they are baskets made from lines, and so in their true order.
    """

    def __init__(
        self,
        index: IdIndex,
        arrivals: Arrivals,
        rows: Longs,
        remembered_from: int,
        heartbeat: Callable[[], None],
        digests: Longs,
        *,
        from_lines: bool = False,
    ) -> None:
        self._from_lines = from_lines
        self.ignored: list[int] = []  # Repeats, and records that a newer one had overtaken.
        self.retracted = 0
        self.removed: dict[int, int] = {}  # By log offset, the least expiry among what it removed.
        self._index, self._arrivals, self._remembered_from = index, arrivals, remembered_from
        events = arrivals.events
        self._digests, self._stamps = digests, stamps_of(events)
        self._versions = (
            np.full(len(events), NO_VERSION) if events.versions is None else events.versions
        )
        hashes, codes = hash_ids(events.ids or []), index.scope_codes(events)
        self._is_tombstone = codes == ANY_SCOPE
        tombstones, rows = rows[self._is_tombstone[rows]], rows[~self._is_tombstone[rows]]
        parts = [(rows, index.claim(keys_of(hashes[rows], codes[rows])))]
        self._buried = self._earlier_tombstones(hashes[rows], parts[0][1])
        self._newest: dict[int, _Known] = {}
        if len(tombstones):
            parts += self._reached_by(tombstones, hashes, heartbeat)
            self._remember(tombstones, hashes)
        rows, slots = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        self.rows, self._slots = rows[order], slots[order]
        self.scope_codes = scope_codes_of(index.slots[self._slots, :NUMBER])
        ordered = np.sort(slots)
        shared = np.isin(self._slots, ordered[1:][ordered[1:] == ordered[:-1]], kind="sort")
        # Most ids are new and come once. Only the others need looking at one by one.
        self._tangled = shared | (index.slots[self._slots, NUMBER] != 0)
        self._tangled |= arrivals.retracts[self.rows] | np.isin(self._slots, list(self._buried))

    def take(
        self, scope: Holders | None, places: Longs, set_aside: Flags, *, judged: bool, slides: bool
    ) -> None:
        """Gather one scope's share, given as places in `rows`, and bring the index up to date.

        `set_aside` flags the arrivals that do not count. If `judged`, all the others do.
        """
        arrivals, table = self._arrivals, self._index.slots
        rows, slots = self.rows[places], self._slots[places]
        tangled = self._tangled[places] | set_aside[rows]
        expiries, plain = arrivals.expiries[rows], None
        if self._from_lines and not slides:
            is_odd = set_aside[rows] | arrivals.retracts[rows]
            plain = PlainEdits(slots, table[slots], expiries, self._digests[rows], is_odd)
            tangled = plain.tangled
        facts = [expiries, self._digests[rows], self._versions[rows], self._stamps[rows]]
        flags = arrivals.retracts, self._is_tombstone, set_aside
        columns = [rows, slots, *facts]
        moments = arrivals.offsets, arrivals.horizons, arrivals.standing
        columns += [one[rows] for one in (*moments, *flags)]
        details = map(_Event._make, zip(*(one[tangled].tolist() for one in columns), strict=True))
        known = slots[tangled].tolist()
        self._newest = dict(
            zip(known, map(_Known._make, table[slots[tangled], NUMBER:].tolist()), strict=True)
        )
        row_list, numbers = rows.tolist(), np.arange(len(rows))
        for start, stop in (
            scope.runs(expiries, tangled) if scope else pairwise(range(len(rows) + 1))
        ):
            if tangled[start]:
                self._revise(scope, next(details), judged, slides)
            else:
                assert scope is not None
                holder = scope.state_for(expiries.item(start))
                first = holder.add(row_list[start:stop])
                numbers[start:stop] += first - start
                if plain and isinstance(holder, WindowState):
                    holder.replace(plain.replaced_by(start, stop, first))
        table[slots, NUMBER:] = np.column_stack([numbers, *facts])
        if self._newest:
            table[list(self._newest), NUMBER:] = list(self._newest.values())

    def _revise(self, scope: Holders | None, new: _Event, judged: bool, slides: bool) -> None:
        stored = self._newest[new.slot]
        holder = _holder(scope, stored, new.horizon, slides)
        is_live = holder is not None and stored.expiry > new.horizon
        is_retracted = stored.number == RETRACTED and stored.digest >= self._remembered_from
        old = stored if is_live or is_retracted else None
        is_newer = self._is_newer(new, old)
        is_repeat = is_live and stored.digest == new.digest and not new.retracts
        if new.is_tombstone:  # It has a row in many scopes, so a trim has no verdict for it.
            self._buried[new.slot] = new.stamp
            counts = is_newer and bool(old or holder)
        else:
            counts = not new.set_aside and (judged or (is_newer and not is_repeat))
            if not counts and not new.set_aside:
                self.ignored.append(new.row)
        if counts:
            self.retracted += new.retracts and is_live
            if self._from_lines and slides and scope and stored.number > 0:
                # It is the same basket however long ago it left, and must not count twice.
                state = scope.state_for(stored.expiry)
                assert isinstance(state, WindowState)
                state.remove_wherever(stored.number, new.offset)
            elif holder and stored.expiry > new.standing:
                holder.remove(stored.number, new.offset)
                soonest = self.removed.get(new.offset, stored.expiry)
                self.removed[new.offset] = min(soonest, stored.expiry)
            self._newest[new.slot] = _retraction(new, old) if new.retracts else _added(scope, new)
        elif is_newer and is_repeat:  # So that a record from between the two is overtaken.
            self._newest[new.slot] = stored._replace(version=new.version, stamp=new.stamp)

    def _is_newer(self, new: _Event, old: _Known | None) -> bool:
        buried = NO_STAMP if new.retracts else self._buried.get(new.slot, NO_STAMP)
        if not supersedes(NO_VERSION, new.stamp, False, NO_VERSION, buried, True):
            return False
        return old is None or supersedes(
            new.version, new.stamp, new.retracts, old.version, old.stamp, old.number == RETRACTED
        )

    def _reached_by(
        self, tombstones: Longs, hashes: Longs, heartbeat: Callable[[], None]
    ) -> Iterator[tuple[Longs, Longs]]:
        codes = np.flatnonzero([name is not None for name in self._index.scope_names])
        sections = 1 + len(tombstones) * len(codes) // _PROBES_AT_ONCE
        for some in np.array_split(tombstones, sections) if len(codes) else ():
            heartbeat()
            slots = self._index.find(keys_of(hashes[some, None], codes))
            if spares := self._arrivals.events.spares:
                spared = self._index.known_codes(map(spares.__getitem__, some.tolist()))
                slots[np.ravel(spared[:, None] == codes)] = MISSING
            hits = np.flatnonzero(slots != MISSING)
            yield some[hits // len(codes)], slots[hits]

    def _earlier_tombstones(self, hashes: Longs, slots: Longs) -> dict[int, int]:
        """Give, by slot, the stamp of its id's last tombstone before these arrivals."""
        if not self._index.has_tombstones:
            return {}
        places = self._index.find(keys_of(hashes, np.array(ANY_SCOPE)))
        found, slots = self._index.slots[places[places != MISSING]], slots[places != MISSING]
        is_kept = found[:, DIGEST] >= self._remembered_from
        return dict(zip(slots[is_kept].tolist(), found[is_kept, STAMP].tolist(), strict=True))

    def _remember(self, tombstones: Longs, hashes: Longs) -> None:
        self._index.has_tombstones = True
        slots = self._index.claim(keys_of(hashes[tombstones], np.array(ANY_SCOPE)))
        # Where a slot comes twice, NumPy keeps the last value.
        self._index.slots[slots, NUMBER] = RETRACTED
        self._index.slots[slots, DIGEST] = self._arrivals.offsets[tombstones]
        self._index.slots[slots, STAMP] = self._stamps[tombstones]


def _holder(scope: Holders | None, known: _Known, horizon: int, slides: bool) -> Holder | None:
    """Give the window that still holds a slot's transaction, and may let it go."""
    # A span holds the old version until the watermark, which may trail, passes it too.
    if scope is None or known.number <= 0 or not (slides or known.expiry > horizon):
        return None
    state = scope.state_for(known.expiry)
    return state if state.queue.holds(known.number) else None


def _added(scope: Holders | None, new: _Event) -> _Known:
    assert scope is not None
    number = scope.state_for(new.expiry).add([new.row])
    return _Known(number, new.expiry, new.digest, new.version, new.stamp)


def _retraction(new: _Event, old: _Known | None) -> _Known:
    version = new.version
    if old and version == NO_VERSION != old.version:
        # It outranks the version that it took out, which may be sent again.
        version = old.version + (old.number != RETRACTED)
    return _Known(RETRACTED, 0, new.offset, version, new.stamp)
