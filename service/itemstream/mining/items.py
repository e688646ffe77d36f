"""What an item is, and the numbers that stand for items."""

import sys
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.errors import UsageError

RawItem = str | int | None
DROPPED = -1
_PLAIN_CONTAINERS = frozenset({list, tuple, set, frozenset})


def item_name(value: object) -> str:
    """Give an item's one spelling: text, trimmed, in NFC. Null and blank items give ""."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if value is None:
        return ""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    raise UsageError(
        f"An item is text or a whole number, but {value!r:.60} is a {type(value).__name__}. "
        "Convert it to text first."
    )


def folded(name: str) -> str:
    """Give the spelling that a name shares with its other letter cases."""
    return item_name(name.casefold())


class Numbering(dict[RawItem, bytes]):
    """Numbers items in order of first appearance.

    It maps each spelling to its item's number as four packed bytes, so that one `join` encodes a
    whole batch with no Python code run per item.
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__({"": _pack(DROPPED)})
        self.names: list[str] = []
        self.numbers(names)

    def __missing__(self, value: RawItem) -> bytes:
        name = item_name(value)
        packed = self.get(name)
        if packed is None:
            name = sys.intern(name)  # Scopes sell the same items, and share the text.
            packed = self[name] = _pack(len(self.names))
            self.names.append(name)
        # Only text is remembered: as keys, 1, 1.0 and True would be one.
        if type(value) is str:
            self[value] = packed
        return packed

    def numbers(self, values: Iterable[RawItem]) -> NDArray[np.int32]:
        """Number the values, adding those not seen before. Null and blank ones give DROPPED."""
        try:
            return np.frombuffer(bytearray().join(map(self.__getitem__, values)), np.int32)
        except TypeError as error:
            raise UsageError(
                f"An item is text or a whole number, and a transaction a flat list ({error})."
            ) from None

    def add_new(self, names: list[str]) -> NDArray[np.int32]:
        """Number distinct spellings, all at once if each is a new name as it stands."""
        if not (
            "".join(names).isascii()
            and list(map(str.strip, names)) == names
            and self.keys().isdisjoint(names)
            and {str}.issuperset(map(type, names))
        ):
            return Numbering.numbers(self, names)
        numbers = np.arange(len(self.names), len(self.names) + len(names), dtype=np.int32)
        names = list(map(sys.intern, names))
        self.update(zip(names, numbers.view("V4").tolist(), strict=True))
        self.names += names
        return numbers

    def find(self, name: str) -> int | None:
        """Give a known item's number, without adding an unknown one."""
        packed = self.get(name)
        return None if packed is None else int.from_bytes(packed, sys.byteorder, signed=True)

    def encode(
        self, transactions: Iterable[Iterable[RawItem]]
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Give the offsets at which transactions start, and their items' numbers end to end."""
        rows: list[Collection[RawItem]] = list(transactions)  # type: ignore[arg-type]
        if not _PLAIN_CONTAINERS.issuperset(map(type, rows)):
            rows = [as_list(row) for row in rows]
        offsets = np.fromiter(accumulate(map(len, rows), initial=0), np.int64, len(rows) + 1)
        return offsets, self.numbers(chain.from_iterable(rows))


class ItemCounts(NamedTuple):
    """Every item of a snapshot with its count, frequent or not. Any thread may read it."""

    numbering: Numbering  # Later snapshots share it, and add items that this one lacks.
    counts: NDArray[np.int64]

    @property
    def codes(self) -> Sequence[str]:
        """The items by number. An index of them stays good while it is the same list."""
        return self.numbering.names

    def present(self) -> NDArray[np.int64]:
        """Give the numbers of the items that are in any transaction."""
        return np.flatnonzero(self.counts)

    def count_of(self, code: str) -> int:
        number = self.numbering.find(code)
        is_known = number is not None and 0 <= number < len(self.counts)
        return int(self.counts[number]) if is_known else 0


def _pack(number: int) -> bytes:
    return number.to_bytes(4, sys.byteorder, signed=True)


def as_list(transaction: object) -> list[RawItem]:
    if isinstance(transaction, str | bytes | Mapping) or not isinstance(transaction, Iterable):
        raise UsageError(
            f"A transaction is a list of items, but {transaction!r:.60} is a "
            f"{type(transaction).__name__}. Pass a list of lists, such as [['tea', 'jam']]."
        )
    return list(transaction)
