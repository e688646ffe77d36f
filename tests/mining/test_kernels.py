"""Each counting kernel beside its plain twin, on rows that span several bitmap blocks."""

import subprocess
import sys

import numpy as np
import pytest

from itemstream.mining import counting
from itemstream.mining.bulk import closed
from itemstream.mining.history import segments
from itemstream.mining.history.segments import History
from itemstream.mining.rows import Rows
from tests.mining.plain import ITEMS, holders, rows_of
from tests.support import oracle

SETS = [[0], [2, 0], [1, 3, 39], [5, 4], [0, 1, 2, 3]]


def test_distinct_items_drops_repeats_and_blanks(lists):
    noisy = rows_of([[*each, -1, *each[:2]] for each in lists])
    assert Rows(*counting.distinct_items(noisy.offsets, noisy.items, 40)).named(ITEMS) == lists


@pytest.mark.parametrize("min_size", range(4))
def test_ranked_keeps_the_ranked_items_of_rows_that_have_enough(lists, min_size):
    items = [7, 0, 3, 1]
    found = counting.ranked(rows_of(lists), counting.ranking(np.array(items)), min_size)
    kept = ([item for item in each if item in items] for each in lists)
    assert found.named(items) == [each for each in kept if len(each) >= min_size]


def test_list_holders(lists):
    rows = rows_of(lists)
    found = Rows(*counting.list_holders(rows.offsets, rows.items, 40)).named(range(len(lists)))
    assert found == [[row for row, each in enumerate(lists) if item in each] for item in ITEMS]


def test_count_sets(lists):
    found = counting.count_sets([rows_of(lists)], rows_of(SETS))[0]
    assert found.tolist() == [holders(lists, each) for each in SETS]


@pytest.mark.parametrize("first_item", [0, 70_000], ids=["narrow", "wide"])
@pytest.mark.parametrize("sets", [SETS, SETS[1:], SETS[2:3], [[77]], [[0, 77]]])
def test_the_index_finds_the_live_holders_of_any_set(lists, sets, first_item, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 700)
    lists, sets = ([[first_item + i for i in each] for each in some] for some in (lists, sets))
    history = History().appended(rows_of(lists)).without(np.arange(2, len(lists) + 1, 3))
    found = Rows.join(list(history.holding(rows_of(sets)))).named(range(first_item + 40))
    live = [each for row, each in enumerate(lists) if row % 3 != 1]
    assert found == [each for each in live if any(set(one) <= set(each) for one in sets)]


def test_the_index_holds_for_more_rows_than_16_bits_number():
    history = History().appended(rows_of([[]] * 100_000 + [[1, 2]] + [[]] * 100_000))
    assert [rows.named(ITEMS) for rows in history.holding(rows_of([[1]]))] == [[[1, 2]]]


def test_count_extensions(lists):
    added = [[1, 39], [], [0], [0, 1, 2], [4]]
    found = counting.count_sets([rows_of(lists)] * 2, rows_of(SETS), rows_of(added))[1]
    pairs = zip(SETS, added, strict=True)
    assert found.tolist() == [2 * holders(lists, [*own, i]) for own, more in pairs for i in more]


@pytest.mark.parametrize("budget", [15, 400, 10_000])
@pytest.mark.parametrize("min_size", [1, 3])
@pytest.mark.parametrize("way", ["by item", "all rows at once", "from above"])
def test_the_closed_search_finds_the_lowest_threshold_that_fits(
    lists, budget, min_size, way, monkeypatch
):
    monkeypatch.setattr(closed, "_is_dense", lambda *_: way == "all rows at once")
    monkeypatch.setattr(closed, "_LONG_ROW", 0 if way == "from above" else 1000)
    items = np.arange(40, dtype=np.int32)
    found = closed.search_closed(rows_of(lists), items, 3, min_size, budget, 10**6)

    def long(sets):
        return {each: count for each, count in sets.items() if len(each) >= min_size}

    counts = sorted(long(oracle.closed(oracle.frequent(lists, 3))).values(), reverse=True)
    assert found.min_count == (counts[budget] + 1 if len(counts) > budget else 3)
    frequent = oracle.frequent(lists, found.min_count)
    assert found.family.named(ITEMS) == long(oracle.closed(frequent))
    assert found.maximal().named(ITEMS) == long(oracle.maximal(frequent))


UNREACHED = """
import sys
from numba.core.dispatcher import Dispatcher
from itemstream.mining.structs import Struct
from itemstream.mining.warmup import compile_kernels

compile_kernels(lambda: None)
modules = [module for name, module in sys.modules.items() if name.startswith("itemstream.mining.")]
kernels = {one for each in modules for one in vars(each).values() if isinstance(one, Dispatcher)}
functions = [each.py_func for each in kernels]
called = {id(each.__globals__.get(name)) for each in functions for name in each.__code__.co_names}
for each in kernels:
    expected = len(Struct.__subclasses__()) if each.__name__ == "_allocate" else 1
    if id(each) not in called and len(each.signatures) != expected:
        print(each.__module__, each.__name__, len(each.signatures))
"""


def test_warming_up_reaches_every_kernel():
    done = subprocess.run([sys.executable, "-c", UNREACHED], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
