"""Kernels of the closed-set miner. Items are ranks here, the commonest first."""

import numpy as np

from itemstream.mining.counting import sort
from itemstream.mining.jit import kernel, popcount
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.structs import grown

# The fields of a found set. It is the set at PARENT with the ranks up to ADDED_END added.
PARENT, ADDED_END, SIZE, COUNT, BEST_SUPERSET = range(5)
FIELDS = 5
# The fields of the budget. Then come the sets and the items that it has charged at each count.
THRESHOLD, SETS_LEFT, ITEMS_LEFT, CHARGED = range(4)
# The fields of a frame of the search. Its items are START up to STOP, and those before OPEN are
# barred. The others are tried from the last, the commonest, whose sets raise the threshold early.
_FOUND, _START, _OPEN, _NEXT, _STOP = range(5)


@kernel
def branch(
    offsets: Longs, items: Ints, holders: Longs, rank: int, min_size: int, room: Longs, zeros: Longs
) -> tuple[Longs, Ints]:
    """Give the closed sets whose rarest item is `rank`: their fields, then their ranks.

    With all rows and a rank past the last, it gives them all.
    """
    companions, counts = _count_companions(offsets, items, holders, zeros)
    root, keys = np.empty(len(companions), np.int32), np.empty(len(companions), np.int64)
    size = live = barred = best = len(root[:0])  # For a literal 0, callees would compile twice.
    for place, companion in enumerate(companions):
        if counts[place] == len(holders):
            if companion > rank:
                return keys[:0], root[:0]
            root[size], size = companion, size + 1
        elif counts[place] >= room[THRESHOLD]:
            # Barred items first, then the open ones from the rarest here.
            keys[live] = (companion < rank) * counts[place] * len(companions) + place
            live, barred, best = live + 1, barred + (companion > rank), max(best, counts[place])
    sort(keys[:live])
    ranks, live_counts = np.empty(live, np.int32), np.empty(live, np.int64)
    for each in range(live):
        place = keys[each] % len(companions)
        ranks[each], live_counts[each] = companions[place], counts[place]
    if size >= min_size:
        _admit(room, len(holders), size)
    bitmaps = _project(offsets, items, holders, ranks, zeros)
    found, added = _descend(bitmaps, live_counts, barred, size, min_size, room)
    found[COUNT], found[BEST_SUPERSET] = len(holders), best
    return _spell(found, added, room[THRESHOLD], min_size, root[:size], ranks)


@kernel
def _count_companions(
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
def _project(offsets: Longs, items: Ints, holders: Longs, live: Ints, zeros: Longs) -> Longs:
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
def _admit(room: Longs, count: int, size: int) -> None:
    """Charge a set to the budget, then raise the threshold until what is kept fits again."""
    room[CHARGED + 2 * count] += 1
    room[CHARGED + 2 * count + 1] += size
    room[SETS_LEFT] -= 1
    room[ITEMS_LEFT] -= size
    while room[SETS_LEFT] < 0 or room[ITEMS_LEFT] < 0:
        room[SETS_LEFT] += room[CHARGED + 2 * room[THRESHOLD]]
        room[ITEMS_LEFT] += room[CHARGED + 2 * room[THRESHOLD] + 1]
        room[THRESHOLD] += 1


@kernel
def _descend(
    bitmaps: Longs, counts: Longs, barred: int, root_size: int, min_size: int, room: Longs
) -> tuple[Longs, Longs]:
    """Find the closed supersets of a closed root that add none of the first `barred` live items.

    Each is reached once: a step whose closure takes in an item that is barred, or comes
    earlier, belongs to that item's branch. Gives the found sets, root first, and what they add.
    """
    live, words = bitmaps.shape
    found, added = np.zeros(FIELDS * 64, np.int64), np.empty(64, np.int64)
    found[SIZE] = root_size
    frames, holders = np.zeros((live + 1, 5), np.int64), np.full(2 * words, -1, np.int64)
    frames[0, _OPEN], frames[0, _NEXT], frames[0, _STOP] = barred, live - 1, live
    stack, stack_counts = np.arange(live), counts.copy()
    depth, sets, added_end = 0, 1, 0
    while depth >= 0:
        start, tried, stop = frames[depth, _START], frames[depth, _NEXT], frames[depth, _STOP]
        if tried < frames[depth, _OPEN]:
            depth -= 1
            continue
        frames[depth, _NEXT] -= 1
        count = stack_counts[tried]
        if count < room[THRESHOLD]:
            continue
        if len(stack) < stop + live:
            stack, stack_counts = grown(stack, stop + live), grown(stack_counts, stop + live)
        if len(holders) < (depth + 2) * words:
            holders = grown(holders, (depth + 2) * words)
        if len(added) < added_end + live:
            added = grown(added, added_end + live)
        if len(found) < (sets + 1) * FIELDS:
            found = grown(found, (sets + 1) * FIELDS)
        own = (depth + 1) * words
        for word in range(words):
            holders[own + word] = holders[own - words + word] & bitmaps[stack[tried], word]
        first, last = own, own + words  # Only the words between these hold any row.
        while not holders[first]:
            first += 1
        while not holders[last - 1]:
            last -= 1
        span = own, first - own, last - own
        if _takes_in_any(bitmaps, holders, span, stack, stack_counts, start, tried, count):
            continue
        top, first_open, best, end = stop, stop, 0, added_end
        for place in range(start, stop):
            if place == tried:
                first_open = top
            shared = _shared(bitmaps, stack[place], holders, span)
            if shared == count:
                added[end] = stack[place]
                end += 1
            elif shared >= room[THRESHOLD]:
                stack[top], stack_counts[top] = stack[place], shared
                top += 1
                best = max(best, shared)
        parent, entry = frames[depth, _FOUND], sets * FIELDS
        size = found[parent * FIELDS + SIZE] + end - added_end
        found[entry + PARENT], found[entry + ADDED_END], found[entry + SIZE] = parent, end, size
        found[entry + COUNT], found[entry + BEST_SUPERSET] = count, best
        if size >= min_size:
            _admit(room, count, size)
        depth += 1
        frames[depth, _FOUND], frames[depth, _START] = sets, stop
        frames[depth, _OPEN], frames[depth, _NEXT], frames[depth, _STOP] = first_open, top - 1, top
        sets, added_end = sets + 1, end
    return found[: sets * FIELDS], added


@kernel
def _shared(bitmaps: Longs, item: int, holders: Longs, span: tuple[int, int, int]) -> int:
    index, (own, first, last), shared = np.uint64, span, 0
    for word in range(first, last):
        shared += popcount(holders[index(own + word)] & bitmaps[index(item), index(word)])
    return shared


@kernel
def _takes_in_any(
    bitmaps: Longs,
    holders: Longs,
    span: tuple[int, int, int],
    stack: Longs,
    stack_counts: Longs,
    start: int,
    stop: int,
    count: int,
) -> bool:
    own, first, last = span
    for place in range(stop - 1, start - 1, -1):  # An item with the same holders lies nearest.
        if stack_counts[place] >= count:
            word = first
            while word < last and not holders[own + word] & ~bitmaps[stack[place], word]:
                word += 1
            if word == last:
                return True
    return False


@kernel
def _spell(
    found: Longs, added: Longs, min_count: int, min_size: int, root: Ints, live: Ints
) -> tuple[Longs, Ints]:
    """Give the fields of the sets that are common and long enough, and their ranks end to end."""
    kept, sets, total = np.empty(len(found) // FIELDS, np.int64), 0, 0
    for entry in range(len(kept)):
        if found[entry * FIELDS + COUNT] >= min_count and found[entry * FIELDS + SIZE] >= min_size:
            kept[sets], sets, total = entry, sets + 1, total + found[entry * FIELDS + SIZE]
    fields, ranks, size = np.empty(sets * FIELDS, np.int64), np.empty(total, np.int32), 0
    for each in range(sets):
        entry = kept[each]
        for field in range(FIELDS):
            fields[each * FIELDS + field] = found[entry * FIELDS + field]
        for rank in root:
            ranks[size], size = rank, size + 1
        while entry:
            first = found[(entry - 1) * FIELDS + ADDED_END]
            for place in range(first, found[entry * FIELDS + ADDED_END]):
                ranks[size], size = live[added[place]], size + 1
            entry = found[entry * FIELDS + PARENT]
    return fields, ranks
