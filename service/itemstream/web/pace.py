"""Holds the HTTP thread to a share of the interpreter, since mining needs the same lock."""

import asyncio
import time

CPU_SHARE = 0.2
_BURST_SECONDS = 0.5
_LONGEST_BLOCK_SECONDS = 0.02


class Pace:
    """A token bucket on the calling thread's CPU time. Use it from the event loop alone."""

    def __init__(self) -> None:
        self._credit = _BURST_SECONDS
        self._last: tuple[float, float] | None = None
        self._queue = asyncio.Lock()

    async def turn(self) -> None:
        """Wait behind other queries until there is time to spend. Probes go past meanwhile."""
        async with self._queue:
            await asyncio.sleep(self._rest_owed())

    def brake(self) -> None:
        """Hold up the whole loop briefly if it is overspent: refusals and probes cost time too."""
        if owed := self._rest_owed():
            time.sleep(min(owed, _LONGEST_BLOCK_SECONDS))

    def _rest_owed(self) -> float:
        now, cpu = time.monotonic(), time.thread_time()
        then, cpu_then = self._last or (now, cpu)
        self._last = now, cpu
        saved = min(_BURST_SECONDS, self._credit + (now - then) * CPU_SHARE)
        self._credit = saved - (cpu - cpu_then)
        return max(0.0, -self._credit / CPU_SHARE)
