"""The bytes of a log entry: a short JSON head, then columns. docs/formats.md has the layout."""

import json
import struct
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from itemstream.errors import ItemstreamError
from itemstream.input.events import Events
from itemstream.log.entry import ARRIVAL_BITS, VERSION, Erasure, Expiry, LogEntry, Watermark
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Longs, Rows, offsets_of

_MAGIC = b"ISLG"
_PREFIX = struct.Struct("<4sBI")  # Magic, version, length of the head.
_END_OF_TEXT = "\udcff"  # It is written as the byte 0xFF, which no UTF-8 text holds.
_NUMBER_COLUMNS = (
    "times",
    "versions",
    "quantities",
    "watermarks",
    "sources",
    "timestamps",
    "arrivals",
)
_TEXT_COLUMNS = ("ids", "spares", "customers")
_COLUMNS = {"names", "labels", "lengths", "items", "scope_names", "scopes"}.union(
    ("retracts", "basket_names", "baskets"), _NUMBER_COLUMNS, _TEXT_COLUMNS
)
_DELETIONS: dict[str, type[Expiry | Erasure]] = {"expiry": Expiry, "erasure": Erasure}
# Events of version 1 arrive below this. Intake had applied --exclude and --fold-case to them.
FIRST_VERSION_END = 2**45
Label = TypeVar("Label")


class LogFormatError(ItemstreamError):
    """A record of the log cannot be read."""


def factorize(values: Sequence[Label]) -> tuple[list[Label], Longs]:
    """Give the distinct values in order of appearance, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def encode(entry: LogEntry) -> bytes:
    columns = {} if entry.events is None else _columns(entry.events)
    layout, parts = [], []
    for name, column in columns.items():
        base = int(column.min()) if len(column) else 0
        width = np.min_scalar_type(int(column.max(initial=base)) - base).itemsize
        layout.append((name, len(column), width, base))
        parts.append((column - base if base else column).astype(f"<u{width}").tobytes())
    fields: dict[str, Any] = {"watermarks": entry.watermarks, "columns": layout}
    if entry.deletion:
        fields[type(entry.deletion).__name__.lower()] = entry.deletion._asdict()
    head = json.dumps(fields).encode()
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, len(head)), head, *parts])


def decode(value: bytes | None, key: bytes | None = None, timestamp: int = 0) -> LogEntry:
    """Read a Kafka record of any version. Its key and timestamp tell when its events arrived."""
    if value is None or len(value) < _PREFIX.size or not value.startswith(_MAGIC):
        raise LogFormatError(
            "The log holds a record that itemstream did not write. Stop whatever else "
            "writes to that topic, then start afresh with `itemstream reset`."
        )
    _, version, head_size = _PREFIX.unpack_from(value)
    if not 1 <= version <= VERSION:
        raise LogFormatError(
            f"The log holds a record of format {version}, and this itemstream reads up to "
            f"{VERSION}. Upgrade it to the release that wrote the record."
        )
    try:
        return _entry(value, version, _PREFIX.size + head_size, key, timestamp)
    except (ValueError, LookupError, TypeError) as error:
        raise LogFormatError(
            f"A record of the log is damaged ({error}), so history cannot be replayed. "
            "Start afresh with `itemstream reset`."
        ) from error


def _columns(events: Events) -> dict[str, NDArray[Any]]:
    baskets = events.baskets.without_unused_names()
    columns: dict[str, NDArray[Any]] = {
        "names": _pack_texts(baskets.names),
        "lengths": baskets.rows.lengths,
        "items": baskets.rows.items,
    }
    for name in _NUMBER_COLUMNS:
        if (column := getattr(events, name)) is not None:
            columns[name] = column
    if events.scopes is not None:
        scope_names, places = factorize([None, *events.scopes])
        columns["scope_names"] = _pack_texts(name for name in scope_names if name is not None)
        columns["scopes"] = places[1:]
    if events.retracts is not None:
        columns["retracts"] = events.retracts.astype(np.uint8)
    for name in _TEXT_COLUMNS:
        if (texts := getattr(events, name)) and (name == "ids" or any(texts)):
            columns[name] = _pack_texts(texts)
    if events.basket_ids is not None:
        basket_names, columns["baskets"] = factorize(events.basket_ids)
        columns["basket_names"] = _pack_texts(basket_names)
    if events.labels:
        columns["labels"] = _pack_texts(events.labels.get(name, "") for name in baskets.names)
    return columns


def _entry(
    value: bytes, version: int, position: int, key: bytes | None, timestamp: int
) -> LogEntry:
    head = json.loads(value[_PREFIX.size : position])
    for name in _DELETIONS.keys() & head.keys():
        return LogEntry(deletion=_DELETIONS[name](**head[name]))
    columns = {}
    for name, length, width, base in head.get("columns", ()):
        column = np.frombuffer(value, f"<u{width}", length, position)
        columns[name] = np.add(column, base, dtype=np.int64, casting="unsafe")
        position += length * width
    if version < VERSION:
        _from_earlier_version(version, head, columns, key)
    # A column is never passed over, since it may change what the others mean.
    if unknown := columns.keys() - _COLUMNS:
        raise LogFormatError(
            f"The log holds a record with {min(unknown)!r}, which this itemstream does not know. "
            "Upgrade it to the release that wrote the record."
        )
    if columns and "arrivals" not in columns:
        columns["arrivals"] = (timestamp << ARRIVAL_BITS) + np.arange(len(columns["times"]))
    watermarks = tuple(Watermark(*one) for one in head["watermarks"])
    return LogEntry(_events(columns) if columns else None, watermarks)


def _from_earlier_version(
    version: int, head: dict[str, Any], columns: dict[str, Longs], key: bytes | None
) -> None:
    head.setdefault("watermarks", head.get("marks", ()))  # A batch's header has neither.
    if "reached" in columns:
        columns["watermarks"] = columns.pop("reached")
    if "ranks" in columns:  # The key numbers the batch.
        columns["arrivals"] = FIRST_VERSION_END + (int(key or 0) << 21) + columns.pop("ranks")
    elif version == 1 and columns:
        columns["arrivals"] = np.arange(len(columns["times"]))


def _events(columns: dict[str, Longs]) -> Events:
    found: dict[str, Any] = {name: columns[name] for name in _NUMBER_COLUMNS if name in columns}
    found |= {name: _unpack_texts(columns[name]) for name in _TEXT_COLUMNS if name in columns}
    rows = Rows(offsets_of(columns["lengths"]), columns["items"].astype(np.int32))
    baskets = Batch(_unpack_texts(columns["names"]), rows)
    if "retracts" in columns:
        found["retracts"] = columns["retracts"].astype(np.bool_)
    if "scopes" in columns:
        scope_names = [None, *_unpack_texts(columns["scope_names"])]
        found["scopes"] = list(map(scope_names.__getitem__, columns["scopes"].tolist()))
    if "baskets" in columns:
        basket_names = _unpack_texts(columns["basket_names"])
        found["basket_ids"] = list(map(basket_names.__getitem__, columns["baskets"].tolist()))
    if "labels" in columns:
        pairs = zip(baskets.names, _unpack_texts(columns["labels"]), strict=True)
        found["labels"] = {name: label for name, label in pairs if label}
    return Events(baskets, **found)


def _pack_texts(texts: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer(_END_OF_TEXT.join([*texts, ""]).encode(errors="surrogateescape"), np.uint8)


def _unpack_texts(column: Longs) -> list[str]:
    text = column.astype(np.uint8).tobytes().decode(errors="surrogateescape")
    return text.split(_END_OF_TEXT)[:-1]
