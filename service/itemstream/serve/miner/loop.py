"""The miner's loop: follows its claims, mines what the log brings, publishes and checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from kafka import errors

from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import Round
from itemstream.output.latest import LatestReports
from itemstream.serve.miner.gauges import show_progress, show_sizes, show_views
from itemstream.serve.miner.partitions import Partitions
from itemstream.serve.miner.reader import ViewReader
from itemstream.serve.miner.rounds import draft_round, publish
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.task import ScopeKey, Task
from itemstream.serve.progress import Progress
from itemstream.serve.recovery import is_passing
from itemstream.timer import Timer, now_milliseconds
from itemstream.views.trim import Trim

logger = logging.getLogger(__name__)

_IDLE_POLL_SECONDS = 0.2


class Chores(NamedTuple):
    """What the loop has done in Kafka, besides reading the log and publishing."""

    check_topics: Callable[[], None]
    begin_round: Callable[[], Round]
    store_trim: Callable[[int, str, Trim], None]
    trim_log: Callable[[int], None]
    checkpoint_seconds: float
    row_retention_seconds: float


class MinerLoop:
    def __init__(
        self,
        partitions: Partitions,
        readers: Mapping[str, ViewReader],
        schedule: Schedule[ScopeKey],
        chores: Chores,
        latest: LatestReports,
        stage: StageHealth,
        progress: Progress,
    ) -> None:
        self._partitions, self._readers, self._schedule = partitions, readers, schedule
        self._chores, self._latest, self._stage, self._progress = chores, latest, stage, progress
        self._checking = Timer(min(5, chores.row_retention_seconds / 8), due_now=False)
        self._checkpointing = Timer(chores.checkpoint_seconds, due_now=False)
        self._sizing = Timer(1)
        self._is_busy = False

    def run(self) -> None:
        """Work until an error or a stop. A stop publishes what is mined, and saves checkpoints."""
        self._stage.not_ready("joining its group")
        while not self._stage.stopping():
            self._partitions.follow_claims()
            self._partitions.follow_catalog()
            self._partitions.replay_for_times()
            self._read()
            if self._checking.ticks():
                with self._retried_later():
                    self._chores.check_topics()
                self._renew_old_rows()
            if time.monotonic() >= self._schedule.due_at:
                self._publish(time.monotonic())
            if self._checkpointing.ticks():
                self._checkpoint()
            self._show_state()
        while self._publish(math.inf):
            pass
        self._checkpoint()

    def _read(self) -> None:
        partitions = self._partitions
        if partitions.missing is None:
            return self._stage.sleep(0.02)
        if partitions.has_changed:
            partitions.has_changed, self._is_busy = False, True
            for view, reader in self._readers.items():
                reader.assign(partitions.tasks(view))
        wait = min(max(self._schedule.due_at - time.monotonic(), 0), _IDLE_POLL_SECONDS)
        if len(self._readers) > 1:  # While one waits, what comes for the others lies unread.
            wait = 0 if self._is_busy else min(wait, _IDLE_POLL_SECONDS / 4) / len(self._readers)
        polled = [one.poll(partitions.tasks(view), wait) for view, one in self._readers.items()]
        self._is_busy = any(polled)
        return None

    @contextmanager
    def _retried_later(self) -> Iterator[None]:
        """While the broker is away, the state is still good and the API can answer from it."""
        try:
            yield
        except errors.KafkaError as error:
            if not is_passing(error):
                raise
            logger.debug("The miner will try again. %s", error)

    def _renew_old_rows(self) -> None:
        """Publish a quiet scope again when its rows have had half their time."""
        cutoff = now_milliseconds() - 500 * self._chores.row_retention_seconds
        for task in self._live_tasks():
            self._schedule.want(task.keys(task.driver.renew_older_than(cutoff)), time.monotonic())

    def _publish(self, due_by: float) -> bool:
        """Publish some of what is due, and say whether there was any."""
        rounds, shared = self._schedule.due(due_by), None
        if rounds:
            with self._retried_later():
                shared = self._chores.begin_round()
        if shared is None:
            self._schedule.pause_until(time.monotonic() + 0.5)
            return False
        for keys in rounds:
            owned = [key for key in keys if key.partition in self._partitions]
            self._publish_round(owned, shared._replace(ts=now_milliseconds()))
        self._finish_checkpoints(trim_anyway=False)
        return True

    def _publish_round(self, keys: list[ScopeKey], shared: Round) -> None:
        began = time.monotonic()
        done = []
        for number, scopes in draft_round(keys, self._task_of, shared).items():
            with self._partitions.recovering(number):
                publish(self._partitions[number].publisher, scopes, self._latest)
                self._partitions.note_success(number)
                done += scopes
        ended, costs = time.monotonic(), {due.key: due.seconds for due in done}
        self._schedule.note_round(costs, began, ended, is_behind=self._progress.is_behind)
        self._schedule.want((due.key for due in done if not due.is_all), ended)
        metrics.SNAPSHOT_SECONDS.observe(ended - began)

    def _checkpoint(self) -> None:
        began = time.monotonic()
        for task in self._live_tasks():
            task.begin_checkpoint()
        self._finish_checkpoints(trim_anyway=True)
        self._checkpointing.postpone(20 * (time.monotonic() - began))  # They grow with history.

    def _finish_checkpoints(self, *, trim_anyway: bool) -> None:
        for number, owned in self._partitions.items():
            with self._retried_later():
                stored = [
                    task.finish_checkpoint(partial(self._chores.store_trim, number, view))
                    for view, task in owned.tasks.items()
                ]
                if trim_anyway or any(stored):
                    self._chores.trim_log(number)

    def _task_of(self, key: ScopeKey) -> Task:
        return self._partitions[key.partition].tasks[key.view]

    def _live_tasks(self) -> list[Task]:
        return [task for task in self._partitions.tasks() if task.view.is_live]

    def _show_state(self) -> None:
        partitions, tasks = self._partitions, self._partitions.tasks()
        if partitions.missing is None:
            return
        is_restored = self._latest.placement.is_restored
        unrestored = {one.partition for one in tasks if not is_restored(one.name, one.partition)}
        if restoring := partitions.missing + len(unrestored):
            self._stage.not_ready("restoring")
        elif not all(reader.knows_other_scopes() for reader in self._readers.values()):
            self._stage.not_ready("reading the manifests")
        else:
            self._stage.ready()
        if not partitions.missing and not partitions.has_changed:
            self._progress.miner = {
                view: one.reached(partitions.tasks(view)) for view, one in self._readers.items()
            }
        times = (since for task in tasks for since in task.unpublished_since.values())
        self._progress.unpublished_since = since = min(times, default=None)
        show_progress(tasks, restoring, len(partitions) + partitions.missing - restoring, since)
        if self._sizing.ticks():
            began = time.monotonic()
            show_views(tasks, self._readers)
            show_sizes(tasks)
            self._sizing.postpone(100 * (time.monotonic() - began))
