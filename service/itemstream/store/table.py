"""Rows of whole numbers that may outgrow memory."""

import logging
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.rows import Flags

logger = logging.getLogger(__name__)

MOST_IN_MEMORY = 1 << 22  # Bytes.
_CHUNK_ROWS = 1 << 16


class Table:
    """A large one is mapped from a file that has no name. Nothing else can open that file, and it
    goes with the process, however that ends. Arrays that `rows` gave stay valid as it grows."""

    def __init__(self, width: int, directory: Path | None, dtype: type[Any] = np.int64) -> None:
        self._space: NDArray[Any] = np.empty((0, width), dtype)
        self.rows = self._space
        self._directory = directory
        self._file: IO[bytes] | None = None
        self._may_spill = True

    def __len__(self) -> int:
        return len(self.rows)

    def append(self, rows: NDArray[Any]) -> None:
        start, stop = len(self), len(self) + len(rows)
        if stop == start:
            return
        if self._may_spill and stop * rows[0].size * self._space.itemsize > MOST_IN_MEMORY:
            self._write(rows)
        if self._file is None:
            if stop > len(self._space):
                self._space = np.empty((stop + stop // 2, self._space.shape[1]), self._space.dtype)
                self._space[:start] = self.rows
            self._space[start:stop] = rows
        self.rows = self._space[:stop]

    def fill(self, count: int, value: int) -> None:
        for start in range(0, count, _CHUNK_ROWS):
            shape = min(_CHUNK_ROWS, count - start), self._space.shape[1]
            self.append(np.full(shape, value, self._space.dtype))

    def emptied(self) -> Self:
        return type(self)(self._space.shape[1], self._directory, self._space.dtype.type)

    def filtered(self, kept: Flags) -> Self:
        table = self.emptied()
        for start in range(0, len(self), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            table.append(self.rows[chunk].compress(kept[chunk], axis=0))
        return table

    def _write(self, rows: NDArray[Any]) -> None:
        """Rows are written and not assigned, as a full disk under a mapping kills the process."""
        try:
            if is_new := self._file is None:
                if self._directory is not None:
                    self._directory.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._directory)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self.rows.tofile(self._file)
            assert self._file is not None
            self._file.seek(self.rows.nbytes)
            np.ascontiguousarray(rows, self._space.dtype).tofile(self._file)
            if (stop := len(self) + len(rows)) > len(self._space) or is_new:
                shape = 2 * stop, self._space.shape[1]
                self._space = np.asarray(np.memmap(self._file, self._space.dtype, "r+", 0, shape))
        except OSError as error:
            logger.warning(
                "Baskets stay in memory, as the state folder cannot hold them: %s", error
            )
            self._file, self._may_spill, self._space = None, False, self._space[:0]
