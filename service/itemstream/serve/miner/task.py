"""One view on one log partition, in the hands of its owner: first restoring, then live."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from itemstream.input.catalog.products import Catalog
from itemstream.log.entry import Entries
from itemstream.log.stream import in_groups
from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import ViewDriver
from itemstream.output.manifest import Provenance
from itemstream.output.placement import Placement
from itemstream.output.records import Manifest
from itemstream.serve.miner.checkpoints import Checkpoints
from itemstream.serve.miner.restore import Restore
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.progress import Progress
from itemstream.settings.views import MAIN_VIEW, ViewSettings
from itemstream.timer import Timer
from itemstream.views.applied import Applied
from itemstream.views.lines.assembler import OVERSIZED
from itemstream.views.origin import Origin
from itemstream.views.trim import Trim
from itemstream.views.view import View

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
    restore_to: int
    checkpoints: Checkpoints
    small_scopes_shown: int
    scratch: Path


class _Pending(NamedTuple):
    trim: Trim | None
    unpublished: set[str]


class Task:
    """After any error it may hold what was never committed, so it is dropped and made anew."""

    def __init__(
        self,
        plan: TaskPlan,
        schedule: Schedule[ScopeKey],
        stage: StageHealth,
        progress: Progress,
        placement: Placement,
    ) -> None:
        self.name, self.partition = plan.provenance.view, plan.provenance.log_partition or 0
        self.unpublished_since: dict[str, float] = {}  # By scope, on the wall clock.
        self.catalog = plan.catalog
        # While it takes over from another task: the scopes that were answered for.
        self.inherited: set[str] = set()
        tell = partial(placement.note_step, self.name, self.partition)
        self.restore = Restore(plan.label, stage, tell)
        self._label, self._restore_to = plan.label, plan.restore_to
        self._checkpoints = plan.checkpoints
        self._schedule, self._progress = schedule, progress
        self._began = time.monotonic()
        self._warning = Timer(300)
        self._late_warning, self._late = Timer(60), 0
        self._records = self._offsets = 0
        self._pending: _Pending | None = None

        def new_view(origin: Origin) -> View:
            return View(
                plan.settings,
                origin,
                small_scopes_shown=plan.small_scopes_shown,
                directory=plan.scratch,
                heartbeat=self.restore.heartbeat,
            )

        self.restore.note_step("reading the checkpoint")
        loaded = plan.checkpoints.load(new_view, is_new=not plan.restore_to)
        self.view, self.stream, self._source = loaded
        self.driver = ViewDriver(self.view, plan.provenance, plan.published, plan.catalog)
        self._note_offset()

    @property
    def scopes_answered(self) -> set[str]:
        return {*self.view.scopes.shown, *self.inherited}

    @property
    def offsets_to_restore(self) -> int:
        return max(self._restore_to - max(self.stream.reached, 0), 0)

    @property
    def records_per_offset(self) -> float:
        """A guess, as the log is measured in batches."""
        return max(self._records / max(self._offsets, 1) / len(self.stream.positions), 1)

    def close(self) -> None:
        """Let go of the state. An error that a closing client keeps can still refer to the task."""
        del self.view, self.driver, self.stream

    def advance(self) -> None:
        """Take what the stream holds, which may be nothing."""
        for entries in in_groups(self.stream.take()):
            if not self.view.is_live:
                self._replay([pair for pair in entries if pair[0] < self._restore_to])
                entries = [pair for pair in entries if pair[0] >= self._restore_to]
                if not entries:
                    continue
                self._go_live()
            counted_to = self._progress.counted_to.get(self.partition, 0)
            self._mine([pair for pair in entries if pair[0] < counted_to], is_new=False)
            self._mine([pair for pair in entries if pair[0] >= counted_to], is_new=True)
        if not self.view.is_live and self.stream.reached >= self._restore_to:
            self._go_live()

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

    def keys(self, scopes: set[str]) -> list[ScopeKey]:
        return [ScopeKey(self.partition, self.name, scope) for scope in scopes]

    def note_published(self, scope: str) -> None:
        self.unpublished_since.pop(scope, None)
        self.restore.note_published(scope)
        if self._pending:
            self._pending.unpublished.discard(scope)

    def give_way_to_replay(self) -> bool:
        """Drop a checkpoint that had no times, and say whether a replay can now bring them."""
        if self._checkpoints.discard():
            logger.info(
                "The checkpoint of %s had no times, which history needs. The log is replayed once "
                "for them, and meanwhile the last snapshots stand.",
                self._label,
            )
            return True
        return False

    def begin_checkpoint(self) -> None:
        """Save the state, and make a trim. A restore would not find finals that are still due."""
        if self.view.is_live and not self._pending and not self.driver.finals.scopes_due():
            self.driver.forget_old_finals()
            self._pending = _Pending(self.view.trim(), self.driver.unpublished())
            self._checkpoints.save(self.view, self.stream)

    def finish_checkpoint(self, store: Callable[[Trim], None]) -> bool:
        """Let both count once no snapshot is older than they are. Say if a trim was stored.

        A replay from them could not verify such a snapshot, nor lead on from it with changes.
        """
        if self._pending is None or self._pending.unpublished:
            return False
        if trim := self._pending.trim:
            store(trim)
        self._checkpoints.adopt_saved()
        self._pending = None
        return trim is not None

    def _replay(self, entries: Entries) -> None:
        self._apply(entries)
        self._note_offset()
        self.restore.heartbeat()

    def _note_offset(self) -> None:
        self.restore.note_step(f"at offset {max(self.view.position, 0)} of {self._restore_to}")

    def _go_live(self) -> None:
        self.restore.note_step("mining its history")
        self.driver.go_live()
        self.restore.note_live(due := self.driver.unpublished())
        seconds = time.monotonic() - self._began
        metrics.RESTORE_SECONDS.labels(self._source).observe(seconds)
        self._warn_of_scope_limit()
        if due:
            self._schedule.want(self.keys(due), time.monotonic())
            transactions = sum(scope.current.transactions for scope in self.view.scopes.values())
            logger.info(
                "Restored %s from the %s in %.1f s: %d transactions, up to offset %d.",
                *(self._label, self._source, seconds, transactions, self.view.position),
            )

    def _apply(self, entries: Entries) -> Applied:
        start = self.view.position
        applied = self.driver.apply(entries)
        if records := sum(len(entry) for _, entry in entries):
            self._records, self._offsets = records, self.view.position - start
        return applied

    def _mine(self, entries: Entries, *, is_new: bool) -> None:
        if not entries:
            return
        began = time.monotonic()
        applied = self._apply(entries)
        now, closed = time.monotonic(), {scope for scope, _ in applied.closed}
        if changed := {*applied.changed, *closed, *(one.scope for one in applied.after_settling)}:
            rescans = sum(one.rescanned for some in applied.changed.values() for one in some)
            metrics.RESCANS.inc(rescans)
            metrics.MINING_SECONDS.labels("true" if rescans else "false").observe(now - began)
            records = sum(len(entry) for _, entry in entries)
            self._schedule.note_change(self.keys(changed), began, now, records)
            self._schedule.want(self.keys(closed), now)  # They hold their history until then.
            self.unpublished_since = dict.fromkeys(changed, time.time()) | self.unpublished_since
        if is_new or self.name != MAIN_VIEW:
            self._count(applied)
        self._warn_of_scope_limit()

    def _count(self, applied: Applied) -> None:
        if self.name == MAIN_VIEW:
            self._progress.counted_to[self.partition] = self.view.position
            self._progress.transactions += applied.added
            self._progress.retractions_matched += applied.retracted
            metrics.TRANSACTIONS.inc(applied.added)
            metrics.RETRACTIONS_MATCHED.inc(applied.retracted)
        metrics.RECORDS_LATE.labels(self.name).inc(applied.late)
        metrics.RECORDS_OVER_SCOPE_LIMIT.labels(self.name).inc(applied.over_limit)
        metrics.BASKETS_OVERSIZED.labels(self.name).inc(applied.oversized)
        if applied.oversized and self._warning.ticks():
            logger.warning("%s That basket is left out of %s.", OVERSIZED, self._label)
        self._late += applied.late
        if self._late and self._late_warning.ticks():
            logger.warning(
                "%d records in %s were set aside, as they came after their window's grace or are "
                "dated more than a day ahead. If that recurs, raise --grace or check the clocks.",
                *(self._late, self._label),
            )
            self._late = 0

    def _warn_of_scope_limit(self) -> None:
        if self.view.over_limit and self._warning.ticks():
            logger.warning(
                "%d records in %s are not mined, as it has %d scopes already. Check that "
                "--scope-path names something like a store, or, if that many have "
                "results, restart with a higher --max-scopes: they are kept in the log.",
                *(self.view.over_limit, self._label, len(self.view.scopes)),
            )
