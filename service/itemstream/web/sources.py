"""Finds the snapshot that a query is about: by view, by scope and by window."""

from itemstream.monitoring.health import Health
from itemstream.output.cache import Cache
from itemstream.output.finder import Indexes
from itemstream.output.latest import LatestReports, Published
from itemstream.web import parameters as asks
from itemstream.web.lookup import Lookup
from itemstream.web.pace import Pace
from itemstream.web.peers import Elsewhere
from itemstream.web.replies import Refusal
from itemstream.web.served import Served
from itemstream.web.suggestions import Suggester
from itemstream.web.windows import OtherWindows


class Sources:
    def __init__(self, latest: LatestReports, health: Health, served: Served, pace: Pace) -> None:
        self._latest, self._health, self._views, self._pace = latest, health, served.views, pace
        self._windows = OtherWindows()
        self._empty_caches()
        latest.on_release.append(self._empty_caches)

    async def in_turn(self, query: asks.Scoped) -> Lookup:
        await self._pace.turn()
        return await self.at_once(query)

    async def at_once(self, query: asks.Scoped) -> Lookup:
        published = self.current(query.view, query.scope)
        if isinstance(query, asks.InWindow) and query.during is not None:
            settings = self._views[query.view].mining
            published = await self._windows.during(published, query.during, settings)
        return Lookup(published, self._latest.folds_case[query.view], self._indexes)

    def known(self, view: str) -> str:
        if view not in (views := self._latest.folds_case):
            raise Refusal(404, f"There is no view {view!r:.200}, only {', '.join(views)}.")
        return view

    def current(self, view: str, scope: str | None) -> Published:
        if scope is not None and (published := self._latest.published(scope, view)):
            return published
        manifests = self._latest.manifests(self.known(view))
        if scope is None and len(manifests) > 1:
            raise Refusal(400, "There are several scopes. Add scope=NAME; /api/scopes lists them.")
        if scope is None and manifests:
            return self.current(view, next(iter(manifests)))
        self._check_placement(view, scope)
        if scope is not None and (published := self._latest.published(scope, view)):
            return published  # Its restore has ended since the first look.
        if not (ready := self._health.ready()):
            raise Refusal.for_now(
                f"This instance is starting or stopping, and cannot answer ({ready.reason}). Ask "
                "again shortly, or ask another."
            )
        if not manifests:
            raise Refusal.for_now(
                "There is no snapshot yet. One follows soon after the first basket."
            )
        if scope not in manifests:
            raise Refusal(404, f"There is no scope {scope!r:.200}. /api/scopes lists them.")
        raise Elsewhere(manifests[scope].served_by)

    def _check_placement(self, view: str, scope: str | None) -> None:
        """Only a partition's owner knows its scopes for sure, and only once it is restored."""
        placement = self._latest.placement
        partitions = placement.partitions_of(view, scope)
        for partition in partitions:
            if step := placement.restore_step(view, partition):
                raise Refusal.for_now(
                    f"The scope's log partition, {partition}, is being restored: {step}. Ask "
                    "again shortly.",
                    restoring=step,
                )
        if len(partitions) == 1 and (owner := placement.owners.get(partitions[0])):
            raise Elsewhere(owner)

    def _empty_caches(self) -> None:
        """The miner's thread calls it, so they are replaced and not changed."""
        self._indexes, self.suggesters = Indexes(), Cache[Suggester]()
        self._windows.forget()
