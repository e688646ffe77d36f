"""Which transactions of a window are still in it, and where the log has them."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Longs

Arrays = Mapping[str, NDArray[Any]]


class Queue:
    """For a window that no transaction leaves unless it is retracted."""

    __slots__ = ("_first_offset",)
    soonest = FOREVER  # No transaction expires before this.

    def __init__(self) -> None:
        self._first_offset = FOREVER

    def enter(self, count: int) -> None:
        """Take the next transactions. They are described later."""

    def describe(self, offsets: Longs, expiries: Longs) -> None:
        self._first_offset = min(self._first_offset, int(offsets[0]))

    def holds(self, number: int) -> bool:
        """Say whether a transaction that was not retracted is still here."""
        return True

    def strike(self, number: int) -> None:
        pass

    def strike_oldest(self, count: int) -> list[int]:
        return []

    def expire(self, watermark: int) -> list[int]:
        """Strike what has run out, and give its numbers."""
        return []

    def oldest(self) -> int:
        """Give a number below which no transaction is here."""
        return 1

    def oldest_offset(self) -> int:
        """Give the first log offset that a replay needs."""
        return self._first_offset

    def export(self) -> Arrays:
        return {"first_offset": np.array([self._first_offset])}

    def adopt(self, arrays: Arrays) -> None:
        self._first_offset = int(arrays["first_offset"][0])


class SlidingQueue(Queue):
    """Three columns, by transaction number."""

    __slots__ = ("_expiries", "_first", "_head", "_live", "_offsets", "soonest")

    def __init__(self) -> None:
        self._first = 1  # The number of the columns' first row.
        self._head = 0  # No row before this is live.
        self._live = bytearray()
        self._offsets = array("q")
        self._expiries = array("q")
        self.soonest = FOREVER

    def enter(self, count: int) -> None:
        self._live += b"\x01" * count

    def describe(self, offsets: Longs, expiries: Longs) -> None:
        self._offsets.frombytes(offsets.tobytes())
        self._expiries.frombytes(expiries.tobytes())
        self.soonest = int(expiries.min(initial=self.soonest))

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
        place = self._live.find(1, self._head)
        self._head = len(self._live) if place < 0 else place
        return self._first + self._head

    def oldest_offset(self) -> int:
        place = self.oldest() - self._first
        return self._offsets[place] if place < len(self._live) else FOREVER

    def expire(self, watermark: int) -> list[int]:
        numbers = self._strike_due(watermark) if watermark >= self.soonest else []
        dead = self.oldest() - self._first
        if 4 * dead > len(self._live):  # Cutting moves the rest, so it waits until it is worth it.
            del self._live[:dead], self._offsets[:dead], self._expiries[:dead]
            self._first, self._head = self._first + dead, 0
        return numbers

    def export(self) -> Arrays:
        return {
            "first": np.array([self._first]),
            "live": np.array(self._live, np.bool_),
            "offsets": np.array(self._offsets, np.int64),
            "expiries": np.array(self._expiries, np.int64),
        }

    def adopt(self, arrays: Arrays) -> None:
        self._first = int(arrays["first"][0])
        self._live = bytearray(arrays["live"].astype(np.bool_).tobytes())
        self.describe(arrays["offsets"], arrays["expiries"])

    def _strike_due(self, watermark: int) -> list[int]:
        live = np.frombuffer(self._live, np.bool_)
        expiries = np.frombuffer(self._expiries, np.int64)
        due = np.flatnonzero(live & (expiries <= watermark))
        live[due] = False
        self.soonest = int(expiries.min(initial=FOREVER, where=live))
        numbers: list[int] = (due + self._first).tolist()
        return numbers
