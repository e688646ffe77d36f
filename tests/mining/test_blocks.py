"""Whole blocks, most of whose nodes take one sum, give what single steps would."""

import random
from collections import Counter

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.bitmaps import BLOCK
from itemstream.mining.incremental import Incremental
from tests.mining.insides import assert_sound
from tests.support import oracle
from tests.support.streams import assert_exact

NAMES = "abcdefgh"
MASKS = np.arange(1 << len(NAMES))
SETS = [frozenset(n for bit, n in enumerate(NAMES) if mask >> bit & 1) for mask in MASKS]
MASK_OF = {each: mask for mask, each in enumerate(SETS)}
SIZES = np.array([len(each) for each in SETS])


class Table:
    """The count of every set of NAMES, from which each step's maximal sets follow quickly."""

    def __init__(self, support, top_k, max_size):
        self.counts, self.support, self.top_k = np.zeros(len(MASKS), np.int64), support, top_k
        # A set's supersets by one item. The empty set, whose count stays 0, stands for none.
        self._is_allowed = (SIZES > 0) & ((max_size or len(NAMES)) >= SIZES)
        longer = MASKS | 1 << np.arange(len(NAMES))[:, None]
        self._longer = longer * (longer != MASKS)

    def add(self, basket, sign):
        self.counts += sign * (self._is_allowed & (MASKS & ~MASK_OF[frozenset(basket)] == 0))

    def maximal(self, transactions):
        counts, least = self.counts, max(-(-transactions * self.support // 1000), 2)
        best = counts[self._longer].max(axis=0)
        if self.top_k and len(ranked := counts[(counts > best) & (SIZES > 1)]) >= self.top_k:
            least = max(least, np.sort(ranked)[-self.top_k])
        return (counts >= least) & (best < least)


def eras(rng):
    """Baskets of kits that are seldom broken up, in a mix that changes abruptly."""
    while True:
        kits = [(rng.sample(NAMES, rng.randint(1, 3)), rng.random() * 0.7) for _ in range(6)]
        noise = rng.choice([0, 0.001, 0.01])
        for _ in range(rng.choice([300, 1500, 3000])):
            basket = {item for kit, share in kits if rng.random() < share for item in kit}
            yield sorted(basket ^ {item for item in NAMES if rng.random() < noise})


@pytest.fixture
def blocks(monkeypatch):
    """Counts the kinds of block that were stepped through."""
    seen, insert = Counter(), Incremental.insert

    def noting(live, rows, leaving, *rest):
        result = insert(live, rows, leaving, *rest)
        seen["stopped early"] += result[0] < len(rows)
        if result[0] == len(rows):
            seen["full"] += len(rows) == BLOCK
            seen["full with removals"] += bool(leaving) and len(rows) + len(leaving[0]) == BLOCK
        return result

    monkeypatch.setattr(Incremental, "insert", noting)
    return seen


@pytest.mark.parametrize("max_size", [None, 3])
@pytest.mark.parametrize("top_k", [None, 12])
def test_long_batches_are_exact_and_dated(top_k, max_size, blocks):
    for seed in range(3):
        follow(random.Random(seed), top_k, max_size)
    assert min(blocks["full"], blocks["full with removals"]) > 0
    assert blocks["stopped early"] or not top_k


def follow(rng, top_k, max_size):
    support = 1 if top_k else rng.choice([5, 50, 200])  # In thousandths.
    miner = Miner(f"{support / 10}%", 2, top_k=top_k, max_size=max_size)
    table, live, stream = Table(support, top_k, max_size), [], eras(rng)
    plan = [(3500, 0), (1024, 0), (2048, 1), (-1500, 0), (1025, 0.5), (63, 1), (-1024, 0)]
    plan += [(700, 1), (4000, 0), (2048, 0)]  # Top-k takes full blocks only after a long history.
    for length, replacing in plan:
        first = now = table.maximal(len(live))
        if length < 0:
            gone, live = live[:-length], live[-length:]
            for _, basket in gone:
                table.add(basket, -1)
            summary = miner.retract([number for number, _ in gone])
            changed = np.flatnonzero(first != table.maximal(len(live)))
            assert {each.items for each in summary.maximal_changes} == {SETS[m] for m in changed}
        else:
            batch, replaces, flips = [next(stream) for _ in range(length)], [], {}
            for number, basket in enumerate(batch, miner.last_number + 1):
                gone = live.pop(0) if rng.random() < replacing else (0, [])
                live.append((number, basket))
                replaces.append(gone[0])
                table.add(basket, 1)
                table.add(gone[1], -1)
                before, now = now, table.maximal(len(live))
                for mask in (before != now).nonzero()[0]:
                    flips[SETS[mask]] = number, table.counts[mask]
            summary = miner.apply(Batch.of(batch), np.array(replaces) if replacing else None)
            assert summary.last_changed == {each: at for each, (at, _) in flips.items()}
            assert {each.items: (each.at, each.count) for each in summary.maximal_changes} == {
                SETS[mask]: flips[SETS[mask]] for mask in np.flatnonzero(first != now)
            }
        baskets = [basket for _, basket in live]
        least = oracle.threshold(baskets, f"{support / 10}%", 2, top_k, max_size)
        assert summary.stepped
        assert_exact(miner.snapshot(), baskets, least, max_size=max_size, top_k=top_k)
        assert_sound(miner, baskets, max_size)
