"""A hash table from keys above 0 to numbers, as one array. A missing key has the value 0."""

from typing import Any

import numpy as np

from itemstream.mining.jit import kernel
from itemstream.mining.structs import records

EMPTY_TABLE = records(key="i8", value="i8")


@kernel
def entry_of(table: Any, key: int) -> Any:
    """Give the key's entry, or the free one where it belongs."""
    slot = key * 0x2545F4914F6CDD1D >> 35
    while True:
        entry = table[np.uint64(slot & (len(table) - 1))]
        if entry.key == key or entry.key == 0:
            return entry
        slot += 1


@kernel
def with_room(table: Any, keys: int) -> Any:
    """Give the table, or a larger copy, with room for so many keys in all."""
    slots = max(len(table), 8)
    while 2 * slots < 3 * keys:
        slots *= 2
    if slots == len(table):
        return table
    larger = np.zeros(slots, table.dtype)
    for old in table:
        if old.key:
            entry = entry_of(larger, old.key)
            entry.key, entry.value = old.key, old.value
    return larger
