"""Shares a batch out among the log's partitions, in records that a broker takes."""

import zlib
from collections.abc import Iterator

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.codec import encode, factorize
from itemstream.log.entry import LogEntry

MAX_RECORD_BYTES = 900_000
_EVERYWHERE = -1
# Most batches are cut to size by this guess, so that they need not be encoded twice.
_ITEMS_PER_RECORD = 200_000


def log_partition_of(scope: str, log_partitions: int) -> int:
    """This is part of the log's format: a scope's history is where it says."""
    return zlib.crc32(scope.encode()) % log_partitions


def pack(entry: LogEntry, log_partitions: int, *, scoped: bool) -> Iterator[tuple[int, bytes]]:
    """Give (log partition, value) pairs, to be written in this order and in one transaction.

    Tombstones and marks go to every partition that may hold a scope. `scoped` says whether there
    is a scope path, which an entry of marks alone cannot tell.
    """
    if not scoped:
        partition = log_partition_of(DEFAULT_SCOPE, log_partitions)
        yield from ((partition, value) for value in _values(entry))
        return
    names, places = factorize([] if entry.events is None else entry.events.scopes or [])
    homes = [
        _EVERYWHERE if name is None else log_partition_of(name, log_partitions) for name in names
    ]
    targets = np.array(homes, np.int64)[places]
    for partition in range(log_partitions):
        rows = np.flatnonzero((targets == partition) | (targets == _EVERYWHERE))
        yield from ((partition, value) for value in _values(entry.take(rows, entry.marks)))


def _values(entry: LogEntry) -> Iterator[bytes]:
    if entry.events is None or not len(entry):
        if entry.marks:
            yield encode(LogEntry(marks=entry.marks))
        return
    pieces = 1 + (len(entry.events.baskets.rows.items) + 2 * len(entry)) // _ITEMS_PER_RECORD
    if pieces == 1 or len(entry) == 1:
        value = encode(entry)
        # The limits on input leave room for any one event.
        if len(value) <= MAX_RECORD_BYTES or len(entry) == 1:
            yield value
            return
        pieces = 1 + len(value) // MAX_RECORD_BYTES
    *earlier, last = np.array_split(np.arange(len(entry)), min(pieces, len(entry)))
    for rows in earlier:
        yield from _values(entry.take(rows, ()))
    yield from _values(entry.take(last, entry.marks))
