"""Gathers the names that stand beside items' codes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from itemstream.input.debezium import UNAVAILABLE
from itemstream.input.documents import as_json
from itemstream.mining.batch import Batch
from itemstream.mining.items import item_name

MAX_LABEL_LENGTH = 200  # A longer name is cut.
_BASKET_BYTES = 200_000  # What a record of the log has left beside the largest basket.
_SURELY_LIGHT = _BASKET_BYTES // (4 * MAX_LABEL_LENGTH)


def newest_labels(items: Iterable[Any], labels: Iterable[Any], batch: Batch) -> dict[str, str]:
    """Give the last name of each of the batch's items that has one."""
    given = {
        item: label
        for item, label in zip(items, labels, strict=True)
        if (type(label) is str and label.strip() not in ("", UNAVAILABLE)) or type(label) is int
    }
    spelled = {item_name(as_json(item)): label for item, label in given.items()}
    newest = {
        item: item_name(spelled[item])[:MAX_LABEL_LENGTH].rstrip()
        for item in batch.without_unused_names().names
        if item in spelled
    }
    for basket in batch.take(np.flatnonzero(batch.rows.lengths > _SURELY_LIGHT)).transactions():
        room = _BASKET_BYTES
        for item in dict.fromkeys(basket):
            room -= len(newest.get(item, "").encode())
            if room < 0:
                newest.pop(item, None)
    return newest
