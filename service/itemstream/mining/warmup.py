"""Compiles the kernels, or loads them from Numba's cache, before any real work."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from itemstream.mining.miner import Miner
from itemstream.mining.prefut.pairs import PairCounts
from itemstream.mining.rows import Rows


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], None], check: Callable[[], None]) -> None:
        self._check = check
        self._announce: Callable[[], None] | None = announce

    def on_start(self, event: Any) -> None:
        self._check()
        if self._announce:
            self._announce()
            self._announce = None

    def on_end(self, event: Any) -> None:
        pass


def compile_kernels(announce: Callable[[], None], check: Callable[[], None] = lambda: None) -> None:
    """Run every kernel once. If any has to be compiled, which is slow, `announce` is called once,
    and `check`, which may raise, before each."""
    with event.install_listener("numba:compile", _FirstCompile(announce, check)):
        miner = Miner(min_count=1, max_itemsets=10)
        miner.update([["a", "b", "c"]])
        miner.update([["a", "b", "d", "e"]])
        miner.snapshot().count(["a"])
        ranks = np.arange(4, dtype=np.int32)
        rows = Rows(np.arange(0, 41, 4), np.tile(ranks, 10))
        PairCounts(ranks=4, limit=6).add(rows, ranks)
        PairCounts(ranks=40, limit=6).add(rows, ranks)
