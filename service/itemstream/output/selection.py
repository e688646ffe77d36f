"""Which of a snapshot's rows are asked for, and in what order: for the commands and the API."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from itemstream.errors import UsageError
from itemstream.mining.listing import YES
from itemstream.mining.rows import Flags, Floats, Longs, Rows
from itemstream.output.item_names import ItemNames
from itemstream.output.results import Results
from itemstream.output.rows import ItemsetRows, RuleRows
from itemstream.settings.output import NEEDS_WINDOW, TRENDS


class Selection(NamedTuple):
    """An order that is not for one kind of row leaves that kind by score."""

    sort: str = "score"
    codes: Sequence[Sequence[str]] = ()  # A row must hold one code of each.
    size: int | None = None
    min_size: int = 1
    max_size: int | None = None
    kind: Literal["frequent", "closed", "maximal"] = "frequent"  # Of itemsets.
    min_trend: float | None = None
    max_trend: float | None = None


def itemsets_for(results: Results, asked: Selection) -> ItemsetRows:
    """Give the rows to choose from. Asking for a fall takes in dropped sets."""
    is_of_falls = asked.sort == "falling" or asked.max_trend is not None
    return results.with_dropped if is_of_falls else results.itemsets


def select_itemsets(results: Results, asked: Selection) -> tuple[ItemsetRows, Longs]:
    """Give rows, and the indexes of those asked for."""
    is_by_trend = asked.sort in TRENDS or (asked.min_trend, asked.max_trend) != (None, None)
    if is_by_trend and results.manifest.window == "landmark":
        raise UsageError(NEEDS_WINDOW)
    rows = itemsets_for(results, asked)
    listing = rows.listing
    wanted = _has_size(listing.rows.lengths, asked)
    if asked.kind != "frequent":
        wanted &= (listing.closed if asked.kind == "closed" else listing.maximal) == YES
    if asked.min_trend is not None:
        wanted &= rows.trend >= asked.min_trend
    if asked.max_trend is not None:
        wanted &= rows.trend <= asked.max_trend
    picks = rows.order[wanted[rows.order]]
    for codes in asked.codes:
        if len(picks):
            picks = picks[_holds(listing.rows, picks, _flagged(rows.names, codes))]
    match asked.sort:
        case "count":
            return rows, _by(listing.counts, picks)
        case "size":
            return rows, _by(listing.rows.lengths, picks)
        case "lift":
            return rows, _by(rows.lift, picks)
        case "rising":
            return rows, _by(rows.trend, picks)
        case "falling":
            return rows, _by(-rows.trend, picks)
    return rows, picks


def select_rules(rows: RuleRows, asked: Selection, wanted: Flags | bool = True) -> Longs:
    """Give the indexes of the rules asked for. Items and sizes are of both sides together."""
    rules, sets = rows.rules, rows.rules.listing.rows
    sizes = sets.lengths[rules.antecedents] + 1
    picks = np.flatnonzero(_has_size(sizes, asked) & wanted)
    for codes in asked.codes:
        if len(picks):
            flags = _flagged(rows.names, codes)
            on_the_left = _holds(sets, rules.antecedents[picks], flags)
            picks = picks[on_the_left | flags[rules.consequents[picks]]]
    some = rules.take(picks)
    keys: dict[str, Longs] = {"count": some.counts, "size": sizes[picks]}
    is_measure = asked.sort in ("confidence", "lift", "leverage")
    key = keys.get(asked.sort, getattr(some, asked.sort if is_measure else "score"))
    return picks[np.argsort(-key, kind="stable")]


def _has_size(sizes: Longs, asked: Selection) -> Flags:
    wanted = sizes >= asked.min_size
    if asked.max_size:
        wanted &= sizes <= asked.max_size
    if asked.size:
        wanted &= sizes == asked.size
    return wanted


def _flagged(names: ItemNames, codes: Sequence[str]) -> Flags:
    flags = np.zeros(len(names.codes), np.bool_)
    flags[names.numbers_of(codes)] = True
    return flags


def _holds(sets: Rows, picks: Longs, flags: Flags) -> Flags:
    """Tell which of the picked sets hold any flagged item."""
    if 4 * len(picks) < len(sets):
        sets, picks = sets.take(picks), np.arange(len(picks))
    return np.logical_or.reduceat(flags[sets.items], sets.offsets[:-1])[picks]


def _by(values: Longs | Floats, picks: Longs) -> Longs:
    """The highest first, unknown values last, and equal ones as they stand."""
    return picks[np.argsort(-values[picks], kind="stable")]
