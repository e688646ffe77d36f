"""Plain lists and sets, to and from the arrays that kernels take."""

import random
from collections import defaultdict
from functools import reduce
from operator import and_

import numpy as np

from itemstream.mining.rows import Rows, offsets_of
from tests.support import oracle

ITEMS = range(40)
LENGTHS = [1, 63, 65, 1024, 1025, 2500]  # Around a word, and around a block.


def skewed_lists(length):
    rng = random.Random(length)
    return [[item for item in ITEMS if rng.random() < 0.8 / (item + 1)] for _ in range(length)]


def rows_of(lists):
    flat = np.array([item for each in lists for item in each], np.int32)
    return Rows(offsets_of(np.array([len(each) for each in lists], np.int64)), flat)


def holders(lists, itemset):
    return sum(map(set(itemset).issubset, lists))


class Counts:
    """A quick oracle for thousands of baskets. A number's bits are an item's holders."""

    def __init__(self, baskets):
        rows = defaultdict(list)
        for row, basket in enumerate(baskets):
            for item in basket:
                rows[item].append(row)
        self.bits = {}
        for item, own in rows.items():
            flags = np.zeros(own[-1] + 1, np.bool_)
            flags[own] = True
            self.bits[item] = int.from_bytes(np.packbits(flags, bitorder="little"), "little")

    def __getitem__(self, itemset):
        return reduce(and_, (self.bits.get(item, 0) for item in itemset)).bit_count()

    def frequent(self, least, max_size=None):
        found = {}

        def extend(prefix, options):
            options = [(item, bits) for item, bits in options if bits.bit_count() >= least]
            for place, (item, bits) in enumerate(options):
                found[prefix | {item}] = bits.bit_count()
                if len(prefix) + 1 != max_size:
                    extend(prefix | {item}, [(i, bits & b) for i, b in options[:place]])

        extend(frozenset(), self.bits.items())
        return found


def top(baskets, top_k=1000, floor=10):
    """Give the threshold under top-k, and the frequent sets."""
    frequent = Counts(baskets).frequent(floor)
    least = max(floor, oracle.nth_count(oracle.closed(frequent), top_k))
    return least, {each: count for each, count in frequent.items() if count >= least}
