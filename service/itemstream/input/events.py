"""What accepted records say, and where they came from, in columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs

DEFAULT_SCOPE = "all"
NO_VERSION = -1


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """One row for each accepted record, in order of arrival.

    A column is None where its setting is off. A retraction has an empty basket. A tombstone is a
    retraction whose scope is None, as it goes to every scope but the one that it `spares`.

    With `basket_ids`, each row is a line of that basket. It has one item or none, and `ids` name
    the lines. A retraction that names no line, by a blank id or for want of `ids`, cancels its
    basket.
    """

    baskets: Batch
    times: Longs  # Epoch milliseconds: the time path's value, or else the record's timestamp.
    scopes: list[str | None] | None = None
    ids: list[str] | None = None
    retracts: Flags | None = None  # Present whenever `ids` is, and where a basket is cancelled.
    versions: Longs | None = None  # A retraction may have NO_VERSION.
    basket_ids: list[str] | None = None  # That of a line's retraction means nothing.
    quantities: Longs | None = None  # Of lines, in millionths.
    spares: list[str] | None = None  # Blank for none. It may be absent where all are.
    customers: list[str] | None = None  # Blank for none. It may be absent where all are.
    labels: Mapping[str, str] | None = None  # Not by row: the newest name given to each item.

    # Intake adds the rest. See docs/formats.md.
    watermarks: Longs | None = None
    sources: Longs | None = None
    timestamps: Longs | None = None
    arrivals: Longs | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put one or more parts end to end. A column that some lack is blank or 0 in those."""
        if len(parts) == 1:
            return parts[0]
        sizes = list(map(len, parts))
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(*(_joined(column, sizes) for column in columns))

    def __len__(self) -> int:
        return len(self.baskets)

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        return type(self)(*(_taken(column, rows) for column in self._columns()))

    def _columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]


def _joined(parts: Sequence[Any], sizes: Sequence[int]) -> Any:
    some, pairs = (
        next((part for part in parts if part is not None), None),
        zip(parts, sizes, strict=True),
    )
    if isinstance(some, Mapping):
        return {item: label for part in parts if part for item, label in part.items()}
    if isinstance(some, Batch):
        return Batch.join(parts)
    if isinstance(some, list):
        return list(chain.from_iterable(part or [""] * size for part, size in pairs))
    if some is None:
        return None
    return np.concatenate(
        [np.zeros(size, some.dtype) if part is None else part for part, size in pairs]
    )


def _taken(column: Any, rows: NDArray[np.integer[Any]]) -> Any:
    if isinstance(column, list):
        return list(map(column.__getitem__, rows.tolist()))
    return column if column is None or isinstance(column, Mapping) else column.take(rows)
