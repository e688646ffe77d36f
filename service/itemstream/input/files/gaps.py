"""Deals with columns that are filled only on a basket's first row, as Shopify exports them."""

import shlex
from collections.abc import Sequence

from itemstream.errors import UsageError

NONE = "none"  # As a --fill-down column: every blank cell means what it says.


class Gaps:
    """Fills down the `filled` columns, and notices `watched` ones that seem to need the same."""

    def __init__(
        self, header: Sequence[str], key_place: int, filled: Sequence[int], watched: Sequence[int]
    ) -> None:
        self._header = header
        self._key_place = key_place
        self._filled = filled
        # Those of them that, so far, no row but a basket's first has filled.
        self._watched = set(watched).difference(filled, [key_place])
        self._with_gaps: set[int] = set()
        self._above = [""] * len(header)

    @property
    def matter(self) -> bool:
        return bool(self._filled or self._watched)

    def fill(self, row: list[str]) -> None:
        """Take the next row, and fill its blank cells in place."""
        above, self._above = self._above, row
        key = row[self._key_place].strip()
        is_implied = not key and self._key_place in self._filled
        if not is_implied and key != above[self._key_place].strip():
            return
        for place in self._filled:
            row[place] = row[place].strip() or above[place]
        self._watched = {place for place in self._watched if not row[place].strip()}
        self._with_gaps.update(place for place in self._watched if above[place].strip())

    def refuse_unfilled(self, file_name: str) -> None:
        if columns := [self._header[place] for place in sorted(self._watched & self._with_gaps)]:
            flags = " ".join(f"--fill-down {shlex.quote(column)}" for column in columns)
            raise UsageError(
                f"{file_name} fills {' and '.join(map(repr, columns))} only on a basket's first "
                f"row. If that holds for the whole basket, add {flags}. If the blank cells below "
                f"it mean blank, add --fill-down {NONE}."
            )
