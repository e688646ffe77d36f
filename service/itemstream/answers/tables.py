"""Prints a snapshot: as tables to read, as JSON Lines or as CSV."""

import sys
from collections.abc import Iterable
from itertools import chain, islice

from itemstream.answers.interest import rank
from itemstream.answers.labels import printable
from itemstream.answers.notices import hint, limits
from itemstream.answers.records import ItemsetRow, Manifest, Record, RuleRow
from itemstream.answers.spreadsheet import write_itemsets, write_rules
from itemstream.answers.terminal import print_tables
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
    itemsets = () if settings.only == "rules" else itemsets
    rules = () if settings.only == "itemsets" else rules
    top = settings.top
    if settings.format == "table":
        if not first:
            print()
        print_tables(manifest, rank(itemsets, manifest.transactions), rules, top or TABLE_ROWS)
        return
    if settings.format == "jsonl":
        if top is not None:
            itemsets = [row for row, _ in rank(itemsets, manifest.transactions)[:top]]
        records: Iterable[Record] = chain([manifest], itemsets, islice(rules, top))
        sys.stdout.writelines(printable(record.model_dump_json()) + "\n" for record in records)
    elif settings.only == "rules":
        write_rules(manifest, islice(rules, top), header=first)
    else:
        write_itemsets(manifest, rank(itemsets, manifest.transactions)[:top], header=first)
    sys.stdout.flush()
    for notice in filter(None, [*limits(manifest), None if manifest.rows else hint(manifest)]):
        print(notice, file=sys.stderr)
