"""All the scopes of one log partition. Their state is a function of the log and the settings."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.codec import factorize
from itemstream.log.entry import FOREVER, LogEntry
from itemstream.log.routing import MAX_RECORD_BYTES
from itemstream.mining.rows import Flags, Longs
from itemstream.mining.summary import Summary
from itemstream.settings.mining import MiningSettings
from itemstream.settings.window import WindowSettings
from itemstream.views.arrivals import Arrivals
from itemstream.views.event_time import EventTime
from itemstream.views.ids.index import EXPIRY, NUMBER, IdIndex, scope_codes_of
from itemstream.views.ids.revisions import Revisions
from itemstream.views.miners import new_miner
from itemstream.views.scope import ClosedWindow, Scope
from itemstream.views.trim import Counters, Trim
from itemstream.views.windows.rules import WindowRules

logger = logging.getLogger(__name__)

_TOMBSTONE, _UNKNOWN = -1, -2  # In place of a scope's code.


@dataclass(slots=True)
class Applied:
    """What some entries did. A scope that changed may have no summaries."""

    changed: dict[str, list[Summary]] = field(default_factory=dict)
    closed: list[ClosedWindow] = field(default_factory=list)  # Each scope's come oldest first.
    added: int = 0  # Transactions, edits among them.
    repeats: int = 0
    late: int = 0  # Set aside, with those in `ahead`.
    ahead: int = 0  # Dated too far in the future.
    over_limit: int = 0


class View:
    """Takes a log partition's entries in order, in groups of any size.

    It starts deferred: it records history and mines nothing until `catch_up`. Feed it from
    `position`, which is 0 or the start of the `trim` that it was given. After any exception,
    drop it. Scratch files go under `directory` and are removed with it.
    """

    def __init__(
        self,
        window: WindowSettings,
        mining: MiningSettings,
        *,
        trim: Trim | None = None,
        directory: Path | None = None,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = window
        self.scopes: dict[str, Scope] = {}
        self.position = 0 if trim is None else trim.start  # One past the last entry taken.
        self.over_limit = 0  # Records that wait in the log for a higher limit on scopes.
        self.clock = EventTime()
        self.ignored: dict[int, bytes] = {}  # As in Trim.
        self.ids = IdIndex(directory)
        self.heartbeat = heartbeat
        self._rules = WindowRules(window)
        self._new_miner = lambda: new_miner(mining, directory, heartbeat)
        self._stepping = False
        self._trim = trim
        if trim is not None:
            for counters in trim.scopes:
                self.admit(counters.name)
            self._end_replay_if_due()

    @property
    def replaying(self) -> bool:
        """Whether the trim's end is still ahead. Until then, the scopes mean nothing."""
        return self._trim is not None

    def apply(self, entries: Sequence[tuple[int, LogEntry]]) -> Applied:
        """Take (log offset, entry) pairs. Those before `position` were taken already."""
        entries = [pair for pair in entries if pair[0] >= self.position]
        if self._trim is not None:
            end = self._trim.end
            self._take([pair for pair in entries if pair[0] < end])
            entries = [pair for pair in entries if pair[0] >= end]
            self._end_replay_if_due()
        return self._take(entries)

    def catch_up(self) -> None:
        """Mine every scope's history in bulk, and step through transactions from now on."""
        if self.replaying:
            raise RuntimeError("The log must be replayed to the trim's end first.")
        self._stepping = True
        self._flush(None, list(self.scopes.values()), [], Applied())

    def move_clock(self, time: int) -> list[ClosedWindow]:
        """Move time without a mark, for input that has ended."""
        self.clock.time = max(self.clock.time, time)
        applied = Applied()
        self._flush(None, list(self.scopes.values()), [(self.clock.time, self.position)], applied)
        return applied.closed

    def trim(self, log_start: int) -> Trim | None:
        """Say how far the log can be trimmed, if that is worth doing. Store it, then delete."""
        if self.settings.window == "landmark" or self.over_limit or self.replaying:
            return None
        start = min([self.position, *(scope.oldest_offset() for scope in self.scopes.values())])
        self.ignored = {offset: bits for offset, bits in self.ignored.items() if offset >= start}
        if 8 * (start - log_start) <= self.position - start:
            return None
        counters = [
            Counters(name, scope.numbers_skipped + scope.miner.last_number, scope.late)
            for name, scope in self.scopes.items()
        ]
        clock = self.clock.model_copy(deep=True)
        trim = Trim(
            start=start, end=self.position, clock=clock, scopes=counters, ignored=self.ignored
        )
        if len(trim.encode()) > MAX_RECORD_BYTES:
            logger.warning(
                "The batch log is not trimmed, as the window holds millions of repeated or late "
                "records. More log partitions, or a shorter window, would let it be."
            )
            return None
        return trim

    def admit(self, name: str) -> Scope:
        scope = self.scopes[name] = Scope(name, len(self.scopes), self._rules, self._new_miner)
        if not self._stepping:
            scope.defer()
        return scope

    def remembers(self, slots: Longs) -> Flags:
        """Flag the slots of the id index whose transactions may still be in their windows."""
        wanted = slots[:, EXPIRY] > self.clock.time
        if self._rules.capacity is not None and len(slots):
            queues = [scope.pane(FOREVER).queue for scope in self.scopes.values()]
            oldest = np.array([queue.oldest() for queue in queues if queue is not None])
            wanted &= slots[:, NUMBER] >= oldest[scope_codes_of(slots)]
        self.heartbeat()
        return wanted

    def _take(self, entries: Sequence[tuple[int, LogEntry]]) -> Applied:
        applied = Applied()
        if not entries:
            return applied
        # The index may be cleaned only before the clock runs ahead of the events.
        sizes = [len(entry) for _, entry in entries if entry.events and entry.events.ids]
        if sizes:
            self.ids.reserve(sum(sizes), self.remembers)
        timed, ticks = [], []
        for offset, entry in entries:
            before = self.clock.time
            if len(entry):
                timed.append((offset, entry, before))
            if not self.replaying:
                self.clock.advance(entry, self._rules)
            if self.clock.time > before:
                ticks.append((self.clock.time, offset))
        arrivals = Arrivals.of(timed, self._rules) if timed else None
        touched = [] if arrivals is None else self._gather(arrivals, applied)
        self._flush(arrivals, list(self.scopes.values()) if ticks else touched, ticks, applied)
        self.position = entries[-1][0] + 1
        return applied

    def _gather(self, arrivals: Arrivals, applied: Applied) -> list[Scope]:
        """Hand each event to its scope, and give the scopes that got any."""
        codes = self._codes(arrivals)
        scopes = list(self.scopes.values())
        applied.over_limit = int(np.sum((codes == _UNKNOWN) & ~arrivals.retracts))
        self.over_limit += applied.over_limit
        ignored = arrivals.late & (codes >= 0)
        applied.late, applied.ahead = int(ignored.sum()), int(np.sum(ignored & arrivals.ahead))
        touched = {}
        for code, places in _shares(codes[ignored]):
            scope = touched[code] = scopes[code]
            scope.late += len(places)
            applied.changed[scope.name] = []
        if self._trim is not None:
            for offset, span in arrivals.entries.items():
                ignored[span] |= self._trim.ignored_in(offset, span.stop - span.start)
        rows = np.flatnonzero((codes >= 0) & ~ignored)
        applied.added = len(rows) - int(arrivals.retracts[rows].sum())
        if arrivals.events.ids is None:
            for code, places in _shares(codes[rows]):
                touched[code] = scopes[code]
                scopes[code].add(rows[places], arrivals)
        else:
            tombstones = np.flatnonzero(codes == _TOMBSTONE)
            revisions = Revisions(self.ids, arrivals, rows, codes[rows], tombstones, len(scopes))
            for code, places in _shares(revisions.codes):
                touched[code] = scopes[code]
                revisions.take(scopes[code], places, find_repeats=not self.replaying)
            ignored[revisions.repeats] = True
            applied.repeats = len(revisions.repeats)
            applied.added -= applied.repeats
        if self.settings.window != "landmark" and not self.over_limit:
            for offset in np.unique(arrivals.offsets[ignored]).tolist():
                bits = np.packbits(ignored[arrivals.entries[offset]])
                self.ignored[offset] = bits.tobytes().rstrip(b"\0")
        return list(touched.values())

    def _codes(self, arrivals: Arrivals) -> Longs:
        """Give each event's scope code, admitting new scopes in order while there is room."""
        column = arrivals.events.scopes
        names: Sequence[str | None] = [DEFAULT_SCOPE]
        places = np.zeros(len(arrivals.events), np.int64)
        if column is not None:
            names, places = factorize(column)
        if any(name is not None and name not in self.scopes for name in names):
            for place in dict.fromkeys(places[~arrivals.retracts].tolist()):
                name = names[place]
                full = len(self.scopes) >= self.settings.max_scopes
                if name is not None and name not in self.scopes and not full:
                    self.admit(name)
        codes = [_TOMBSTONE if name is None else self._code(name) for name in names]
        return np.array(codes)[places]

    def _code(self, name: str) -> int:
        return self.scopes[name].code if name in self.scopes else _UNKNOWN

    def _flush(
        self,
        arrivals: Arrivals | None,
        scopes: list[Scope],
        ticks: list[tuple[int, int]],
        applied: Applied,
    ) -> None:
        """Mine and close windows. `ticks` has each time the clock moved to, with its offset."""
        for scope in scopes:
            self.heartbeat()
            summaries = scope.flush(arrivals, self.clock.time, stepping=self._stepping)
            if summaries is not None:
                applied.changed[scope.name] = summaries
            for expiry, bounds, miner in scope.close_windows(self.clock.time):
                _, offset = ticks[bisect_left(ticks, (expiry, 0))]
                applied.closed.append(ClosedWindow(scope.name, bounds, offset, miner))

    def _end_replay_if_due(self) -> None:
        trim = self._trim
        if trim is None or self.position < trim.end:
            return
        self._trim = None
        self.clock = trim.clock.model_copy(deep=True)
        self.move_clock(self.clock.time)
        for name, last_number, late in trim.scopes:
            scope = self.scopes[name]
            scope.late = late
            if self._rules.slides:
                scope.numbers_skipped = last_number - scope.miner.last_number


def _shares(codes: Longs) -> Iterator[tuple[int, Longs]]:
    """Give each code that occurs, with its places in ascending order."""
    order = np.argsort(codes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(places):
            yield int(codes[places[0]]), places
