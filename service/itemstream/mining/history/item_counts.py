"""Every item of a snapshot with its count, frequent or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from itemstream.mining.items import Numbering
from itemstream.mining.rows import Longs


class ItemCounts(NamedTuple):
    """Any thread may read it. Later snapshots share the numbering, which only grows."""

    numbering: Numbering
    counts: Longs  # By number. The numbering's later items are not in the snapshot.

    @property
    def codes(self) -> Sequence[str]:
        """The items by number. An index of them stays good while it is the same list."""
        return self.numbering.names

    def present(self) -> Longs:
        """Give the numbers of the items that are in any transaction."""
        return np.flatnonzero(self.counts)

    def count_of(self, code: str) -> int:
        number = self.numbering.find(code)
        return (
            int(self.counts[number]) if number is not None and 0 <= number < len(self.counts) else 0
        )
