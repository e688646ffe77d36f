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
from functools import partial

from kafka import KafkaAdminClient, errors

from itemstream.client.offsets import Offsets, delete_before, first_offsets, offset_at
from itemstream.errors import StaleError, StopRequestedError
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation
from itemstream.ledger.replay import homes, sources
from itemstream.ledger.store import Ledger
from itemstream.ledger.watch import TopicWatch
from itemstream.log.entry import ARRIVAL_BITS, NO_TIME, Deletion, Erasure, Expiry
from itemstream.monitoring import metrics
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
_SLACK_SECONDS = 10  # For a view of all scopes on another instance to read what is to be trimmed.
Job = Callable[[Checkpoints], None]


@dataclass(slots=True)
class _Chores:
    """Those of one log partition."""

    feed: Feed
    expiring: Timer
    purging: Timer
    pending: Job | None = None  # A checkpoint that waits for snapshots.
    running: Future[None] | None = None
    head: Checkpoint | None = None
    unneeded: Expiry | None = None  # What the views could do without, as of the last checkpoint.
    logged_at: int = -1  # The offset of the last deletion that it logged.
    next_trim: tuple[int, float] = 0, 0  # An offset, and when the log may be trimmed to it.


class Upkeep:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        watch: TopicWatch,
        generation: Generation,
    ) -> None:
        self._settings, self._admin, self._watch, self._generation = (
            settings,
            admin,
            watch,
            generation,
        )
        self._names, self._ledger = Names.of(settings.kafka), Ledger(settings.kafka, admin)
        self._step = settings.retention.step_seconds
        self._checkpointing = Timer(
            min(settings.service.checkpoint_seconds, self._step), due_now=False
        )
        self._looking = Timer(min(1, self._step))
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
        may_look = not is_last and self._looking.ticks()
        self._chores = {n: one for n, one in self._chores.items() if owned.get(n) is one.feed}
        for number, feed in owned.items():
            if (chores := self._chores.get(number)) is None:
                timers = (Timer(min(_EXPIRY_SECONDS, self._step / 2)) for _ in range(2))
                chores = self._chores[number] = _Chores(feed, next(timers), next(timers))
            own = [task for task in tasks if number in task.feeds]
            if is_due and (is_last or not chores.pending):
                self._begin_checkpoint(chores, own)
            if chores.running and (chores.running.done() or is_last):
                self._finish(chores)
            if chores.running:
                continue
            if chores.pending and not any(task.awaited for task in own):
                job, chores.pending = chores.pending, None
                self._start(chores, job)
            elif may_look and (deleting := self._deletion(chores)):
                self._start(chores, deleting)
        if is_due:
            self._checkpointing.postpone(20 * (time.monotonic() - began))
            for (_, number), start in self._log_starts.items():  # Others write these checkpoints.
                for store in {task.feeds[number].store for task in tasks if number in task.feeds}:
                    store.deleted = [one for one in store.deleted if one.offset >= start]
        if is_last:
            wait([one.running for one in self._chores.values() if one.running], _STOP_SECONDS)
        purges = (purge for one in self._chores.values() if one.head for purge in one.head.purges)
        waiting = (each.deletion for one in owned.values() for each in one.store.deleted)
        times = [
            *(one.since for one in purges if one.is_erasure),
            *(one.at for one in waiting if isinstance(one, Erasure)),
        ]
        metrics.ERASING_SINCE.set(min(times, default=0) / 1000)

    def _start(self, chores: _Chores, job: Job) -> None:
        def run() -> None:
            kafka, number = self._settings.kafka, chores.feed.store.partition
            self._watch.check_unchanged(self._names.log, self._names.kept)
            with closing(Checkpoints(kafka, self._admin, number, self._check)) as checkpoints:
                job(checkpoints)

        chores.running = self._worker.submit(run)

    def _finish(self, chores: _Chores) -> None:
        assert chores.running is not None
        if not chores.running.done():
            chores.running = None  # The last checkpoint is queued behind it.
            return
        error, chores.running = chores.running.exception(), None
        if isinstance(error, StaleError) or (
            isinstance(error, errors.KafkaError) and is_passing(error)
        ):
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
        if store.unfinished or not all(task.view.is_live for task in tasks):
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
        self, chores: _Chores, state: Checkpoint, deleted: list[Deleted], kept: Checkpoints
    ) -> None:
        head, began = chores.head or Checkpoint(), time.monotonic()
        if state.position and (state.position, state.views) != (head.position, head.views):
            head = chores.head = kept.save(state, deleted, chores.feed.store.labels)
            metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - began)
        generation = self._ledger.read().generation or self._generation
        numbers = {
            n for one in generation.views.values() for n in sources(generation, one.definition, 0)
        }
        if len(numbers) == 1:
            delete_before(self._admin, kept.log, head.position)
        elif time.monotonic() >= chores.next_trim[1]:
            delete_before(self._admin, kept.log, chores.next_trim[0])
            chores.next_trim = head.position, time.monotonic() + min(_SLACK_SECONDS, self._step / 2)
            self._log_starts = first_offsets(
                self._admin, [kept.log._replace(partition=n) for n in numbers]
            )
        if chores.purging.ticks():
            if head.purges:
                chores.head = kept.follow_purges()
            cutoff = self._settings.retention.retained_from(now_milliseconds())
            if cutoff and not kept.partition:
                delete_before(
                    self._admin, kept.rejected, offset_at(self._admin, kept.rejected, cutoff)
                )
        chores.unneeded = self._unneeded(kept.partition, head, generation)

    def _unneeded(self, partition: int, head: Checkpoint, generation: Generation) -> Expiry | None:
        """During a rollout, the ledger's views and this instance's may differ. Both are served."""
        own = [(name, view.definition()) for name, view in self._settings.counting.all.items()]
        heads, needs = {partition: head}, []
        for name, definition in [
            *own,
            *((n, one.definition) for n, one in generation.views.items()),
        ]:
            if definition["window"] == "landmark":
                return None
            home = partition if definition["by_scope"] else homes(generation, definition)[0]
            if home not in heads:
                with closing(
                    Checkpoints(self._settings.kafka, self._admin, home, self._check)
                ) as kept:
                    heads[home] = kept.newest() or Checkpoint()
            state = heads[home].views.get(name)
            if state is None or state.digest != digest_of(definition):
                return None
            needs.append(state)
        now = now_milliseconds()
        # The arrivals of earlier versions do not tell the time.
        is_young = now - IDS_KEPT_MS < (generation.upgraded_at or 0)
        ids_from = 0 if is_young else now - IDS_KEPT_MS << ARRIVAL_BITS
        kept_from, newest = (
            min(one.needs_from for one in needs),
            max(one.needs_newest for one in needs),
        )
        return Expiry(now, NO_TIME, kept_from, newest, ids_from)

    def _deletion(self, chores: _Chores) -> Job | None:
        """Give the job of logging a deletion, if one is due."""
        store, now = chores.feed.store, now_milliseconds()
        if store.position <= chores.logged_at:
            return None
        if store.unfinished:
            return partial(self._finish_erasures, chores, list(store.unfinished))
        cutoff, state = self._settings.retention.retained_from(now), store.state
        unneeded, chores.unneeded = chores.unneeded, None
        expiry = None
        if cutoff is not None and chores.expiring.ticks():
            expiry = Expiry(now, cutoff, cutoff)
        elif cutoff is None and state.counted_from != NO_TIME:  # --retain was taken away.
            return partial(self._log, chores, Expiry(now))
        elif cutoff is None and not store.has_lines:
            expiry = unneeded
        if expiry is None:
            return None
        began = time.monotonic()
        share = store.share_deleted_by(expiry)
        chores.expiring.postpone(100 * (time.monotonic() - began))
        if share > _WORTH_DELETING or (share and now - state.deleted_at > 2000 * self._step):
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
            read = self._ledger.positions(
                generation, [number for number, _ in erasure.unread], self._check
            )
            has_passed = all(read[number].offset >= end for number, end in erasure.unread)
            if has_passed or erasure.input_id != generation.input_id:
                self._log(chores, erasure._replace(unread=[]), kept)
