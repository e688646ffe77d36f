"""Kernels of the closed-set miner. Items are ranks here, the commonest first."""

import numpy as np

from itemstream.mining.jit import kernel, popcount
from itemstream.mining.rows import Ints, Longs

# The fields of a found set. It is the set at PARENT with the ranks up to ADDED_END added.
PARENT, ADDED_END, SIZE, COUNT, BEST_SUPERSET = range(5)
FIELDS = 5
# The fields of the tally of what is kept.
THRESHOLD, SETS_LEFT, ITEMS_LEFT, SETS_KEPT = range(4)
# The fields of a frame of the search. Its open items are NEXT up to STOP; those before are barred.
_FOUND, _START, _NEXT, _STOP = range(4)


@kernel
def reduce_rows(offsets: Longs, items: Ints, rank_of: Ints, min_size: int) -> tuple[Longs, Ints]:
    """Turn items into ranks, dropping those with none, and the rows left under `min_size`."""
    kept_offsets, ranks = np.zeros(len(offsets), np.int64), np.empty(len(items) + 1, np.int32)
    rows = 0
    for row in range(len(offsets) - 1):
        end = kept_offsets[rows]
        for place in range(offsets[row], offsets[row + 1]):
            ranks[end] = rank_of[min(items[place], len(rank_of) - 1)]
            end += ranks[end] >= 0
        if end - kept_offsets[rows] >= min_size:
            rows += 1
            kept_offsets[rows] = end
    return kept_offsets[: rows + 1].copy(), ranks[: kept_offsets[rows]].copy()


@kernel
def list_holders(offsets: Longs, items: Ints, ranks: int) -> tuple[Longs, Longs]:
    """Give, rank by rank, the rows that hold it: where each list starts, and the lists."""
    starts = np.zeros(ranks + 2, np.int64)
    for rank in items:
        starts[rank + 2] += 1
    for rank in range(ranks):
        starts[rank + 2] += starts[rank + 1]
    holders = np.empty(len(items), np.int64)
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            holders[starts[items[place] + 1]] = row
            starts[items[place] + 1] += 1
    return starts[:-1], holders


@kernel
def count_companions(
    offsets: Longs, items: Ints, holders: Longs, zeros: Longs
) -> tuple[Ints, Longs]:
    """Give the ranks in these rows, with their counts there. `zeros` is left as it was."""
    companions, found = np.empty(len(zeros) + 1, np.int32), 0
    for row in holders:
        for place in range(offsets[row], offsets[row + 1]):
            companions[found] = items[place]
            found += zeros[items[place]] == 0
            zeros[items[place]] += 1
    counts = np.empty(found, np.int64)
    for place in range(found):
        counts[place], zeros[companions[place]] = zeros[companions[place]], 0
    return companions[:found], counts


@kernel
def project(offsets: Longs, items: Ints, holders: Longs, live: Ints, zeros: Longs) -> Longs:
    """Give a bitmap over the `holders` for each live rank. `zeros` is left as it was."""
    bitmaps = np.zeros((len(live) + 1, (len(holders) + 63) >> 6), np.int64)
    for place in range(len(live)):
        zeros[live[place]] = place + 1
    for bit in range(len(holders)):
        for place in range(offsets[holders[bit]], offsets[holders[bit] + 1]):
            bitmaps[zeros[items[place]], bit >> 6] |= 1 << (bit & 63)
    for rank in live:
        zeros[rank] = 0
    return bitmaps[1:]


@kernel
def admit(tally: Longs, heap: Longs, count: int, size: int) -> None:
    """Charge a set to the budget, then raise the threshold until what is kept fits again."""
    place = tally[SETS_KEPT]
    while place and heap[(place - 1) >> 1, 0] > count:
        heap[place, 0], heap[place, 1] = heap[(place - 1) >> 1, 0], heap[(place - 1) >> 1, 1]
        place = (place - 1) >> 1
    heap[place, 0], heap[place, 1] = count, size
    tally[SETS_KEPT] += 1
    tally[SETS_LEFT] -= 1
    tally[ITEMS_LEFT] -= size
    while tally[SETS_LEFT] < 0 or tally[ITEMS_LEFT] < 0:
        tally[THRESHOLD] = heap[0, 0] + 1
        while tally[SETS_KEPT] and heap[0, 0] < tally[THRESHOLD]:
            tally[SETS_LEFT] += 1
            tally[ITEMS_LEFT] += heap[0, 1]
            tally[SETS_KEPT] -= 1
            _drop_lowest(heap, tally[SETS_KEPT])


@kernel
def _drop_lowest(heap: Longs, last: int) -> None:
    place, child = 0, 1
    while child < last:
        child += child + 1 < last and heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        place, child = child, 2 * child + 1
    heap[place, 0], heap[place, 1] = heap[last, 0], heap[last, 1]


@kernel
def admit_all(tally: Longs, heap: Longs, counts: Longs, sizes: Longs) -> None:
    for each in range(len(counts)):
        if counts[each] >= tally[THRESHOLD]:
            admit(tally, heap, counts[each], sizes[each])


@kernel
def descend(
    bitmaps: Longs,
    counts: Longs,
    barred: int,
    root_size: int,
    min_size: int,
    tally: Longs,
    heap: Longs,
) -> tuple[Longs, Longs]:
    """Find the closed supersets of a closed root that add none of the first `barred` live items.

    Each is reached once: a step whose closure takes in an item that is barred, or was tried
    before, belongs to that item's branch. Gives the found sets, root first, and what they add.
    """
    live, words = bitmaps.shape
    found, added = np.zeros(FIELDS * 64, np.int64), np.empty(64, np.int64)
    found[SIZE] = root_size
    frames, holders = np.zeros((live + 1, 4), np.int64), np.full(2 * words, -1, np.int64)
    frames[0, _NEXT], frames[0, _STOP] = barred, live
    stack, stack_counts = np.arange(live), counts.copy()
    depth, sets, added_end = 0, 1, 0
    while depth >= 0:
        start, tried, stop = frames[depth, _START], frames[depth, _NEXT], frames[depth, _STOP]
        if tried == stop:
            depth -= 1
            continue
        frames[depth, _NEXT] += 1
        count = stack_counts[tried]
        if count < tally[THRESHOLD]:
            continue
        if len(stack) < stop + live:
            stack, stack_counts = _grown(stack, stop + live), _grown(stack_counts, stop + live)
        if len(holders) < (depth + 2) * words:
            holders = _grown(holders, (depth + 2) * words)
        if len(added) < added_end + live:
            added = _grown(added, added_end + live)
        if len(found) < (sets + 1) * FIELDS:
            found = _grown(found, (sets + 1) * FIELDS)
        own = (depth + 1) * words
        for word in range(words):
            holders[own + word] = holders[own - words + word] & bitmaps[stack[tried], word]
        if _takes_in_any(bitmaps, holders, own, stack, stack_counts, start, tried, count):
            continue
        top, first_open, best, end = stop, stop, 0, added_end
        for place in range(start, stop):
            if place == tried:
                first_open = top
            shared = _shared(bitmaps, stack[place], holders, own)
            if shared == count:
                added[end] = stack[place]
                end += 1
            elif shared >= tally[THRESHOLD]:
                stack[top], stack_counts[top] = stack[place], shared
                top += 1
                best = max(best, shared)
        parent, entry = frames[depth, _FOUND], sets * FIELDS
        size = found[parent * FIELDS + SIZE] + end - added_end
        found[entry + PARENT], found[entry + ADDED_END], found[entry + SIZE] = parent, end, size
        found[entry + COUNT], found[entry + BEST_SUPERSET] = count, best
        if size >= min_size:
            admit(tally, heap, count, size)
        depth += 1
        frames[depth, _FOUND], frames[depth, _START] = sets, stop
        frames[depth, _NEXT], frames[depth, _STOP] = first_open, top
        sets, added_end = sets + 1, end
    return found[: sets * FIELDS], added


@kernel
def _grown(array: Longs, needed: int) -> Longs:
    grown = np.empty(2 * needed, np.int64)
    for place in range(len(array)):
        grown[place] = array[place]
    return grown


@kernel
def _shared(bitmaps: Longs, item: int, holders: Longs, own: int) -> int:
    shared = 0
    for word in range(bitmaps.shape[1]):
        shared += popcount(holders[np.uint64(own + word)] & bitmaps[np.uint64(item), word])
    return shared


@kernel
def _takes_in_any(
    bitmaps: Longs,
    holders: Longs,
    own: int,
    stack: Longs,
    stack_counts: Longs,
    start: int,
    stop: int,
    count: int,
) -> bool:
    words = bitmaps.shape[1]
    for place in range(start, stop):
        if stack_counts[place] >= count:
            word = 0
            while word < words and not holders[own + word] & ~bitmaps[stack[place], word]:
                word += 1
            if word == words:
                return True
    return False


@kernel
def spell(found: Longs, added: Longs, kept: Longs, root: Ints, live: Ints) -> Ints:
    """Give the ranks of the `kept` sets, end to end."""
    total = 0
    for entry in kept:
        total += found[entry * FIELDS + SIZE]
    ranks, size = np.empty(total, np.int32), 0
    for entry in kept:
        for rank in root:
            ranks[size] = rank
            size += 1
        while entry:
            first = found[(entry - 1) * FIELDS + ADDED_END]
            for place in range(first, found[entry * FIELDS + ADDED_END]):
                ranks[size] = live[added[place]]
                size += 1
            entry = found[entry * FIELDS + PARENT]
    return ranks
