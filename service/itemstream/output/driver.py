"""Drives a view to its reports. The service, `mine` and the demo all go through this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from itemstream.input.catalog.products import NO_CATALOG, Catalog
from itemstream.mining.snapshot import Snapshot
from itemstream.output.finals import Finals
from itemstream.output.manifest import Coverage, Provenance
from itemstream.output.naming import Naming
from itemstream.output.records import Gap, ItemsetRow, Manifest
from itemstream.output.reporter import Report, Reporter
from itemstream.settings.views import digest_of
from itemstream.store.store import Changes
from itemstream.views.scopes import CalendarScope, Selection
from itemstream.views.view import Applied, View

_NO_LOG = Provenance()
RowReader = Callable[[Manifest], Sequence[ItemsetRow] | None]


class Draft(NamedTuple):
    """A report that is not published yet, and the snapshot behind it."""

    report: Report
    snapshot: Snapshot


class Round(NamedTuple):
    """What the reports that are made at one time share."""

    ts: int
    last_snapshot_id: int = 0  # New ids lie above this.
    gaps: Sequence[Gap] = ()


class ViewDriver:
    """Knows what of a view is unpublished. `published` are its manifests so far.

    Each draft is taken to be published. If one is not, drop this with the view, and restore.
    """

    def __init__(
        self,
        view: View,
        provenance: Provenance = _NO_LOG,
        published: Iterable[Manifest] = (),
        catalog: Catalog = NO_CATALOG,
        revision_pause: float = 0,
    ) -> None:
        self.view = view
        self._changed: set[str] = set()
        self._naming = Naming(view, catalog)
        digest = digest_of(view.settings.definition())
        self._provenance = provenance._replace(view_digest=digest)
        by_age = sorted(published, key=lambda manifest: manifest.snapshot_id)
        self._last = {manifest.scope: manifest for manifest in by_age}
        self.finals = Finals(view, by_age, digest, revision_pause)
        self._reporters: dict[str, Reporter] = {}

    def unpublished(self) -> set[str]:
        return self._changed | {scope for scope, periods in self.finals.due.items() if periods}

    @property
    def partial_scopes(self) -> int:
        return sum(manifest.hit_limit for manifest in self._last.values())

    def take(self, changes: Changes, now: float = 0) -> Applied:
        closing = self.view.time.closing
        applied = self.view.take(changes)
        self.finals.note(applied.periods, closing if self.view.is_live else -1, now)
        if self.view.is_live:
            self.finals.review(now)
        for name in self._naming.follow_labels() & self.view.scopes.keys():
            applied.changed.setdefault(name, [])
        for name, summaries in applied.changed.items():
            self._changed.add(name)
            bounds = self.view.scopes[name].bounds
            for summary in summaries:
                self._reporter(name).note(summary, None if bounds is None else bounds.start)
        return applied

    def go_live(self, read_rows: RowReader = lambda _: None) -> None:
        """Go on from the restored view. All is due, as the thresholds or the owner may be new.

        `read_rows` gives a published snapshot's itemsets, for a scope that has changed since.
        """
        self.view.go_live()
        here = self._provenance_now(())
        for name in self.view.scopes.keys() & self._last.keys():
            last, snapshot = self._last[name], self.view.scopes[name].held.miner.snapshot()
            has_moved = (last.log_offset, last.log_offsets) != (here.log_offset, here.log_offsets)
            may_lead_on = has_moved and last.view_digest == here.view_digest
            self._reporter(name).resume(snapshot, last, read_rows if may_lead_on else None)
        self.finals.review(0)
        self._changed.update(self.view.scopes)

    def renew_older_than(self, ts: float) -> set[str]:
        """Have the scopes last published before that time published again, and give them."""
        old = {name for name, one in self._last.items() if one.ts < ts} & self.view.scopes.keys()
        self._changed |= old
        return old

    def rename(self, catalog: Catalog) -> set[str]:
        """Take the names of a changed catalog. Give the scopes that are due for showing one."""
        renamed = self._naming.follow_catalog(catalog) & self.view.scopes.keys()
        self._changed |= renamed
        return renamed

    def drafts(self, name: str, shared: Round) -> Iterator[Draft]:
        """Draft a scope's closed periods, oldest first, and then its current window if it changed.

        What is not taken stays unpublished.
        """
        scope = self.view.scopes[name]
        if isinstance(scope, CalendarScope):
            yield from self._finals(scope, shared)
        if name in self._changed:
            self._changed.remove(name)
            yield self.draft(name, scope.current(), shared)

    def draft(
        self, name: str, selection: Selection, shared: Round, revision: int | None = None
    ) -> Draft:
        """With a `revision`, it is a final snapshot."""
        held, before, counts_from, late, bounds, span_start, contents = selection
        if not held.is_mined:
            held.mine()
        window, (start, end) = self.view.settings.windowing.window, bounds or (None, None)
        coverage = Coverage(window, start, end, revision is not None, revision, late, counts_from)
        last, snapshot = self._last.get(name), held.miner.snapshot()
        report = self._reporter(name).report(
            snapshot,
            snapshot_id=1 + max(shared.last_snapshot_id, last.snapshot_id if last else 0),
            ts=shared.ts,
            coverage=self._naming.with_level(
                coverage._replace(span_start=span_start, contents=contents)
            ),
            names=self._naming.names,
            provenance=self._provenance_now(shared.gaps),
            earlier=before.as_earlier() if before else None,
        )
        self._last[name] = report.manifest
        self._naming.note_report(report)
        self.finals.note_published(report.manifest)
        if revision is not None and bounds != self.view.scopes[name].bounds:
            held.close(snapshot.listing)
        return Draft(report, snapshot)

    def forget_reports(self) -> None:
        """Free what only a next report would need, where there will be none."""
        self._reporters.clear()

    def _finals(self, scope: CalendarScope, shared: Round) -> Iterator[Draft]:
        due = self.finals.due[scope.name]
        due -= {one for one in due if not self.finals.is_out_of_date(scope.name, one)}
        for selection in scope.periods(sorted(due)):
            assert selection.bounds is not None
            due.remove(selection.bounds)
            final = self.finals.published(scope.name, selection.bounds)
            if final and final.is_own and final.contents is None:  # Of an earlier release.
                mined = selection.held.miner.snapshot()
                is_as_large = mined.transactions == final.transactions
                if is_as_large and mined.listing.digest() == final.digest:
                    selection.held.close(mined.listing)
                    continue
            yield self.draft(scope.name, selection, shared, 1 + (final.revision if final else 0))

    def _provenance_now(self, gaps: Sequence[Gap]) -> Provenance:
        provenance, stores = self._provenance._replace(gaps=gaps), self.view.selector.stores
        if provenance.log_partition is None:
            return provenance
        offsets = [store.position for store in stores.values()] if len(stores) > 1 else None
        return provenance._replace(
            log_offset=stores[provenance.log_partition].position, log_offsets=offsets
        )

    def _reporter(self, scope: str) -> Reporter:
        if scope not in self._reporters:
            self._reporters[scope] = Reporter(scope, self.view.settings.mining)
        return self._reporters[scope]
