"""Closed sets mined in bulk, for when the trie would not fit.

The search is prefix-preserving closure extension (LCM, by Uno, Kiyomi and Arimura), on bitmaps
over the holders of each set's rarest item.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from itemstream.mining.bulk import closed_kernels as kernels
from itemstream.mining.counting import list_holders, ranked, ranking
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.rows import ClosedSets, Family, Ints, Longs, Rows, offsets_of

_FEW_ROWS = 4096
_LONG_ROW = 1000  # Items.
_MOST_LONG_ROWS = 8  # So few have few intersections.
_MOST_STEPS = 100_000_000  # In a search among long rows. They take about a second.


def frequent_rows(
    parts: Iterable[Rows], item_counts: Longs, min_count: int, min_size: int
) -> tuple[Rows, Ints]:
    """Give the rows as ranks of the items that reach a count, and those items, commonest first."""
    items = np.flatnonzero(item_counts >= min_count).astype(np.int32)
    items = items[np.argsort(-item_counts[items], kind="stable")]
    rank_of = ranking(items)
    return Rows.join([ranked(rows, rank_of, min_size) for rows in parts]), items


def mine_closed(history: History, item_counts: Longs, min_count: int, limits: Limits) -> ClosedSets:
    """Find the closed sets at the lowest threshold, from `min_count` up, at which they fit."""
    rows, items = frequent_rows(history, item_counts, min_count, 1)
    sets = limits.max_itemsets
    if _has_long_rows(rows) and _is_dense(rows.lengths, len(items)):
        sets = min(sets, _MOST_STEPS // len(items))  # Each set takes a step for each item.
    return search_closed(rows, items, min_count, 1, sets, limits.max_items, history.heartbeat)


def search_closed(
    rows: Rows,
    items: Ints,
    min_count: int,
    min_size: int,
    most_sets: int,
    most_items: int,
    heartbeat: Callable[[], None] = lambda: None,
) -> ClosedSets:
    """Give the closed sets of `min_size` or more, at the lowest count at which they fit. The rows
    are of indexes into `items`."""
    counts = np.bincount(rows.items, minlength=len(items))
    # Among very long rows each set is dear, the more so at a low threshold, and nearly all that a
    # search finds may be thrown away as the threshold rises. So it is approached from above.
    tried, step, before = min_count, 1, 0
    if _has_long_rows(rows):
        tried = int(counts.max(initial=min_count))
    while True:
        room = np.zeros(kernels.CHARGED + 2 * len(rows) + 2, np.int64)
        room[: kernels.CHARGED] = tried, most_sets, most_items
        branches = list(_branches(rows, counts, min_size, room, heartbeat))
        threshold, kept = int(room[kernels.THRESHOLD]), most_sets - room[kernels.SETS_LEFT]
        if threshold > tried or tried == min_count:
            break
        step = max(step // 2, 1) if kept > 4 * before + 1 else min(2 * step, tried // 4 + 1)
        tried, before = max(tried - step, min_count), kept
    found = np.concatenate([np.empty(0, np.int64), *(found for found, _ in branches)])
    found = found.reshape(-1, kernels.FIELDS)
    members = items[np.concatenate([items[:0], *(members for _, members in branches)])]
    family = Family(Rows(offsets_of(found[:, kernels.SIZE]), members), found[:, kernels.COUNT])
    fits = family.counts >= threshold
    return ClosedSets(family.where(fits), found[fits, kernels.BEST_SUPERSET] < threshold, threshold)


def _branches(
    rows: Rows, counts: Longs, min_size: int, room: Longs, heartbeat: Callable[[], None]
) -> Iterator[tuple[Longs, Ints]]:
    frequent, ranks = np.flatnonzero(counts >= room[kernels.THRESHOLD]), len(counts)
    rank_of = np.full(ranks + 1, -1, np.int32)
    rank_of[frequent] = frequent
    rows = ranked(rows, rank_of, min_size)
    if _is_dense(rows.lengths, len(frequent)):
        roots = [(ranks, np.argsort(rows.lengths))]  # The long rows then share a few words.
    else:
        # Common items come first: their sets have the high counts that raise the threshold early.
        starts, holders = list_holders(rows.offsets, rows.items, ranks)
        roots = [(rank, holders[starts[rank] : starts[rank + 1]]) for rank in frequent.tolist()]
    zeros = np.zeros(ranks, np.int64)
    for rank, holders in roots:
        if len(holders) >= room[kernels.THRESHOLD]:
            heartbeat()
            yield kernels.branch(rows.offsets, rows.items, holders, rank, min_size, room, zeros)


def _has_long_rows(rows: Rows) -> bool:
    return int(np.count_nonzero(rows.lengths > _LONG_ROW)) > _MOST_LONG_ROWS


def _is_dense(lengths: Longs, items: int) -> bool:
    """A branch for each item reads all its rows. For a few long ones, one for all is cheaper."""
    squares = int(lengths @ lengths)
    long_rows = int(lengths.sum()) ** 2 // max(squares, 1)  # Short ones weigh next to nothing.
    return len(lengths) <= _FEW_ROWS and squares > items * items * (long_rows // 64 + 1)
