"""The trie grows and shrinks in place, and keeps its links and its whole negative border."""

import random
from collections import Counter

import numpy as np
import pytest

from itemstream import Miner
from itemstream.mining.history import segments
from itemstream.mining.history.files import SegmentFile
from itemstream.mining.history.segments import History
from itemstream.mining.limits import Limits
from itemstream.mining.prefut import rescan
from itemstream.mining.prefut.updater import PreFut
from itemstream.mining.thresholds import Thresholds
from tests.mining.plain import ITEMS, counts_of, rows_of, skewed_lists
from tests.support import oracle


def assert_sound(tracked, lists, min_count):
    trie, true = tracked.trie, oracle.frequent(lists, 1)
    nodes = trie.nodes()
    counts = counts_of(nodes)
    sets = list(counts)
    assert len(sets) == len(trie)
    assert counts == {each: true.get(each, 0) for each in sets}
    assert counts.keys() >= {each for each, count in true.items() if count >= min_count}

    links = zip(nodes.supersets, nodes.subsets, strict=True)
    assert Counter((sets[upper], sets[lower]) for upper, lower in links if lower >= 0) == Counter(
        (each, each - {item}) for each in sets for item in each if len(each) > 1
    )

    longer = {each | {item} for each in sets for item in ITEMS} - counts.keys()
    border = {each for each in longer if all(each - {item} in counts for item in each)}
    listed = trie.border.arena.pick(trie.border.reaching(0))
    found = [sets[node] | {trie.items[rank]} for node, rank, _ in zip(*listed, strict=True)]
    assert len(set(found)) == len(found)
    assert listed.values.tolist() == [true.get(each, 0) for each in found]
    assert border >= set(found)
    for each in border - set(found):
        assert len(each) == 2
        assert true.get(each, 0) < tracked.pairs.level


@pytest.mark.parametrize("seed", range(12))
def test_promotions_removals_and_evictions_leave_the_trie_sound(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 200)
    monkeypatch.setattr(rescan, "_MOST_HELD", rng.choice([0, 10_000]))
    monkeypatch.setattr(rescan, "_LOOKED_UP", rng.choice([10, 10_000]))
    prefut = PreFut(Thresholds.parse("50%", None, "0.01"), Limits(10_000))
    history, live, stream = History(), {}, iter(skewed_lists(600))
    for turn in range(12):
        # The items' popularity drifts.
        batch = [sorted((item + turn) % 40 for item in next(stream)) for _ in range(50)]
        live |= dict(enumerate(batch, history.last_number + 1))
        history = history.appended(rows_of(batch))
        prefut.insert(rows_of(batch))
        gone = rng.sample(list(live), rng.choice([0, 10, len(live) // 2]))
        history = history.without(np.array(gone, np.int64))
        prefut.remove(rows_of([live.pop(number) for number in gone]))
        if rng.random() < 0.4:
            prefut.tracked.prune(prefut.tracked.trie.counts >= rng.randint(1, 12))
        min_count = rng.randint(3, 8)
        prefut.cover(history, min_count)
        assert_sound(prefut.tracked, list(live.values()), min_count)


def test_a_promotion_keeps_every_node_and_takes_only_its_own_transactions(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 100)
    miner = Miner(min_count=5)
    miner.update([["a", "b", "x"]] * 4 + [["a", "b"], ["a", "c"], ["b", "c"]] * 300)
    trie, taken, take = miner._model.prefut.tracked.trie, [], SegmentFile.take
    before = trie.sets.named(trie.items)
    monkeypatch.delattr(SegmentFile, "read")
    monkeypatch.setattr(SegmentFile, "take", lambda *both: taken.extend(both[1]) or take(*both))

    assert miner.update([["a", "b", "x"]]).rescanned
    assert miner.snapshot().maximal[frozenset("abx")] == 5
    assert len(taken) == 4
    assert miner._model.prefut.tracked.trie is trie
    assert trie.sets.named(trie.items)[: len(before)] == before
