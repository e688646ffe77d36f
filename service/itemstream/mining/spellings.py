"""A quicker way from text to item numbers.

Hashing each new string and finding it in a dict would be most of an update's cost. Joining a batch
into one string is ten times cheaper, and a kernel then reads that.
"""

from collections.abc import Iterable
from typing import cast

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.items import Numbering, RawItem
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs

_Bytes = NDArray[np.uint8]
_FEW = 100  # For so few, the dict is quicker.


class IndexedNumbering(Numbering):
    """Remembers, in arrays, the number that the numbering gave each spelling."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._known = 0
        self._text: _Bytes = np.empty(256, np.uint8)  # The spellings, each ended by a zero byte.
        self._starts: Longs = np.zeros(32, np.int64)
        self._numbers: Ints = np.empty(32, np.int32)
        self._slots: Longs = np.full((64, 2), -1)  # A hash table of (key, spelling).
        super().__init__(names)

    def numbers(self, values: Iterable[RawItem]) -> Ints:
        values = list(values)
        numbers = self.numbers_of_text(values) if len(values) > _FEW else None
        return super().numbers(values) if numbers is None else numbers

    def numbers_of_text(self, values: list[RawItem], most_bytes: int | None = None) -> Ints | None:
        """Give None unless every value is text, with no zero byte and no more than so many."""
        try:
            joined = "\0".join(values)  # type: ignore[arg-type]
        except TypeError:
            return None
        text = np.frombuffer(bytearray(joined + "\0", "utf-8", "surrogatepass"), np.uint8)
        if len(text) - np.count_nonzero(text) != len(values):
            return None
        if most_bytes and np.diff(np.flatnonzero(text == 0), prepend=-1).max() > most_bytes + 1:
            return None
        spellings, known = np.empty(len(values), np.int32), self._known
        while not self._intern(text, spellings):
            self._grow()
        if self._known > known:
            new = np.flatnonzero(spellings >= known)
            places = np.empty(self._known - known, np.int64)
            places[spellings[new] - known] = new
            texts = cast(list[str], list(map(values.__getitem__, places.tolist())))
            self._numbers[known : self._known] = self.add_new(texts)
        return self._numbers.take(spellings)

    def _intern(self, text: _Bytes, spellings: Ints) -> bool:
        self._known, is_done = _intern(
            text, spellings, self._text, self._starts, self._slots, self._known
        )
        return is_done

    def _grow(self) -> None:
        text, known = self._text[: self._starts[self._known]], self._known
        if known + 1 < len(self._starts):
            self._text = np.resize(self._text, 2 * len(self._text))
            return
        self._starts, self._numbers = (
            np.resize(self._starts, 2 * known),
            np.resize(self._numbers, 2 * known),
        )
        self._slots, self._known = np.full((2 * len(self._slots), 2), -1), 0
        self._intern(text.copy(), np.empty(known, np.int32))


@kernel
def _intern(
    text: _Bytes, spellings: Ints, kept: _Bytes, starts: Longs, slots: Longs, known: int
) -> tuple[int, bool]:
    """Number the words of `text`, keeping new ones. Give how many are known, and whether there
    was room for all."""
    index = np.uint64
    start = 0
    for word in range(len(spellings)):
        end, key = start, 0
        while text[index(end)]:
            key = key * 257 + text[index(end)]
            end += 1
        # Up to seven bytes, the key is the word. Longer words get negative keys, and are compared.
        size = end + 1 - start
        key |= (size > 8) << 63
        slot = key * 0x2545F4914F6CDD1D >> 32
        while True:
            slot &= len(slots) - 1
            spelling = slots[index(slot), 1]
            if spelling < 0:
                if known + 1 == len(starts) or starts[known] + size > len(kept):
                    return known, False
                for place in range(size):
                    kept[starts[known] + place] = text[start + place]
                starts[known + 1] = starts[known] + size
                slots[slot, 0], slots[slot, 1], spelling = key, known, known
                known += 1
                break
            if slots[index(slot), 0] == key:
                if key >= 0:
                    break
                own, same = starts[index(spelling)], 0
                while same < size and kept[index(own + same)] == text[index(start + same)]:
                    same += 1
                if same == size:
                    break
            slot += 1
        spellings[word], start = spelling, end + 1
    return known, True
