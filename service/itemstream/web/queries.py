"""Chooses and orders the rows of each list, from one report's columns."""

from collections.abc import Iterator

import numpy as np
from pydantic_core import to_json

from itemstream.errors import UsageError
from itemstream.mining.items import folded, item_name
from itemstream.output.console.spreadsheet import ITEMSET_COLUMNS, RULE_COLUMNS
from itemstream.output.encoding import Picks
from itemstream.output.latest import LatestReports
from itemstream.output.records import ChangeRow
from itemstream.output.selection import Selection, select_itemsets, select_rules
from itemstream.web import parameters as asks
from itemstream.web.lists import Listed
from itemstream.web.lookup import Lookup
from itemstream.web.replies import Answer, FoundItem, Item, Link, Refusal, ScopeRow

_CHANGE_COLUMNS = (
    *("label", "change", "kind", "count", "score", "ts", "at", "items", "names"),
    *("scope", "snapshot_id", "window_start"),
)


def scopes(latest: LatestReports, query: asks.Search) -> Listed:
    manifests, text = latest.manifests(query.view), folded(query.q)
    names = [name for name in sorted(manifests) if text in name.casefold()]

    def row(number: int) -> ScopeRow:
        manifest = manifests[names[number]]
        local = latest.published(manifest.scope, query.view) is not None
        return ScopeRow(**Answer.fields_of(manifest), served_by=manifest.served_by, local=local)

    return Listed.of({}, ScopeRow, len(names), row)


def itemsets(lookup: Lookup, query: asks.ItemsetQuery) -> Listed:
    try:
        rows, order = select_itemsets(lookup.report, _selection(lookup, query))
    except UsageError as error:
        raise Refusal(400, str(error)) from None

    def encoded(picks: Picks) -> Iterator[bytes]:
        lifts = rows.lifts(np.asarray(picks, np.int64))
        for row, lift in zip(rows.encoded(picks), lifts, strict=True):
            yield b'%b,"lift":%b}' % (row[:-1], to_json(lift))

    head, sizes = lookup.head(query.item), rows.listing.rows.lengths
    return Listed(head, order, encoded, ITEMSET_COLUMNS, lookup.report.manifest, sizes)


def rules(lookup: Lookup, query: asks.RuleQuery) -> Listed:
    rows, texts = lookup.report.rules, query.item
    wanted = (rows.rules.confidence >= query.min_confidence) & (rows.rules.lift >= query.min_lift)
    if query.consequent:
        leading_to = rows.names.numbers_of(lookup.codes_to_list(query.consequent))
        wanted &= np.isin(rows.rules.consequents, leading_to)
        texts = [*texts, query.consequent]
    order = select_rules(rows, _selection(lookup, query), wanted)
    return Listed(lookup.head(texts), order, rows.encoded, RULE_COLUMNS, lookup.report.manifest)


def items(lookup: Lookup, query: asks.ItemSearch) -> Listed:
    manifest, counts, text = lookup.report.manifest, lookup.items, item_name(query.q)
    directory = lookup.directory()
    order, matches = directory.search(text, counts.counts)
    # What the text means as an `item` leads, also if only earlier windows have had it.
    meant = sorted(lookup.codes(text), key=counts.count_of, reverse=True)
    numbers = [counts.numbering.find(code) for code in meant if counts.count_of(code)]
    others = np.flatnonzero(~np.isin(order, np.array(numbers, np.int64)))
    if meant and "near" in matches[:1]:
        others = others[:0]

    def row(number: int) -> FoundItem:
        place = None if number < len(meant) else others[number - len(meant)]
        code = meant[number] if place is None else directory.codes[order[place]]
        return FoundItem(
            item=code,
            name=lookup.name_of(code),
            count=counts.count_of(code),
            match="exact" if place is None else matches[place],
            is_frequent=counts.count_of(code) >= manifest.min_count,
        )

    return Listed.of(Answer.fields_of(manifest), FoundItem, len(meant) + len(others), row, manifest)


def graph(lookup: Lookup, query: asks.GraphQuery) -> tuple[Listed, list[Item]]:
    """Give the links, and the items at their ends."""
    rows = lookup.report.itemsets
    listing, lift, names = rows.listing, rows.lift, rows.names.names
    pairs = rows.order[((listing.rows.lengths == 2) & (lift >= query.min_lift))[rows.order]]
    ends = listing.rows.take(pairs).items.reshape(-1, 2)
    chosen, most = np.arange(len(pairs)), 2 * len(pairs) if query.wants_all else query.limit
    if query.item:
        centres = rows.names.numbers_of(
            code for text in query.item for code in lookup.codes_to_list(text)
        )
        is_spoke = np.isin(ends, centres).any(axis=1)
        spokes = chosen[is_spoke][: (most + 1) // 2]
        rim = chosen[np.isin(ends, ends[spokes]).all(axis=1) & ~is_spoke]
        chosen = np.concatenate([spokes, rim])
    pairs, ends = pairs[chosen[:most]], ends[chosen[:most]]

    def row(number: int) -> Link:
        return Link(
            items=[listing.names[end] for end in ends[number]],
            names=[names[end] for end in ends[number]],
            count=listing.counts[pairs[number]],
            lift=lift[pairs[number]],
        )

    head = lookup.head(query.item)
    # Single items lead a listing, in the order of their codes.
    return Listed.of(head, Link, len(pairs), row, lookup.report.manifest), [
        Item(item=listing.names[n], name=names[n], count=listing.counts[n]) for n in np.unique(ends)
    ]


def changes(lookup: Lookup, query: asks.ChangeQuery) -> Listed:
    recent = [one for one in lookup.published.recent_changes if one.snapshot_id > query.after]
    wanted = [set(lookup.codes_to_list(text) or [lookup.spelled(text)]) for text in query.item]
    rows = [
        encoded
        for one in recent
        for encoded in one.rows
        if query.kind in (None, (row := ChangeRow.model_validate_json(encoded)).kind)
        and query.change in (None, row.change)
        and len(row.items) >= query.min_size
        and (query.min_score is None or (row.score or 0) >= query.min_score)
        and not any(codes.isdisjoint(row.items) for codes in wanted)
    ]
    manifest = lookup.report.manifest
    head = lookup.head(query.item)
    head["left_out"] = sum(one.left_out for one in recent)
    head["reset_at"] = next((one.snapshot_id for one in recent if one.reset), None)
    return Listed(
        head, range(len(rows)), lambda picks: [rows[n] for n in picks], _CHANGE_COLUMNS, manifest
    )


def _selection(lookup: Lookup, query: asks.Selecting) -> Selection:
    codes = list(map(lookup.codes_to_list, dict.fromkeys(query.item)))
    return Selection(codes=codes, **query.model_dump(include=set(Selection._fields)))
