"""Decides when intake writes watermarks, so that a quiet log does not grow for ever."""

from collections.abc import Sequence

from itemstream.log.entry import FOREVER, Watermark
from itemstream.log.watermarks import BELIEVED_AHEAD_MS
from itemstream.views.windows import Window

INTERVAL_MS = 2_000
# A view takes a step only once later watermarks confirm it.
_CONFIRMING_MS = 5 * INTERVAL_MS


class WatermarkPacing:
    """They are written while any intake reads, and then only where a window awaits the wall clock.

    It is told the time, and reads no clock.
    """

    def __init__(self, windows: Sequence[Window], now: int) -> None:
        self._windows = [window for window in windows if window.is_timed]
        self._looked_at = now - INTERVAL_MS
        self._needed_until = -FOREVER
        self._active_at = now
        if self._windows:  # What the last owner left undone is not known.
            self.note_activity(now)

    def note_activity(self, now: int) -> None:
        self._active_at, self._needed_until = now, now + _CONFIRMING_MS

    def note_written(self, watermarks: Sequence[Watermark], now: int) -> None:
        if not all(watermark.idle for watermark in watermarks):
            self._needed_until = now + _CONFIRMING_MS

    def is_time_to_look(self, now: int) -> bool:
        return abs(now - self._looked_at) >= INTERVAL_MS

    def are_needed(self, now: int) -> bool:
        since, self._looked_at = self._looked_at, now
        for window in self._windows:
            may_hold_any = since < window.expiry(self._active_at + BELIEVED_AHEAD_MS)
            if may_hold_any and window.next_step(since) <= now:
                self._needed_until = max(self._needed_until, now + _CONFIRMING_MS)
        return since < self._needed_until
