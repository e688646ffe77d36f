"""Synthetic transactions by IBM's Quest model.

Agrawal and Srikant (VLDB 1994) made the model. This follows section 4.1 of Chang, Tsai, Li and Lin,
"A Set-Checking Algorithm for Mining Maximal Frequent Itemsets from Data Streams": transactions are
filled from weighted patterns, and each pattern shares some of its items with the one before.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from itemstream.mining.jit import kernel
from itemstream.mining.rows import Ints, Longs, Rows, offsets_of
from itemstream.settings.quest import QuestSettings

_ITEMS_AT_ONCE = 500_000
# Patterns may hold too few items between them to fill a transaction, which then stays short.
_FRUITLESS_DRAWS = 100


def generate(model: QuestSettings) -> Iterator[Rows]:
    """Give the transactions in chunks, as sorted item numbers from 0.

    Equal settings give equal transactions, and asking for more only adds to the end.
    """
    for_patterns, for_sizes, for_filling = np.random.default_rng(model.seed).spawn(3)
    patterns = _patterns(model, for_patterns)
    weights = np.cumsum(for_patterns.exponential(1, model.patterns))
    # As in the original, each pattern has a level of its own, with a variance of 0.1.
    spread = np.sqrt(0.1) if model.corruption else 0
    corruption = for_patterns.normal(model.corruption, spread, model.patterns).clip(0, 0.99)
    chunk = max(1, int(_ITEMS_AT_ONCE / model.mean_length))
    for done in range(0, model.transactions, chunk):
        count = min(chunk, model.transactions - done)
        sizes = _sizes(for_sizes, model.mean_length, model.max_length, model.items, count)
        lengths, items = _fill(
            for_filling, sizes, patterns.offsets, patterns.items, weights, corruption, model.items
        )
        yield Rows(offsets_of(lengths), items)


def _sizes(
    random: np.random.Generator, mean: float, most: int | None, items: int, count: int
) -> Longs:
    return random.poisson(mean, count).clip(1, min(most or items, items))


def _patterns(model: QuestSettings, random: np.random.Generator) -> Rows:
    """Draw the potentially frequent itemsets."""
    sizes = _sizes(
        random, model.mean_pattern_length, model.max_pattern_length, model.items, model.patterns
    )
    shares = random.exponential(model.correlation, model.patterns).clip(0, 1)
    patterns: list[list[int]] = [[]]
    for size, share in zip(sizes.tolist(), shares.tolist(), strict=True):
        inherited = random.permutation(patterns[-1])[: round(share * size)].tolist()
        fresh = random.choice(model.items, size, replace=False).tolist()
        patterns.append(list(dict.fromkeys(inherited + fresh))[:size])
    return Rows(offsets_of(sizes), np.concatenate(patterns[1:]).astype(np.int32))


@kernel
def _fill(
    random: np.random.Generator,
    sizes: Longs,
    offsets: Longs,
    pattern_items: Ints,
    weights: NDArray[np.float64],
    corruption: NDArray[np.float64],
    item_total: int,
) -> tuple[Longs, Ints]:
    """Fill transactions from patterns. Of a pattern that does not fit, a random part is taken."""
    items = np.empty(sizes.sum(), np.int32)
    lengths = np.zeros_like(sizes)
    taken = np.zeros(item_total, np.bool_)
    pool = np.empty(len(pattern_items), np.int32)
    end = 0
    for row, size in enumerate(sizes):
        start, fruitless = end, 0
        while end < start + size and fruitless < _FRUITLESS_DRAWS:
            fruitless += 1
            chosen = np.searchsorted(weights, random.random() * weights[-1])
            left = 0
            for item in pattern_items[offsets[chosen] : offsets[chosen + 1]]:
                pool[left] = item
                left += not taken[item]
            wanted = left
            while wanted and random.random() < corruption[chosen]:
                wanted -= 1
            for _ in range(min(wanted, start + size - end)):
                place = int(random.random() * left)
                items[end] = pool[place]
                taken[pool[place]] = True
                left -= 1
                pool[place] = pool[left]
                end, fruitless = end + 1, 0
        lengths[row] = end - start
        for place in range(start, end):  # Insertion sort: rows are short.
            item = items[place]
            taken[item] = False
            while place > start and items[place - 1] > item:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item
    return lengths, items[:end]
