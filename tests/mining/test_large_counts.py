"""Counts and transaction numbers past 32 bits."""

from dataclasses import replace

import numpy as np
from numba import njit

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.prefut.pairs import set_pair_level
from itemstream.mining.thresholds import Thresholds

TIMES = 2**32


@njit
def multiply_counts(trie, lattice, threshold):
    trie.item_counts[:] *= TIMES
    for node in trie.nodes[1 : trie.size]:
        node.count *= TIMES
        for place in range(node.start + node.children, node.start + node.extensions):
            trie.extension_values[place] *= TIMES
    trie.border_peaks[:] *= TIMES
    trie.peak *= TIMES
    for node in lattice.nodes[1 : lattice.size]:
        node.count *= TIMES
    lattice.level = lattice.threshold = threshold


def test_a_pair_is_promoted_and_dated_at_a_count_past_32_bits():
    miner = Miner(min_count=2)
    miner.update([["a", "b"], ["a"], ["b"], ["a"], ["b"]])
    # Seed the state that TIMES copies of these baskets would leave, at a threshold to match.
    model, total = miner._model, 5 * TIMES
    live = model.incremental
    set_pair_level(live.prefut.trie, 1)
    multiply_counts(live.prefut.trie, live._lattice, TIMES + 2)
    thresholds = Thresholds.parse(None, TIMES + 2, None)
    model._thresholds = live._thresholds = live.prefut._thresholds = thresholds
    model.history = replace(model.history, transactions=total, last_number=total)
    live.settle(model.history, 0)
    assert len(miner.snapshot().frequent) == 2

    summary = miner.update([["a", "b"]] * 3)
    assert summary.transactions == total + 3
    assert (frozenset("ab"), "entered", TIMES + 2, total + 2) in summary.maximal_changes
    assert miner.snapshot().frequent == {
        frozenset("a"): 3 * TIMES + 3,
        frozenset("b"): 3 * TIMES + 3,
        frozenset("ab"): TIMES + 3,
    }


def test_transactions_numbered_past_32_bits_are_replaced_and_restored():
    miner = Miner(min_count=2)
    empty = miner.recorded()
    miner.follow(empty._replace(history=replace(empty.history, last_number=TIMES)))
    miner.catch_up()
    miner.update([["a"], ["a"], ["b"]])
    summary = miner.apply(Batch.of([["b"]]), np.array([TIMES + 1]))
    assert summary.last_changed == {frozenset("a"): TIMES + 4, frozenset("b"): TIMES + 4}
    restored = Miner(min_count=1)
    restored.follow(miner.recorded())
    restored.retract([TIMES + 3])
    assert restored.snapshot().frequent == {frozenset("a"): 1, frozenset("b"): 1}


def test_a_minimum_count_may_pass_32_bits():
    assert Miner(min_count=TIMES).snapshot().min_count == TIMES
