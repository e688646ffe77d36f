"""How much of what is sold a product table lists. A table that was cut short still reads well."""

import heapq
import threading
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import Self

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_json

from itemstream.input.catalog.products import Catalog
from itemstream.input.documents import brief
from itemstream.mining.batch import Batch

_MOST_COUNTED = 100_000
_STORED_ITEMS, _STORED_BYTES = 2_000, 200_000
_FEW_SALES = 100  # Below this, a sample of the products stands in for what is sold.
# Taking out a few products is an edit, unless they are very large sellers.
_FEW_PRODUCTS, _MOST_LOST_BY_FEW, _MOST_LOST = 5, 0.25, 0.05


class Sales:
    """How often each item was sold. Any thread may call any method."""

    def __init__(self) -> None:
        self._counts, self._lock = Counter[str](), threading.Lock()

    def add(self, baskets: Batch) -> None:
        counts = np.bincount(baskets.rows.items, minlength=len(baskets.names)).tolist()
        with self._lock:
            self._counts.update(dict(zip(baskets.names, counts, strict=True)))
            if len(self._counts) > 2 * _MOST_COUNTED:
                self._counts = Counter(dict(self._counts.most_common(_MOST_COUNTED)))

    def raise_to(self, counts: Mapping[str, int]) -> None:
        """Take in what an earlier run, or another instance, has counted."""
        with self._lock:
            self._counts |= Counter(counts)

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)


class Coverage(BaseModel, frozen=True):
    """Enough of one table to judge the next by, also when the table itself is gone."""

    digest: str
    sold: dict[str, int]
    unlisted: dict[str, list[int]]  # By column, the places in `sold` that it had nothing for.

    @classmethod
    def of(cls, catalog: Catalog, sold: Mapping[str, int]) -> Self:
        if sum(sold.values()) < _FEW_SALES:
            sold = dict.fromkeys(catalog.sample, 0) | dict(sold)
        return cls(digest=catalog.digest, sold=dict(sold), unlisted=catalog.unlisted(sold))

    def loss_in(self, catalog: Catalog) -> str | None:
        """Say what another table lacks that this one had, if that is much."""
        codes, extra = list(self.sold), sum(self.sold.values()) < _FEW_SALES
        weights = np.array([count + extra for count in self.sold.values()])
        for column, unlisted in catalog.unlisted(codes).items():
            before = self.unlisted.get(column, unlisted)
            lost = np.setdiff1d(np.array(unlisted, np.int64), before)
            share = weights[lost].sum() / max(weights.sum() - weights[before].sum(), 1)
            if share > (_MOST_LOST if len(lost) > _FEW_PRODUCTS else _MOST_LOST_BY_FEW):
                example = codes[lost[weights[lost].argmax()]]
                return (
                    f"{catalog.source} now has no {column} for {share:.0%} of "
                    f"{'the products' if extra else 'the sales'} that had one, such as "
                    f"{brief(example)}. It may be cut short."
                )
        return None


def best_sellers(sold: Mapping[str, int]) -> dict[str, int]:
    """Give as many as a record of the ledger has room for."""
    codes = heapq.nlargest(_STORED_ITEMS, sold, key=sold.__getitem__)
    sizes = accumulate(map(len, map(to_json, codes)))
    return {one: sold[one] for one, size in zip(codes, sizes, strict=True) if size < _STORED_BYTES}
