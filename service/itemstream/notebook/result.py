"""What `itemstream.mine` gives."""

from collections.abc import Iterable
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from itemstream.errors import UsageError
from itemstream.input.files.report import InputReport
from itemstream.notebook.display import ROWS_SHOWN, html_table, html_text
from itemstream.output.choice import Chooser
from itemstream.output.console.printing import notices
from itemstream.output.frames import (
    ITEMSET_SCHEMA,
    RULE_SCHEMA,
    Cells,
    Schema,
    itemset_cells,
    rule_cells,
)
from itemstream.output.notices import counted
from itemstream.output.records import Manifest
from itemstream.output.reporter import Report
from itemstream.settings.output import OutputSettings

Columns = dict[str, list[Any]]


class Result:
    """The itemsets and rules of every scope and window. It holds only values, so it pickles.

    `manifests` has each snapshot's totals and limits, `reading` says how the data was read, and
    `notices` why a snapshot is partial, crowded or empty, and which `item` was not found.
    """

    def __init__(
        self,
        reports: Iterable[Report],
        reading: InputReport,
        output: OutputSettings,
        fold_case: bool,
        library: str,
    ) -> None:
        self.manifests: list[Manifest] = []
        self._library = library
        self._itemsets: Columns = {name: [] for name in ITEMSET_SCHEMA}
        self._rules: Columns = {name: [] for name in RULE_SCHEMA}
        chooser, top = Chooser(output, fold_case), output.top
        for manifest, itemsets, picks, rules, rule_picks in map(chooser.choose, reports):
            self.manifests.append(manifest)
            _extend(self._itemsets, itemset_cells(manifest, itemsets, picks[:top]))
            _extend(self._rules, rule_cells(manifest, rules, rule_picks[:top]))
        self.reading = [sentence for _, sentence in reading.sentences()]
        self.notices = [
            *notices(self.manifests, of_rules=output.only == "rules"),
            *chooser.notices(),
        ]

    @property
    def transactions(self) -> int:
        return sum(manifest.transactions for manifest in self.manifests)

    @property
    def complete(self) -> bool:
        """Whether every itemset and rule fitted within `max_itemsets`."""
        return not any(manifest.hit_limit for manifest in self.manifests)

    @cached_property
    def itemsets(self) -> Any:
        return self._frame(self._itemsets, ITEMSET_SCHEMA)

    @cached_property
    def rules(self) -> Any:
        return self._frame(self._rules, RULE_SCHEMA)

    def __getstate__(self) -> dict[str, Any]:
        return {name: one for name, one in vars(self).items() if name not in ("itemsets", "rules")}

    def __repr__(self) -> str:
        return f"<Result: {self._totals()}>"

    def _repr_html_(self) -> str:
        parts = list(map(html_text, [self._totals(), *self.notices]))
        apart = ["scope"] * (len({manifest.scope for manifest in self.manifests}) > 1)
        apart += ["window_start"] * (self.manifests[0].window_start is not None)
        is_compared = any(one.previous_transactions is not None for one in self.manifests)
        for kind, columns, figures in [
            ("itemsets", self._itemsets, ["support", *["previous_count", "trend"] * is_compared]),
            ("rules", self._rules, ["confidence", "lift", "p_value"]),
        ]:
            names = ["label", "count", "expected", "score", *figures, *apart]
            rows = list(zip(*(columns[name][:ROWS_SHOWN] for name in names), strict=True))
            parts += [html_table([f".{kind}", *names[1:]], rows)] if rows else []
        return "".join(parts)

    def _totals(self) -> str:
        counts = {
            "transaction": self.transactions,
            "itemset": len(self._itemsets["id"]),
            "rule": len(self._rules["id"]),
        }
        counts |= {"snapshot": len(self.manifests)} if self.manifests[1:] else {}
        partial = "" if self.complete else " (partial)"
        return ", ".join(counted(number, noun) for noun, number in counts.items()) + partial

    def _frame(self, columns: Columns, schema: Schema) -> Any:
        name = next(filter(find_spec, [self._library, "pandas", "polars"]), None)
        if name is None:
            raise UsageError(
                "Frames need pandas or polars. Install one, or itemstream's `pandas` extra."
            )
        library = import_module(name)
        if name == "polars":
            return library.DataFrame(columns, schema=schema)
        nullable = {int: "Int64", bool: "boolean", float: float}
        return library.DataFrame(
            {
                name: library.Series(
                    columns[name],
                    dtype=nullable.get(kind, object)
                    if None in columns[name] or kind == list[str]
                    else kind,
                )
                for name, kind in schema.items()
            }
        )


def _extend(columns: Columns, rows: Iterable[Cells]) -> None:
    for row in rows:
        for name, column in columns.items():
            column.append(row[name])
