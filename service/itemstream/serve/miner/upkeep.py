"""Keeps what Kafka holds within its limits: checkpoints, trims, expiry and the end of an erasure.

The miner decides between two polls, and a thread of its own then does the work in Kafka. Baskets
are deleted only by an entry in the log, so every reader of the log deletes the same ones.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

from kafka import KafkaAdminClient, errors

from itemstream.client.offsets import Offsets, delete_before, first_offsets, offset_at
from itemstream.errors import StaleError, StopRequestedError
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.ledger.names import Names
from itemstream.ledger.old_trims import delete_converted
from itemstream.ledger.records import Generation
from itemstream.ledger.replay import homes, sources
from itemstream.ledger.store import Ledger
from itemstream.ledger.watch import TopicWatch
from itemstream.log.entry import ARRIVAL_BITS, NO_TIME, Deletion, Erasure, Expiry
from itemstream.log.routing import home_partition
from itemstream.monitoring import metrics
from itemstream.output.notices import counted
from itemstream.serve.miner.reader import Feed
from itemstream.serve.miner.task import Task
from itemstream.serve.recovery import is_passing
from itemstream.settings.serve import ServeSettings
from itemstream.settings.views import digest_of
from itemstream.store.store import Deleted
from itemstream.timer import Timer, now_milliseconds

logger = logging.getLogger(__name__)

IDS_KEPT_MS = 90 * 86_400_000
_WORTH_DELETING = 1 / 8  # Of a store's records. Deleting any copies all the others.
_EXPIRY_SECONDS = 60
_STOP_SECONDS = 8
Job = Callable[[Checkpoints], None]


@dataclass(slots=True)
class _Chores:
    """Those of one log partition."""

    feed: Feed
    looking: Timer  # For a deletion that is due.
    expiring: Timer
    purging: Timer
    pending: Job | None = None  # A checkpoint that waits for snapshots.
    running: Future[None] | None = None
    head: Checkpoint | None = None
    unneeded: Expiry | None = None  # What the views could do without, as of the last checkpoint.
    logged_at: int = -1  # The offset of the last deletion that it logged.
    told_of: int = -1  # The offset of the last erasure that the operator was told of.
    next_trim: tuple[int, float] = (
        0,
        0,
    )  # An offset, and the latest time to trim to it.


class Upkeep:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        watch: TopicWatch,
        generation: Generation,
    ) -> None:
        self._settings, self._admin, self._watch = settings, admin, watch
        self._generation, self._has_old_trims = generation, bool(generation.upgraded_at)
        self._names, self._ledger = Names.of(settings.kafka), Ledger(settings.kafka, admin)
        self._step = settings.retention.step_seconds
        seconds = min(settings.service.checkpoint_seconds, self._step)
        self._checkpointing = Timer(seconds, due_now=False)
        self._chores: dict[int, _Chores] = {}
        self._log_starts: Offsets = {}
        self._closed = threading.Event()
        self._worker = ThreadPoolExecutor(1, "upkeep")

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown(wait=False, cancel_futures=True)

    def attend(self, owned: dict[int, Feed], tasks: list[Task], *, is_last: bool = False) -> None:
        """Do what is due. Call it when no draft is under way."""
        is_due, began = is_last or self._checkpointing.ticks(), time.monotonic()
        self._chores = {n: one for n, one in self._chores.items() if owned.get(n) is one.feed}
        for number, feed in owned.items():
            chores = self._chores.get(number) or self._take_over(number, feed)
            own = [task for task in tasks if number in task.feeds]
            self._tell_of_erasures(chores)
            if is_due and (is_last or not chores.pending):
                self._begin_checkpoint(chores, own)
            if chores.running and (chores.running.done() or is_last):
                self._finish(chores)
            if not chores.running:
                self._start_what_is_due(chores, own, is_last=is_last)
        if is_due:
            self._checkpointing.postpone(min(20 * (time.monotonic() - began), self._step))
            for (_, number), start in self._log_starts.items():  # Others write these checkpoints.
                for store in {task.feeds[number].store for task in tasks if number in task.feeds}:
                    store.deleted = [one for one in store.deleted if one.offset >= start]
        if is_last:
            wait([one.running for one in self._chores.values() if one.running], _STOP_SECONDS)
        self._show_erasures()

    def _take_over(self, number: int, feed: Feed) -> _Chores:
        seconds = min(_EXPIRY_SECONDS, self._step / 2)
        chores = _Chores(feed, Timer(min(1, seconds)), Timer(seconds), Timer(seconds))
        self._chores[number] = chores
        if feed.source == "checkpoint":  # It may tell of an erasure that is not done.
            self._start(chores, partial(self._read_head, chores))
        return chores

    def _read_head(self, chores: _Chores, kept: Checkpoints) -> None:
        chores.head = kept.newest()

    def _tell_of_erasures(self, chores: _Chores) -> None:
        store = chores.feed.store
        for offset, deletion, arrivals in store.deleted:
            if isinstance(deletion, Erasure) and offset > chores.told_of:
                chores.told_of, records = offset, counted(len(arrivals), "record")
                logger.info("An erasure took %s from log partition %d.", records, store.partition)

    def _show_erasures(self) -> None:
        purges = (purge for one in self._chores.values() if one.head for purge in one.head.purges)
        waiting = (
            each.deletion for one in self._chores.values() for each in one.feed.store.deleted
        )
        times = [
            *(one.since for one in purges if one.is_erasure),
            *(one.at for one in waiting if isinstance(one, Erasure)),
        ]
        metrics.ERASING_SINCE.set(min(times, default=0) / 1000)

    def _start_what_is_due(self, chores: _Chores, tasks: list[Task], *, is_last: bool) -> None:
        """Start all kinds of job together, so that none can keep another out."""
        jobs: list[Job] = []
        store = chores.feed.store
        if not is_last and chores.looking.ticks() and store.position > chores.logged_at:
            if store.unfinished:
                jobs.append(partial(self._finish_erasures, chores, list(store.unfinished)))
            jobs += filter(None, [self._expiry(chores)])
        if chores.pending and all(task.restore.is_done and not task.awaited for task in tasks):
            jobs.append(chores.pending)
            chores.pending = None
        if jobs:
            self._start(chores, *jobs)

    def _start(self, chores: _Chores, *jobs: Job) -> None:
        def run() -> None:
            self._watch.check_unchanged(self._names.log, self._names.kept)
            with self._open(chores.feed.store.partition) as checkpoints:
                for job in jobs:
                    job(checkpoints)

        chores.running = self._worker.submit(run)

    def _open(self, partition: int) -> closing[Checkpoints]:
        return closing(Checkpoints(self._settings.kafka, self._admin, partition, self._check))

    def _finish(self, chores: _Chores) -> None:
        assert chores.running is not None
        if not chores.running.done():
            chores.running = None  # The last checkpoint is queued behind it.
            return
        error, chores.running = chores.running.exception(), None
        is_brief = isinstance(error, errors.KafkaError) and is_passing(error)
        if is_brief or isinstance(error, StaleError):
            metrics.CHECKPOINT_FAILURES.inc()
            logger.info("No checkpoint or trim was written, and that is tried again. %s", error)
        elif error:
            raise error
        if head := chores.head:
            store, chores.feed.views = chores.feed.store, head.views
            store.deleted = [one for one in store.deleted if one.offset >= head.position]

    def _check(self) -> None:
        if self._closed.is_set():
            raise StopRequestedError

    def _begin_checkpoint(self, chores: _Chores, tasks: list[Task]) -> None:
        """It counts once no snapshot is older than it is, since `verify` starts from it."""
        store = chores.feed.store
        if not all(task.view.is_live for task in tasks):
            return
        if store.unfinished:  # Only the log has those, but earlier deletions must go on.
            chores.pending = partial(self._checkpoint, chores, None, [])
            return
        for task in tasks:
            task.review_finals(math.inf)
            task.awaited |= task.driver.unpublished()
        views = {
            task.name: task.view.state() for task in tasks if task.partition == store.partition
        }
        state = Checkpoint(store=store.state.model_copy(deep=True), views=views)
        chores.pending = partial(self._checkpoint, chores, state, list(store.deleted))

    def _checkpoint(
        self, chores: _Chores, state: Checkpoint | None, deleted: list[Deleted], kept: Checkpoints
    ) -> None:
        head, began = chores.head or Checkpoint(), time.monotonic()
        generation = self._ledger.read().generation or self._generation
        shared = [
            n
            for n, one in generation.views.items()
            if len(sources(generation, one.definition, 0)) > 1
        ]
        # The home of a view of all scopes has its state to save, even with an empty log.
        if (
            state
            and (state.position or shared)
            and (state.position, state.views) != (head.position, head.views)
        ):
            head = chores.head = kept.save(state, deleted, chores.feed.store.labels)
            metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - began)
        heads = cache(partial(self._head_of, kept.partition, head))
        start = head.position
        if shared:
            # Such a view may be restoring on another instance, and is waited for if there is time.
            states = heads(home_partition(generation.log_partitions)).views
            reached = (
                states[n].positions.get(kept.partition, 0) if n in states else 0 for n in shared
            )
            start = min(start, *reached)
            if time.monotonic() >= chores.next_trim[1]:
                start = max(start, chores.next_trim[0])
                chores.next_trim = head.position, time.monotonic() + self._step / 2
            log = [kept.log._replace(partition=n) for n in range(generation.log_partitions)]
            self._log_starts = first_offsets(self._admin, log)
        delete_before(self._admin, kept.log, start)
        if chores.purging.ticks():
            chores.head = kept.follow_purges() if head.purges else chores.head
            if kept.partition == 0:
                self._clean_other_topics(kept)
        chores.unneeded = self._unneeded(kept.partition, heads, generation)

    def _head_of(self, own: int, head: Checkpoint, partition: int) -> Checkpoint:
        if partition == own:
            return head
        with self._open(partition) as kept:
            return kept.newest() or Checkpoint()

    def _clean_other_topics(self, kept: Checkpoints) -> None:
        admin, rejected = self._admin, kept.rejected
        if cutoff := self._settings.retention.retained_from(now_milliseconds()):
            delete_before(admin, rejected, offset_at(admin, rejected, cutoff))
        if self._has_old_trims:
            self._has_old_trims = not delete_converted(
                self._settings.kafka, admin, self._generation
            )

    def _unneeded(
        self, partition: int, heads: Callable[[int], Checkpoint], generation: Generation
    ) -> Expiry | None:
        """During a rollout, the ledger's views and this instance's may differ. Both are served."""
        own = [(name, view.definition()) for name, view in self._settings.counting.all.items()]
        declared = [(name, view.definition) for name, view in generation.views.items()]
        needs = []
        for name, definition in own + declared:
            if definition["window"] == "landmark":
                return None
            home = partition if definition["by_scope"] else homes(generation, definition)[0]
            state = heads(home).views.get(name)
            if state is None or state.digest != digest_of(definition):
                return None
            needs.append(state)
        now = now_milliseconds()
        # The arrivals of earlier versions do not tell the time.
        is_young = now - IDS_KEPT_MS < (generation.upgraded_at or 0)
        ids_from = 0 if is_young else (now - IDS_KEPT_MS) << ARRIVAL_BITS
        kept_from = min(one.needs_from for one in needs)
        return Expiry(now, NO_TIME, kept_from, max(one.needs_newest for one in needs), ids_from)

    def _expiry(self, chores: _Chores) -> Job | None:
        """Give the job of logging an expiry, if one is due."""
        store, now = chores.feed.store, now_milliseconds()
        cutoff, state = self._settings.retention.retained_from(now), store.state
        unneeded, chores.unneeded = chores.unneeded, None
        if (NO_TIME if cutoff is None else cutoff) < state.counted_from:  # --retain was relaxed.
            return partial(self._log, chores, Expiry(now, NO_TIME if cutoff is None else cutoff))
        if cutoff is None:
            expiry = None if store.has_lines else unneeded
        else:
            expiry = Expiry(now, cutoff, cutoff) if chores.expiring.ticks() else None
        if expiry is None:
            return None
        began = time.monotonic()
        share = store.share_deleted_by(expiry)
        chores.expiring.postpone(min(100 * (time.monotonic() - began), self._step))
        is_overdue = (now - state.deleted_at) / 1000 > 2 * self._step
        if share > (0 if is_overdue else _WORTH_DELETING):
            return partial(self._log, chores, expiry)
        if cutoff is not None and store.table().extent()[0] < cutoff:
            return partial(self._log, chores, Expiry(now, cutoff))
        return None

    def _log(self, chores: _Chores, deletion: Deletion, kept: Checkpoints) -> None:
        chores.logged_at = kept.log_deletion(deletion)

    def _finish_erasures(self, chores: _Chores, erasures: list[Erasure], kept: Checkpoints) -> None:
        """Log each again once intake has read all that was sent before it."""
        generation = self._ledger.read().generation or self._generation
        for erasure in erasures:
            numbers = [number for number, _ in erasure.unread]
            read = self._ledger.positions(generation, numbers, self._check)
            has_passed = all(read[number].offset >= end for number, end in erasure.unread)
            if has_passed or erasure.input_id != generation.input_id:
                self._log(chores, erasure._replace(unread=[]), kept)
