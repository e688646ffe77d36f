"""What some log entries did to a view."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Longs
from itemstream.mining.summary import Summary
from itemstream.views.arrivals import Arrivals
from itemstream.views.scope import Scope
from itemstream.views.window_state import WindowState
from itemstream.views.windows.base import Bounds, Window


class LateRecords(NamedTuple):
    """Records of one entry that came after their window had settled."""

    scope: str
    bounds: Bounds
    offset: int
    records: int


@dataclass(slots=True)
class Applied:
    """What some entries did to the scopes that are shown. A change may have no summaries."""

    changed: dict[str, list[Summary]] = field(default_factory=dict)
    closed: list[tuple[str, WindowState]] = field(default_factory=list)  # Oldest first.
    after_settling: list[LateRecords] = field(default_factory=list)
    added: int = 0  # Transactions, edits among them.
    repeats: int = 0  # With records that a newer one of their id had overtaken.
    retracted: int = 0  # Baskets, or with lines the lines, that a retraction found and took out.
    late: int = 0  # Set aside, with those in `ahead`.
    ahead: int = 0  # Dated too far in the future.
    over_limit: int = 0
    oversized: int = 0  # Versions of baskets that are left out for having too many lines.


def count_late(
    arrivals: Arrivals,
    rows: Longs,
    scopes: list[Scope],
    routes: Longs,
    window: Window,
    applied: Applied,
) -> None:
    """Count the late rows, each against its own window."""
    if not len(rows):
        return
    applied.late += len(rows)
    applied.ahead += int(arrivals.ahead.sum(where=routes >= 0))
    columns = routes, arrivals.offsets, arrivals.expiries, arrivals.settled, arrivals.is_recent
    kinds, counts = np.unique(np.column_stack(columns)[rows], axis=0, return_counts=True)
    for (route, offset, expiry, settled, is_recent), records in zip(
        kinds.tolist(), counts.tolist(), strict=True
    ):
        scope, key = scopes[route], window.key(expiry)
        if key == FOREVER or (is_recent and key > settled):
            scope.state(key).count_late(records, offset)
        elif is_recent and scope.is_shown and (bounds := window.bounds(key)):
            applied.after_settling.append(LateRecords(scope.name, bounds, offset, records))
