"""A full segment on disk: its rows, and their index by item."""

import mmap
import os
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.history.index import Index, Shorts
from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs, Rows

# A mapping holds a file descriptor, so a process keeps only so many between uses.
_MOST_MAPPED = 128
_mapped: "weakref.WeakSet[SegmentFile]" = weakref.WeakSet()


class _Content(NamedTuple):
    offsets: Ints
    items: Shorts  # One for each item, or two, the low one first, if any item needs them.
    index: Index  # type: ignore[assignment]
    whole: NDArray[np.uint64]


class SegmentFile:
    """A scratch file, which is removed when nothing refers to it any more.

    A look-up maps it, and so reads only the pages that it needs. That checks the file's size and
    time. Reading all rows checks its sum too.
    """

    def __init__(self, rows: Rows, directory: Path | None) -> None:
        self._is_wide = bool(rows.items.max(initial=0) >> 16)
        items = rows.items.astype("<u4").view("<u2") if self._is_wide else rows.items
        arrays: list[NDArray[Any]] = [rows.offsets.astype(np.int32), items.astype(np.uint16)]
        arrays += Index.of(rows)
        content, self._layout = bytearray(), []
        for array in arrays:
            self._layout.append((array.dtype, len(array), len(content)))
            content += array.data
            content += bytes(-len(content) % 8)
        self.size, self._sum = len(content), np.frombuffer(content, np.uint64).sum()
        self._content: _Content | None = None
        if directory is not None:
            directory.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".history", "itemstream-", directory)
        self._path = Path(name)
        weakref.finalize(self, _remove, self._path, os.getpid())
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        # File times are coarse. With an earlier one, even a change made at once shows.
        earlier = self._path.stat().st_mtime - 10
        os.utime(self._path, (earlier, earlier))
        self._written = self._path.stat().st_mtime_ns

    def read(self) -> Rows:
        content = self._open()
        if content.whole.sum() != self._sum:
            raise self._changed()
        items = content.items.view("<u4") if self._is_wide else content.items
        return Rows(content.offsets.astype(np.int64), items.astype(np.int32))

    def take(self, rows: Longs) -> Rows:
        content = self._open()
        return Rows(*gather(content.offsets, content.items, self._is_wide, rows))

    def index(self) -> Index:
        return self._open().index

    def _open(self) -> _Content:
        status = self._path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self._written):
            raise self._changed()
        if self._content is not None:
            return self._content
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            # A private mapping gives arrays of the same type as those in memory.
            mapping = mmap.mmap(descriptor, self.size, access=mmap.ACCESS_COPY)
        finally:
            os.close(descriptor)
        arrays: list[Any] = [np.frombuffer(mapping, *each) for each in self._layout]
        content = _Content(arrays[0], arrays[1], Index(*arrays[2:]), np.frombuffer(mapping, "u8"))
        if len(_mapped) < _MOST_MAPPED:
            _mapped.add(self)
            self._content = content
        return content

    def _changed(self) -> OSError:
        return OSError(f"The scratch file {self._path} was changed while it was in use.")


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's history alone.
        with suppress(OSError):
            path.unlink()


@kernel
def gather(offsets: Ints, items: Shorts, is_wide: bool, rows: Longs) -> tuple[Longs, Ints]:
    index = np.uint64
    new_offsets = np.zeros(len(rows) + 1, np.int64)
    for each in range(len(rows)):
        new_offsets[each + 1] = new_offsets[each] + offsets[rows[each] + 1] - offsets[rows[each]]
    new_items = np.empty(new_offsets[-1], np.int32)
    for each in range(len(rows)):
        old, new = offsets[rows[each]], new_offsets[each]
        for place in range(new_offsets[each + 1] - new):
            if is_wide:
                low = index(2 * (old + place))
                new_items[index(new + place)] = items[low] | np.int64(items[low + index(1)]) << 16
            else:
                new_items[index(new + place)] = items[index(old + place)]
    return new_offsets, new_items
