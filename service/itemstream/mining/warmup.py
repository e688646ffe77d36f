"""Compiles the kernels, or loads them from Numba's cache, before any real work."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from itemstream.mining.history.files import gather
from itemstream.mining.listing import Listing
from itemstream.mining.miner import Miner
from itemstream.mining.prefut.pairs import PairCounts
from itemstream.mining.rows import Rows
from itemstream.mining.suggestions import RuleIndex, all_rules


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


def compile_kernels(
    announce: Callable[[], None],
    check: Callable[[], None] = lambda: None,
    more: Callable[[], None] = lambda: None,
) -> None:
    """Run every kernel once. If any has to be compiled, which is slow, `announce` is called once,
    and `check`, which may raise, before each. `more` runs further kernels."""
    with event.install_listener("numba:compile", _FirstCompile(announce, check)):
        more()
        miner = Miner(min_count=2, max_itemsets=20)
        for baskets in ["abc"] * 2, ["abcde"] * 2, ["ab", "de"] * 9, *[["abdf"]] * 3:
            miner.update(map(list, baskets))
        miner.retract([1])
        miner.snapshot().count(["a"])
        RuleIndex(all_rules(Listing.empty(), 1)).best([], [], 1)
        miner.snapshot().recount("ab", Rows(np.array([0, 2]), np.arange(2, dtype=np.int32)))
        miner.defer()
        miner.update(map(list, ["abcde"] * 20))
        miner.catch_up()
        miner.update(map(list, ["abcdf"]))
        miner.update(map(list, ["abcdf"]))
        Miner(min_count=1, top_k=1).update(map(list, ["ab", "abc"]))
        # These kernels wait for more items, or for a longer history.
        gather(np.zeros(1, np.int32), np.zeros(0, np.uint16), False, np.zeros(0, np.int64))
        pairs, ranks = PairCounts(level=1, limit=9), np.arange(4, dtype=np.int32)
        pairs.add([Rows(np.array([0, 4]), ranks)], 40, 0, 9)
        pairs.prune(np.arange(40) > 0, ranks[:0], ranks[:0])
