"""The numbers that stand for texts: items are numbered, and all others are hashed."""

from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_digest, xxh3_128_digest

from itemstream.input.events import Events
from itemstream.mining.batch import Batch
from itemstream.mining.items import folded
from itemstream.mining.rows import Ints, Longs, Rows, offsets_of
from itemstream.mining.spellings import IndexedNumbering

ANY_SCOPE = 0  # A tombstone's.
NOBODY = 0
_SEAL = "\0"


def hashes_of(texts: Iterable[str]) -> Longs:
    return np.frombuffer(b"".join(map(xxh3_64_digest, map(str.encode, texts))), "<i8")


def id_hashes(ids: Sequence[str]) -> Longs:
    """Give 128 bits for each id, as two columns. An id and its sealed form have the same."""
    digests: Iterable[bytes] = map(xxh3_128_digest, map(str.encode, ids))
    if _SEAL in "".join(ids):
        digests = (bytes.fromhex(sealed(one)[1:]) for one in ids)
    return np.frombuffer(b"".join(digests), "<i8").reshape(-1, 2)


def sealed(text: str) -> str:
    """Put an id's hash in its place.

    A tombstone goes to every log partition, and most of them never learn whose basket it was. So
    they could not erase its id, and keep only this.
    """
    is_sealed = len(text) == 33 and text[0] == _SEAL and not text[1:].strip("0123456789abcdef")
    return text if is_sealed else _SEAL + xxh3_128_digest(text.encode()).hex()


def optional_hashes(texts: Sequence[str] | None, count: int) -> Longs:
    """Blank texts give 0."""
    hashes = np.zeros(count, np.int64) if texts is None else hashes_of(texts)
    return np.where(hashes == hashes_of([""]), 0, hashes)


def customers_of(events: Events) -> Longs:
    return optional_hashes(events.customers, len(events))


def mixed(hashes: Longs) -> Longs:
    """Scramble sums of hashes, so that they can be summed again."""
    return (hashes ^ hashes >> 29) * 0x2545_F491_4F6C_DD1D


class Items:
    """A store's dictionary. It only grows, so any thread may read it."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.numbering = IndexedNumbering(names)
        self.names = self.numbering.names
        self._hashes: Longs = np.empty(0, np.int64)
        self._folded: Ints = np.empty(0, np.int32)

    def number(self, batch: Batch) -> Rows:
        return batch.numbered_by(self.numbering)

    def folded(self, rows: Rows) -> Rows:
        if new := self.names[len(self._folded) :]:
            self._folded = np.append(self._folded, self.numbering.numbers(map(folded, new)))
        return Rows(rows.offsets, self._folded[rows.items])

    def digests(self, rows: Rows) -> Longs:
        """Give each row of distinct items a number that depends only on their names."""
        if new := self.names[len(self._hashes) :]:
            self._hashes = np.append(self._hashes, hashes_of(new))
        return mixed(np.diff(offsets_of(self._hashes[rows.items])[rows.offsets]))
