"""Shares a batch out among the log's partitions, in records that a broker takes."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.codec import encode, factorize
from itemstream.log.entry import LogEntry

MAX_RECORD_BYTES = 900_000
_EVERYWHERE = -1
# Most batches are cut to size by this guess, so that they need not be encoded twice.
_ITEMS_PER_RECORD = 230_000


def log_partition_of(scope: str, log_partitions: int) -> int:
    """This is part of the log's format: a scope's history is where it says."""
    return zlib.crc32(scope.encode()) % log_partitions


def home_partition(log_partitions: int) -> int:
    """Give the partition of the scope `all`. Without scopes, it holds the whole log."""
    return log_partition_of(DEFAULT_SCOPE, log_partitions)


def pack(
    entries: Sequence[LogEntry], log_partitions: int, arrival: int, *, scoped: bool
) -> list[tuple[int, bytes]]:
    """Give records in order, each after its partition. The events are numbered from `arrival`.

    Tombstones and watermarks go to every partition that may hold a scope. `scoped` says whether
    there is a scope path, which an entry of watermarks alone cannot tell.
    """
    if not scoped or log_partitions == 1:  # The records' timestamps then serve for arrivals.
        home = home_partition(log_partitions)
        return [(home, value) for entry in entries for _, value in in_pieces(entry)]
    parts: list[tuple[int, bytes]] = []
    for entry in entries:
        if entry.events is not None:
            arrivals = np.arange(arrival, arrival := arrival + len(entry))
            entry = replace(entry, events=replace(entry.events, arrivals=arrivals))
        parts += _shares(entry, log_partitions)
    return parts


def _shares(entry: LogEntry, log_partitions: int) -> Iterator[tuple[int, bytes]]:
    names, places = factorize([] if entry.events is None else entry.events.scopes or [])
    homes = [
        _EVERYWHERE if name is None else log_partition_of(name, log_partitions) for name in names
    ]
    targets = np.array(homes, np.int64)[places]
    for partition in range(log_partitions):
        rows = np.flatnonzero((targets == partition) | (targets == _EVERYWHERE))
        share = entry.take(rows, entry.watermarks)
        yield from ((partition, value) for _, value in in_pieces(share))


def in_pieces(entry: LogEntry) -> Iterator[tuple[LogEntry, bytes]]:
    """Cut an entry into ones that fit a record, and give each with its bytes."""
    if entry.events is None or not len(entry):
        if entry.watermarks:
            yield entry, encode(LogEntry(watermarks=entry.watermarks))
        return
    pieces = 1 + (len(entry.events.baskets.rows.items) + 4 * len(entry)) // _ITEMS_PER_RECORD
    if pieces == 1 or len(entry) == 1:
        value = encode(entry)
        # The limits on input leave room for any one event.
        if len(value) <= MAX_RECORD_BYTES or len(entry) == 1:
            yield entry, value
            return
        pieces = 1 + len(value) // MAX_RECORD_BYTES
    *earlier, last = np.array_split(np.arange(len(entry)), min(pieces, len(entry)))
    for rows in earlier:
        yield from in_pieces(entry.take(rows, ()))
    yield from in_pieces(entry.take(last, entry.watermarks))
