"""Prints snapshots: as tables to read, as JSON Lines, as CSV or as Parquet."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import Self

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.output.console.spreadsheet import write_itemsets, write_rules
from itemstream.output.console.tables import as_tables, title
from itemstream.output.frames import ITEMSET_SCHEMA, RULE_SCHEMA, itemset_cells, rule_cells
from itemstream.output.labels import printable
from itemstream.output.notices import hint, limits
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.output.rows import ItemsetRows
from itemstream.settings.output import TABLE_ROWS, OutputSettings


class Printer(ExitStack):
    """Prints to standard output. With the formats that programs read, notices go to standard
    error when the context ends, or sooner through `notify`."""

    def __init__(self, settings: OutputSettings) -> None:
        super().__init__()
        self.printed = 0
        self._settings = settings
        self._unnoticed: list[Manifest] = []

    def __enter__(self) -> Self:
        self.callback(self.notify)
        if self._settings.format == "parquet":
            from itemstream.output.console.parquet import parquet_writer  # It loads DuckDB.

            schema = RULE_SCHEMA if self._settings.only == "rules" else ITEMSET_SCHEMA
            self._write_parquet = self.enter_context(parquet_writer(schema))
        return self

    def print(
        self, manifest: Manifest, itemsets: Iterable[ItemsetRow], rules: Iterable[RuleRow]
    ) -> None:
        """Print one snapshot's rows, given in the order of their topics."""
        form, only, top = self._settings.format, self._settings.only, self._settings.top
        columns = ItemsetRows.of(manifest, () if only == "rules" else itemsets)
        rules = islice(() if only == "itemsets" else rules, top)
        first = not self.printed
        if form == "table":
            tables = as_tables(manifest, columns, rules, top or TABLE_ROWS)
            sys.stdout.write("\n" * (not first) + tables)
        elif form == "jsonl":
            picks = None if top is None else columns.interest.order[:top]
            lines = chain(
                [manifest.model_dump_json()],
                map(bytes.decode, columns.encoded(picks)),
                map(RuleRow.model_dump_json, rules),
            )
            sys.stdout.writelines(printable(line) + "\n" for line in lines)
        elif form == "parquet" and only == "rules":
            self._write_parquet(rule_cells(manifest, rules))
        elif form == "parquet":
            self._write_parquet(itemset_cells(manifest, columns, top))
        elif only == "rules":
            write_rules(manifest, rules, header=first)
        else:
            write_itemsets(manifest, columns.with_lifts(columns.interest.order[:top]), header=first)
        sys.stdout.flush()
        self.printed += 1
        if form != "table":
            self._unnoticed.append(manifest)

    def notify(self) -> None:
        for notice in notices(self._unnoticed, of_rules=self._settings.only == "rules"):
            print(notice, file=sys.stderr)
        self._unnoticed.clear()


def notices(manifests: Sequence[Manifest], *, of_rules: bool) -> Iterator[str]:
    """Say, in a line each, how many snapshots are limited or empty, and why the largest is."""
    largest_first = sorted(manifests, key=lambda one: -one.transactions)
    limited = [one for one in largest_first if limits(one)]
    empty = [
        one for one in largest_first if not (one.rules if of_rules else one.rows) and hint(one)
    ]
    if limited:
        yield _lead(limited, len(manifests), "are limited") + " ".join(limits(limited[0]))
    if empty:
        state = "have no rules" if of_rules else "have no itemsets"
        yield f"{_lead(empty, len(manifests), state)}{hint(empty[0])}"


def _lead(some: Sequence[Manifest], total: int, state: str) -> str:
    # Standard error is read apart from the rows, so it must say which snapshot is meant.
    if len(some) > 1:
        return f"{len(some):,} of {total:,} snapshots {state}. The largest is {title(some[0])}: "
    is_one_of_many = some[0].scope != DEFAULT_SCOPE or some[0].window_start is not None
    return f"{title(some[0])}: " if is_one_of_many else ""
