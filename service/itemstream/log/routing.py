"""Shares a batch out among the log's partitions, in records that a broker takes."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.codec import encode, factorize
from itemstream.log.entry import BatchHeader, LogEntry

MAX_RECORD_BYTES = 900_000
_EVERYWHERE = -1
# Most batches are cut to size by this guess, so that they need not be encoded twice.
_ITEMS_PER_RECORD = 230_000


def log_partition_of(scope: str, log_partitions: int) -> int:
    """This is part of the log's format: a scope's history is where it says."""
    return zlib.crc32(scope.encode()) % log_partitions


def header_partition(log_partitions: int) -> int:
    """Give the partition that orders the batches. Without scopes, it holds the whole log."""
    return log_partition_of(DEFAULT_SCOPE, log_partitions)


def batch_key(header_offset: int) -> bytes:
    return b"%d" % header_offset


def batch_of(key: bytes | None) -> int | None:
    return None if key is None else int(key)


class Packed(NamedTuple):
    """One transaction's records. A header goes first, and its offset makes the parts' key."""

    header: bytes | None
    parts: list[tuple[int, bytes]]  # Each after its partition, in order.


def pack(entries: Sequence[LogEntry], log_partitions: int, *, scoped: bool) -> Packed:
    """Tombstones and watermarks go to every partition that may hold a scope.

    `scoped` says whether there is a scope path, which an entry of watermarks alone cannot tell.
    """
    if not scoped or log_partitions == 1:
        home = header_partition(log_partitions)
        return Packed(None, [(home, value) for entry in entries for value in _values(entry)])
    parts: list[tuple[int, bytes]] = []
    count = 0
    for entry in entries:
        if entry.events is not None:
            ranks = np.arange(count, count := count + len(entry))
            entry = replace(entry, events=replace(entry.events, ranks=ranks))
        parts += _shares(entry, log_partitions)
    if not count:
        return Packed(None, parts)
    header = BatchHeader(
        dict(Counter(partition for partition, _ in parts)), max(entry.newest for entry in entries)
    )
    return Packed(encode(LogEntry(header=header)), parts)


def _shares(entry: LogEntry, log_partitions: int) -> Iterator[tuple[int, bytes]]:
    names, places = factorize([] if entry.events is None else entry.events.scopes or [])
    homes = [
        _EVERYWHERE if name is None else log_partition_of(name, log_partitions) for name in names
    ]
    targets = np.array(homes, np.int64)[places]
    for partition in range(log_partitions):
        rows = np.flatnonzero((targets == partition) | (targets == _EVERYWHERE))
        yield from ((partition, value) for value in _values(entry.take(rows, entry.watermarks)))


def _values(entry: LogEntry) -> Iterator[bytes]:
    if entry.events is None or not len(entry):
        if entry.watermarks:
            yield encode(LogEntry(watermarks=entry.watermarks))
        return
    pieces = 1 + (len(entry.events.baskets.rows.items) + 4 * len(entry)) // _ITEMS_PER_RECORD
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
    yield from _values(entry.take(last, entry.watermarks))
