"""The count of every pair of tracked items: the largest part of the negative border.

A pair is counted here until it reaches the trie's `pair_level`. Then it is listed with the longer
border sets. So a cell needs only 16 bits, and nothing searches the cells. A pair's key is its
place in a triangle, to which each new rank adds a row. Keys past its end are hashed.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.jit import kernel, prefetch, wide
from itemstream.mining.prefut.blocks import Signs
from itemstream.mining.prefut.hashing import entry_of, with_room
from itemstream.mining.prefut.trie import Trie, add_set
from itemstream.mining.rows import Longs
from itemstream.mining.structs import grown

Cells = NDArray[np.uint16]
MOST_LEVEL = 0x7FFF
LISTED = 0xFFFF  # In a cell. The hash table has -1.
_IN_FLIGHT = 2048  # Cells that are fetched ahead. Waiting for each in turn is six times slower.


@kernel
def pair_key(high: int, low: int) -> int:
    return (high * (high - 1) >> 1) + low


@kernel
def count_pairs(trie: Trie, signs: Signs, from_rank: int) -> None:
    """Count the ranked rows' pairs that have a rank of `from_rank` or above."""
    if trie.max_size == 1:
        return
    index, ends, ranks, triangle = np.uint64, trie.row_ends, trie.row_ranks, trie.triangle
    keys, size = np.empty(_IN_FLIGHT + trie.rank_end, np.int64), 0
    for row in range(len(signs)):
        start, stop = ends[row], ends[row + 1]
        for first in range(start, stop):
            own = wide(ranks[index(first)])
            if own < from_rank:
                continue
            # With all ranks wanted, each meets those after it. Else it meets all lower ones.
            for second in range(index(start if from_rank else first + 1), index(stop)):
                other = wide(ranks[second])
                keys[index(size)] = key = pair_key(max(own, other), min(own, other))
                prefetch(triangle, key)
                size += int((from_rank == 0) | (other < own))
            if size >= _IN_FLIGHT:
                _add(trie, keys[:size], wide(signs[row]))
                size = 0
                if trie.is_full:
                    return
        if row + 1 == len(signs) or signs[row + 1] != signs[row]:
            _add(trie, keys[:size], wide(signs[row]))
            size = 0


@kernel
def _add(trie: Trie, keys: Longs, sign: int) -> None:
    if len(trie.due_pairs) < trie.due_count + len(keys):
        trie.due_pairs = grown(trie.due_pairs, trie.due_count + len(keys))
    index, triangle, level = np.uint64, trie.triangle, trie.pair_level
    due, due_count, rare = trie.due_pairs, trie.due_count, 0
    for key in keys:
        if key < len(triangle):
            old = wide(triangle[index(key)])
            triangle[index(key)] = count = old + sign * (old != LISTED)
            if count == level:
                due[due_count], due_count = key, due_count + 1
            if old + sign != LISTED:
                continue
            triangle[index(key)] = level  # The cell is full, so the table takes the rest.
        keys[rare], rare = key, rare + 1
    for key in keys[:rare]:
        entry = _hashed(trie, key)
        if key < len(triangle):
            entry.value += LISTED - level
        elif entry.value >= 0:
            entry.value += sign
            if entry.value == level:
                due[due_count], due_count = key, due_count + 1
    trie.due_count = due_count
    trie.is_full |= trie.hashed_pairs > trie.most_border or due_count > 2 * trie.most_nodes


@kernel
def _hashed(trie: Trie, key: int) -> Any:
    trie.more_pairs = with_room(trie.more_pairs, trie.hashed_pairs + 1)
    entry = entry_of(trie.more_pairs, key)
    trie.hashed_pairs += entry.key == 0
    entry.key = key
    return entry


@kernel
def list_due_pairs(trie: Trie) -> None:
    """Move the pairs that reached the level to the trie's border."""
    triangle = trie.triangle
    for key in trie.due_pairs[: trie.due_count]:
        entry = entry_of(trie.more_pairs, key)
        count = entry.value
        if key < len(triangle):
            count = -1 if triangle[key] == LISTED else count + triangle[key]
            triangle[key], entry.value = LISTED, 0
        else:
            entry.value = -1
        if count >= 0:
            high = int(sqrt(2 * key) + 0.5)
            high -= pair_key(high, wide(0)) > key
            low = key - pair_key(high, wide(0))
            add_set(trie, wide(trie.ranks[high].node), low, count, False)
            trie.peak = max(trie.peak, count)
    trie.due_count = 0


@kernel
def set_pair_level(trie: Trie, level: int) -> None:
    """List the pairs that a lower level brings. Only this reads every cell."""
    if level < trie.pair_level:
        triangle, table = trie.triangle, trie.more_pairs
        cells = min(pair_key(trie.rank_end, wide(0)), len(triangle))
        for place in range(cells + len(table)):
            if place < cells:
                key, is_due = place, level <= triangle[np.uint64(place)] < LISTED
            else:
                key, is_due = table[place - cells].key, table[place - cells].value >= level
            if is_due:
                trie.due_pairs = grown(trie.due_pairs, trie.due_count + 1)
                trie.due_pairs[trie.due_count] = key
                trie.due_count += 1
        list_due_pairs(trie)
    trie.pair_level = level


@kernel
def move_to_triangle(trie: Trie, longer: Cells) -> None:
    """Take a longer triangle of zeros. It comes from NumPy, whose zeros cost nothing until used."""
    triangle = trie.triangle
    for key in range(min(pair_key(trie.rank_end, wide(0)), len(triangle))):
        longer[key] = triangle[key]
    trie.triangle = longer


@kernel
def set_pair_count(trie: Trie, key: int, count: int) -> None:
    if key < len(trie.triangle):
        trie.triangle[key] = count & LISTED
    else:
        _hashed(trie, key).value = count
