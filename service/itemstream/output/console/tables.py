"""A snapshot as tables for a person to read."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from itemstream.output.choice import Chosen
from itemstream.output.console.figures import figures
from itemstream.output.frames import Cells, itemset_cells, rule_cells
from itemstream.output.labels import item_label
from itemstream.output.notices import abridgement, counted, hint, utc_time, warnings
from itemstream.output.records import MAX_DROPPED, Manifest
from itemstream.settings.output import TABLE_ROWS, TRENDS, OutputSettings

_SINGLES_BESIDE_PAIRS = 5
_WIDTH_WHEN_PIPED = 160
_ORDERS = {
    "score": "most above chance first",
    "count": "commonest first",
    "size": "longest first",
    "rising": "rising most first",
    "falling": "falling most first",
}
_DROPPED_MARK = "* "
_LEAST_LABEL_WIDTH = 20
# An item of a label with the separator after it, and the code that tells it from a namesake.
_PART = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|[^,→])+(?:[,→] ?)?|.""")
_CODE = r"(?m) \[[^\[\]]+\](?=,| →|$)"


def as_tables(chosen: Chosen, settings: OutputSettings) -> str:
    """Lay out a summary, any notices, and the first itemsets and rules, for standard output."""
    manifest, sort = chosen.manifest, settings.sort or "score"
    if sort in TRENDS and not manifest.previous_transactions:
        sort = "score"
    # Item names are the user's text: nothing in them is markup, an emoji code or a link.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_WHEN_PIPED
    with console.capture() as capture:
        console.print(_heading(manifest), style="bold", soft_wrap=True)
        console.print(_totals(manifest), *abridgement(manifest), sep="\n", soft_wrap=True)
        for notice in warnings(manifest):
            console.print(notice, style="yellow", soft_wrap=True)
        _Tables(console, chosen, sort).print(settings.top or TABLE_ROWS)
        if advice := _advice(chosen, sort, bool(settings.item or settings.size)):
            console.print(f"\n{advice}", soft_wrap=True)
    return re.sub(" +\n", "\n", capture.get())


class _Tables:
    def __init__(self, console: Console, chosen: Chosen, sort: str) -> None:
        self._console, self._chosen, self._sort = console, chosen, sort
        self._width, self._has_dropped = console.width, False
        # Where a terminal is too narrow, lines overflow, since a figure must not be cut.
        console.width += _WIDTH_WHEN_PIPED

    def print(self, top: int) -> None:
        (manifest, itemsets, picks, rules, rule_picks), sort = self._chosen, self._sort
        is_single = itemsets.listing.rows.lengths[picks] == 1
        together, singles = picks[~is_single], picks[is_single]
        before = ["Before"] * (manifest.previous_transactions is not None)
        is_trend = sort in TRENDS
        last = ["Change", "Trend"] if is_trend else ["Support"]

        order = sort if sort not in ("confidence", "leverage") else "score"
        key = [] if is_trend else ["Score" if order == "count" else order.capitalize()]
        rows = itemset_cells(manifest, itemsets, together[:top])
        columns = ["Count", "Expected", *before, *last, *key]
        self._print_table(f"Together, {_order(order)}", columns, rows, len(together))

        if not (is_trend and len(picks)):  # Rules have no trend.
            order = "score" if is_trend else sort
            key = [order.capitalize()] * (order in ("score", "leverage", "size"))
            columns = ["Count", "Expected", "Confidence", "Lift", "p-value", *key]
            rows = rule_cells(manifest, rules, rule_picks[:top])
            self._print_table(f"Rules, {_order(order)}", columns, rows, len(rule_picks))

        room = top if is_trend else max(top - len(together), min(top, _SINGLES_BESIDE_PAIRS))
        rows = itemset_cells(manifest, itemsets, singles[:room])
        heading = f"Single items, {_order(sort if is_trend else 'count')}"
        self._print_table(heading, ["Count", *before, *last], rows, len(singles))

        if self._has_dropped:
            cut = f" Only the {MAX_DROPPED:,} that fell furthest are kept." * manifest.dropped_cut
            self._console.print(f"\n{_DROPPED_MARK}No longer frequent.{cut}", soft_wrap=True)

    def _print_table(
        self, heading: str, columns: Sequence[str], rows: Iterable[Cells], total: int
    ) -> None:
        console, writers, lines = self._console, figures(self._chosen.manifest), []
        for row in rows:
            cells = {name: writers[name](row) for name in columns}
            if not row.get("is_frequent", True):
                cells["Count"], self._has_dropped = _DROPPED_MARK + cells["Count"], True
            lines.append([row["label"], *cells.values()])
        if lines:
            table = _table([heading, *columns], lines, self._width)
            console.print()
            console.print(table)
        if total > len(lines):
            console.print(f"and {total - len(lines):,} more (see --top)", style="dim")


def _table(headings: Sequence[str], lines: Sequence[Sequence[str]], width: int) -> Table:
    label_width, *widths = (max(map(cell_len, one)) for one in zip(headings, *lines, strict=True))
    is_tight = label_width + sum(widths) + 3 * len(widths) > width
    room = max(width - sum(widths) - (3 - is_tight) * len(widths), _LEAST_LABEL_WIDTH)
    table = Table(
        Column(headings[0], overflow="fold", width=min(label_width, room)),
        *(Column(name, justify="right", no_wrap=True) for name in headings[1:]),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 0 if is_tight else 1, 0, 1),
    )
    for label, *cells in lines:
        text = Text(_wrapped(label, room))
        text.highlight_regex(_CODE, "dim")
        table.add_row(text, *map(Text, cells))
    return table


def _wrapped(label: str, width: int) -> str:
    """Break a label between items, and indent the lines after the first."""
    first, *rest = _PART.findall(label)
    lines = [first]
    for part in rest:
        if cell_len((lines[-1] + part).rstrip()) > width:
            lines.append("  ")
        lines[-1] += part
    return "\n".join(map(str.rstrip, lines))


def _order(sort: str) -> str:
    return _ORDERS.get(sort, f"by {sort}")


def _advice(chosen: Chosen, sort: str, is_narrowed: bool) -> str | None:
    if is_narrowed and chosen.manifest.rows:
        is_empty = not (len(chosen.itemset_picks) or len(chosen.rule_picks))
        return "No row has the items and the size asked for." if is_empty else None
    return None if sort in TRENDS and len(chosen.itemset_picks) else hint(chosen.manifest)


def title(manifest: Manifest) -> str:
    """Say which scope and window a snapshot is of."""
    parts = [f"Scope {item_label(manifest.scope)}"]
    if manifest.window != "landmark":
        parts.append(f"window {manifest.window}")
    if manifest.window_start is not None:
        parts[-1] += f" from {utc_time(manifest.window_start)}" + _finality(manifest)
    if manifest.log_offset is not None:  # A file's result has no age.
        parts.append(f"snapshot {manifest.snapshot_id} at {utc_time(manifest.ts)}")
    return ", ".join(parts)


def _finality(manifest: Manifest) -> str:
    revised = f", revision {manifest.revision}" * ((manifest.revision or 1) > 1)
    return f" (final{revised})" * manifest.final


def _heading(manifest: Manifest) -> str:
    late = f" ({manifest.late:,} more dated too far ahead)" if manifest.late else ""
    previous = manifest.previous_transactions
    before = "" if previous is None else f", and {previous:,} in the window before"
    return f"{title(manifest)}: {counted(manifest.transactions, 'transaction')}{late}{before}"


def _totals(manifest: Manifest) -> str:
    within = f" of up to {counted(manifest.max_size, 'item')}" if manifest.max_size else ""
    is_ranked = manifest.top_k and manifest.min_count != manifest.min_count_floor
    why = f", for the top {manifest.top_k:,}" if is_ranked else ""
    return (
        f"{'' if manifest.complete else 'At least '}"
        f"{counted(manifest.rows, 'frequent itemset')}{within} at a count of "
        f"{manifest.min_count:,} or more{why} ({manifest.closed:,} closed, "
        f"{manifest.maximal:,} maximal), {counted(manifest.rules, 'rule')}"
    )
