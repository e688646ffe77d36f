"""Intake's side of event time: how far each input partition has come. The caller tells the time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itemstream.input.events import Events
from itemstream.log.entry import FOREVER, NO_TIME, Watermark
from itemstream.mining.rows import Flags, Longs

# A till in the wrong time zone is at most 14 hours ahead.
BELIEVED_AHEAD_MS = 86_400_000
# Time moves only as far as this many records in a row agree, so a stray date moves nothing.
WITNESSES = 3

State = tuple[int, ...]  # A partition's watermark, and the times of its last records.


def too_far_ahead(events: Events, now: int) -> Flags:
    ahead = events.times > now + BELIEVED_AHEAD_MS
    return ahead if events.retracts is None else ahead & ~events.retracts


@dataclass(slots=True)
class _Partition:
    active_at: int
    watermark: int = NO_TIME
    recent: tuple[int, ...] = (NO_TIME,) * (WITNESSES - 1)
    end_seen: tuple[int, int] | None = None  # An end offset not yet read up to, and when.


class WatermarkTracker:
    """Follows the partitions that one intake owns. Make a new one after a rebalance or an error.

    `states` has, for each of them, the `state` that was committed with its offset, if any. With
    those, what is late depends on a partition's records alone, not on who read them or when.
    """

    def __init__(self, idle_seconds: float, states: Mapping[int, State | None], now: int) -> None:
        self._idle_ms = idle_seconds * 1000
        self._partitions = {
            number: _Partition(now, state[0], state[1:]) if state else _Partition(now)
            for number, state in states.items()
        }

    def state(self, partition: int) -> State:
        tracked = self._partitions[partition]
        return tracked.watermark, *tracked.recent

    def observe(self, events: Events, partitions: Longs, timestamps: Longs, now: int) -> Longs:
        """Give the watermark of each event's input partition just before it, or FOREVER for an
        event dated too far ahead. `timestamps` are Kafka's."""
        ahead = too_far_ahead(events, now)
        # Nothing happens after it is reported, so a fast clock cannot carry time beyond that.
        times = np.minimum(events.times, np.where(timestamps > 0, timestamps.clip(max=now), now))
        tells_time = ~ahead
        if events.retracts is not None:
            tells_time &= ~events.retracts  # A tombstone has no time but that of its delivery.
        before = np.empty(len(events), np.int64)
        for number in np.flatnonzero(np.bincount(partitions)).tolist():
            state = self._partitions[number]
            rows = np.flatnonzero(partitions == number)
            telling = tells_time[rows]
            steps = np.array([state.watermark])
            if telling.any():
                run = np.concatenate([state.recent, times[rows[telling]]])
                agreed = sliding_window_view(run, len(run) - WITNESSES + 1).min(axis=0)
                steps = np.maximum.accumulate(np.concatenate([steps, agreed]))
                state.watermark, state.active_at = int(steps[-1]), now
                state.recent = tuple(run[1 - WITNESSES :].tolist())
            before[rows] = steps[np.cumsum(telling) - telling]
        before[ahead] = FOREVER
        return before

    def watermarks(
        self, now: int, partition_count: int, positions: Mapping[int, int], ends: Mapping[int, int]
    ) -> tuple[Watermark, ...]:
        """Give a watermark for each partition, to be logged after every event observed so far.

        `positions` are the offsets read up to, and `ends` the end offsets, fetched after `now`.
        """
        watermarks = []
        for number, state in self._partitions.items():
            latest = (ends[number], now)
            # A stream of filtered records is never at its end, but it does pass an earlier end.
            drained = [
                at for end, at in (latest, state.end_seen or latest) if positions[number] >= end
            ]
            if drained or state.end_seen is None:
                state.end_seen = latest
            idle = bool(drained) and drained[0] - state.active_at >= self._idle_ms
            at = drained[0] if idle else now
            watermarks.append(Watermark(number, partition_count, state.watermark, idle, at))
        return tuple(watermarks)
