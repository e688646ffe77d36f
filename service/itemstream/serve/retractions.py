"""Notices cancellations and deletes that keep finding nothing to take out."""

import logging
from typing import NamedTuple

from itemstream.serve.lag import Lag
from itemstream.serve.progress import Progress

logger = logging.getLogger(__name__)

_ENOUGH = 20
_ON_THE_WAY_SECONDS = 3  # For a record that intake has committed to show as the miner's lag.


class _Totals(NamedTuple):
    read: int
    matched: int
    at: float


class RetractionWatch:
    """Compares a stretch of what intake read with what the miner matched, once that is mined."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._enough = _ENOUGH  # It grows, so that warnings get ever rarer.
        self._start = _Totals(0, 0, 0)
        self._end: _Totals | None = None

    def look(self, lag: Lag, now: float) -> None:
        progress, start, end = self._progress, self._start, self._end
        totals = _Totals(progress.retractions_read, progress.retractions_matched, now)
        if not (partitions := list(progress.miner.values())):
            return  # The miner has yet to start.
        if not any(partitions):  # Other instances do all the mining.
            self._start, self._end = totals, None
        elif end is None:
            self._end = totals if totals.read - start.read >= self._enough else None
        elif now - end.at > lag.seconds + _ON_THE_WAY_SECONDS:
            self._start, self._end = end, None
            read, matched = end.read - start.read, totals.matched - start.matched
            if 10 * matched < read:
                self._enough *= 10
                logger.warning(
                    "Of %d cancellations, deletes and tombstones, %d took anything out on this "
                    "instance. Check that --id-path gives them the id of their basket or line. "
                    "Nothing is wrong if those are from before the start or are no longer kept, or "
                    "if another instance mines their scopes.",
                    *(read, matched),
                )
