"""Rows that belong together under a key: an id's records, or a basket's lines."""

from pathlib import Path

import numpy as np

from itemstream.mining.jit import kernel, prefetch
from itemstream.mining.rows import Flags, Longs, offsets_of
from itemstream.store.table import Table

NONE = -1
# A key's columns. It is 128 bits of an id's hash, and a scope. LAST is its newest member. The rest
# say what the group comes to: its time, the arrival that made it so, and its row in one or two
# other tables.
HIGH, LOW, KEY_SCOPE, LAST, KEY_TIME, SINCE, PLACE, SECOND_PLACE = range(8)
# The columns with which each member starts. PREVIOUS is the group's member before it.
KEY, PREVIOUS, ARRIVAL, TIME, CUSTOMER = range(5)
_CHUNK_KEYS = 1 << 18


class Groups:
    def __init__(self, width: int, directory: Path | None) -> None:
        self.keys, self.members = Table(SECOND_PLACE + 1, directory), Table(width, directory)
        self._slots = Table(1, directory)  # A hash table of key numbers, with linear probing.
        self._index(0)

    def find(self, hashes: Longs, scopes: Longs) -> Longs:
        """Give the number of each key, or NONE."""
        return self._probe(np.column_stack([hashes, scopes]), claims=False)

    def add(self, hashes: Longs, scopes: Longs, members: Longs) -> None:
        """Append members, whose KEY this fills in."""
        known, wanted = len(self.keys), np.column_stack([hashes, scopes])
        if 2 * (known + len(wanted)) > len(self._slots):
            self._index(len(wanted))
        numbers = members[:, KEY] = self._probe(wanted, claims=True)
        keys = np.full((numbers.max(initial=known - 1) + 1 - known, SECOND_PLACE + 1), NONE)
        keys[numbers[numbers >= known] - known, :LAST] = wanted[numbers >= known]
        self.keys.append(keys)
        _link(self.keys.rows, members, len(self.members))
        self.members.append(members)

    def members_of(self, keys: Longs) -> tuple[Longs, Longs]:
        """Give where each key's members start, and their rows end to end, the oldest first."""
        return _chains(self.keys.rows, self.members.rows, keys)

    def with_any(self, flagged: Flags) -> Flags:
        """Flag the keys of the flagged members."""
        found = np.zeros(len(self.keys), np.bool_)
        found[self.members.rows[:, KEY][flagged]] = True
        return found

    def keep(self, kept: Flags) -> None:
        """Drop the other members, and the keys that are left with none."""
        used = self.with_any(kept)
        self.keys, self.members = self.keys.filtered(used), self.members.filtered(kept)
        renumber(self.members.rows[:, KEY], used)
        self.keys.rows[:, LAST] = NONE
        _link(self.keys.rows, self.members.rows, 0)
        self._index(0)

    def _probe(self, wanted: Longs, *, claims: bool) -> Longs:
        return _probe(self._slots.rows.ravel(), self.keys.rows, wanted, len(self.keys), claims)

    def _index(self, more: int) -> None:
        self._slots, keys = self._slots.emptied(), self.keys.rows
        self._slots.fill(1 << (3 * (len(keys) + more) + 15).bit_length(), NONE)
        for start in range(0, len(keys), _CHUNK_KEYS):
            wanted = keys[start : start + _CHUNK_KEYS, :LAST].copy()
            _probe(self._slots.rows.ravel(), keys, wanted, start, True)


def renumber(numbers: Longs, kept: Flags) -> None:
    """Follow a table from which only the flagged rows were kept. The others' become NONE."""
    numbers[:] = np.append(np.where(kept, offsets_of(kept)[:-1], NONE), NONE)[numbers]


@kernel
def _probe(slots: Longs, keys: Longs, wanted: Longs, known: int, claims: bool) -> Longs:
    """Find keys among the first `known`. Those that are claimed get the next numbers."""
    mask = len(slots) - 1
    found = (wanted[:, HIGH] + wanted[:, KEY_SCOPE]) & mask
    claimed_by, claimed = np.empty(len(wanted), np.int64), 0
    for row in range(len(wanted)):
        prefetch(slots, found[min(row + 8, len(wanted) - 1)])
        slot = found[row]
        while slots[slot] != NONE:
            number = slots[slot]
            if number < known:
                if _are_equal(wanted, row, keys, number):
                    break
            elif _are_equal(wanted, row, wanted, claimed_by[number - known]):
                break
            slot = (slot + 1) & mask
        if claims and slots[slot] == NONE:
            slots[slot], claimed_by[claimed] = known + claimed, row
            claimed += 1
        found[row] = slots[slot]
    return found


@kernel
def _are_equal(keys: Longs, row: int, others: Longs, other: int) -> bool:
    own = keys[row, HIGH], keys[row, LOW], keys[row, KEY_SCOPE]
    return own == (others[other, HIGH], others[other, LOW], others[other, KEY_SCOPE])


@kernel
def _link(keys: Longs, members: Longs, first: int) -> None:
    for row in range(len(members)):
        key = members[row, KEY]
        members[row, PREVIOUS], keys[key, LAST] = keys[key, LAST], first + row


@kernel
def _chains(keys: Longs, members: Longs, wanted: Longs) -> tuple[Longs, Longs]:
    offsets = np.zeros(len(wanted) + 1, np.int64)
    for each, key in enumerate(wanted):
        offsets[each + 1], row = offsets[each], keys[key, LAST]
        while row != NONE:
            offsets[each + 1] += 1
            row = members[row, PREVIOUS]
    rows = np.empty(offsets[-1], np.int64)
    for each, key in enumerate(wanted):
        row = keys[key, LAST]
        for place in range(offsets[each + 1] - 1, offsets[each] - 1, -1):
            rows[place], row = row, members[row, PREVIOUS]
    return offsets, rows
