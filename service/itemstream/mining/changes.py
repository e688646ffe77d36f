"""What entered and left the frequent and maximal lists between two snapshots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from itemstream.mining.listing import ABSENT, YES, Listing
from itemstream.mining.rows import Flags, Longs, Rows

if TYPE_CHECKING:
    from itemstream.mining.summary import Summary

Direction = Literal["entered", "left"]
UNDATED = -1


class Flips:
    """Remembers the transaction at which each set last became, or stopped being, maximal.

    A set that is back where it started is forgotten. So however long the stream, this holds no
    more sets than were maximal at its start and are now.
    """

    def __init__(self) -> None:
        self._net: dict[frozenset[str], tuple[Direction, int | None]] = {}

    def __len__(self) -> int:
        return len(self._net)

    def note(self, summary: Summary) -> None:
        net = self._net
        if not summary.stepped:  # Any set may have flipped, and flipped back, unseen.
            net.update((items, (change, None)) for items, (change, _) in net.items())
        for flip in summary.maximal_changes:
            if flip.items in net and net[flip.items][0] != flip.change:
                del net[flip.items]
            else:
                net[flip.items] = flip.change, flip.at
        # A set that left and came back within the batch is in no net change, but has a new date.
        for items in net.keys() & summary.last_changed.keys():
            net[items] = net[items][0], summary.last_changed[items]

    def dates(self, itemsets: list[list[str]], direction: Direction) -> Longs:
        flips = (self._net.get(frozenset(items), (direction, None)) for items in itemsets)
        dates = (at if change == direction and at is not None else UNDATED for change, at in flips)
        return np.fromiter(dates, np.int64, len(itemsets))


@dataclass(frozen=True, slots=True, eq=False)
class Changes:
    """Changes in columns: the maximal list's, then the frequent list's; what entered first."""

    names: list[str]
    rows: Rows
    counts: Longs
    of_maximal: Flags
    entered: Flags
    at: Longs  # UNDATED for the frequent list, and where the transaction is not known.

    def __len__(self) -> int:
        return len(self.rows)


def find_changes(before: Listing, after: Listing, flips: Flips) -> Changes:
    """Give what turns one listing's sets, and its maximal ones, into the other's."""
    moved_to = after.find(before)
    old = np.flatnonzero(moved_to != ABSENT)
    new = moved_to[old]
    is_new = np.ones(len(after), np.bool_)
    is_new[new] = False
    rose, fell = after.maximal == YES, before.maximal == YES
    stayed = rose[new] & fell[old]
    rose[new[stayed]] = fell[old[stayed]] = False
    newest_counts = before.counts.copy()
    newest_counts[old] = after.counts[new]

    # One list of names serves both listings: the earlier one's come second.
    names = after.names + before.names
    earlier = Rows(before.rows.offsets, before.rows.items + np.int32(len(after.names)))
    rows, counts = [], []
    for flags, source, source_counts in (
        (rose, after.rows, after.counts),
        (fell, earlier, newest_counts),
        (is_new, after.rows, after.counts),
        (moved_to == ABSENT, earlier, newest_counts),
    ):
        rows.append(source.take(np.flatnonzero(flags)))
        counts.append(source_counts[flags])
    sizes = list(map(len, rows))
    at = np.full(sum(sizes), UNDATED, np.int64)
    if flips:
        at[: sizes[0]] = flips.dates(rows[0].named(names), "entered")
        at[sizes[0] : sizes[0] + sizes[1]] = flips.dates(rows[1].named(names), "left")
    return Changes(
        names,
        Rows.join(rows),
        np.concatenate(counts),
        of_maximal=np.repeat([True, True, False, False], sizes),
        entered=np.repeat([True, False, True, False], sizes),
        at=at,
    )
