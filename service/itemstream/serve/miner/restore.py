"""Tells the log and the API how far one task's restore has come."""

import logging
import time
from collections.abc import Callable

from itemstream.monitoring.health import StageHealth
from itemstream.timer import Timer

logger = logging.getLogger(__name__)


class Restore:
    """Every snapshot holds its `heartbeat`, so it must not refer to the task or the view."""

    def __init__(self, label: str, stage: StageHealth, tell: Callable[[str | None], None]) -> None:
        self._label, self._stage, self._tell = label, stage, tell
        self.began = time.monotonic()
        self._telling = Timer(5, due_now=False)
        self._step: str | None = None
        self._unpublished: set[str] = set()

    @property
    def is_done(self) -> bool:
        return self._step is None and not self._unpublished

    def note_step(self, step: str) -> None:
        self._step = step
        self._tell(step)

    def note_live(self, unpublished: set[str]) -> None:
        """Only these scopes' first snapshots are left to do."""
        self._step, self._unpublished = None, set(unpublished)
        self._tell_of_snapshots()

    def note_published(self, scope: str) -> None:
        if scope in self._unpublished:
            self._unpublished.remove(scope)
            self._tell_of_snapshots()

    def heartbeat(self) -> None:
        if self._step is None:
            return self._stage.beat()
        self._stage.check()  # A restore has nothing to publish, so a stop need not wait for it.
        if self._telling.ticks():
            logger.info("Restoring %s: %s.", self._label, self._step)
        return None

    def _tell_of_snapshots(self) -> None:
        left = len(self._unpublished)
        self._tell(f"publishing its snapshots, with {left} to go" if left else None)
