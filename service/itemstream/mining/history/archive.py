"""History as plain arrays, which a checkpoint can store without pickling.

`names` is a JSON list as bytes. `numbers` is the last transaction's number and then each segment's
first. Segment i has `lengths.i`, `items.i` and `live.i`, the flags of the rows not removed.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.history.segments import History
from itemstream.mining.rows import Rows, offsets_of


def export(history: History, names: Sequence[str]) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "names", np.frombuffer(json.dumps(names).encode(), np.uint8)
    yield "numbers", np.array([history.last_number, *(each.first for each in history.segments)])
    for index, segment in enumerate(history.segments):
        rows = segment.read()
        yield f"lengths.{index}", _narrowed(rows.lengths)
        yield f"items.{index}", _narrowed(rows.items)
        yield f"live.{index}", segment.live_flags()


def adopt(arrays: Mapping[str, NDArray[Any]], history: History) -> tuple[History, list[str]]:
    """Fill an empty history. Give it with the names of its items."""
    last_number, *firsts = arrays["numbers"].tolist()
    for index, first in enumerate(firsts):
        items = arrays[f"items.{index}"].astype(np.int32)
        rows = Rows(offsets_of(arrays[f"lengths.{index}"]), items)
        history = history.restored(first, rows, arrays[f"live.{index}"])
    return history.skipped_to(last_number), json.loads(arrays["names"].tobytes())


def _narrowed(numbers: NDArray[np.integer[Any]]) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
