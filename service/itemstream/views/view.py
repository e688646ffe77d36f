"""One view of one log partition's store, or of them all. It selects baskets, and judges none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.cursor import UNDATED
from itemstream.log.entry import FOREVER, NO_TIME, LogEntry, Watermark
from itemstream.mining.items import folded
from itemstream.mining.rows import Flags
from itemstream.mining.summary import Summary
from itemstream.settings.views import ViewSettings, digest_of, without_categories
from itemstream.store.baskets import NO_PICKS, ORDER, SCOPE, TIME, Picks
from itemstream.store.names import ANY_SCOPE, hashes_of
from itemstream.store.store import Changes, Store
from itemstream.views.event_time import EventTime
from itemstream.views.scopes import CalendarScope, LastCountScope, LastSpanScope, Scope
from itemstream.views.selector import Selector, shares
from itemstream.views.timeline import Timeline
from itemstream.views.windows import Bounds, Calendar, LastSpan, window_of


class ViewState(BaseModel):
    """What the baskets alone would not tell a restore, and what the store must keep for it."""

    digest: str
    event_time: EventTime
    last_numbers: dict[str, int] = {}  # By scope, so that a change's `at` goes on counting.
    positions: dict[int, int] = {}  # How far it had read each log partition.
    needs_from: int = NO_TIME  # It needs no basket dated earlier,
    needs_newest: int = 0  # but for each scope's newest so many.


@dataclass(slots=True)
class Applied:
    """What some changes did to the scopes that are shown. A change may have no summaries."""

    changed: dict[str, list[Summary]] = field(default_factory=lambda: defaultdict(list))
    periods: dict[Bounds, set[str]] = field(default_factory=lambda: defaultdict(set))
    added: int = 0  # Transactions, edits among them.
    late: int = 0  # Dated too far ahead, or before all that the view keeps.
    over_limit: int = 0


class View:
    """It starts from what the stores hold, and must then take each of their changes at once.

    It mines nothing until `go_live`. `shown` are scopes that it has published before. After any
    exception, drop it.
    """

    def __init__(
        self,
        settings: ViewSettings,
        stores: Sequence[Store],
        state: ViewState | None = None,
        *,
        shown: Iterable[str] = (),
        small_scopes_shown: int = FOREVER,
        from_arrival: int = 0,
        is_retained: bool = False,
        retained_from: Callable[[], int] = lambda: FOREVER,
        directory: Path | None = None,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings, self.heartbeat, self._retained_from = settings, heartbeat, retained_from
        self.window = window_of(settings.windowing, is_retained=is_retained)
        self.selector = Selector(settings, stores, from_arrival, directory, heartbeat)
        self.is_live = False
        self.scopes: dict[str, Scope] = {}  # Those that are shown.
        # The others are only counted. Below the least count of a frequent set, they take no place.
        self.sizes: Counter[str] = Counter()
        self.waiting: set[str] = set()  # Large, and without a place.
        self.labels: dict[str, str] = {}  # Other threads may read it.
        self.relabelled: set[str] = set()  # For the caller to take away.
        self._floor, self._large = settings.mining.thresholds().floor, set[str]()
        self._first_few = min(small_scopes_shown, settings.windowing.max_scopes)
        self._digest = digest_of(without_categories(settings.definition()))
        state = state if state and state.digest == self._digest else None
        self.time = state.event_time.model_copy(deep=True) if state else EventTime()
        self._watermarks = {
            store.partition: store.state.cursor.watermarks.copy() for store in stores
        }
        if self.window.is_timed:
            newest = max(store.state.cursor.newest for store in stores)
            agreed = self._agreed(self._watermarks[stores[0].partition])
            self.time.catch_up(newest, agreed, self.window)
        self.time.kept_from = min(self.time.kept_from, self.horizon)
        for name in shown:
            if settings.by_scope or name == DEFAULT_SCOPE:
                self.open(name)
        for store in stores:
            self._load(store)
        for name, number in state.last_numbers.items() if state else ():
            if scope := self.scopes.get(name):
                scope.held.skipped = max(number - scope.held.miner.last_number, scope.held.skipped)
        self._comparison = self._comparable()

    @property
    def horizon(self) -> int:
        """The earliest time that it should follow, by its window and by --retain."""
        horizon = self.window.reach_back(self.time.watermark, self.time.settled)
        expired = min(store.state.counted_from for store in self.selector.stores.values())
        if isinstance(self.window, Calendar) and expired > 0:
            # A store hears of a longer --retain only after its views have begun.
            return max(horizon, self.window.period(min(expired, self._retained_from())).start)
        return horizon

    def take(self, changes: Changes) -> Applied:
        store, applied, time = changes.store, Applied(), self.time
        added, removed, kept = changes.deltas[store.table_number(self.settings.items.fold_case)]
        if kept is not None:
            self._follow_compaction(store.partition, kept, changes.has_deleted, applied)
            return applied
        applied.late = changes.expired
        if self.window.is_timed:
            kept_from = self.horizon if isinstance(self.window, LastSpan) else time.kept_from
            applied.late += int(np.sum((added[:, TIME] < kept_from) | (added[:, TIME] >= UNDATED)))
        watermark = time.watermark
        for _, entry in changes.entries:
            self._note(store.partition, entry)
        # The window slides over the rows that it knew, among which are those that have just gone.
        if time.watermark != watermark:
            self._slide(watermark, self.selector.visible(removed), applied)
        self.selector.see(store.partition, len(store.table(self.settings.items.fold_case)))
        self._route(store, added, removed, applied)
        applied.added = len(added) + changes.expired - applied.late - applied.over_limit
        self._note_comparison(applied)
        return applied

    def go_live(self) -> None:
        """Mine each scope's current window in bulk, and step through transactions from now on."""
        self.is_live = True
        for scope in self.scopes.values():
            self.heartbeat()
            scope.current().held.mine()

    def end_input(self, now: int) -> None:
        """Move time on to the newest basket and close every period, for input that has ended."""
        watermark = self.time.watermark
        self.time.watermark = max(watermark, min(self.selector.extent()[1], now))
        self.time.closing = FOREVER
        self._slide(watermark, NO_PICKS, Applied())

    def open(self, name: str) -> Scope:
        code = int(hashes_of([name])[0]) if self.settings.by_scope else ANY_SCOPE
        common, window = (name, code, self.selector), self.window
        if isinstance(window, Calendar):
            scope: Scope = CalendarScope(*common, window, self.time)
            scope.take(NO_PICKS, NO_PICKS)
        elif isinstance(window, LastSpan):
            scope = LastSpanScope(*common, window, self.time)
        elif capacity := self.settings.windowing.capacity:
            scope = LastCountScope(*common, capacity)
        else:
            scope = Scope(*common)
        if self.is_live and not isinstance(window, Calendar):
            scope.held.mine()  # First, so that even a new scope's changes have an `at`.
        return self.scopes.setdefault(name, scope)

    def calendar_scopes(self) -> Iterator[CalendarScope]:
        return (scope for scope in self.scopes.values() if isinstance(scope, CalendarScope))

    def release(self, needed_from: int) -> bool:
        """Stop following the periods that are too old to keep, and say whether there were any."""
        if (kept_from := min(self.horizon, needed_from)) <= self.time.kept_from:
            return False
        self.time.kept_from = kept_from
        for scope in self.calendar_scopes():
            scope.release()
        return True

    def state(self) -> ViewState:
        capacity = self.settings.windowing.capacity
        scopes = {} if isinstance(self.window, Calendar) else self.scopes
        return ViewState(
            digest=self._digest,
            event_time=self.time.model_copy(deep=True),
            last_numbers={name: scope.held.last_number for name, scope in scopes.items()},
            needs_from=NO_TIME if self.waiting else FOREVER if capacity else self.time.kept_from,
            needs_newest=2 * (capacity or 0),
            positions={number: store.position for number, store in self.selector.stores.items()},
        )

    def timeline(self, name: str) -> Timeline:
        scope, (earliest, latest) = self.scopes[name], self.selector.extent()
        whole_from = self.selector.whole_from(name)
        has_let_go = whole_from > NO_TIME or self.horizon > earliest
        return Timeline(
            self.selector.sources(),
            scope.code,
            self.settings.windowing.zone,
            earliest if whole_from == NO_TIME else 0,
            latest,
            max(whole_from, self.horizon) if has_let_go else NO_TIME,
            scope.kept_periods() if isinstance(scope, CalendarScope) else {},
            self.settings.windowing.window == "landmark",
        )

    def _load(self, store: Store) -> None:
        baskets = store.table(self.settings.items.fold_case).now()
        for rows in filter(len, baskets.select()):
            self.selector.see(store.partition, int(rows[-1]) + 1)
            self._route(store, baskets.picks(rows), NO_PICKS, Applied())
        self.selector.see(store.partition, len(baskets.rows))
        self._learn(store.labels)

    def _note(self, partition: int, entry: LogEntry) -> None:
        if entry.events and entry.events.labels:
            self._learn(entry.events.labels)
        if self.window.is_timed:
            self._watermarks[partition].update((one.partition, one) for one in entry.watermarks)
            agreed = self._agreed(one.partition for one in entry.watermarks)
            self.time.advance(LogEntry(entry.events, agreed), self.window)

    def _agreed(self, inputs: Iterable[int]) -> tuple[Watermark, ...]:
        """Give the newest watermarks of these input partitions that every store has reached."""
        stores = self._watermarks.values()
        known = (number for number in inputs if all(number in marks for marks in stores))
        return tuple(min((marks[n] for marks in stores), key=lambda one: one.at) for n in known)

    def _learn(self, labels: Mapping[str, str]) -> None:
        for item, label in () if self.settings.level else labels.items() - self.labels.items():
            code = folded(item) if self.settings.items.fold_case else item
            if self.labels.get(code) != label:
                self.labels[code] = label
                self.relabelled.add(code)

    def _by_scope(self, store: Store | None, picks: Picks) -> dict[str, Picks]:
        if not self.settings.by_scope:
            return {DEFAULT_SCOPE: picks} if len(picks) else {}
        names = (store or next(iter(self.selector.stores.values()))).scopes
        groups = sorted(shares(picks[:, SCOPE]), key=lambda pair: pair[1][0])
        return {
            names[code]: picks if len(groups) == 1 else picks[places] for code, places in groups
        }

    def _route(self, store: Store, added: Picks, removed: Picks, applied: Applied) -> None:
        """Hand each scope its changes. One that is not shown is counted, and may earn a place."""
        came, went = (self._by_scope(store, self.selector.visible(one)) for one in (added, removed))
        for name in came | went:
            self.heartbeat()
            own, gone = came.get(name, NO_PICKS), went.get(name, NO_PICKS)
            had, self.sizes[name] = self.sizes[name], self.sizes[name] + len(own) - len(gone)
            is_large = self.sizes[name] >= self._floor
            has_place = is_large and len(self._large) < self.settings.windowing.max_scopes
            if name in self.scopes:
                self._tell(self.scopes[name], own, gone, applied)
            elif has_place or (not is_large and len(self.scopes) < self._first_few):
                scope = self.open(name)
                own = self.selector.select_all(scope.code) if had else own
                self._tell(scope, own[np.argsort(own[:, ORDER], kind="stable")], NO_PICKS, applied)
            elif is_large:
                past_floor = min(len(own), self.sizes[name] - self._floor + 1)
                applied.over_limit += len(own) if name in self.waiting else past_floor
                self.waiting.add(name)
            if has_place:
                self._large.add(name)
            if not self.sizes[name]:
                del self.sizes[name]
                self.waiting.discard(name)

    def _tell(self, scope: Scope, added: Picks, removed: Picks, applied: Applied) -> None:
        applied.changed[scope.name] += scope.take(added, removed)
        if isinstance(scope, CalendarScope):
            while scope.changed:
                applied.periods[scope.changed.pop()].add(scope.name)

    def _slide(self, old_watermark: int, removed: Picks, applied: Applied) -> None:
        window, watermark = self.window, self.time.watermark
        if isinstance(window, LastSpan):
            old, new = window.starts(old_watermark), window.starts(watermark)
            # Each of the two starts passes over a range of time. After a leap, those overlap.
            ranges = [(old[0], new[1])] if new[0] >= old[1] else zip(old, new, strict=True)
            passed = [removed, *(self.selector.select_all(ANY_SCOPE, *one) for one in ranges)]
            for name, picks in self._by_scope(None, np.concatenate(passed)).items():
                if isinstance(scope := self.scopes.get(name), LastSpanScope):
                    applied.changed[name] += scope.slide(picks, old_watermark)
        elif isinstance(window, Calendar) and window.period(old_watermark).end <= watermark:
            for scope in self.calendar_scopes():
                if scope.move_on():
                    applied.changed[scope.name] = []

    def _comparable(self) -> object:
        """Give what decides, besides its baskets, whether a scope has whole windows to show."""
        earliest = self.selector.extent()[0] if self.window.is_timed else FOREVER
        if isinstance(self.window, Calendar):
            return None if earliest == FOREVER else self.window.period(earliest)
        if isinstance(self.window, LastSpan):
            start, end = self.window.starts(self.time.watermark)
            whole_from = self.selector.whole_from("")
            return earliest < end, whole_from <= start, whole_from <= end
        return self.selector.whole_from("") > NO_TIME

    def _note_comparison(self, applied: Applied) -> None:
        old, self._comparison = self._comparison, self._comparable()
        if old != self._comparison:
            for name in self.scopes:
                applied.changed[name] += []
            for first_period in (one for one in (old, self._comparison) if isinstance(one, Bounds)):
                applied.periods[first_period].update(self.scopes)

    def _follow_compaction(
        self, partition: int, kept: Flags, purge: bool, applied: Applied
    ) -> None:
        self.selector.follow_compaction(partition, kept)
        for name, scope in self.scopes.items():
            scope.follow_compaction(partition, kept)
            for held in scope.all_held() if purge else ():
                held.purge()
            # Its last snapshot keeps the old files until there is a new one.
            applied.changed[name] = []
        stores = self.selector.stores.values()
        if purge and len(self.labels) > 2 * sum(len(store.labels) for store in stores):
            self.labels.clear()
            for store in stores:
                self._learn(store.labels)
