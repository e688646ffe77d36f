"""Holds a snapshot's itemset rows to the baskets, as far as its manifest claims.

Nothing is mined. Every frequent set is one item away from a smaller one, so if each listed set's
frequent extensions are listed too, none is missing.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

from itemstream.output.records import ItemsetRow, Manifest
from itemstream.tools.verify.held import Held
from itemstream.tools.verify.tally import Items, Recount, Tally


def itemset_differences(
    manifest: Manifest, rows: Sequence[ItemsetRow], baskets: Held
) -> Iterator[str]:
    yield from _total_differences(manifest, rows, len(baskets))
    yield from _top_k_differences(manifest, rows)
    listed: dict[Items, ItemsetRow] = {}
    for row in rows:
        items = tuple(sorted(set(row.items)))
        if not items or list(items) != row.items or row.size != len(items):
            yield f"{row.items} is not a sorted set of {row.size} items"
        elif items in listed:
            yield f"{row.items} is listed twice"
        else:
            listed[items] = row
    tally = Tally(baskets, manifest.min_count, (name for items in listed for name in items))
    closed = None if manifest.complete else _ClosedRows(listed)
    missing: set[Items] = set()
    for recount in tally.recount(listed):
        if recount.items:
            yield from _row_differences(manifest, listed[recount.items], recount, len(baskets))
        for items, what in _missing(manifest, recount, listed, closed):
            if items not in missing:
                missing.add(items)
                yield what


def whole_to_size(manifest: Manifest) -> float:
    """Give the size up to which the manifest says that every frequent set is listed."""
    if manifest.complete:
        return manifest.max_size or math.inf
    return manifest.complete_to_size or 0


def _total_differences(manifest: Manifest, rows: Sequence[ItemsetRow], n: int) -> Iterator[str]:
    if manifest.transactions != n:
        yield f"the manifest has {manifest.transactions:,} transactions, and the log has {n:,}"
    size = whole_to_size(manifest)
    has_all_closed = manifest.maximal_min_count == manifest.min_count
    if manifest.abridged and not (manifest.top_k and manifest.complete_to_size and has_all_closed):
        yield "the manifest says that it is abridged, and its limits say otherwise"
    totals = {
        "frequent": sum(row.size <= size for row in rows),
        "closed": sum(row.is_closed is True for row in rows),
        "maximal": sum(row.is_maximal is True for row in rows),
    }
    for kind, total in totals.items():
        if (stated := getattr(manifest, kind)) != total:
            yield f"the manifest has {stated:,} {kind} sets, and the rows have {total:,}"


def _top_k_differences(manifest: Manifest, rows: Sequence[ItemsetRow]) -> Iterator[str]:
    """The other checks show that the closed rows are all the closed sets from `maximal_min_count`
    up. If N of them reach that, they give the threshold. If not, it must be the floor, unless the
    snapshot is cut above it."""
    top_k, floor, stated = manifest.top_k, manifest.min_count_floor or 1, manifest.min_count
    if top_k is None:
        return
    known = (row for row in rows if row.count >= manifest.maximal_min_count)
    counts = sorted(row.count for row in known if row.is_closed and row.size > 1)
    if stated < floor:
        yield f"the manifest has the min_count {stated:,}, below its floor of {floor:,}"
    elif len(counts) >= top_k and counts[-top_k] != stated:
        yield f"the manifest has the min_count {stated:,}, and top_k gives {counts[-top_k]:,}"
    elif len(counts) < top_k and floor < stated == manifest.maximal_min_count:
        yield (
            f"the manifest has the min_count {stated:,}, which only {len(counts):,} of the top "
            f"{top_k:,} closed sets reach"
        )


def _row_differences(
    manifest: Manifest, row: ItemsetRow, recount: Recount, n: int
) -> Iterator[str]:
    count, max_size = recount.times, manifest.max_size or math.inf
    if row.count != count:
        yield f"{row.items} has the count {row.count:,}, and the log gives {count:,}"
    elif count < manifest.min_count or row.size > max_size:
        yield f"{row.items} is listed, though outside the manifest's min_count or max_size"
    else:
        if not math.isclose(row.support, count / n):
            yield f"{row.items} has the support {row.support}, and the log gives {count / n}"
        supersets = recount.extensions.values() if row.size < max_size else ()
        threshold_rose = manifest.maximal_min_count > manifest.min_count
        for flag, truth, may_be_unknown in (
            ("is_closed", count not in supersets, count < manifest.maximal_min_count),
            ("is_maximal", not supersets, threshold_rose),
        ):
            stated = getattr(row, flag)
            if stated != truth and not (stated is None and may_be_unknown):
                yield f"{row.items} has {flag} {stated}, and the log gives {truth}"


def _missing(
    manifest: Manifest,
    recount: Recount,
    listed: dict[Items, ItemsetRow],
    closed: "_ClosedRows | None",
) -> Iterator[tuple[Items, str]]:
    items, extensions = recount.items, recount.extensions
    if len(items) < whole_to_size(manifest):
        for name, count in extensions.items():
            if (larger := _with(items, name)) not in listed:
                yield larger, f"{list(larger)} is missing, with a count of {count:,}"
    if closed is None or (items and not listed[items].is_closed):
        return
    # A partial snapshot still claims every closed set, from its maximal_min_count up.
    claimed = {name: n for name, n in extensions.items() if n >= manifest.maximal_min_count}
    if len(items) == manifest.max_size:
        # All sets of the largest size are closed, and they lead to one another by swaps.
        for name in claimed:
            for place in range(len(items)):
                if (other := _with(items[:place] + items[place + 1 :], name)) not in listed:
                    yield other, f"{list(other)} is missing"
        return
    for name, count in closed.lacking(items, claimed):
        larger = _with(items, name)
        yield larger, f"the closed set around {list(larger)} is missing, with a count of {count:,}"


def _with(items: Items, name: str) -> Items:
    return tuple(sorted((*items, name)))


class _ClosedRows:
    """For each count and item, a bit set of the rows flagged closed that have both."""

    def __init__(self, listed: dict[Items, ItemsetRow]) -> None:
        self._by_count: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        sizes: dict[int, int] = defaultdict(int)
        for items, row in listed.items():
            if row.is_closed:
                for name in items:
                    self._by_count[row.count][name] |= 1 << sizes[row.count]
                sizes[row.count] += 1

    def lacking(self, items: Items, extensions: dict[str, int]) -> Iterator[tuple[str, int]]:
        """Yield the extensions of a set that no closed row of the same count contains."""
        for name, count in extensions.items():
            rows_with = self._by_count[count]
            if not reduce(and_, map(rows_with.__getitem__, items), rows_with[name]):
                yield name, count
