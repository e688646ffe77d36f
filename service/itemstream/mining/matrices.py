"""Keeps a table of marks from being mined as the items 0 and 1."""

from collections.abc import Iterable, Sized
from numbers import Real
from typing import Any

import numpy as np

from itemstream.errors import UsageError

_ADVICE = (
    "Miner.update takes a list of items for each transaction, such as [['tea', 'jam'], ['tea']]. "
    "For a data frame, one-hot or long, use itemstream.mine(frame)."
)


def refusing_matrices(transactions: Iterable[Any]) -> list[Any]:
    if hasattr(transactions, "columns") or hasattr(transactions, "toarray"):
        raise UsageError(f"This is a {type(transactions).__name__}. {_ADVICE}")
    rows = list(transactions)
    width = len(rows[0]) if len(rows) > 1 and isinstance(rows[0], Sized) else 0
    # Three zeros and ones must repeat one, which a basket has no reason to do.
    is_wide = width >= (2 if isinstance(transactions, np.ndarray) else 3)
    if is_wide and all(_is_marks(row, width) for row in rows):
        raise UsageError(
            f"This is a matrix of 0 and 1, with a column for each item. {_ADVICE} If the items "
            "really are 0 and 1, pass them as text."
        )
    return rows


def _is_marks(row: Any, width: int) -> bool:
    is_even = isinstance(row, list | tuple | np.ndarray) and len(row) == width
    return is_even and all(isinstance(cell, Real | np.bool_) and cell in (0, 1) for cell in row)
