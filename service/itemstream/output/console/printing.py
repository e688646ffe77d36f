"""Prints snapshots: as tables to read, as JSON Lines, as CSV or as Parquet."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Self

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.output.choice import Chooser
from itemstream.output.console.spreadsheet import ITEMSET_COLUMNS, RULE_COLUMNS, write_csv
from itemstream.output.console.tables import as_tables, title
from itemstream.output.frames import ITEMSET_SCHEMA, RULE_SCHEMA, itemset_cells, rule_cells
from itemstream.output.labels import printable
from itemstream.output.notices import abridgement, crowding, hint, limits
from itemstream.output.records import Manifest
from itemstream.output.results import Results
from itemstream.settings.output import OutputSettings

_NOTICES: dict[str, Callable[[Manifest], list[str]]] = {
    "are limited": limits,
    "are crowded": lambda manifest: crowding(manifest.crowd),
    "are abridged": abridgement,
}


class Printer(ExitStack):
    """Prints to standard output. With the formats that programs read, notices go to standard
    error when the context ends, or sooner through `notify`."""

    def __init__(self, settings: OutputSettings, fold_case: bool = False) -> None:
        super().__init__()
        self.printed = 0
        self._settings = settings
        self._chooser = Chooser(settings, fold_case)
        self._unnoticed: list[Manifest] = []
        self._said: set[str] = set()

    def __enter__(self) -> Self:
        self.callback(self.notify)
        if self._settings.format == "parquet":
            from itemstream.output.console.parquet import parquet_writer  # It loads DuckDB.

            schema = RULE_SCHEMA if self._settings.only == "rules" else ITEMSET_SCHEMA
            self._write_parquet = self.enter_context(parquet_writer(schema))
        return self

    def print(self, results: Results) -> None:
        settings, first = self._settings, not self.printed
        form, top, of_rules = settings.format, settings.top, settings.only == "rules"
        manifest, itemsets, picks, rules, rule_picks = chosen = self._chooser.choose(results)
        if form == "table":
            sys.stdout.write("\n" * (not first) + as_tables(chosen, settings))
        elif form == "jsonl":
            if not settings.is_selective:
                picks, rule_picks = np.sort(picks), np.sort(rule_picks)
            rows = chain(itemsets.encoded(picks[:top]), rules.encoded(rule_picks[:top]))
            lines = chain([manifest.model_dump_json()], map(bytes.decode, rows))
            sys.stdout.writelines(printable(line) + "\n" for line in lines)
        else:
            cells = (
                rule_cells(manifest, rules, rule_picks[:top])
                if of_rules
                else itemset_cells(manifest, itemsets, picks[:top])
            )
            if form == "parquet":
                self._write_parquet(cells)
            else:
                columns = RULE_COLUMNS if of_rules else ITEMSET_COLUMNS
                write_csv(sys.stdout, columns, cells, header=first)
        sys.stdout.flush()
        self.printed += 1
        if form != "table":
            self._unnoticed.append(manifest)

    def notify(self) -> None:
        for notice in notices(self._unnoticed, of_rules=self._settings.only == "rules"):
            print(notice, file=sys.stderr)
        self._unnoticed.clear()
        for notice in self._chooser.notices():
            if notice not in self._said:
                self._said.add(notice)
                print(notice, file=sys.stderr)


def notices(manifests: Sequence[Manifest], *, of_rules: bool) -> Iterator[str]:
    """Say, in a line each, how many snapshots are in each state, and why the largest is."""
    largest_first = sorted(manifests, key=lambda one: -one.transactions)
    empty = [
        one for one in largest_first if not (one.rules if of_rules else one.rows) and hint(one)
    ]
    for state, say in _NOTICES.items():
        if some := list(filter(say, largest_first)):
            yield _lead(some, len(manifests), state) + " ".join(say(some[0]))
    if empty:
        state = "have no rules" if of_rules else "have no itemsets"
        yield f"{_lead(empty, len(manifests), state)}{hint(empty[0])}"


def _lead(some: Sequence[Manifest], total: int, state: str) -> str:
    # Standard error is read apart from the rows, so it must say which snapshot is meant.
    if len(some) > 1:
        return f"{len(some):,} of {total:,} snapshots {state}. The largest is {title(some[0])}: "
    is_one_of_many = some[0].scope != DEFAULT_SCOPE or some[0].window_start is not None
    return f"{title(some[0])}: " if is_one_of_many else ""
