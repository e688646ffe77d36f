"""Compiles the kernels, or loads them from Numba's cache, before any real work."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numba.core import event

from itemstream.mining.history.files import gather
from itemstream.mining.listing import Listing
from itemstream.mining.miner import Miner
from itemstream.mining.prefut.eviction import copy_kept, kept_items
from itemstream.mining.prefut.trie import new_trie
from itemstream.mining.rows import Rows
from itemstream.mining.setcheck.closures import follow_copy
from itemstream.mining.setcheck.lattice import Lattice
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
        for baskets in ["abc"] * 2, ["ab", "de"] * 2, ["abcde", "ab"], combinations("abcdefg", 4):
            miner.update(map(list, baskets))
            miner.retract([miner.last_number])
            miner.snapshot().columns()
            miner.stats()
        miner.update([["a"] * 200])
        miner.snapshot().count(["a"])
        RuleIndex(all_rules(Listing.empty(), 1)).best([], [], 1)
        miner.snapshot().recount("ab", Rows(np.array([0, 2]), np.arange(2, dtype=np.int32)))
        # These kernels wait for more items, or for a longer history.
        gather(np.zeros(1, np.int32), np.zeros(0, np.uint16), False, np.zeros(0, np.int64))
        old, new = new_trie(0, 1, 1), new_trie(0, 1, 1)
        follow_copy(Lattice(), new, copy_kept(old, new, kept_items(old, 1), 1))
