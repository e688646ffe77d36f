"""Paces the chores that a loop does now and then."""

import time


class Timer:
    def __init__(self, seconds: float, *, due_now: bool = True) -> None:
        self._seconds = seconds
        self._due_at = time.monotonic() + (0 if due_now else seconds)

    def ticks(self) -> bool:
        """Tell whether the time has come, and if so, start the next period."""
        now = time.monotonic()
        if now < self._due_at:
            return False
        self._due_at = now + self._seconds
        return True

    def postpone(self, seconds: float) -> None:
        """Let at least this long pass before the next tick."""
        self._due_at = max(self._due_at, time.monotonic() + seconds)


def now_milliseconds() -> int:
    return time.time_ns() // 1_000_000
