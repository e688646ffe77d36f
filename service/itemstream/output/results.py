"""The part of a snapshot that is listed and printed, whether just mined or read from the topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itemstream.mining.batch import Batch
from itemstream.mining.listing import NO, UNKNOWN, YES, Listing
from itemstream.mining.rules import Rules
from itemstream.mining.subsets import expected_counts
from itemstream.output.encoding import Stamp
from itemstream.output.item_names import ItemNames
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.output.rows import ItemsetRows, RuleRows, Totals

_VERDICTS = {True: YES, False: NO, None: UNKNOWN}


@dataclass(frozen=True, eq=False)
class Results:
    """`dropped` are the sets that were frequent in the window before, and are not in this one."""

    manifest: Manifest
    itemsets: ItemsetRows
    rules: RuleRows
    dropped: ItemsetRows

    @cached_property
    def with_dropped(self) -> ItemsetRows:
        return self.itemsets.joined(self.dropped) if self.dropped else self.itemsets


def from_rows(
    manifest: Manifest,
    itemsets: Sequence[ItemsetRow],
    rules: Sequence[RuleRow] = (),
    dropped: Sequence[ItemsetRow] = (),
) -> Results:
    """Put rows back in columns. What an older release's rows lack is worked out if it can be."""
    rows = _in_columns(manifest, itemsets)
    if np.isnan(rows.expected).any():
        whole_to = manifest.complete_to_size
        rows.expected = expected_counts(rows.listing, manifest.transactions, whole_to)
    sides = Batch.of(side for rule in rules for side in (rule.antecedent, rule.consequent))
    places = rows.listing.locate(sides.names, sides.rows)
    counts = np.array([rule.count for rule in rules], np.int64)
    found = Rules(rows.listing, manifest.transactions, places[::2], places[1::2], counts)
    return Results(
        manifest, rows, RuleRows(rows.stamp, found, rows.names), _in_columns(manifest, dropped)
    )


def _in_columns(manifest: Manifest, rows: Sequence[ItemsetRow]) -> ItemsetRows:
    batch = Batch.of([row.items for row in rows])
    listing, order = Listing.arranged(
        batch.names,
        batch.rows,
        np.array([row.count for row in rows], np.int64),
        np.array([_VERDICTS[row.is_closed] for row in rows], np.int8),
        np.array([_VERDICTS[row.is_maximal] for row in rows], np.int8),
    )
    expected, previous = np.array([row.expected for row in rows], np.float64)[order], None
    if manifest.previous_transactions is not None:
        previous = np.array([row.previous_count for row in rows], np.int64)[order]
    names: dict[str, str] = {}
    for row in rows:
        if row.names != row.items:
            names.update(zip(row.items, row.names, strict=False))
    totals = Totals(manifest.transactions, manifest.min_count, manifest.previous_transactions)
    named = ItemNames(listing.names, names)
    return ItemsetRows(Stamp.of(manifest), totals, listing, expected, previous, named)
