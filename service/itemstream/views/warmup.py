"""Compiles the store's kernels along with those of the mining core."""

from collections.abc import Callable

import numpy as np

from itemstream.input.events import Events
from itemstream.log.entry import LogEntry
from itemstream.mining.batch import Batch
from itemstream.mining.warmup import compile_kernels
from itemstream.store.store import Store


def compile_all(announce: Callable[[], None], check: Callable[[], None] = lambda: None) -> None:
    compile_kernels(announce, check, _use_a_store)


def _use_a_store() -> None:
    store, one = Store(), np.ones(1, np.int64)
    line = Events(
        Batch.of([["a"]]), one, ids=["1"], retracts=one < 0, basket_ids=["1"], quantities=one
    )
    list(store.apply([(0, LogEntry(line))]))
    baskets = store.table().now()
    [rows] = baskets.select()
    baskets.holding(rows, baskets.items_of(rows).items, 1)
