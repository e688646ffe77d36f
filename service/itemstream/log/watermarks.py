"""Intake's side of event time: how far each input partition has come. The caller tells the time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itemstream.input.events import Events
from itemstream.log.entry import FOREVER, NO_TIME, Watermark
from itemstream.mining.rows import Flags, Longs
from itemstream.settings.window import WindowSettings

WATERMARK_INTERVAL_MS = 2_000
# A till in the wrong time zone is at most 14 hours ahead.
_BELIEVED_AHEAD_MS = 86_400_000
# Time moves only as far as this many records in a row agree, so a stray date moves nothing.
_WITNESSES = 3
_MEMO_VERSION = "1"


def too_far_ahead(events: Events, now: int) -> Flags:
    ahead = events.times > now + _BELIEVED_AHEAD_MS
    return ahead if events.retracts is None else ahead & ~events.retracts


@dataclass(slots=True)
class _Partition:
    active_at: int
    reached: int = NO_TIME
    recent: tuple[int, ...] = (NO_TIME,) * (_WITNESSES - 1)
    end_seen: tuple[int, int] | None = None  # An end offset not yet read up to, and when.


class WatermarkTracker:
    """Follows the partitions that one intake owns. Make a new one after a rebalance or an error.

    `memos` has, for each of them, the `memo` that was committed with its offset, if any. With
    those, what is late depends on a partition's records alone, not on who read them or when.
    """

    def __init__(self, settings: WindowSettings, memos: Mapping[int, str | None], now: int) -> None:
        self._idle_ms = settings.idle_seconds * 1000
        self._marked_at: int | None = None
        self._partitions = {number: _Partition(now) for number in memos}
        for number, state in self._partitions.items():
            version, *times = (memos[number] or "").split(" ")
            if version == _MEMO_VERSION and len(times) == _WITNESSES:
                with suppress(ValueError):  # A memo that cannot be read counts as none.
                    reached, *recent = (int(time) for time in times)
                    state.reached, state.recent = reached, tuple(recent)

    def memo(self, partition: int) -> str:
        state = self._partitions[partition]
        return " ".join(map(str, (_MEMO_VERSION, state.reached, *state.recent)))

    def observe(self, events: Events, partitions: Longs, timestamps: Longs, now: int) -> Longs:
        """Take events with their input partitions and Kafka timestamps; give `LogEntry.reached`."""
        ahead = too_far_ahead(events, now)
        # Nothing happens after it is reported, so a fast clock cannot carry time beyond that.
        times = np.minimum(events.times, np.where(timestamps > 0, timestamps.clip(max=now), now))
        tells_time = ~ahead
        if events.retracts is not None:
            tells_time &= ~events.retracts  # A tombstone has no time but that of its delivery.
        reached = np.empty(len(events), np.int64)
        for number in np.flatnonzero(np.bincount(partitions)).tolist():
            state = self._partitions[number]
            rows = np.flatnonzero(partitions == number)
            telling = tells_time[rows]
            steps = np.array([state.reached])
            if telling.any():
                run = np.concatenate([state.recent, times[rows[telling]]])
                agreed = sliding_window_view(run, len(run) - _WITNESSES + 1).min(axis=0)
                steps = np.maximum.accumulate(np.concatenate([steps, agreed]))
                state.reached, state.active_at = int(steps[-1]), now
                state.recent = tuple(run[1 - _WITNESSES :].tolist())
            reached[rows] = steps[np.cumsum(telling) - telling]
        reached[ahead] = FOREVER
        return reached

    def marks_due(self, now: int) -> bool:
        if not self._partitions:
            return False
        return self._marked_at is None or abs(now - self._marked_at) >= WATERMARK_INTERVAL_MS

    def marks(
        self, now: int, partition_count: int, positions: Mapping[int, int], ends: Mapping[int, int]
    ) -> tuple[Watermark, ...]:
        """Give a mark for each partition, to be logged after every event observed so far.

        `positions` are the offsets read up to, and `ends` the end offsets, fetched after `now`.
        """
        self._marked_at = now
        marks = []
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
            marks.append(Watermark(number, partition_count, state.reached, idle, at))
        return tuple(marks)
