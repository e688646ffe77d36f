"""Knows what of a log partition's scopes is unpublished, and drafts their next snapshots."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from itemstream.ledger.store import Head
from itemstream.mining.miner import Miner
from itemstream.output.records import Manifest, Window
from itemstream.output.reporter import Reporter
from itemstream.serve.miner.publisher import Draft
from itemstream.settings.serve import ServeSettings
from itemstream.timer import now_milliseconds
from itemstream.views.scope import ClosedWindow, Scope
from itemstream.views.view import Applied, View


class Origin(NamedTuple):
    """What every manifest of one owner says of where it came from."""

    log_partition: int
    served_by: str | None


class Drafts:
    """Each draft is taken to be published. If one is not, drop this with the scopes and restore."""

    def __init__(
        self,
        settings: ServeSettings,
        scopes: View,
        origin: Origin,
        published: Iterable[Manifest],
    ) -> None:
        self._settings = settings
        self._scopes = scopes
        self._origin = origin
        by_age = sorted(published, key=lambda manifest: manifest.snapshot_id)
        self._last = {manifest.scope: manifest for manifest in by_age}
        self._finals = {(one.scope, one.window_start) for one in by_age if one.final}
        self._reporters: dict[str, Reporter] = {}
        self._changed: set[str] = set()
        self._closed: list[ClosedWindow] = []

    def __bool__(self) -> bool:
        return bool(self._changed or self._closed)

    @property
    def partial_scopes(self) -> int:
        return sum(manifest.hit_limit for manifest in self._last.values())

    def note_replayed(self, applied: Applied) -> None:
        """Keep the windows that closed, but for those whose final snapshots are published."""
        self._closed += [
            closed
            for closed in applied.closed
            if (closed.scope, closed.bounds.start) not in self._finals
        ]

    def resume(self) -> None:
        """Go on from restored scopes. All are due, as the thresholds or the owner may be new."""
        for name, scope in self._scopes.scopes.items():
            self._scopes.heartbeat()
            if last := self._last.get(name):
                self._reporter(name).resume(scope.miner.snapshot(), last)
            self._changed.add(name)

    def note(self, applied: Applied) -> None:
        self.note_replayed(applied)
        for name, summaries in applied.changed.items():
            bounds = self._scopes.scopes[name].bounds
            for summary in summaries:
                self._reporter(name).note(summary, None if bounds is None else bounds.start)
            self._changed.add(name)

    def renew_older_than(self, ts: float) -> bool:
        """Have the scopes last published before that time published again. Say if there are any."""
        old = self._scopes.scopes.keys() & (name for name, one in self._last.items() if one.ts < ts)
        self._changed |= old
        return bool(old)

    def take(self, head: Head) -> Iterator[Draft]:
        """Draft the closed windows, oldest first, and then every scope that changed."""
        scopes, window = self._scopes, self._settings.counting.main.windowing.window
        self._closed.reverse()
        while self._closed:  # Each one's miner is let go before the next one mines.
            closed = self._closed.pop()
            final = Window(window, *closed.bounds, final=True)
            scope = scopes.scopes[closed.scope]
            yield self._draft(scope, closed.miner, final, closed.offset + 1, head)
        while self._changed:
            scope = scopes.scopes[self._changed.pop()]
            current = Window(window, *(scope.bounds or (None, None)))
            yield self._draft(scope, scope.miner, current, scopes.position, head)

    def _draft(
        self, scope: Scope, miner: Miner, window: Window, log_offset: int, head: Head
    ) -> Draft:
        last = self._last.get(scope.name)
        snapshot_id = 1 + max(head.last_snapshot_id, last.snapshot_id if last else 0)
        snapshot = miner.snapshot()
        report = self._reporter(scope.name).report(
            snapshot, snapshot_id=snapshot_id, ts=now_milliseconds(), window=window
        )
        facts = {**self._origin._asdict(), "log_offset": log_offset, "late": scope.late}
        manifest = report.manifest.model_copy(update=facts)
        manifest = manifest.with_gaps(head.landmark.gaps if head.landmark else ())
        self._last[scope.name] = manifest
        return Draft(replace(report, manifest=manifest), snapshot)

    def _reporter(self, scope: str) -> Reporter:
        if scope not in self._reporters:
            self._reporters[scope] = Reporter(scope, self._settings.counting.main.mining)
        return self._reporters[scope]
