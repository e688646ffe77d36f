"""How much of what is sold a product table lists. A table that was cut short still reads well."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel

from itemstream.input.catalog.products import Catalog
from itemstream.input.documents import brief
from itemstream.mining.batch import Batch

_RECENT_SALES = 100_000  # At least so many are kept, and about twice as many at most.
_SAMPLED_SALES = 2_000
_LONGEST_CODE = 200  # In bytes, so that a sample fits in a record of the ledger.
_FEW_SALES = 100  # Below this, a sample of the products stands in for what is sold.
# Taking out a few products is an edit, unless they are very large sellers.
_FEW_PRODUCTS, _MOST_LOST_BY_FEW, _MOST_LOST = 5, 0.25, 0.05


class Sales:
    """How often each item was sold lately. Any thread may call any method."""

    def __init__(self) -> None:
        self._newer, self._older, self._size = Counter[str](), Counter[str](), 0
        self._lock = threading.Lock()

    def add(self, baskets: Batch) -> None:
        counts = np.bincount(baskets.rows.items, minlength=len(baskets.names)).tolist()
        with self._lock:
            if self._size >= _RECENT_SALES:
                self._newer, self._older, self._size = Counter(), self._newer, 0
            self._newer.update(dict(zip(baskets.names, counts, strict=True)))
            self._size += len(baskets.rows.items)

    def sample(self) -> dict[str, int]:
        """Draw sales at even steps, so that many small sellers weigh as one large one does."""
        with self._lock:
            counts = self._older + self._newer
        codes, ends = list(counts), np.cumsum([0, *counts.values()])
        steps = np.linspace(0, ends[-1], min(ends[-1], _SAMPLED_SALES), endpoint=False)
        return dict(Counter(codes[place - 1] for place in ends.searchsorted(steps, "right")))


class Coverage(BaseModel, frozen=True):
    """Enough of one table to judge the next by, also when the table itself is gone."""

    digest: str
    products: int
    sold: dict[str, int]
    unlisted: dict[str, list[int]]  # By column, the places in `sold` that it had nothing for.
    # The digests of the last table that an instance refused, and the last that a person accepted.
    refused: str | None = None
    accepted: str | None = None

    @classmethod
    def of(cls, catalog: Catalog, sold: Mapping[str, int]) -> Self:
        if sum(sold.values()) < _FEW_SALES:
            sold = dict.fromkeys(catalog.sample, 0) | dict(sold)
        sold = {code: count for code, count in sold.items() if len(code.encode()) <= _LONGEST_CODE}
        unlisted = catalog.unlisted(sold)
        return cls(digest=catalog.digest, products=catalog.products, sold=sold, unlisted=unlisted)

    def loss_in(self, catalog: Catalog) -> str | None:
        """Say what another table lacks that this one had, if that is much."""
        if 2 * catalog.products < self.products:
            return f"now has {catalog.products:,} products where it had {self.products:,}"
        codes, has_few_sales = list(self.sold), sum(self.sold.values()) < _FEW_SALES
        weights = np.array([count + has_few_sales for count in self.sold.values()])
        for column, unlisted in catalog.unlisted(codes).items():
            before = self.unlisted.get(column, unlisted)
            lost = np.setdiff1d(np.array(unlisted, np.int64), before)
            share = weights[lost].sum() / max(weights.sum() - weights[before].sum(), 1)
            if share > (_MOST_LOST if len(lost) > _FEW_PRODUCTS else _MOST_LOST_BY_FEW):
                part = f"{share:.0%} of the {'products' if has_few_sales else 'sales'}"
                example = brief(codes[lost[weights[lost].argmax()]])
                return f"now has no {column} for {part} that had one, such as {example}"
        return None
