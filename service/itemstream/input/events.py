"""What accepted records say, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs

DEFAULT_SCOPE = "all"
Cell = TypeVar("Cell")


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """One row for each accepted record, in order of arrival.

    A column is None where its setting is off. A retraction has an empty basket. A tombstone is a
    retraction whose scope is None, as it goes to every scope.
    """

    baskets: Batch
    times: Longs  # Epoch milliseconds: the time path's value, or else the record's timestamp.
    scopes: list[str | None] | None = None
    ids: list[str] | None = None
    retracts: Flags | None = None  # Present whenever `ids` is.

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put one or more parts, which have the same columns, end to end."""
        if len(parts) == 1:
            return parts[0]
        retracts = [part.retracts for part in parts if part.retracts is not None]
        return cls(
            Batch.join([part.baskets for part in parts]),
            np.concatenate([part.times for part in parts]),
            _joined([part.scopes for part in parts]),
            _joined([part.ids for part in parts]),
            np.concatenate(retracts) if retracts else None,
        )

    def __len__(self) -> int:
        return len(self.baskets)

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        return type(self)(
            self.baskets.take(rows),
            self.times[rows],
            _taken(self.scopes, rows),
            _taken(self.ids, rows),
            None if self.retracts is None else self.retracts[rows],
        )


def _joined(columns: Sequence[list[Cell] | None]) -> list[Cell] | None:
    return None if columns[0] is None else list(chain.from_iterable(filter(None, columns)))


def _taken(column: list[Cell] | None, rows: NDArray[np.integer[Any]]) -> list[Cell] | None:
    return None if column is None else list(map(column.__getitem__, rows.tolist()))
