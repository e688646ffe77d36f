"""CSV in which no item's name is taken for a formula."""

import csv
import sys
from collections.abc import Iterable, Sequence

from pydantic_core import to_json

from itemstream.output.labels import itemset_label, printable
from itemstream.output.records import ItemsetRow, Manifest, RuleRow

Cell = str | float | None
_SNAPSHOT_FIELDS = ("scope", "snapshot_id", "window_start")
_ITEMSET_FIELDS = ("label", "size", "count", "support", "lift", "is_closed", "is_maximal", "items")
_RULE_MEASURES = (
    "count",
    "antecedent_count",
    "consequent_count",
    "support",
    "confidence",
    "lift",
    "leverage",
    "conviction",
)
# The signs that start a formula, their full-width forms, and the apostrophe that disarms them.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20'")


def write_itemsets(
    manifest: Manifest, ranked: Iterable[tuple[ItemsetRow, float | None]], *, header: bool
) -> None:
    rows = (
        (
            *(row.label, row.size, row.count, row.support, lift, row.is_closed, row.is_maximal),
            to_json(row.items).decode(),
        )
        for row, lift in ranked
    )
    _write(manifest, _ITEMSET_FIELDS, rows, header)


def write_rules(manifest: Manifest, rules: Iterable[RuleRow], *, header: bool) -> None:
    rows = (
        (
            itemset_label(rule.antecedent),
            itemset_label(rule.consequent),
            *(getattr(rule, measure) for measure in _RULE_MEASURES),
        )
        for rule in rules
    )
    _write(manifest, ("antecedent", "consequent", *_RULE_MEASURES), rows, header)


def _write(
    manifest: Manifest, fields: Sequence[str], rows: Iterable[Sequence[Cell]], header: bool
) -> None:
    # All text is quoted, which also keeps it whole where a spreadsheet splits at semicolons.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if header:
        sys.stdout.write(",".join([*fields, *_SNAPSHOT_FIELDS]) + "\n")
    shared = [getattr(manifest, field) for field in _SNAPSHOT_FIELDS]
    writer.writerows(map(_disarmed, (*row, *shared)) for row in rows)


def _disarmed(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if not isinstance(cell, str):
        return cell
    return "'" * cell.startswith(_FORMULA_STARTS) + printable(cell)
