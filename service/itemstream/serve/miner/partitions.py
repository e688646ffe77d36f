"""The log partitions that this instance mines. Each is taken, and recovers, by itself."""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from kafka import errors

from itemstream.client.failures import causes
from itemstream.client.group import Assignment
from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth
from itemstream.output.latest import LatestReports
from itemstream.serve.catalog import CatalogWatch
from itemstream.serve.miner.ownership import Ownership
from itemstream.serve.miner.publisher import Publisher
from itemstream.serve.miner.reader import LogReader
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.task import ScopeKey, Task
from itemstream.serve.recovery import is_passing

logger = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 5
_TAKING_SECONDS = 1  # Then the partitions that it has get a turn.


class Owned(NamedTuple):
    since: Assignment
    publisher: Publisher
    tasks: dict[str, Task]  # By view.


class Partitions(dict[int, Owned]):
    """`fence` takes a partition's transactional id, and `new_tasks` then loads its state.

    That is the state of one view or, with None, of each.
    """

    def __init__(
        self,
        ownership: Ownership,
        fence: Callable[[int], Publisher],
        new_tasks: Callable[[int, str | None], list[Task]],
        reader: LogReader,
        catalog: CatalogWatch,
        schedule: Schedule[ScopeKey],
        latest: LatestReports,
        stage: StageHealth,
    ) -> None:
        self.has_changed = False  # For the caller to clear.
        self._ownership, self._fence, self._new_tasks = ownership, fence, new_tasks
        self._schedule, self._latest, self._stage = schedule, latest, stage
        self._catalog, self._reader = catalog, reader
        self._claims: dict[int, Assignment] | None = None
        self._failures: dict[int, int] = {}
        self._retry_at: dict[int, float] = {}
        self._free_at = math.inf  # When to free what was dropped or replaced.

    @property
    def missing(self) -> int | None:
        """How many it should have and has not. None until it has joined its group."""
        return None if self._claims is None else len(self._claims.keys() - self.keys())

    def tasks(self, view: str | None = None) -> list[Task]:
        tasks = (task for owned in self.values() for task in owned.tasks.values())
        return [task for task in tasks if view in (None, task.name)]

    def follow_claims(self) -> None:
        tried: set[int] = set()
        ends_at = time.monotonic() + _TAKING_SECONDS
        # The claims are read again for each partition, since taking one can take long.
        while (claims := self._ownership.claims()) is not None:
            if claims != self._claims:
                self._claims, self.has_changed = claims, True
                logger.info("This instance mines the log partitions %s.", sorted(claims))
            for number in [one for one, owned in self.items() if claims.get(one) != owned.since]:
                self.drop(number)
            self._free_memory(now := time.monotonic())
            wanted = [
                n for n in claims.keys() - self.keys() - tried if self._retry_at.get(n, 0) <= now
            ]
            if not wanted or (tried and now > ends_at):
                return
            tried.add(number := min(wanted))
            self._stage.not_ready("restoring")
            with self.recovering(number):
                self._take(number, claims[number])

    def follow_catalog(self) -> None:
        catalog = self._catalog.current
        for task in self.tasks():
            if task.catalog is not catalog and task.partition in self:
                self._free_at = 0
                if not task.follow(catalog):
                    with self.recovering(task.partition):
                        self._replace(task)

    @contextmanager
    def recovering(self, number: int) -> Iterator[None]:
        """After an error in the block, only this partition begins again from its last commit."""
        try:
            yield
        except errors.KafkaError as error:
            if not is_passing(error):
                raise
            for cause in causes(error):  # Whoever keeps it would keep the unsent snapshots too.
                cause.__traceback__ = None
            self.drop(number)
            self._failures[number] = failures = self._failures.get(number, 0) + 1
            pause = min(0.25 * 2 ** min(failures, 8), _LONGEST_PAUSE_SECONDS)
            self._retry_at[number] = self._free_at = time.monotonic() + pause
            if number in (self._ownership.claims() or {}):
                metrics.RECOVERIES.labels(self._stage.name).inc()
                logger.warning("Log partition %d goes back to its last commit. %s", number, error)

    def note_success(self, number: int) -> None:
        self._failures.pop(number, None)

    def drop(self, number: int) -> None:
        self._latest.placement.drop(number)
        if owned := self.pop(number, None):
            self.has_changed, self._free_at = True, 0
            owned.publisher.close()
            self._schedule.forget(lambda key: key.partition == number)
            for view, task in owned.tasks.items():
                for scope in task.scopes_answered:
                    self._latest.drop(scope, view)
                task.close()
        self._reader.keep_only(self.keys(), self.tasks())

    def close(self) -> None:
        for number in list(self):
            self.drop(number)
        self._latest.release()

    def _free_memory(self, now: float) -> None:
        for task in self.tasks():
            if task.inherited and task.restore.is_done:  # The old task's snapshots are gone too.
                task.inherited, self._free_at = set(), 0
        if self._free_at <= now:
            self._free_at = math.inf
            self._latest.release()
            # Caches and clients have cycles, and Python seldom looks at objects as old as these.
            gc.collect()

    def _replace(self, old: Task) -> None:
        """Begin one view again, while the partition's others go on."""
        [new] = self._new_tasks(old.partition, old.name)
        new.inherited, self._free_at = old.scopes_answered, 0
        self._schedule.forget(lambda key: (key.partition, key.view) == (old.partition, old.name))
        self[old.partition].tasks[old.name], self.has_changed = new, True
        old.close()

    def _take(self, number: int, since: Assignment) -> None:
        # Taking the id fences whoever has it, so a claim that may have lapsed is not enough.
        if not self._ownership.is_confirmed(number):
            self._retry_at[number] = time.monotonic() + 0.1
            return
        metrics.OWNED_PARTITIONS.labels("restoring").inc()
        with ExitStack() as on_error:
            publisher = self._fence(number)
            on_error.callback(publisher.close)
            tasks = {task.name: task for task in self._new_tasks(number, None)}
            on_error.pop_all()
        self[number], self.has_changed = Owned(since, publisher, tasks), True
