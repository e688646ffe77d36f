import random

import numpy as np
import pytest

from itemstream.tools.verify.audit import live_baskets
from itemstream.views.ids.index import MISSING, NUMBER, IdIndex, hash_ids, keys_of
from tests.views.logs import DAY, HOUR, MONDAY, Pipeline, Record


def test_a_repeat_changes_nothing_whatever_the_order_of_its_items():
    pipeline = Pipeline()
    pipeline.send([Record("ab", "1")])
    applied = pipeline.send([Record("bab", "1")])
    assert (applied.repeats, applied.added, applied.changed) == (1, 0, {})
    assert pipeline.held() == "ab"


def test_the_newest_record_for_an_id_is_the_truth():
    pipeline = Pipeline()
    pipeline.send([Record("ab", "1"), Record("c", "2"), Record("ad", "1")])
    assert pipeline.held() == "acd"
    pipeline.send([Record(None, "2"), Record(None, "never seen")])
    assert pipeline.held() == "ad"
    pipeline.send([Record("c", "2"), Record("ab", "1")])
    assert pipeline.held() == "abc"


def test_an_empty_basket_with_an_id_is_a_transaction_and_can_be_retracted():
    pipeline = Pipeline()
    pipeline.send([Record("", "1"), Record("", "1"), Record("", "2"), Record(None, "2")])
    assert pipeline.scopes.scopes["all"].miner.transactions == 1


def test_ids_belong_to_a_scope_and_a_tombstone_reaches_every_scope():
    pipeline = Pipeline()
    pipeline.send([Record(item, item_id, scope=s) for s in "xyz" for item, item_id in ("a1", "b2")])
    pipeline.send([Record(None, "2", scope="x"), Record(None, "2", scope="unheard of")])
    pipeline.send([Record(None, "1", scope=None), Record("c", "1", scope="z")])
    assert [pipeline.held(scope) for scope in pipeline.scopes.scopes] == ["", "b", "bc"]


def test_in_the_last_few_a_repeat_keeps_its_place_and_an_edit_is_the_newest():
    pipeline = Pipeline(window="last:3")
    pipeline.send([Record(item, item) for item in "abcad"])
    assert pipeline.held() == "bcd"
    pipeline.send([Record("x", "b"), Record("e", "e")])
    assert pipeline.held() == "dex"
    pipeline.send([Record(None, "e"), Record("a", "a")])
    assert pipeline.held() == "adx"


def test_an_id_is_remembered_across_midnight_until_its_day_closes():
    pipeline = Pipeline(window="daily", grace="1h")
    midnight = MONDAY + DAY
    pipeline.send([Record(item, item, midnight - 1) for item in "abc"])
    pipeline.send([Record("a", "a", midnight), Record("x", "b", midnight)])
    pipeline.send([Record("z", str(n), midnight + HOUR) for n in range(3)])
    pipeline.send([Record("a", "a", midnight + HOUR), Record(None, "c", midnight + HOUR)])
    assert pipeline.finals == {("all", MONDAY): "ac"}
    assert pipeline.held() == "axzzz"


@pytest.mark.parametrize(("newer", "held"), [("b", "bxyz"), ("a", "axyz"), (None, "xyz")])
def test_a_span_never_holds_an_older_version_while_another_partition_keeps_the_clock_back(
    newer, held
):
    pipeline = Pipeline((0, 1), window="last:1h")
    later = MONDAY + 2 * HOUR
    pipeline.send([Record("a", "order", MONDAY)], unread=[1])
    pipeline.send([Record(item, item, later) for item in "xyz"], unread=[1])
    assert pipeline.held() == "axyz"
    pipeline.send([Record(newer, "order", later)], unread=[1])
    assert pipeline.held() == held
    assert sorted(live_baskets(pipeline.log, "all", pipeline.window)) == [(each,) for each in held]
    pipeline.send([Record("", f"other {n}", later, partition=1) for n in range(3)])
    assert (pipeline.scopes.clock.time, pipeline.held()) == (later, held)


def test_the_index_does_not_outgrow_a_sliding_window():
    pipeline = Pipeline(window="last:500")
    sizes = []
    for start in range(0, 20_000, 500):
        pipeline.send([Record("a", str(number)) for number in range(start, start + 500)])
        sizes.append(len(pipeline.scopes.ids.slots))
    assert max(sizes) <= 3_000
    assert pipeline.send([Record("a", "19500"), Record("a", "19499")]).repeats == 1


def test_the_index_agrees_with_a_dictionary_as_it_grows(tmp_path):
    rng, index, known = random.Random(1), IdIndex(tmp_path), {}

    def keys(pairs):
        return keys_of(hash_ids([each for each, _ in pairs]), np.array([s for _, s in pairs]))

    for _ in range(20):
        pairs = [(str(rng.randrange(4_000)), rng.randrange(5)) for _ in range(1_500)]
        index.reserve(len(pairs), lambda slots: np.ones(len(slots), bool))
        assert list(index.find(keys(pairs)) != MISSING) == [pair in known for pair in pairs]
        slots = index.claim(keys(pairs))
        assert list(index.slots[slots, NUMBER]) == [known.get(pair, 0) for pair in pairs]
        index.slots[slots, NUMBER] = [known.setdefault(pair, len(known) + 1) for pair in pairs]
    assert isinstance(index.slots.base, np.memmap)
    assert not list(tmp_path.iterdir())  # The file has no name, so no crash leaves it behind.
