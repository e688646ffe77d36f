"""Builds a snapshot's manifest. The publisher adds only where the rows came to lie."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itemstream.mining.listing import YES
from itemstream.output.item_names import ItemNames
from itemstream.output.labels import SEPARATOR, item_label, shortened
from itemstream.output.records import MAX_CROWD_ITEMS, MAX_GAPS, Crowd, Gap, Manifest, TopItemset
from itemstream.output.rows import ChangeRows, ItemsetRows, RuleRows
from itemstream.settings.mining import MiningSettings
from itemstream.settings.views import MAIN_VIEW

if TYPE_CHECKING:
    from itemstream.mining.snapshot import Snapshot

TOP_ITEMSETS = 10
_LABEL_LENGTH = 200
_CROWD_LABELS = 5


class Coverage(NamedTuple):
    """Which transactions a snapshot counts. Only a calendar's windows have bounds."""

    window: str = "landmark"
    window_start: int | None = None
    window_end: int | None = None
    final: bool = False
    revision: int | None = None
    late: int = 0
    counts_from: int | None = None
    level: str | None = None
    unlisted_items: int = 0
    span_start: int | None = None
    contents: str | None = None


class Provenance(NamedTuple):
    """Where a snapshot came from. A file's has no log."""

    view: str = MAIN_VIEW
    view_digest: str | None = None
    log_partition: int | None = None
    log_offset: int | None = None
    served_by: str | None = None
    gaps: Sequence[Gap] = ()  # The oldest first.
    log_offsets: list[int] | None = None


def build_manifest(
    snapshot: "Snapshot",
    rows: tuple[ItemsetRows, RuleRows, ChangeRows, ItemsetRows],
    names: Mapping[str, str],
    settings: MiningSettings,
    coverage: Coverage,
    provenance: Provenance,
    *,
    changes_reset: bool,
    changes_since: int,
    dropped_cut: bool,
) -> Manifest:
    itemsets, rules, changes, dropped = rows
    listing, whole_to = itemsets.listing, snapshot.complete_to_size
    best_item, best_item_count = snapshot.best_item or (None, 0)
    thresholds = settings.thresholds()
    best_name = best_item and (names.get(best_item) or best_item)
    return Manifest(
        **itemsets.stamp._asdict(),
        **coverage._asdict(),
        **provenance._replace(gaps=provenance.gaps[-MAX_GAPS:])._asdict(),
        input_gaps=len(provenance.gaps),
        transactions=snapshot.transactions,
        previous_transactions=itemsets.totals.previous_transactions,
        min_count=snapshot.min_count,
        top_k=thresholds.top_k,
        min_count_floor=thresholds.top_k and thresholds.min_count(snapshot.transactions),
        rows=len(listing),
        frequent=len(listing) if whole_to is None else np.sum(listing.rows.lengths <= whole_to),
        closed=np.count_nonzero(listing.closed == YES),
        maximal=np.count_nonzero(listing.maximal == YES),
        rules=len(rules),
        changes=len(changes),
        dropped=len(dropped),
        dropped_cut=dropped_cut,
        complete=snapshot.complete,
        complete_to_size=whole_to,
        abridged=snapshot.abridged,
        crowd=crowd_of(snapshot, thresholds.top_k, names),
        maximal_min_count=snapshot.maximal_min_count,
        max_size=snapshot.max_size,
        min_confidence=settings.min_confidence,
        min_lift=settings.min_lift,
        rules_cut=rules.rules.cut,
        changes_reset=changes_reset,
        changes_since=changes_since,
        digest=listing.digest(),
        best_item=best_name and shortened(item_label(best_name), _LABEL_LENGTH),
        best_item_count=best_item_count,
        top=_top(itemsets),
    )


def crowd_of(snapshot: "Snapshot", top_k: int | None, names: Mapping[str, str]) -> Crowd | None:
    from itemstream.mining.crowd import find_crowd  # It loads Numba, which `show` must not.

    if (found := find_crowd(snapshot, top_k)) is None:
        return None
    labels = ItemNames(found.items[:_CROWD_LABELS], names).labels
    return Crowd(
        **found._replace(items=found.items[:MAX_CROWD_ITEMS])._asdict(),
        label=SEPARATOR.join(shortened(label, _LABEL_LENGTH) for label in labels),
        size=len(found.items),
    )


def _top(itemsets: ItemsetRows) -> list[TopItemset]:
    picks = itemsets.order[:TOP_ITEMSETS]
    return [
        TopItemset(**vars(row) | {"label": shortened(row.label, _LABEL_LENGTH)}, lift=lift)
        for row, lift in zip(itemsets.take(picks), itemsets.lifts(picks), strict=True)
    ]
