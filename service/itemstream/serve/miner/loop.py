"""The miner's loop: follows its claims, mines what the log brings, publishes and checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kafka import errors

from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import Round
from itemstream.output.latest import LatestReports
from itemstream.serve.miner.gauges import show_progress, show_sizes, show_views
from itemstream.serve.miner.partitions import Partitions
from itemstream.serve.miner.reader import LogReader
from itemstream.serve.miner.rounds import draft_round, publish
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.task import ScopeKey, Task
from itemstream.serve.miner.upkeep import Upkeep
from itemstream.serve.progress import Progress
from itemstream.serve.recovery import is_passing
from itemstream.timer import Timer, now_milliseconds

logger = logging.getLogger(__name__)

_IDLE_POLL_SECONDS = 0.2


class Chores(NamedTuple):
    """What the loop has done in Kafka, besides reading the log and publishing."""

    check_topics: Callable[[], None]
    begin_round: Callable[[], Round]
    row_retention_seconds: float


class MinerLoop:
    def __init__(
        self,
        partitions: Partitions,
        reader: LogReader,
        upkeep: Upkeep,
        schedule: Schedule[ScopeKey],
        chores: Chores,
        latest: LatestReports,
        stage: StageHealth,
        progress: Progress,
    ) -> None:
        self._partitions, self._reader, self._schedule = partitions, reader, schedule
        self._upkeep = upkeep
        self._chores, self._latest, self._stage, self._progress = chores, latest, stage, progress
        self._checking = Timer(min(5, chores.row_retention_seconds / 8), due_now=False)
        self._sizing = Timer(1)

    def run(self) -> None:
        """Work until an error or a stop. A stop publishes what is mined, and saves checkpoints."""
        self._stage.not_ready("joining its group")
        while not self._stage.stopping():
            self._partitions.follow_claims()
            self._partitions.follow_catalog()
            self._read()
            self._review_finals(time.monotonic())
            if self._checking.ticks():
                with self._retried_later():
                    self._chores.check_topics()
                self._renew_old_rows()
            if time.monotonic() >= self._schedule.due_at:
                self._publish(time.monotonic())
            self._attend()
            self._show_state()
        self._review_finals(math.inf)
        while self._publish(math.inf):
            pass
        self._attend(is_last=True)

    def _read(self) -> None:
        partitions = self._partitions
        if partitions.missing is None:
            return self._stage.sleep(0.02)
        if partitions.has_changed:
            partitions.has_changed = False
            self._reader.assign(partitions.tasks())
        wait = min(max(self._schedule.due_at - time.monotonic(), 0), _IDLE_POLL_SECONDS)
        return self._reader.poll(partitions.tasks(), wait)

    def _review_finals(self, now: float) -> None:
        for task in self._live_tasks():
            task.review_finals(now)

    def _attend(self, *, is_last: bool = False) -> None:
        owned = {number: self._reader.feeds[number] for number in self._partitions}
        self._upkeep.attend(owned, self._partitions.tasks(), is_last=is_last)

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

    def _task_of(self, key: ScopeKey) -> Task:
        return self._partitions[key.partition].tasks[key.view]

    def _live_tasks(self) -> list[Task]:
        return [task for task in self._partitions.tasks() if task.view.is_live]

    def _show_state(self) -> None:
        partitions, tasks = self._partitions, self._partitions.tasks()
        if partitions.missing is None:
            return
        is_restored, views = self._latest.placement.is_restored, self._latest.placement.homes
        unrestored = {one.partition for one in tasks if not is_restored(one.name, one.partition)}
        if restoring := partitions.missing + len(unrestored):
            self._stage.not_ready("restoring")
        elif not self._reader.knows_other_scopes():
            self._stage.not_ready("reading the manifests")
        else:
            self._stage.ready()
        if not partitions.missing and not partitions.has_changed:
            self._progress.miner = {
                view: self._reader.reached(partitions.tasks(view)) for view in views
            }
        times = (since for task in tasks for since in task.unpublished_since.values())
        self._progress.unpublished_since = since = min(times, default=None)
        show_progress(tasks, restoring, len(partitions) + partitions.missing - restoring, since)
        if self._sizing.ticks():
            began = time.monotonic()
            show_views(tasks, views)
            show_sizes(tasks)
            self._sizing.postpone(100 * (time.monotonic() - began))
