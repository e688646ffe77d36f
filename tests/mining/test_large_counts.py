"""Counts and transaction numbers past 32 bits."""

from dataclasses import replace

import numpy as np

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.setcheck import closed_kernels

TIMES = 2**32


def as_if_repeated(miner):
    """Seed the counts that the miner would have after TIMES copies of its history."""
    model = miner._model
    trie, total = model.prefut.trie, miner.transactions * TIMES
    for counts in model.prefut.item_counts, trie.count, model.lattice.support, trie.border_count:
        counts *= TIMES
    pairs = trie.pairs._counts
    pairs[pairs > 0] *= TIMES
    model.prefut._measure_border_peak()
    model.lattice.min_count = miner._thresholds.min_count(total)
    model.history = miner._history = replace(model.history, transactions=total, last_number=total)


def test_a_pair_becomes_frequent_at_a_count_past_32_bits():
    miner = Miner("50%", lower_support="50%")
    miner.update([["a", "b"], ["a"], ["b"], ["a"], ["b"]])
    as_if_repeated(miner)
    miner._model.lattice.min_count = TIMES + 2
    miner._model._thresholds = replace(miner._thresholds, upper=0, floor=TIMES + 2)
    summary = miner.update([["a", "b"]] * 3)
    assert summary.transactions == 5 * TIMES + 3
    assert (frozenset("ab"), "entered", TIMES + 2, 5 * TIMES + 2) in summary.maximal_changes
    assert miner.snapshot().frequent == {
        frozenset("a"): 3 * TIMES + 3,
        frozenset("b"): 3 * TIMES + 3,
        frozenset("ab"): TIMES + 3,
    }


def test_transactions_numbered_past_32_bits_are_replaced_and_restored():
    arrays = dict(Miner().export()) | {"numbers": np.array([TIMES])}
    miner = Miner(min_count=2)
    miner.adopt(arrays)
    miner.catch_up()
    miner.update([["a"], ["a"], ["b"]])
    summary = miner.apply(Batch.of([["b"]]), np.array([TIMES + 1]))
    assert summary.last_changed == {frozenset("a"): TIMES + 4, frozenset("b"): TIMES + 4}
    restored = Miner(min_count=1)
    restored.adopt(dict(miner.export()))
    restored.retract([TIMES + 3])
    assert restored.snapshot().frequent == {frozenset("a"): 1, frozenset("b"): 1}


def test_a_minimum_count_may_pass_32_bits():
    assert Miner(min_count=TIMES).snapshot().min_count == TIMES


def test_the_closed_sets_threshold_rises_past_32_bits():
    tally, heap = np.array([1, 2, 100, 0]), np.empty((3, 2), np.int64)
    closed_kernels.admit_all(tally, heap, TIMES * np.array([3, 1, 4, 2]), np.ones(4, np.int64))
    assert tally[closed_kernels.THRESHOLD] == 2 * TIMES + 1
