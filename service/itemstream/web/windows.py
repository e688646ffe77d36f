"""A calendar view's other windows. They are mined again from their kept baskets when asked for.

The topics would not do, since their rows expire long before the baskets do.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from itemstream.mining.snapshot import Snapshot
from itemstream.output.cache import Cache, Same
from itemstream.output.latest import Published
from itemstream.output.manifest import Coverage, Provenance
from itemstream.output.reporter import Report, Reporter
from itemstream.settings.mining import MiningSettings
from itemstream.views.held import new_miner
from itemstream.views.timeline import Timeline
from itemstream.views.windows import PERIODS, Bounds
from itemstream.web.lists import Listed
from itemstream.web.lookup import version_of
from itemstream.web.pace import Pace
from itemstream.web.replies import Answer, Refusal, Window
from itemstream.web.times import time_of

WAIT_SECONDS = 5.0
_CPU_SHARE = 0.1
_MOST_WAITING = 8
Key = tuple[str, str, int]  # A view, a scope and a window's start.


def list_windows(published: Published) -> Listed:
    manifest, timeline = published.report.manifest, published.timeline
    windows = sorted(_on_offer(published), reverse=True)

    def row(number: int) -> Window:
        start, end = windows[number]
        return Window(
            period=datetime.fromtimestamp(start // 1000, timeline.zone).isoformat(),
            start=start,
            end=end,
            is_current=start == manifest.window_start,
            is_closed=windows[number] in timeline.windows
            and timeline.windows[windows[number]].is_closed,
        )

    return Listed.of(Answer.fields_of(manifest), Window, len(windows), row, manifest)


class _Mined(NamedTuple):
    report: Report

    @property
    def size(self) -> int:
        rows = len(self.report.itemsets) + len(self.report.rules)
        return 200 * (rows + len(self.report.item_counts.counts))


class OtherWindows:
    """Mines on a thread of its own, one window at a time, and at a pace of its own."""

    def __init__(self) -> None:
        self._cache = Cache[_Mined]()
        self._waiting: dict[Key, asyncio.Task[_Mined]] = {}
        self._jobs: SimpleQueue[tuple[Callable[[], _Mined], Future[_Mined]]] = SimpleQueue()
        self._worker: threading.Thread | None = None
        self._pace = Pace(_CPU_SHARE)

    def forget(self) -> None:
        """Any thread may call it."""
        self._cache = Cache[_Mined]()

    async def during(self, current: Published, moment: str, settings: MiningSettings) -> Published:
        """Give the window that holds a moment, as of the scope's newest snapshot."""
        manifest, timeline = current.report.manifest, current.timeline
        bounds = _holding(current, moment)
        if bounds.start == manifest.window_start:
            return current
        key, own = (manifest.view, manifest.scope, bounds.start), timeline.windows[bounds]
        before = next(timeline.periods(PERIODS[manifest.window], until=bounds.start), None)
        version = own, before, before and timeline.windows.get(before), Same(current.report.names)
        names = version_of(current.report.names)
        mined = self._cache.find(key, version, names)
        if mined is None:
            coverage = Coverage(manifest.window, *bounds, own.is_closed, None, own.late)
            mine = partial(_snapshot, timeline, settings, self._pace.rest)
            job = partial(_mine, current.report, coverage, settings, mine, bounds, before)
            mined = await self._wait_for(key, partial(self._keep, key, version, names, job))

        def count_in_steps(items: Iterable[str]) -> Iterator[int]:
            parts = timeline.count_in_steps(list(items), np.array(bounds))
            return (int(part[0, 0]) for part in parts)

        return replace(current, count_in_steps=count_in_steps, report=mined.report)

    async def _wait_for(self, key: Key, begin: Callable[[], Coroutine[Any, Any, _Mined]]) -> _Mined:
        if key not in self._waiting and len(self._waiting) < _MOST_WAITING:
            self._waiting[key] = asyncio.create_task(begin())
        if task := self._waiting.get(key):
            with suppress(TimeoutError):
                return await asyncio.wait_for(asyncio.shield(task), WAIT_SECONDS)
        raise Refusal.for_now("That window is still being mined. Ask again.")

    async def _keep(
        self, key: Key, version: object, names: int, job: Callable[[], _Mined]
    ) -> _Mined:
        if self._worker is None:
            # A daemon, unlike an executor's threads, cannot hold up the exit.
            self._worker = threading.Thread(target=self._work, name="windows", daemon=True)
            self._worker.start()
        began, outcome = time.monotonic(), Future[_Mined]()
        cache = self._cache  # If that is forgotten meanwhile, this window goes with it.
        self._jobs.put((job, outcome))
        try:
            mined = await asyncio.wrap_future(outcome)
        finally:
            del self._waiting[key]
        cache.put(key, version, mined, names, time.monotonic() - began)
        return mined

    def _work(self) -> None:
        while True:
            self._do(*self._jobs.get())

    def _do(self, job: Callable[[], _Mined], outcome: Future[_Mined]) -> None:
        self._pace.rest()
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)


def _mine(
    current: Report,
    coverage: Coverage,
    settings: MiningSettings,
    snapshot_of: Callable[[Bounds], Snapshot],
    own: Bounds,
    before: Bounds | None,
) -> _Mined:
    manifest, snapshot = current.manifest, snapshot_of(own)
    report = Reporter(manifest.scope, settings).report(
        snapshot,
        snapshot_id=manifest.snapshot_id,
        ts=manifest.ts,
        coverage=coverage._replace(level=manifest.level, unlisted_items=manifest.unlisted_items),
        provenance=Provenance(*(getattr(manifest, field) for field in Provenance._fields)),
        names=current.names,
        earlier=before and snapshot_of(before),
    )
    return _Mined(report)


def _snapshot(
    timeline: Timeline, settings: MiningSettings, rest: Callable[[], None], period: Bounds
) -> Snapshot:
    miner = new_miner(settings, heartbeat=rest, deferred=True)
    for batch in timeline.batches(period):
        rest()
        miner.apply(batch)
    return miner.snapshot()


def _on_offer(published: Published) -> set[Bounds]:
    """Give the current window, and those that are kept whole."""
    manifest, timeline = published.report.manifest, published.timeline
    if manifest.window_start is None or manifest.window_end is None:
        return set()
    whole = {one for one in timeline.windows if timeline.kept_from <= one.start}
    return whole | {Bounds(manifest.window_start, manifest.window_end)}


def _holding(published: Published, moment: str) -> Bounds:
    instant, windows = time_of("during", moment, published.timeline.zone), _on_offer(published)
    if not windows:
        raise Refusal(400, "during: Only hourly, daily, weekly and monthly windows have dates.")
    for bounds in windows:
        if bounds.start <= instant < bounds.end:
            return bounds
    raise Refusal(
        404,
        f"No kept window holds {moment}. /api/windows lists them, and --keep-periods keeps more.",
    )
