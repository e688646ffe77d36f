"""Prints a snapshot: as tables to read, as JSON Lines or as CSV."""

import sys
from collections.abc import Iterable
from itertools import chain, islice

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.output.console.spreadsheet import write_itemsets, write_rules
from itemstream.output.console.tables import as_tables, title
from itemstream.output.labels import printable
from itemstream.output.notices import hint, limits
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.output.rows import ItemsetRows
from itemstream.settings.output import TABLE_ROWS, OutputSettings


def print_report(
    manifest: Manifest,
    itemsets: Iterable[ItemsetRow],
    rules: Iterable[RuleRow],
    settings: OutputSettings,
    *,
    first: bool = True,
) -> None:
    """Print one snapshot's rows, given in the order of their topics, to standard output.

    Of several snapshots printed in a row, only the `first` gets CSV's header. With the formats
    that programs read, notices go to standard error.
    """
    columns = ItemsetRows.of(manifest, () if settings.only == "rules" else itemsets)
    rules = () if settings.only == "itemsets" else rules
    top = settings.top
    if settings.format == "table":
        sys.stdout.write(
            "\n" * (not first) + as_tables(manifest, columns, rules, top or TABLE_ROWS)
        )
        return
    rules = islice(rules, top)
    if settings.format == "jsonl":
        picks = None if top is None else columns.interest.order[:top]
        lines = chain(
            [manifest.model_dump_json()],
            map(bytes.decode, columns.encoded(picks)),
            map(RuleRow.model_dump_json, rules),
        )
        sys.stdout.writelines(printable(line) + "\n" for line in lines)
    elif settings.only == "rules":
        write_rules(manifest, rules, header=first)
    else:
        write_itemsets(manifest, columns.with_lifts(columns.interest.order[:top]), header=first)
    sys.stdout.flush()
    is_empty = not (manifest.rules if settings.only == "rules" else manifest.rows)
    # Standard error is read apart from the rows, so it must say which snapshot is meant.
    is_one_of_many = manifest.scope != DEFAULT_SCOPE or manifest.window_start is not None
    lead = f"{title(manifest)}: " if is_one_of_many else ""
    for notice in filter(None, [*limits(manifest), hint(manifest) if is_empty else None]):
        print(lead + notice, file=sys.stderr)
