"""Which closed periods need a final snapshot, or a revision of one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from itemstream.log.entry import FOREVER
from itemstream.output.records import Manifest, final_key
from itemstream.views.scopes import CalendarScope
from itemstream.views.view import View
from itemstream.views.windows import Bounds, Calendar

_MOST_PAUSES = 30  # A period that keeps changing is revised this rarely.


class Final(NamedTuple):
    """The little that is kept of a published one, as hours in many stores make very many."""

    end: int | None
    revision: int
    is_own: bool  # The view may have been changed since.
    transactions: int
    contents: str | None
    digest: str


@dataclass(slots=True)
class _Changed:
    scopes: set[str] = field(default_factory=set)
    ready_at: float = -math.inf
    latest: float = math.inf


class Finals:
    """Compares each period's baskets with what is published, so that a restore repeats nothing.

    A change to a closed period waits until that has not changed for `pause`, so that a back-fill
    makes few revisions. The caller tells the time, in any unit.
    """

    def __init__(
        self, view: View, published: Iterable[Manifest], digest: str, pause: float
    ) -> None:
        self.due: dict[str, set[Bounds]] = defaultdict(set)
        self._view, self._digest, self._pause = view, digest, pause
        self._published: dict[tuple[str, int], Final] = {}
        self._changed: dict[Bounds, _Changed] = defaultdict(_Changed)
        for manifest in published:
            self.note_published(manifest)
        if isinstance(calendar := view.window, Calendar):
            for scope, start in self._published:
                self._changed[calendar.period(start)].scopes.add(scope)
        for each in view.calendar_scopes():
            for period in each.tallies:
                self._changed[period].scopes.add(each.name)

    def published(self, scope: str, period: Bounds) -> Final | None:
        return self._published.get((scope, period.start))

    def note_published(self, manifest: Manifest) -> None:
        start, window = manifest.window_start or 0, self._view.settings.windowing.window
        is_kept = start >= self._view.time.kept_from
        if is_kept and manifest.key == final_key(window, manifest.window_start, manifest.scope):
            is_own, revision = manifest.view_digest == self._digest, manifest.revision or 1
            facts = manifest.transactions, manifest.contents, manifest.digest
            self._published[manifest.scope, start] = Final(
                manifest.window_end, revision, is_own, *facts
            )

    def note(self, periods: Mapping[Bounds, set[str]], closing: int, now: float) -> None:
        """Take the periods that have changed. Those that ended by `closing` had closed before."""
        calendar = self._view.window
        for own, scopes in periods.items():
            assert isinstance(calendar, Calendar)
            for period in own, calendar.period(own.end):  # The next is compared with it.
                changed = self._changed[period]
                changed.scopes |= scopes
                if period.end + calendar.grace <= closing:
                    changed.latest = min(changed.latest, now + _MOST_PAUSES * self._pause)
                    changed.ready_at = min(now + self._pause, changed.latest)

    def review(self, now: float) -> set[str]:
        """Make those due that have closed and waited long enough, and give their scopes."""
        calendar, found = self._view.window, set()
        if not isinstance(calendar, Calendar):
            self._view.release(FOREVER)
            return set()
        ended_by = self._view.time.closing - calendar.grace
        for period, changed in list(self._changed.items()):
            if period.end <= ended_by and changed.ready_at <= now:
                for name in self._changed.pop(period).scopes:
                    if self.is_out_of_date(name, period):
                        self.due[name].add(period)
                        found.add(name)
        if self._view.horizon > self._view.time.kept_from:
            oldest = min(
                [*self._changed, *(min(one) for one in self.due.values() if one)], default=None
            )
            if self._view.release(calendar.before(oldest).start if oldest else FOREVER):
                kept_from = self._view.time.kept_from
                self._published = {
                    k: one for k, one in self._published.items() if k[1] >= kept_from
                }
        return found

    def is_out_of_date(self, name: str, period: Bounds) -> bool:
        scope, final = self._view.scopes.get(name), self.published(name, period)
        if not isinstance(scope, CalendarScope) or max(period.start, 0) < self._view.time.kept_from:
            return False
        tally = scope.tallies.get(period)
        if final is None or final.end != period.end:
            return tally is not None
        if not scope.is_whole(period):  # What is left of it must not replace a fuller count.
            return tally is not None and tally.baskets > final.transactions
        contents, stated = scope.contents(period), final.contents or ""
        if not scope.is_whole(scope.calendar.before(period)):  # The comparison that it made stands.
            stated = stated.partition(".")[0]
        return not final.is_own or contents != stated
