"""Decides which scopes to publish, and when. It is told the time, and reads no clock."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

ROUND_SECONDS = 1.0  # A round takes no further scope after this, so that mining goes on.
# Of an instance's time, for publishing.
_SHARE, _SHARE_WHEN_BEHIND = 0.6, 0.25
_DEAR_SECONDS = 0.2  # A scope counts as dear until it has been published once.
_BURST_RECORDS = 10_000
_SAVED_SECONDS = 2


class Schedule(Generic[Key]):
    """Keeps the promise of --snapshot-seconds for every scope that needs no more than its share.

    After its snapshot a scope rests in proportion to what that cost, so a dear one slows no other.
    """

    def __init__(self, snapshot_seconds: float, batch_seconds: float) -> None:
        self._snapshot_seconds = snapshot_seconds
        self._batch_seconds = batch_seconds
        self._silence = max(1.0, 2.5 * batch_seconds)  # A flowing stream is never this quiet.
        self._wanted_at: dict[Key, float] = {}
        self._rested_at: dict[Key, float] = {}
        self._costs: dict[Key, float] = {}
        self._pass_seconds = 0.0  # To publish all that waited at the last round.
        self._next_round_at = -math.inf
        self._changed_at = -math.inf
        self._records = 0  # Since the last round that found the stream quiet.

    @property
    def due_at(self) -> float:
        """Give the time of the next round, which is infinite while there is nothing to publish."""
        if not self._wanted_at:
            return math.inf
        first = min(max(at, self._rest_end(key)) for key, at in self._wanted_at.items())
        return min(max(first, self._next_round_at), self._quiet_at)

    def due(self, now: float) -> list[list[Key]]:
        """Give the scopes for a round of cheap ones and then one of dear ones, if there are any.

        Those that would soon be due come along, so that many share a transaction.
        """
        is_quiet, soon = now >= self._quiet_at, now + self._patience / 2
        keys = [
            key
            for key, at in self._wanted_at.items()
            if is_quiet or (at <= soon and self._rest_end(key) <= now)
        ]
        keys.sort(key=lambda key: self._wanted_at[key] + self._cost(key))
        cheap = [key for key in keys if self._cost(key) < _DEAR_SECONDS]
        dear = [key for key in keys if self._cost(key) >= _DEAR_SECONDS]
        return [some for some in (cheap, dear) if some]

    def note_change(self, keys: Iterable[Key], began: float, ended: float, records: int) -> None:
        """Note when some records were mined."""
        self.want(keys, began + self._patience)
        self._changed_at = ended
        self._records += records

    def want(self, keys: Iterable[Key], at: float) -> None:
        for key in keys:
            self._wanted_at[key] = min(self._wanted_at.get(key, math.inf), at)

    def note_round(
        self, costs: Mapping[Key, float], began: float, ended: float, *, is_behind: bool
    ) -> None:
        """Note the seconds that each published scope took."""
        self._costs.update(costs)
        waiting = [self._costs.get(key, 0) for key in self._wanted_at]
        self._pass_seconds = sum(waiting)
        whole = _SHARE_WHEN_BEHIND if is_behind else _SHARE
        share = _fair_share([cost / max(self._patience, cost) for cost in waiting], whole)
        for key, cost in costs.items():
            self._wanted_at.pop(key, None)
            # A little can be saved up, for the odd slow snapshot.
            saved_from = max(min(self._rest_end(key), began), began - _SAVED_SECONDS)
            self._rested_at[key] = saved_from + cost / share
        # Scopes that come due soon after one another should still share a transaction.
        self._next_round_at = began + min(ROUND_SECONDS, self._snapshot_seconds / 8)
        if began >= self._changed_at + self._silence and not self._wanted_at:
            self._records = 0

    def pause_until(self, time: float) -> None:
        self._next_round_at = self._changed_at = time

    def forget(self, is_gone: Callable[[Key], bool]) -> None:
        for known in (self._wanted_at, self._rested_at, self._costs):
            for key in list(filter(is_gone, known)):
                del known[key]

    def _rest_end(self, key: Key) -> float:
        return self._rested_at.get(key, -math.inf)

    def _cost(self, key: Key) -> float:
        return self._costs.get(key, _DEAR_SECONDS)

    @property
    def _quiet_at(self) -> float:
        # Once the stream is quiet there is no mining to starve, and whoever sent a backlog is
        # waiting for its result.
        is_burst = self._records >= _BURST_RECORDS
        return self._changed_at + max(self._silence, 0 if is_burst else self._patience)

    @property
    def _patience(self) -> float:
        """Give what is left of the promise after a record's way here and a snapshot's way out."""
        on_the_way = self._batch_seconds + 1.5 * self._pass_seconds + 0.2
        return max(0.9 * self._snapshot_seconds - on_the_way, 0.25 * self._snapshot_seconds)


def _fair_share(demands: list[float], whole: float) -> float:
    """Give the most that one may have, when what the modest ones leave is split among the rest."""
    demands = sorted(demands, reverse=True)
    while len(demands) > 1 and demands[-1] * len(demands) <= whole:
        whole -= demands.pop()
    return whole / max(len(demands), 1)
