"""One view on one log partition, in the hands of its owner: first restoring, then live."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from itemstream.input.catalog.products import Catalog
from itemstream.monitoring import metrics
from itemstream.output.driver import RowReader, ViewDriver
from itemstream.output.manifest import Provenance
from itemstream.output.notices import crowding
from itemstream.output.records import Manifest
from itemstream.serve.miner.reader import Feed
from itemstream.serve.miner.restore import Restore
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.progress import Progress
from itemstream.settings.views import MAIN_VIEW, ViewSettings
from itemstream.store.lines import OVERSIZED
from itemstream.store.store import Changes
from itemstream.timer import Timer
from itemstream.views.view import Applied, View

logger = logging.getLogger(__name__)


class ScopeKey(NamedTuple):
    partition: int
    view: str
    scope: str


class TaskPlan(NamedTuple):
    """What the ledger and the topics say that a task must go on from."""

    label: str  # For the log.
    settings: ViewSettings
    catalog: Catalog
    provenance: Provenance
    published: Sequence[Manifest]
    feeds: Mapping[int, Feed]
    restore_to: Mapping[int, int]  # By log partition.
    restore: Restore
    row_reader: Callable[[], AbstractContextManager[RowReader]]
    revision_pause: float
    view_options: Mapping[str, Any]


class Task:
    """After any error it may hold what was never committed, so it is dropped and made anew."""

    def __init__(self, plan: TaskPlan, schedule: Schedule[ScopeKey], progress: Progress) -> None:
        self.name, self.partition = plan.provenance.view, plan.provenance.log_partition or 0
        self.unpublished_since: dict[str, float] = {}  # By scope, on the wall clock.
        self.catalog, self.restore = plan.catalog, plan.restore
        self.feeds, self.restore_to = plan.feeds, plan.restore_to
        # While it takes over from another task: the scopes that were answered for.
        self.inherited: set[str] = set()
        self.awaited: set[str] = set()  # The scopes whose snapshots a checkpoint waits for.
        self._label, self._row_reader = plan.label, plan.row_reader
        self._schedule, self._progress = schedule, progress
        self._warning = Timer(300)
        self._crowded: set[str] = set()
        self._late_warning, self._late = Timer(60), 0
        self.restore.note_step("selecting its baskets")
        self.view = View(
            plan.settings,
            [feed.store for feed in plan.feeds.values()],
            plan.feeds[self.partition].views.get(self.name),
            shown=dict.fromkeys(one.scope for one in plan.published),
            heartbeat=self.restore.heartbeat,
            **plan.view_options,
        )
        self.driver = ViewDriver(
            self.view, plan.provenance, plan.published, plan.catalog, plan.revision_pause
        )
        self._note_offset()

    @property
    def scopes_answered(self) -> set[str]:
        return {*self.view.scopes, *self.inherited}

    @property
    def offsets_to_restore(self) -> int:
        return sum(max(end - self.feeds[n].reached, 0) for n, end in self.restore_to.items())

    def close(self) -> None:
        """Let go of the state. An error that a closing client keeps can still refer to the task."""
        del self.view, self.driver, self.feeds

    def take(self, changes: Changes, began: float, *, is_news: bool) -> None:
        applied = self.driver.take(changes, began)
        if not self.view.is_live:
            self._note_offset()
            self.restore.heartbeat()
            return
        if applied.changed:
            now = time.monotonic()
            work = [one.work for some in applied.changed.values() for one in some]
            rescans = sum(one.rescans for one in work)
            metrics.RESCANS.inc(rescans)
            metrics.BORDER_LOOKS.inc(sum(one.looks for one in work))
            metrics.BORDER_LOOKS_SAVED.inc(sum(one.looks_saved for one in work))
            metrics.MINING_SECONDS.labels("true" if rescans else "false").observe(now - began)
            records = sum(len(entry) for _, entry in changes.entries)
            self._schedule.note_change(self.keys(applied.changed), began, now, records)
            for scope in applied.changed:
                self.unpublished_since.setdefault(scope, time.time())
        if is_news:
            self._count(changes, applied)
        self._warn_of_scope_limit()

    def go_live_if_restored(self) -> None:
        if self.view.is_live or self.offsets_to_restore:
            return
        self.restore.note_step("mining its history")
        with self._row_reader() as read_rows:
            self.driver.go_live(read_rows)
        self.restore.note_live(due := self.driver.unpublished())
        seconds, feed = time.monotonic() - self.restore.began, self.feeds[self.partition]
        metrics.RESTORE_SECONDS.labels(feed.source).observe(seconds)
        self._warn_of_scope_limit()
        if due:
            self._schedule.want(self.keys(due), time.monotonic())
            transactions = sum(scope.held.miner.transactions for scope in self.view.scopes.values())
            logger.info(
                "Restored %s from the %s in %.1f s: %d transactions, up to offset %d.",
                *(self._label, feed.source, seconds, transactions, feed.store.position),
            )

    def review_finals(self, now: float) -> None:
        """Also schedule those that came due as changes were taken, in scopes that got none."""
        finals = self.driver.finals
        finals.review(now)
        due = {scope for scope, periods in finals.due.items() if periods}
        self._schedule.want(self.keys(due), time.monotonic())

    def follow(self, catalog: Catalog) -> bool:
        """Take up a changed catalog's names. Give False if its categories need a new task."""
        settings = self.view.settings
        if catalog.settings_of(settings).definition() != settings.definition():
            logger.info("The categories have changed, so %s is mined again.", self._label)
            return False
        self.catalog, renamed = catalog, self.driver.rename(catalog)
        if self.view.is_live:
            self._schedule.want(self.keys(renamed), time.monotonic())
        return True

    def keys(self, scopes: Iterable[str]) -> list[ScopeKey]:
        return [ScopeKey(self.partition, self.name, scope) for scope in scopes]

    def note_published(self, scope: str) -> None:
        self.unpublished_since.pop(scope, None)
        self.restore.note_published(scope)
        self.awaited.discard(scope)

    def warn_of_crowd(self, manifest: Manifest) -> None:
        """Once for each scope, since a crowd near the limit comes and goes."""
        if manifest.crowd and manifest.scope not in self._crowded:
            self._crowded.add(manifest.scope)
            [said] = crowding(manifest.crowd)
            logger.warning("Scope %r of %s: %s", manifest.scope, self._label, said)

    def _note_offset(self) -> None:
        end = sum(self.restore_to.values())
        self.restore.note_step(f"at offset {end - self.offsets_to_restore} of {end}")

    def _count(self, changes: Changes, applied: Applied) -> None:
        if self.name == MAIN_VIEW:
            self._progress.transactions += applied.added
            self._progress.retractions_matched += changes.retracted
            metrics.TRANSACTIONS.inc(applied.added)
            metrics.RETRACTIONS_MATCHED.inc(changes.retracted)
        metrics.RECORDS_LATE.labels(self.name).inc(applied.late)
        metrics.RECORDS_OVER_SCOPE_LIMIT.labels(self.name).inc(applied.over_limit)
        metrics.BASKETS_OVERSIZED.labels(self.name).inc(changes.oversized)
        if changes.oversized and self._warning.ticks():
            logger.warning("%s That basket is left out of %s.", OVERSIZED, self._label)
        self._late += applied.late
        if self._late and self._late_warning.ticks():
            logger.warning(
                "%d baskets in %s were set aside, as they are older than all that is kept or are "
                "dated more than a day ahead. Raise --keep-periods or --retain, or check clocks.",
                *(self._late, self._label),
            )
            self._late = 0

    def _warn_of_scope_limit(self) -> None:
        view = self.view
        if view.waiting and self._warning.ticks():
            logger.warning(
                "%d baskets in %s are not mined, as it has %d scopes already. Check that "
                "--scope-path names something like a store, or, if that many have "
                "results, restart with a higher --max-scopes: they are kept.",
                *(sum(view.sizes[name] for name in view.waiting), self._label, len(view.scopes)),
            )
