"""Which transactions of a sliding window are still in it, and where the log has them."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Longs


class SlidingQueue:
    """Three columns, by transaction number. A transaction is entered first and described later."""

    def __init__(self) -> None:
        self._first = 1  # The number of the columns' first row.
        self._head = 0  # No row before this is live.
        self._live = bytearray()
        self._offsets = array("q")
        self._expiries = array("q")
        self._soonest = FOREVER  # No live transaction expires before this.

    def enter(self, count: int) -> None:
        self._live += b"\x01" * count

    def describe(self, offsets: Longs, expiries: Longs) -> None:
        self._offsets.frombytes(offsets.tobytes())
        self._expiries.frombytes(expiries.tobytes())
        self._soonest = int(expiries.min(initial=self._soonest))

    def holds(self, number: int) -> bool:
        return number >= self._first and self._live[number - self._first] == 1

    def strike(self, number: int) -> None:
        self._live[number - self._first] = 0

    def strike_oldest(self, count: int) -> list[int]:
        numbers: list[int] = []
        while len(numbers) < count:
            start = self.oldest() - self._first
            limit = start + count - len(numbers)
            gap = self._live.find(0, start, limit)
            stop = limit if gap < 0 else gap
            self._live[start:stop] = bytes(stop - start)
            numbers += range(self._first + start, self._first + stop)
        return numbers

    def oldest(self) -> int:
        """Give the lowest live number, or the next to be entered."""
        place = self._live.find(1, self._head)
        self._head = len(self._live) if place < 0 else place
        return self._first + self._head

    def oldest_offset(self) -> int:
        place = self.oldest() - self._first
        return self._offsets[place] if place < len(self._live) else FOREVER

    def expire(self, clock: int) -> list[int]:
        """Strike what has run out, and give its numbers."""
        if clock < self._soonest:
            return []
        live = np.frombuffer(self._live, np.bool_)
        expiries = np.frombuffer(self._expiries, np.int64)
        due = np.flatnonzero(live & (expiries <= clock))
        live[due] = False
        self._soonest = int(expiries.min(initial=FOREVER, where=live))
        numbers: list[int] = (due + self._first).tolist()
        return numbers

    def compact(self) -> None:
        dead = self.oldest() - self._first
        if 4 * dead > len(self._live):  # Cutting moves the rest, so it waits until it is worth it.
            del self._live[:dead], self._offsets[:dead], self._expiries[:dead]
            self._first, self._head = self._first + dead, 0

    def export(self) -> dict[str, NDArray[Any]]:
        return {
            "first": np.array([self._first]),
            "live": np.array(self._live, np.bool_),
            "offsets": np.array(self._offsets, np.int64),
            "expiries": np.array(self._expiries, np.int64),
        }

    def adopt(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._first = int(arrays["first"][0])
        self._live = bytearray(arrays["live"].tobytes())
        self.describe(arrays["offsets"], arrays["expiries"])
