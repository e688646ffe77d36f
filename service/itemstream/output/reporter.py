"""Turns one scope's snapshots into reports, each leading on from the one before."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itemstream.mining.batch import Batch
from itemstream.mining.changes import Changes, Dates, find_changes
from itemstream.mining.listing import UNKNOWN, Listing
from itemstream.mining.rules import find_rules
from itemstream.mining.statistics import score
from itemstream.output.dropped import find_dropped
from itemstream.output.earlier import EarlierWindow
from itemstream.output.encoding import Stamp
from itemstream.output.item_names import ItemNames
from itemstream.output.manifest import Coverage, Provenance, build_manifest
from itemstream.output.records import ItemsetRow, Manifest
from itemstream.output.results import Results
from itemstream.output.rows import ChangeRows, ItemsetRows, RuleRows, Totals

if TYPE_CHECKING:
    from itemstream.mining.items import ItemCounts
    from itemstream.mining.rows import Floats
    from itemstream.mining.snapshot import Snapshot
    from itemstream.mining.summary import Summary
    from itemstream.settings.mining import MiningSettings

_LANDMARK, _NO_LOG = Coverage(), Provenance()
_NO_NAMES: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Report(Results):
    """One snapshot as the output topics hold it. It is immutable, so any thread may read it."""

    changes: ChangeRows
    names: Mapping[str, str]  # Of every item, frequent or not. Unlike the rest, it may be newer.
    item_counts: ItemCounts


class _Basis(NamedTuple):
    """What two snapshots must share for the difference of their rows to be news."""

    window: str
    window_start: int | None
    max_size: int | None
    complete_to_size: int | None
    raised_min_count: int | None

    @classmethod
    def of(cls, source: Snapshot | Manifest, window: str, window_start: int | None) -> _Basis:
        raised = source.maximal_min_count if source.maximal_min_count > source.min_count else None
        return cls(window, window_start, source.max_size, source.complete_to_size, raised)


class Reporter:
    """Reports on one scope. Give it every summary of the scope's current miner, in order.

    It takes each report that it made as published. If one was not, make a new reporter and resume.
    """

    def __init__(self, scope: str, settings: MiningSettings) -> None:
        self.scope = scope
        self._settings = settings
        self._dates = Dates()
        self._dated_window: int | None = None
        self._newest_window: float = -inf
        self._basis: _Basis | None = None
        self._listing: Listing | None = None  # None if the last published rows are not known.
        self._scores = np.empty(0)  # Of that listing.
        self._changes_since = 0

    def note(self, summary: Summary, window_start: int | None = None) -> None:
        """Take in a batch's summary, from the miner of the current window, which starts then."""
        if window_start != self._dated_window:  # The last window's later flips will go unseen.
            self._dates, self._dated_window = Dates(), window_start
        self._dates.note(summary)

    def resume(
        self,
        snapshot: Snapshot,
        manifest: Manifest,
        read_rows: Callable[[Manifest], Sequence[ItemsetRow] | None] | None = None,
    ) -> None:
        """Go on from the scope's last published manifest, and the state that was restored.

        If the two differ and the rows cannot be read, the next report has `changes_reset`.
        """
        self._listing = None
        if snapshot.listing.digest() == manifest.digest:
            self._listing = snapshot.listing
            self._scores = score(snapshot.listing.counts, snapshot.expected)
        elif read_rows and (rows := read_rows(manifest)) is not None:
            self._listing, self._scores = _listing_of(rows)
        self._basis = _Basis.of(manifest, manifest.window, manifest.window_start)
        self._dates, self._newest_window = Dates(), manifest.window_start or 0
        self._changes_since = manifest.changes_since or manifest.snapshot_id

    def report(
        self,
        snapshot: Snapshot,
        *,
        snapshot_id: int,
        ts: int,
        coverage: Coverage = _LANDMARK,
        provenance: Provenance = _NO_LOG,
        names: Mapping[str, str] = _NO_NAMES,
        earlier: EarlierWindow | None = None,
    ) -> Report:
        """`names` maps item codes to names. The rows read it during this call, with `get`."""
        settings, stamp = self._settings, Stamp(self.scope, snapshot_id, ts)
        listing = snapshot.listing
        rules = find_rules(
            listing,
            snapshot.transactions,
            min_confidence=Fraction(str(settings.min_confidence)),
            min_lift=Fraction(str(settings.min_lift)),
            max_rules=settings.max_itemsets,
            to_size=snapshot.complete_to_size,
            abridged=snapshot.abridged,
        )
        basis = _Basis.of(snapshot, coverage.window, coverage.window_start)
        before = previous = None
        if earlier is not None:
            before, previous = earlier.transactions, earlier.count_sets(listing.names, listing.rows)
        totals = Totals(snapshot.transactions, snapshot.min_count, before)
        named = ItemNames(listing.names, names)
        itemsets = ItemsetRows(stamp, totals, listing, snapshot.expected, previous, named)
        dropped, is_cut = find_dropped(snapshot, itemsets, earlier, names)
        changes, reset = self._advance(listing, basis)
        if reset:
            self._changes_since = snapshot_id
        scores = np.concatenate([itemsets.score, self._scores])[changes.places]
        self._scores = itemsets.score
        rule_rows = RuleRows(stamp, rules, named)
        change_rows = ChangeRows(stamp, changes, scores, names)
        manifest = build_manifest(
            snapshot,
            (itemsets, rule_rows, change_rows, dropped),
            names,
            settings,
            coverage,
            provenance,
            changes_reset=reset,
            changes_since=self._changes_since,
            dropped_cut=is_cut,
        )
        item_counts = snapshot.item_counts()
        return Report(manifest, itemsets, rule_rows, dropped, change_rows, names, item_counts)

    def _advance(self, listing: Listing, basis: _Basis) -> tuple[Changes, bool]:
        """Give the changes that lead to a listing, and whether readers must reload instead."""
        before, last = self._listing, self._basis
        self._listing, self._basis = listing, basis
        dates = Dates()
        if basis.window_start == self._dated_window:
            dates, self._dates = self._dates, dates
        if basis.raised_min_count is not None:  # The dates were those of another threshold.
            dates = Dates()
        if before is not None and basis == last:
            return find_changes(before, listing, dates), False
        nothing = Listing.empty()
        # A scope or a window starts from nothing, so all that it holds has really entered.
        is_first = (basis.window_start or 0) > self._newest_window
        self._newest_window = max(self._newest_window, basis.window_start or 0)
        return find_changes(nothing, listing if is_first else nothing, dates), True


def _listing_of(rows: Sequence[ItemsetRow]) -> tuple[Listing, Floats]:
    """Give published itemsets as a listing, with their scores."""
    sets, counts = (
        Batch.of([row.items for row in rows]),
        np.array([row.count for row in rows], np.int64),
    )
    flags = [
        UNKNOWN if one is None else one for row in rows for one in (row.is_closed, row.is_maximal)
    ]
    closed, maximal = np.array(flags, np.int8).reshape(-1, 2).T
    listing, order = Listing.arranged(sets.names, sets.rows, counts, closed, maximal)
    return listing, np.array([row.score or 0.0 for row in rows])[order]
