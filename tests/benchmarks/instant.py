"""INSTANT (Mao, Wu, Zhu, Chen and Liu), the baseline of the Set-Checking paper.

That paper gives only its four steps, and the original was not consulted. These are assumed:

- The threshold is a fixed count. The structure is the maximal frequent itemsets and, for each
  lower count, the maximal itemsets of that count. There are no links between them, so each
  transaction is compared with every one, which is the cost that the paper blames.
- Steps 2 and 3: where a transaction meets an itemset of count i, their intersection has count
  i + 1, and is stored unless a superset is stored with at least that count. A stored itemset that
  the transaction contains moves up. A transaction inside a frequent itemset changes nothing.
- Step 4, shedding, is off. It would lose counts, and the results could not be compared.

It is tuned as the product is: the same encoder, flat arrays and one Numba kernel. A 128-bit
signature settles most comparisons in two instructions, and intersections are bit masks over the
transaction, so that one pass serves all the counts. That suits short transactions only.
"""

import numpy as np
from numba import njit

from itemstream.mining.items import Numbering
from tests.benchmarks.hash_tree import sorted_sets

MAX_LENGTH = 12


class Instant:
    def __init__(self, min_count: int):
        self.min_count = min_count
        self.numbering = Numbering()
        self.stored = 0
        self.signatures = np.empty((0, 2), np.uint64)
        self.itemsets = np.empty((0, 2 + MAX_LENGTH), np.int32)  # Count, size, items.

    def update(self, transactions):
        offsets, items = sorted_sets(*self.numbering.encode(transactions))
        if np.diff(offsets).max() > MAX_LENGTH:
            raise ValueError(f"This baseline takes transactions of up to {MAX_LENGTH} items.")
        self.signatures, self.itemsets, self.stored = insert_all(
            self.signatures,
            self.itemsets,
            self.stored,
            offsets,
            items,
            len(self.numbering.names),
            self.min_count,
        )

    def maximal(self):
        """Give the maximal frequent itemsets. INSTANT does not count past the threshold."""
        return {
            frozenset(self.numbering.names[item] for item in items[:size])
            for count, size, *items in self.itemsets[: self.stored].tolist()
            if count == self.min_count
        }


@njit(cache=True)
def insert_all(signatures, itemsets, stored, offsets, items, item_total, min_count):
    bits = np.zeros(item_total, np.int32)  # Each item's bit in the transaction's masks.
    counts = np.empty(1 << MAX_LENGTH, np.int32)
    inside = np.empty((1 << MAX_LENGTH, 2), np.int64)
    signature = np.empty(2, np.uint64)
    for row in range(len(offsets) - 1):
        basket = items[offsets[row] : offsets[row + 1]]
        whole = (1 << len(basket)) - 1
        while stored + whole > len(itemsets):
            signatures = np.concatenate((signatures, np.empty((stored + whole, 2), np.uint64)))
            spare = np.empty((stored + whole, itemsets.shape[1]), np.int32)
            itemsets = np.concatenate((itemsets, spare))
        for place, item in enumerate(basket):
            bits[item] = 1 << place
        sign(basket, signature)
        counts[: whole + 1] = 0
        found = compare(signatures, itemsets, stored, signature, bits, counts, inside)
        for item in basket:
            bits[item] = 0
        if counts[whole] == min_count:
            continue

        # Each subset's count is the highest of any intersection that holds it.
        for place in range(len(basket)):
            for mask in range(whole + 1):
                counts[mask] = max(counts[mask], counts[mask | 1 << place])
        for hit in range(found - 1, -1, -1):
            index, mask = inside[hit, 0], inside[hit, 1]
            if counts[mask] < min_count or best_superset(counts, mask, whole) + 1 >= min_count:
                stored -= 1
                signatures[index], itemsets[index] = signatures[stored], itemsets[stored]
        for mask in range(1, whole + 1):
            if best_superset(counts, mask, whole) < counts[mask] < min_count:
                size = 0
                for place, item in enumerate(basket):
                    if mask >> place & 1:
                        itemsets[stored, 2 + size] = item
                        size += 1
                itemsets[stored, 0], itemsets[stored, 1] = counts[mask] + 1, size
                sign(itemsets[stored, 2 : 2 + size], signatures[stored])
                stored += 1
    return signatures, itemsets, stored


@njit(cache=True)
def compare(signatures, itemsets, stored, signature, bits, counts, inside):
    """Note each intersection's highest count, and list the itemsets inside the transaction."""
    low, high = signature[0], signature[1]
    found = 0
    for index in range(stored):
        if (signatures[index, 0] & low) | (signatures[index, 1] & high):
            mask = shared = 0
            for column in range(2, 2 + itemsets[index, 1]):
                bit = bits[itemsets[index, column]]
                mask |= bit
                shared += bit != 0
            counts[mask] = max(counts[mask], itemsets[index, 0])
            if shared == itemsets[index, 1]:
                inside[found, 0], inside[found, 1] = index, mask
                found += 1
    return found


@njit(cache=True)
def best_superset(counts, mask, whole):
    """Give the highest count of a proper superset within the transaction, or -1 if it has none."""
    best, missing = -1, whole & ~mask
    while missing:
        best = max(best, counts[mask | (missing & -missing)])
        missing &= missing - 1
    return best


@njit(cache=True)
def sign(items, signature):
    signature[:] = 0
    for item in items:
        signature[item >> 6 & 1] |= np.uint64(1) << np.uint64(item & 63)
