"""The baskets of one window of one scope, in a miner."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from itemstream.mining.history.recorded import Recorded
from itemstream.mining.history.segments import History
from itemstream.mining.listing import ABSENT, Listing
from itemstream.mining.miner import Miner
from itemstream.mining.rows import Longs, Rows
from itemstream.mining.spellings import IndexedNumbering
from itemstream.mining.summary import Summary
from itemstream.settings.mining import MiningSettings
from itemstream.store.baskets import Picks
from itemstream.views.selector import Selector

NO_NUMBERS: Longs = np.empty(0, np.int64)


def new_miner(
    settings: MiningSettings,
    directory: Path | None = None,
    heartbeat: Callable[[], None] | None = None,
    *,
    deferred: bool = False,
) -> Miner:
    return Miner(
        settings.min_support,
        settings.min_count,
        top_k=settings.top_k,
        lower_support=settings.lower_support,
        max_itemsets=settings.max_itemsets,
        max_size=settings.max_size,
        directory=directory,
        heartbeat=heartbeat,
        deferred=deferred,
    )


class Held:
    """It only records changes until `mine` is called, and then steps through them."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self.miner = self._new_miner()
        self.is_mined = False
        self.skipped = 0  # Transactions that the miner never had, which `at` counts all the same.
        self._earlier: Earlier | None = None

    @property
    def last_number(self) -> int:
        return self.skipped + self.miner.last_number

    def mine(self) -> Summary:
        self.is_mined = True
        return self.miner.catch_up()

    def change(self, entering: Picks, leaving: Longs = NO_NUMBERS) -> list[Summary]:
        """Add baskets, and take out those with these numbers. They trade places while both last."""
        miner, summaries = self.miner, []
        paired = min(len(entering), len(leaving))
        if len(entering):
            replaces = np.append(np.zeros(len(entering) - paired, np.int64), leaving[:paired])
            self._selector.number(entering, miner.last_number + 1)
            summaries.append(
                miner.apply(self._selector.batch(entering), replaces if paired else None)
            )
        if len(leaving) > paired:
            summaries.append(miner.retract(np.sort(leaving[paired:])))
        if not self.is_mined:
            return []
        return [one.shifted(self.skipped) for one in summaries] if self.skipped else summaries

    def as_earlier(self, listing: Listing | None = None) -> "Earlier":
        """Give it as the window before another. Its frequent sets may be known already."""
        self._earlier = self._earlier or Earlier(self._new_miner())
        self._earlier.follow(
            self.miner.recorded(),
            listing or (self.miner.snapshot().listing if self.is_mined else None),
        )
        return self._earlier

    def close(self, listing: Listing) -> None:
        """Keep only what the next period needs of one whose final snapshot has these sets."""
        self.miner.defer()
        self.is_mined = False
        self.as_earlier(listing)

    def purge(self) -> None:
        """Leave nothing on disk of the baskets that were taken out."""
        self.miner.purge()
        self._earlier = None

    def _new_miner(self) -> Miner:
        selector = self._selector
        return new_miner(
            selector.settings.mining, selector.directory, selector.heartbeat, deferred=True
        )


class Earlier:
    """A window to compare with. From one report to the next, only its changes are counted."""

    def __init__(self, follower: Miner) -> None:
        self._recorded = Recorded(History(), IndexedNumbering())
        self._counted = Listing.empty()  # What was last asked for, as the next report asks alike.
        self._listing: Listing | None = None
        self._follower, self._keeps_changing = follower, False

    @property
    def transactions(self) -> int:
        return self._recorded.history.transactions

    @property
    def listing(self) -> Listing:
        """Its own frequent sets."""
        if self._listing is None:
            self._follower.follow(self._recorded)
            self._listing = self._follower.snapshot().listing
            if not self._keeps_changing:
                self._follower.defer()
        return self._listing

    def count_sets(self, names: Sequence[str], sets: Rows) -> Longs:
        counted, unflagged = self._counted, np.zeros(len(sets), np.int8)
        # A listing sorts its rows, so each carries its place here where a count would be.
        asked = Listing.build(names, sets, np.arange(len(sets)), unflagged, unflagged)
        places = counted.find(asked)
        counts, new = np.append(counted.counts, 0)[places], np.flatnonzero(places == ABSENT)
        if len(new):
            rows, recorded = asked.rows.take(new), self._recorded
            if 8 * len(new) < len(sets):  # For so few, the index beats a pass over everything.
                recorded = recorded.holding(asked.names, rows)
            counts[new] = recorded.count_sets(asked.names, rows)
        self._counted = replace(asked, counts=counts)
        return counts[np.argsort(asked.counts)]

    def follow(self, new: Recorded, listing: Listing | None) -> None:
        old, counted, self._recorded = self._recorded, self._counted, new
        if new.history is not old.history:
            moved = new.difference(old), old.difference(new)
            self._keeps_changing = (
                sum(one.history.transactions for one in moved) < self.transactions
            )
            self._listing, self._counted = None, Listing.empty()
            if self._keeps_changing:
                sets = counted.names, counted.rows
                came, went = (one.count_sets(*sets) for one in moved)
                self._counted = replace(counted, counts=counted.counts + came - went)
            else:
                self._follower.defer()
        self._listing = self._listing or listing
