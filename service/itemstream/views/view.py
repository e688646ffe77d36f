"""One view of one stream of log entries. Its state is a function of them and of its settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from itemstream.input.cleaning import Cleaner
from itemstream.input.events import Events
from itemstream.log.codec import decode
from itemstream.log.entry import FOREVER, NO_TIME, Entries, LogEntry
from itemstream.mining.rows import Flags, Longs
from itemstream.settings.views import ViewSettings
from itemstream.views.applied import Applied, count_late
from itemstream.views.arrivals import Arrivals, Moment, joined, shares
from itemstream.views.event_time import EventTime
from itemstream.views.ids.index import DIGEST, EXPIRY, NUMBER, RETRACTED, IdIndex, scope_codes_of
from itemstream.views.ids.revisions import Revisions, basket_digests
from itemstream.views.labels import Labels
from itemstream.views.lazy_miner import MinerFactory
from itemstream.views.lines.assembler import Assembler
from itemstream.views.origin import Origin
from itemstream.views.past.reach import Reach
from itemstream.views.scope import Scope, ScopeCounters
from itemstream.views.scopes import MOST_SMALL_SCOPES, OVER_LIMIT, Scopes
from itemstream.views.trim import Trim
from itemstream.views.trim_planner import TrimPlanner
from itemstream.views.window_state import WindowState
from itemstream.views.windows.base import Extent
from itemstream.views.windows.kinds import window_of

_WHOLE_LOG = Origin()


class View:
    """Takes entries in order from `position`, in groups of any size. After any exception, drop it.

    It is restoring at first: it records history, and mines nothing until `go_live`. Scratch files
    go under `directory` and are removed with it.
    """

    def __init__(
        self,
        settings: ViewSettings,
        origin: Origin = _WHOLE_LOG,
        *,
        small_scopes_shown: int = FOREVER,
        directory: Path | None = None,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings, self.origin, self.heartbeat = settings, origin, heartbeat
        self.window = window_of(settings.windowing)
        factory = MinerFactory(settings.mining, directory, heartbeat)
        self.scopes = Scopes(settings, self.window, factory, small_scopes_shown)
        self.is_live = False
        self.position = origin.position  # One past the last entry taken.
        self.counts_from = origin.counts_from
        self.over_limit = 0  # Records that wait in the log for a higher limit on scopes.
        self.event_time = EventTime()
        self.reach = Reach()
        self.lacks_times = False  # It was loaded without them, and only a replay would bring them.
        self.ids = IdIndex(directory)
        self.lines = Assembler(
            directory,
            heartbeat,
            fold_case=settings.items.fold_case,
            keeps_order=self.window.capacity != FOREVER,
        )
        self.trims = TrimPlanner(self.window, self.scopes, origin.position)
        self._review_scopes_at = MOST_SMALL_SCOPES // 8
        self.cleaner = Cleaner.of(settings)
        self.labels = Labels(
            fold_case=settings.items.fold_case, for_trims=self.window.releases_history
        )
        self._unreached_trim = trim = origin.trim
        if trim is not None:
            self.reach = (trim.reach or self.reach).model_copy(deep=True)
            for name, records, *_ in trim.scopes:
                self.scopes.set_records(self.scopes.open(name), records)
            for value in trim.carried:
                self._take([(trim.start - 1, decode(value))], trim)
            self.labels.adopt_from_trim(trim.start, trim.labels)
            self._replay(trim, [])

    def apply(self, entries: Sequence[tuple[int, LogEntry]]) -> Applied:
        """Take (log offset, entry) pairs. Those before `position` were taken already."""
        entries = [pair for pair in entries if pair[0] >= self.position]
        if trim := self._unreached_trim:
            self._replay(trim, [pair for pair in entries if pair[0] < trim.end])
            entries = [pair for pair in entries if pair[0] >= trim.end]
        return self._take(entries)

    def go_live(self) -> Applied:
        """Mine each scope's current window in bulk, and step through transactions from now on."""
        if self._unreached_trim:
            raise RuntimeError("The log must be replayed to the trim's end first.")
        self.is_live = True
        return self._flush(None, self.scopes.shown.values(), Applied())

    def end_input(self, now: int) -> Applied:
        """Move time on as far as it goes, for input that has ended."""
        self.event_time.end(self.window.end_of_input(min(self.event_time.newest, now)))
        return self._flush(None, self.scopes.values(), Applied())

    def counts_from_in(self, state: WindowState) -> int | None:
        """Give the time before which one window may lack transactions, or None if it lacks none."""
        extent = Extent(state.bounds, self.event_time.watermark, state.was_full)
        lacks = self.counts_from and self.window.reaches_before(self.counts_from, extent)
        return self.counts_from if lacks else None

    def whole_from(self) -> int:
        """Give the time before which transactions may have been let go, or NO_TIME if none was."""
        time = self.event_time
        kept_from = self.window.reach_back(time.watermark, time.settled, self.window.keeps)
        return max(self.reach.whole_from, kept_from if kept_from > self.reach.earliest else NO_TIME)

    def stored_reach(self) -> Reach:
        return self.reach.model_copy(update={"whole_from": self.whole_from()}, deep=True)

    def trim(self) -> Trim | None:
        """Say from where a replay can start, if that is worth storing. It must then be stored."""
        if not self._may_trim or self._unreached_trim:
            return None
        self._drop_idle_scopes()
        if (start := self.trims.next_start(self.position)) is None:
            return None
        trim = self.trims.plan(
            self.settings.definition(),
            start,
            self.position,
            self.counts_from,
            self.event_time,
            self.labels,
            self.stored_reach(),
        )
        if trim:
            self.reach.forget_removals_before(trim.start)
        return trim

    def restore_counters(
        self, scopes: Sequence[ScopeCounters], event_time: EventTime, dropped: Mapping[str, int]
    ) -> None:
        """Finish loading transactions that were counted before. All that closed was published."""
        self.event_time = event_time.model_copy(deep=True)
        for name, records, is_shown, windows in scopes:
            scope = self.scopes.open(name)
            self.scopes.set_records(scope, records)
            if is_shown:
                self.scopes.show(scope)
            for counters in windows:
                scope.state(counters.key).restore(counters)
        self.scopes.adopt_newest_dropped(dropped)
        self._flush(None, self.scopes.values(), Applied())
        for scope in self.scopes.values():
            scope.spill_settled()
            for state in scope.windows.values():
                if state.is_closed:
                    state.lazy.spill()

    def forget_the_past(self, *, with_times: bool) -> None:
        """Go on from a state that was stored with nothing beyond its open windows."""
        time = self.event_time
        self.reach.whole_from = self.window.reach_back(time.watermark, time.settled, 0)
        self.lacks_times = not with_times
        if self.lacks_times:
            self.reach.earliest = min([FOREVER, *map(Scope.earliest, self.scopes.values())])
        if self.lacks_times or not self.window.is_timed:
            self.reach.lose_times(time.newest)

    def remembers(self, slots: Longs) -> Flags:
        """Flag the slots of the id index that may still decide anything."""
        self.heartbeat()
        time = self.event_time
        horizon = self.window.horizons(*np.array([[NO_TIME], [time.watermark], [time.settled]]))
        is_retracted = slots[:, NUMBER] == RETRACTED
        scopes = map(self.scopes.of_record, self.ids.scope_names)
        states = [one and one.current for one in scopes]
        if self.lines.is_used and self.window.slides:  # A line can change the window before.
            states, horizon = [one and (one.wide or one) for one in states], np.array([NO_TIME])
        oldest = np.array([*(one.queue.oldest() if one else 1 for one in states), 1])
        is_held = slots[:, NUMBER] >= oldest[np.minimum(scope_codes_of(slots), len(oldest) - 1)]
        is_recent = slots[:, DIGEST] >= self.trims.trimmed_to
        return np.where(is_retracted, is_recent, is_held & (slots[:, EXPIRY] > horizon))

    @property
    def _may_trim(self) -> bool:
        # Any basket may get another line at any time, and must then be put together again.
        return self.window.releases_history and not self.over_limit and not self.lines.is_used

    def _replay(self, trim: Trim, entries: Entries) -> None:
        """Go by the trim's verdicts. Until its end is reached, the scopes mean nothing."""
        self._take(entries, trim)
        if self.position >= trim.end:
            self._unreached_trim = None
            self.restore_counters(trim.scopes, trim.event_time, trim.newest_dropped)
            if trim.reach is None:
                self.forget_the_past(with_times=True)
        elif self.window.is_timed and not self.window.slides:
            for scope in self.scopes.values():
                scope.spill_all_but_newest()

    def _take(self, entries: Entries, trim: Trim | None = None) -> Applied:
        applied = Applied()
        # Entries of two versions differ in their columns, so they cannot be one table.
        for version, group in groupby(entries, lambda pair: pair[1].version):
            some = list(group)
            if version == 1 and not self.origin.first_entries_serve(self.settings.items):
                some = [(at, replace(one, events=None, lost_until=one.newest)) for at, one in some]
            self._take_alike(some, version, trim, applied)
        return applied

    def _take_alike(
        self, entries: Entries, version: int, trim: Trim | None, applied: Applied
    ) -> None:
        logged = self._baskets_in(entries, applied)
        # The index may be cleaned only before event time runs ahead of the events.
        if logged and logged[0].ids:
            self.ids.reserve(len(logged[0]), self.remembers)
        if len(self.scopes) >= self._review_scopes_at and trim is None:
            self._drop_idle_scopes()  # A long replay makes no trim, which would do that.
        time, moments = self.event_time, []
        times_before = time.watermark, time.closing, time.settled
        for offset, entry in entries:
            before = time.watermark, time.settled
            if trim is None and self.window.is_timed:
                time.advance(entry, self.window)
            if trim is None:
                self.reach.note_clock(entry)
            moments.append(Moment(offset, *before, time.newest))
            if entry.events is not None and not self.settings.level:
                self.labels.note(offset, entry.events)
            if entry.lost_until != NO_TIME:
                self.counts_from = max(self.counts_from or 0, entry.lost_until + 1)
        arrivals = Arrivals.of(*logged, moments, self.window, version) if logged else None
        if arrivals and trim:
            arrivals = replace(arrivals, standing=self.reach.standing_at(arrivals.offsets))
        due = [] if arrivals is None else self._gather(arrivals, trim, applied)
        if (time.watermark, time.closing, time.settled) != times_before:
            due += [scope for scope in self.scopes.values() if scope.due_at <= time.watermark]
        self._flush(arrivals, dict.fromkeys(due), applied)
        self.position = entries[-1][0] + 1

    def _baskets_in(self, entries: Entries, applied: Applied) -> tuple[Events, Longs] | None:
        """Give the entries' events as whole, clean baskets, with the log offset of each."""
        if (logged := joined(entries)) is None:
            return None
        events, offsets = logged
        if events.basket_ids is not None:
            events, offsets, repeats, retracted, oversized = self.lines.assemble(events, offsets)
            applied.repeats += repeats
            applied.retracted += retracted
            applied.oversized += oversized
        events = replace(events, baskets=self.cleaner.baskets(events.baskets))
        return (events, offsets) if events else None

    def _gather(self, arrivals: Arrivals, trim: Trim | None, applied: Applied) -> list[Scope]:
        """Hand each event to its scope, and give the scopes that may have got any."""
        scopes, routes = self.scopes.route(arrivals.events, arrivals.retracts, limited=not trim)
        is_taken = routes != OVER_LIMIT
        over_limit = int(np.sum(~is_taken & ~arrivals.retracts))
        self.over_limit += over_limit
        applied.over_limit += over_limit
        ignored = arrivals.late & is_taken
        count_late(arrivals, np.flatnonzero(ignored), scopes, routes, self.window, applied)
        if trim is not None:
            for offset, span in arrivals.entries.items():
                ignored[span] |= trim.ignored_in(offset, span.stop - span.start)
        if arrivals.events.ids is None:
            rows = np.flatnonzero(is_taken & ~ignored)
            for index, places in shares(routes[rows]):
                scopes[index].add(rows[places], arrivals)
        else:
            scopes += self._revise(arrivals, np.flatnonzero(is_taken), ignored, trim, applied)
        added = arrivals.times[is_taken & ~ignored & ~arrivals.retracts]
        applied.added += len(added)
        self.reach.note_times(added)
        if self._may_trim:
            self.trims.note(arrivals, ignored, scopes)
        return scopes

    def _revise(
        self, arrivals: Arrivals, rows: Longs, ignored: Flags, trim: Trim | None, applied: Applied
    ) -> list[Scope]:
        """Take rows that have ids, and add the repeats among them to `ignored`."""
        digests = basket_digests(arrivals.events.baskets)
        revisions = Revisions(
            self.ids,
            arrivals,
            rows,
            self.trims.trimmed_to,
            self.heartbeat,
            digests,
            from_lines=self.lines.is_used,
        )
        codes, scopes = revisions.scope_codes, []
        for _, places in shares(codes if self.settings.by_scope else np.zeros_like(codes)):
            scope = self.scopes.of_record(self.ids.scope_names[codes[places[0]]])
            revisions.take(scope, places, ignored, judged=bool(trim), slides=self.window.slides)
            scopes += [scope] if scope else []
        ignored[revisions.ignored] = True
        applied.repeats += len(revisions.ignored)
        applied.retracted += 0 if self.lines.is_used else revisions.retracted
        if self._may_trim and self.window.is_timed and trim is None:
            self.reach.note_removals(arrivals, revisions.removed)
        return scopes

    def _flush(
        self, arrivals: Arrivals | None, scopes: Iterable[Scope], applied: Applied
    ) -> Applied:
        for scope in scopes:
            self.heartbeat()
            is_mined = self.is_live and scope.is_shown
            summaries = scope.flush(arrivals, self.event_time.watermark, mine=is_mined)
            closed = scope.close_windows(self.event_time)
            if scope.is_shown:
                applied.closed += [(scope.name, state) for state in closed]
                if summaries is not None:
                    applied.changed.setdefault(scope.name, []).extend(summaries)
        return applied

    def _drop_idle_scopes(self) -> None:
        for scope in self.scopes.values():
            scope.release(self.event_time)
        for name in self.scopes.drop_idle_small_ones():
            self.ids.forget_scope(name)
        self._review_scopes_at = len(self.scopes) + MOST_SMALL_SCOPES // 8
