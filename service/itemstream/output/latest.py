"""What one instance can answer just now. The mining loop writes, and the HTTP threads read."""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic_core import from_json

from itemstream.output.placement import Placement
from itemstream.output.records import Manifest, is_of_earlier_window, of_newest_definition
from itemstream.settings.views import MAIN_VIEW
from itemstream.views.timeline import Timeline

if TYPE_CHECKING:
    from itemstream.mining.items import ItemCounts
    from itemstream.mining.rows import Flags, Longs
    from itemstream.mining.snapshot import Snapshot
    from itemstream.output.reporter import Report

RECENT_CHANGES_BYTES = 49_152  # A scope's recent changes: about 200 rows.
_NOTABLE_ROWS = 200
_SAMPLES = 120
_NO_TIMELINE = Timeline()


class NotableChanges(NamedTuple):
    """One snapshot's most notable changes as JSON, and how many more it had."""

    snapshot_id: int
    rows: list[bytes]
    left_out: int
    reset: bool

    @classmethod
    def of(cls, report: Report) -> NotableChanges:
        changes, manifest = report.changes.changes, report.manifest
        picks = _notable(changes.of_maximal, changes.entered, changes.rows.lengths, changes.counts)
        rows = list(report.changes.encoded(picks))
        return cls._cut(manifest.snapshot_id, rows, len(changes), manifest.changes_reset)

    @classmethod
    def of_rows(cls, snapshot_id: int, rows: list[bytes], reset: bool) -> NotableChanges:
        """Choose the same from all of a snapshot's changes, as the topic holds them."""
        facts = [
            (row["kind"] == "maximal", row["change"] == "entered", len(row["items"]), row["count"])
            for row in map(from_json, rows)
        ]
        picks = _notable(*map(np.array, zip(*facts, strict=True)))
        return cls._cut(snapshot_id, [rows[pick] for pick in picks], len(rows), reset)

    @classmethod
    def _cut(cls, snapshot_id: int, rows: list[bytes], total: int, reset: bool) -> NotableChanges:
        rows = rows[: _fitting(map(len, rows))]
        return cls(snapshot_id, rows, total - len(rows), reset)

    @property
    def size(self) -> int:
        return sum(map(len, self.rows)) or 1


class Unread(NamedTuple):
    """The snapshots whose changes only the topic has: from `since`, up to but without `before`."""

    since: int
    before: int


@dataclass(frozen=True, slots=True)
class Published:
    """A scope that this instance mines, as of its newest committed snapshot."""

    report: Report
    count_in_steps: Callable[[Iterable[str]], Iterator[int]]
    recent_changes: tuple[NotableChanges, ...]  # The newest first.
    timeline: Timeline
    unread: Unread | None = None  # Set while earlier changes would fit, and are not read back.

    @property
    def items(self) -> ItemCounts:
        """All that the window has, frequent or not."""
        return self.report.item_counts

    def has_seen(self, item: str) -> bool:
        """Tell whether the item was in a basket of this window, or of one that is kept."""
        return self.items.count_of(item) > 0 or self.timeline.knows(item)


class ProgressSample(NamedTuple):
    """The instance's progress at one moment of the monotonic clock."""

    at: float
    transactions_total: int
    lag: int | None
    overdue_seconds: float  # If far too long, how long some record has been in no snapshot.


class LatestReports:
    """Holds each scope's newest report, by view. Any thread may call any method, and none waits.

    `folds_case` has every view's name, and whether it has --fold-case.
    """

    def __init__(
        self,
        folds_case: Mapping[str, bool] | None = None,
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folds_case = folds_case or {MAIN_VIEW: False}
        self.clock = clock
        self.placement = Placement()
        self.on_release: list[Callable[[], None]] = []
        self._lock = threading.Lock()
        self._manifests: dict[str, dict[str, Manifest]] = defaultdict(dict)
        self._published: dict[tuple[str, str], Published] = {}
        self._samples: deque[ProgressSample] = deque(maxlen=_SAMPLES)

    def publish(
        self, report: Report, snapshot: Snapshot, timeline: Timeline = _NO_TIMELINE
    ) -> None:
        """Answer for a scope from this report on. Call it only once the report is committed."""
        manifest = report.manifest
        fresh = [NotableChanges.of(report)] if manifest.changes or manifest.changes_reset else []
        with self._lock:
            before = self._published.get((manifest.view, manifest.scope))
            if before and is_of_earlier_window(manifest, before.report.manifest):
                return
            recent_changes = (
                fresh if manifest.changes_reset or not before else [*fresh, *before.recent_changes]
            )
            kept = _fitting(one.size for one in recent_changes)
            unread = before.unread if before else None
            if manifest.changes_reset or kept < len(recent_changes):
                unread = None
            elif not before and manifest.changes_since is not None:
                unread = Unread(manifest.changes_since, manifest.snapshot_id)
            self._manifests[manifest.view][manifest.scope] = manifest
            self._published[manifest.view, manifest.scope] = Published(
                report,
                snapshot.recorded.count_in_steps,
                tuple(recent_changes[:kept]),
                timeline,
                unread,
            )

    def unread_changes(self) -> list[tuple[Manifest, Unread]]:
        with self._lock:
            published = list(self._published.values())
        return [(one.report.manifest, one.unread) for one in published if one.unread]

    def add_earlier_changes(
        self, view: str, scope: str, unread: Unread, earlier: list[NotableChanges]
    ) -> None:
        """Take what was read back, the newest first, unless the scope has moved on from it."""
        with self._lock:
            if (now := self._published.get((view, scope))) and now.unread == unread:
                both = (*now.recent_changes, *earlier)
                kept = both[: _fitting(one.size for one in both)]
                self._published[view, scope] = replace(now, recent_changes=kept, unread=None)

    def drop(self, scope: str, view: str = MAIN_VIEW) -> None:
        """Stop answering for a scope. It stays listed, since another instance will take it up."""
        with self._lock:
            self._published.pop((view, scope), None)

    def release(self) -> None:
        """Have the readers let go of what they keep from earlier reports, as some are obsolete."""
        for let_go in self.on_release:
            let_go()

    def note_manifest(self, manifest: Manifest) -> None:
        """Learn of any scope's snapshot, and so of the instance that answers for it."""
        with self._lock:
            known = self._manifests[manifest.view].get(manifest.scope)
            if known is None or not (
                (manifest.view, manifest.scope) in self._published
                or manifest.snapshot_id < known.snapshot_id
                or is_of_earlier_window(manifest, known)
            ):
                self._manifests[manifest.view][manifest.scope] = manifest

    def set_status(
        self, transactions_total: int, lag: int | None, overdue_seconds: float = 0
    ) -> None:
        """Note how many transactions the instance has mined, and how many records still wait."""
        sample = ProgressSample(self.clock(), transactions_total, lag, overdue_seconds)
        with self._lock:
            # The newest sample is replaced until it is a second past the one before.
            if len(self._samples) > 1 and self._samples[-1].at - self._samples[-2].at < 0.9:
                self._samples.pop()
            self._samples.append(sample)

    def manifests(self, view: str = MAIN_VIEW) -> dict[str, Manifest]:
        with self._lock:
            manifests = list(self._manifests[view].values())
        return {manifest.scope: manifest for manifest in of_newest_definition(manifests)}

    def published(self, scope: str, view: str = MAIN_VIEW) -> Published | None:
        with self._lock:
            return self._published.get((view, scope))

    def samples(self) -> list[ProgressSample]:
        with self._lock:
            return list(self._samples)


def _notable(of_maximal: Flags, entered: Flags, sizes: Longs, counts: Longs) -> Longs:
    groups = 2 * of_maximal + entered
    order = np.lexsort((-counts, sizes == 1, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    # The four groups take turns, so that a flood of one kind cannot hide the others.
    return order[np.argsort(ranks, kind="stable")[:_NOTABLE_ROWS]]


def _fitting(sizes: Iterable[int]) -> int:
    """Count the leading sizes that fit in a scope's share of memory."""
    return sum(1 for _ in takewhile(RECENT_CHANGES_BYTES.__ge__, accumulate(sizes)))
