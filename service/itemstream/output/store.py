"""What one instance can answer just now. The mining loop writes, and the HTTP threads read."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itemstream.output.records import Manifest

if TYPE_CHECKING:
    from itemstream.mining.snapshot import Snapshot
    from itemstream.output.reporter import Report

NEWS_BYTES = 32_768  # A scope's recent changes: about 200 rows.
_NEWS_ROWS = 200
_READINGS = 120


class News(NamedTuple):
    """One snapshot's most notable changes as JSON, and how many more it had."""

    snapshot_id: int
    rows: list[bytes]
    left_out: int
    reset: bool

    @classmethod
    def of(cls, report: Report) -> News:
        changes = report.changes.changes
        groups = 2 * changes.of_maximal + changes.entered
        order = np.lexsort((-changes.counts, changes.rows.lengths == 1, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        # The four groups take turns, so that a flood of one kind cannot hide the others.
        picks = order[np.argsort(ranks, kind="stable")[:_NEWS_ROWS]]
        rows = list(report.changes.encoded(picks))
        rows = rows[: _fitting(map(len, rows))]
        manifest = report.manifest
        return cls(manifest.snapshot_id, rows, len(changes) - len(rows), manifest.changes_reset)


@dataclass(frozen=True, slots=True)
class Answers:
    """A scope that this instance mines, as of its newest committed snapshot."""

    report: Report
    count_in_steps: Callable[[Iterable[str]], Iterator[int]]
    news: tuple[News, ...]  # The newest first.


class Reading(NamedTuple):
    """The instance's progress at one moment of the board's clock."""

    at: float
    transactions_total: int
    lag: int | None


class Board:
    """Holds each scope's newest report. Any thread may call any method, and none of them waits."""

    def __init__(
        self, *, fold_case: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.fold_case = fold_case
        self.clock = clock
        self._lock = threading.Lock()
        self._manifests: dict[str, Manifest] = {}
        self._answers: dict[str, Answers] = {}
        self._readings: deque[Reading] = deque(maxlen=_READINGS)

    def publish(self, report: Report, snapshot: Snapshot) -> None:
        """Answer for a scope from this report on. Call it only once the report is committed."""
        manifest = report.manifest
        fresh = [News.of(report)] if manifest.changes or manifest.changes_reset else []
        with self._lock:
            before = self._answers.get(manifest.scope)
            if before and _is_of_earlier_window(manifest, before.report.manifest):
                return
            news = fresh if manifest.changes_reset or not before else [*fresh, *before.news]
            kept = _fitting(sum(map(len, one.rows)) or 1 for one in news)
            self._manifests[manifest.scope] = manifest
            self._answers[manifest.scope] = Answers(
                report, snapshot.history.count_in_steps, tuple(news[:kept])
            )

    def drop(self, scope: str) -> None:
        """Stop answering for a scope. It stays listed, since another instance will take it up."""
        with self._lock:
            self._answers.pop(scope, None)

    def note_manifest(self, manifest: Manifest) -> None:
        """Learn of any scope's snapshot, and so of the instance that answers for it."""
        with self._lock:
            known = self._manifests.get(manifest.scope)
            if known is None or not (
                manifest.scope in self._answers
                or manifest.snapshot_id < known.snapshot_id
                or _is_of_earlier_window(manifest, known)
            ):
                self._manifests[manifest.scope] = manifest

    def set_status(self, transactions_total: int, lag: int | None) -> None:
        """Note how many transactions the instance has mined, and how many records still wait."""
        reading = Reading(self.clock(), transactions_total, lag)
        with self._lock:
            # The newest reading is replaced until it is a second past the one before.
            if len(self._readings) > 1 and self._readings[-1].at - self._readings[-2].at < 0.9:
                self._readings.pop()
            self._readings.append(reading)

    def manifests(self) -> dict[str, Manifest]:
        with self._lock:
            return self._manifests.copy()

    def answers(self, scope: str) -> Answers | None:
        with self._lock:
            return self._answers.get(scope)

    def readings(self) -> list[Reading]:
        with self._lock:
            return list(self._readings)


def _fitting(sizes: Iterable[int]) -> int:
    """Count the leading sizes that fit in a scope's share of memory."""
    return sum(1 for _ in takewhile(NEWS_BYTES.__ge__, accumulate(sizes)))


def _is_of_earlier_window(manifest: Manifest, shown: Manifest) -> bool:
    """Yesterday's final snapshot comes after today's first ones, by the length of the grace."""
    same_setting = manifest.window == shown.window
    return same_setting and (manifest.window_start or 0) < (shown.window_start or 0)
