"""The miner against brute force, on seeded random streams."""

import random

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.batch import Batch
from itemstream.mining.history import segments as history
from itemstream.mining.limits import Limits
from tests.mining.plain import holders
from tests.support import oracle
from tests.support.streams import assert_exact, drifting_baskets

SEEDS = range(150)


@pytest.fixture(autouse=True)
def restless_storage(monkeypatch):
    """Even these short streams go to disk, and have their unused items forgotten."""
    monkeypatch.setattr(history, "SEGMENT_WEIGHT", 40)
    monkeypatch.setattr("itemstream.mining.miner._SPARE_NAMES", -1000)


@pytest.fixture(params=[False, True], ids=["given", "top_k"])
def ranked(request):
    return request.param


class Twin:
    """A miner with random settings, beside the plain list of its live transactions."""

    def __init__(self, rng, budgets, ranked):
        self.support = rng.choice([None, "0.05", "0.2", "0.35", "0.5", "0.9", "100%"])
        self.count = rng.choice([1, 2, 5] if self.support is None else [None, None, 3])
        self.top_k = rng.choice([1, 2, 4, 10, 30]) if ranked else None
        if ranked:
            self.support = rng.choice([None, None, None, "0.05", "0.2"])
            self.count = rng.choice([1, 1, 2, 3, None])
        self.limits = {
            "max_itemsets": rng.choice(budgets),
            "max_size": rng.choice([None, None, None, 1, 2, 3]),
        }
        self.lower = rng.choice([None, None, "0.01", "0.05"])
        self.miner = self.new_miner()
        self.live = {}

    def new_miner(self):
        options = {"top_k": self.top_k, "lower_support": self.lower} | self.limits
        return Miner(self.support, self.count, **options)

    def min_count(self):
        given = self.support, self.count, self.top_k, self.limits["max_size"]
        return oracle.threshold(self.live.values(), *given)

    def maximal(self):
        size = self.limits["max_size"]
        return oracle.maximal(oracle.frequent(self.live.values(), self.min_count(), size))

    def check(self):
        snapshot = self.miner.snapshot()
        baskets = list(self.live.values())
        assert_exact(snapshot, baskets, self.min_count(), top_k=self.top_k, **self.limits)
        return snapshot

    def plan(self, rng, batch, replacing):
        """Apply a batch to the list, yielding each step's number and the number it replaces."""
        for number, basket in enumerate(batch, self.miner.last_number + 1):
            gone = rng.choice(list(self.live)) if self.live and rng.random() < replacing else 0
            self.live.pop(gone, None)
            self.live[number] = basket
            yield number, gone


def batches(rng, length):
    baskets = drifting_baskets(rng, length, items=rng.choice([4, 7, 9]))
    largest = rng.choice([1, 4, 15, length])
    while baskets:
        size = rng.randint(0, largest)
        yield baskets[:size]
        baskets = baskets[size:]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_batch_is_exact_within_any_budget(seed, ranked):
    rng = random.Random(seed)
    twin = Twin(rng, budgets=(1, 3, 8, 20, 60, 250_000), ranked=ranked)
    maximal = set()
    for batch in batches(rng, 70):
        twin.live |= dict(enumerate(batch, len(twin.live) + 1))
        summary = twin.miner.update(batch)
        snapshot = twin.check()
        assert summary.transactions == snapshot.transactions
        assert (summary.frequent, summary.maximal) == (
            len(snapshot.frequent),
            len(snapshot.maximal),
        )
        assert {(each.items, each.change) for each in summary.maximal_changes} == {
            *((items, "entered") for items in snapshot.maximal.keys() - maximal),
            *((items, "left") for items in maximal - snapshot.maximal.keys()),
        }
        maximal = set(snapshot.maximal)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_maximal_change_names_the_transaction_that_caused_it(seed, ranked):
    rng = random.Random(seed)
    twin = Twin(rng, budgets=(25, 250_000, 250_000), ranked=ranked)
    replacing = rng.choice([0, 0, 0.3, 0.9])
    for batch in batches(rng, 50):
        maximal, expected, replaces = twin.maximal(), {}, []
        for number, gone in twin.plan(rng, batch, replacing):
            before, maximal = maximal, twin.maximal()
            expected |= dict.fromkeys(before.keys() ^ maximal.keys(), number)
            replaces.append(gone)
        summary = twin.miner.apply(Batch.of(batch), np.array(replaces))
        twin.check()
        assert summary.stepped or twin.limits["max_itemsets"] == 25
        if summary.stepped:
            assert summary.last_changed == expected
        else:
            assert set(summary.last_changed.values()) <= {None}


@pytest.mark.parametrize("seed", range(60))
def test_everything_is_exact_after_every_transaction(seed, ranked, monkeypatch):
    monkeypatch.setattr("itemstream.mining.miner._SPARE_NAMES", 1000)  # One lattice throughout.
    rng = random.Random(seed)
    twin, maximal = Twin(rng, budgets=[250_000], ranked=ranked), {}
    replacing, retracting = rng.choice([0, 0.3, 0.8]), rng.choice([0, 0.1, 0.4])

    def check(summary, at):
        nonlocal maximal
        before, snapshot = maximal, twin.check()
        maximal = snapshot.maximal
        assert summary.stepped
        assert (summary.frequent, summary.maximal) == (len(snapshot.frequent), len(maximal))
        assert summary.last_changed == dict.fromkeys(before.keys() ^ maximal.keys(), at)
        for items, change, count, _ in summary.maximal_changes:
            assert (change == "entered") == (items in maximal)
            assert count == holders(twin.live.values(), items)

    for basket in drifting_baskets(rng, 60, items=rng.choice([4, 6, 8])):
        ((number, gone),) = twin.plan(rng, [basket], replacing)
        check(twin.miner.apply(Batch.of([basket]), np.array([gone])), number)
        if rng.random() < retracting:
            del twin.live[gone := rng.choice(list(twin.live))]
            check(twin.miner.retract([gone]), None)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_of_edits_retractions_and_restores_is_exact(seed, ranked):
    rng = random.Random(seed)
    twin = Twin(rng, budgets=(5, 30, 250_000), ranked=ranked)
    for batch in batches(rng, 70):
        if rng.random() < 0.1:
            twin.miner.defer()
        replaces = [gone for _, gone in twin.plan(rng, batch, 0.3)]
        twin.miner.apply(Batch.of(batch), np.array(replaces))
        if rng.random() < 0.4:
            gone = rng.sample(list(twin.live), rng.randint(0, len(twin.live)))
            twin.live = {number: each for number, each in twin.live.items() if number not in gone}
            twin.miner.retract(gone)
        if rng.random() < 0.1:
            recorded, twin.miner = twin.miner.recorded(), twin.new_miner()
            twin.miner.follow(recorded)
        wanted = set(rng.sample("abcdz", 2))
        held = sum(wanted <= set(each) for each in twin.live.values())
        assert twin.check().count(wanted) == held


@pytest.mark.parametrize("seed", range(60))
def test_a_border_past_its_bound_limits_the_list_but_never_falsifies_it(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(Limits, "max_border", rng.choice([3, 12, 30]))
    miner, seen = Miner(min_count=3), []
    for batch in batches(rng, 40):
        seen += batch
        miner.update(batch)
        snapshot = miner.snapshot()
        assert snapshot.frequent == oracle.frequent(seen, 3, snapshot.complete_to_size)
        assert snapshot.closed == oracle.closed(oracle.frequent(seen, snapshot.maximal_min_count))
