"""Decides when snapshots are due. It is told the time, and reads no clock."""

import math

_BURST_RECORDS = 10_000
_SAVED_SECONDS = 2


class Schedule:
    """Keeps the promise of --snapshot-seconds, unless publishing would starve mining."""

    def __init__(self, snapshot_seconds: float, batch_seconds: float) -> None:
        self._snapshot_seconds = snapshot_seconds
        self._batch_seconds = batch_seconds
        self._silence = max(1.0, 2.5 * batch_seconds)  # A flowing stream is never this quiet.
        self._last_duration = 0.0
        self._rested_at = -math.inf
        self._wanted_at = math.inf
        self._changed_at = -math.inf
        self._records = 0  # Since the last round that found the stream quiet.

    @property
    def due_at(self) -> float:
        """Give the time of the next round, which is infinite while there is nothing to publish."""
        if not self.is_waiting:
            return math.inf
        # Once the stream is quiet there is no mining to starve, and whoever sent a backlog is
        # waiting for its result.
        is_burst = self._records >= _BURST_RECORDS
        quiet_at = self._changed_at + max(self._silence, 0 if is_burst else self._patience)
        return min(max(self._wanted_at, self._rested_at), quiet_at)

    @property
    def is_waiting(self) -> bool:
        return self._wanted_at < math.inf

    def note_change(self, began: float, ended: float, records: int) -> None:
        """Note when some records were mined."""
        self._wanted_at = min(self._wanted_at, began + self._patience)
        self._changed_at = ended
        self._records += records

    def publish_now(self, now: float) -> None:
        self._wanted_at = min(self._wanted_at, now)

    def note_round(self, began: float, ended: float) -> None:
        self._last_duration = ended - began
        # Rounds get a quarter of the time. A little can be saved up, for the odd slow one.
        saved_from = max(self._rested_at, began - _SAVED_SECONDS)
        self._rested_at = saved_from + 4 * self._last_duration
        self._wanted_at = math.inf
        if began >= self._changed_at + self._silence:
            self._records = 0

    @property
    def _patience(self) -> float:
        """Give what is left of the promise after a record's way here and a snapshot's way out."""
        on_the_way = self._batch_seconds + 1.5 * self._last_duration + 0.2
        return max(0.9 * self._snapshot_seconds - on_the_way, 0.25 * self._snapshot_seconds)
