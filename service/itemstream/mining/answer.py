"""The closed sets at one moment, and the frequent list, which is expanded from them when read."""

from collections import Counter
from itertools import accumulate, takewhile
from math import comb
from typing import NamedTuple

import numpy as np

from itemstream.mining.counting import list_holders, ranked, ranking
from itemstream.mining.jit import kernel
from itemstream.mining.limits import Limits
from itemstream.mining.rows import ClosedSets, Family, Flags, Longs, Rows
from itemstream.mining.setcheck.f_list import Flips
from itemstream.mining.structs import grown

# The fields of a found set: where its items end, and the first of its holders.
_END, _SIZE, _HOLDERS, _FIRST = range(4)


class Answer(NamedTuple):
    """`frequent` has all frequent sets of up to `to_size` items, shortest first."""

    min_count: int
    closed: ClosedSets
    frequent: Family
    to_size: int
    closures: Longs | None  # Each one's place among the closed sets, if those are all known.


class Maximal(NamedTuple):
    """The maximal sets, as those of an earlier moment and the flips since. Each update's Summary
    holds one, so that it need not copy the lattice."""

    earlier: Rows
    flips: tuple[Flips, ...]
    limits: Limits

    def count_frequent(self) -> int:
        sets = self.earlier
        if self.flips:
            moved = (one.sets.where(one.was_maximal != one.is_maximal).sets for one in self.flips)
            sets = Rows.join([sets, *moved])
            # A set is maximal now if it stands here an odd number of times.
            keys = [frozenset(one.tolist()) for one in np.split(sets.items, sets.offsets[1:-1])]
            times, rows = Counter(keys), dict(zip(keys, range(len(sets)), strict=False))
            sets = sets.take(np.array([rows[key] for key in rows if times[key] % 2], np.int64))
        return len(_subsets(Rows(sets.offsets, 2 * sets.items), 1, sets, self.limits)[0])


def expand(closed: ClosedSets, limits: Limits, is_essential: Flags | bool = False) -> Answer:
    """A set's count is that of the commonest closed set that holds it, which is its closure.

    An item of a closed set is essential if all sets with that closure have it. Flagging those
    spares the search the closed set's other subsets.
    """
    family, order = closed.family, np.argsort(-closed.family.counts)
    rows = Rows(family.sets.offsets, 2 * family.sets.items + is_essential).take(order)
    sets, _, first, size = _subsets(rows, 1, family.sets, limits)
    closures = order[first]
    return Answer(closed.min_count, closed, Family(sets, family.counts[closures]), size, closures)


def list_from_history(closed: ClosedSets, rows: Rows, min_count: int, limits: Limits) -> Answer:
    """Closed sets that stop at a higher count than `min_count` cannot give the frequent ones."""
    rows = Rows(rows.offsets, 2 * rows.items)
    sets, counts, _, size = _subsets(rows, min_count, closed.family.sets, limits)
    return Answer(min_count, closed, Family(sets, counts), size, None)


def _subsets(rows: Rows, least: int, known: Rows, limits: Limits) -> tuple[Rows, Longs, Longs, int]:
    """Give the sets that lie in `least` rows, up to the largest size that fits whole, with how many
    rows hold each, and the first. Items are doubled in `rows`, plus 1 if they are essential. The
    `known` sets are frequent, so their subsets must fit too."""
    is_common = np.bincount(rows.items >> 1) >= least
    items = np.flatnonzero(is_common).astype(np.int32)
    rows = ranked(rows, ranking(np.flatnonzero(is_common.repeat(2)).astype(np.int32)))
    most, longest = limits.max_rows(len(items)), int(known.lengths.max(initial=0))
    within_longest = accumulate(comb(longest, size) for size in range(1, 64))
    size = min(sum(1 for _ in takewhile(most.__ge__, within_longest)), limits.max_size or 64)
    starts, holders = list_holders(rows.offsets, rows.items, 2 * len(items))
    offsets, rising = list_holders(starts, holders.astype(np.int32), len(rows))
    found, members, size = _find_subsets(offsets, rising, len(items), least, most, size)
    kept = np.argsort(found[:, _SIZE].astype(np.uint8), kind="stable")
    kept = kept[1 : np.count_nonzero(found[:, _SIZE] <= size)]
    sets = Rows(np.append(0, found[:, _END]), items[members]).take(kept)
    return sets, found[kept, _HOLDERS], found[kept, _FIRST], size


@kernel
def _find_subsets(
    offsets: Longs, items: Longs, ranks: int, least: int, most: int, max_size: int
) -> tuple[Longs, Longs, int]:
    """Search depth first, handing each set the rest of the rows that hold it. Items rise within a
    row. `max_size` falls whenever more than `most` sets are found, and is given last."""
    index = np.uint64
    found, members, sets = np.zeros(4, np.int64), np.empty(0, np.int64), 1
    # Each row's number, then the place where its rest begins.
    rests = np.empty(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        rests[row] = row << 32 | offsets[row]
    stack, top = np.empty(3 * (max_size * ranks + 1), np.int64), 3
    stack[0], stack[1], stack[2] = 0, 0, len(offsets) - 1
    holders, places = np.zeros(ranks, np.int64), np.empty(ranks, np.int64)
    met, by_size, total = np.empty(ranks + 1, np.int64), np.zeros(65, np.int64), 0
    while top:
        top -= 3
        parent, start, stop = stack[top], stack[top + 1], stack[top + 2]
        size, distinct, end = found[4 * parent + _SIZE] + 1, 0, stop
        if size > max_size:
            continue
        for each in range(stop - 1, start - 1, -1):
            row = rests[index(each)] >> 32
            for place in range(index(rests[index(each)] & 0xFFFFFFFF), index(offsets[row + 1])):
                item = met[index(distinct)] = items[place] >> 1
                distinct += holders[index(item)] == 0
                holders[index(item)], places[index(item)] = holders[index(item)] + 1, row
                if items[place] & 1:
                    break
        filled = found[4 * sets - 4 + _END]
        if len(found) < 4 * (sets + distinct) or len(members) < filled + size * distinct:
            found = grown(found, 4 * (sets + distinct))
            members = grown(members, filled + size * distinct)
        own = found[4 * parent + _END] - size + 1
        for each in range(distinct):
            item = met[each]
            count, first = holders[item], places[item]
            holders[item], places[item] = 0, -1
            if count >= least:
                for place in range(size - 1):
                    members[filled + place] = members[own + place]
                filled += size
                members[filled - 1] = item
                found[4 * sets + _END], found[4 * sets + _SIZE] = filled, size
                found[4 * sets + _HOLDERS], found[4 * sets + _FIRST] = count, first
                stack[top], stack[top + 1], stack[top + 2] = sets, end, end + count
                places[item], end, top, sets = end, end + count, top + 3, sets + 1
                by_size[size], total = by_size[size] + 1, total + 1
        while total > most:
            total, max_size = total - by_size[max_size], max_size - 1
        if size >= max_size or end == stop:
            continue
        if len(rests) < end:
            rests = grown(rests, end)
        for each in range(start, stop):
            row = rests[index(each)] >> 32
            for place in range(index(rests[index(each)] & 0xFFFFFFFF), index(offsets[row + 1])):
                to = places[index(items[place] >> 1)]
                if to >= 0:
                    rests[index(to)] = row << 32 | np.int64(place) + 1
                    places[index(items[place] >> 1)] = to + 1
                if items[place] & 1:
                    break
    return found[: 4 * sets].reshape(sets, 4), members[: found[4 * sets - 4 + _END]], max_size
