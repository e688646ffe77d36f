"""What accepted records say, in columns."""

from dataclasses import dataclass

from itemstream.mining.batch import Batch
from itemstream.mining.rows import Flags, Longs

DEFAULT_SCOPE = "all"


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

    def __len__(self) -> int:
        return len(self.baskets)
