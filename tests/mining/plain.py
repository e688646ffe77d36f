"""Plain lists and sets, to and from the arrays that kernels take."""

import random

import numpy as np

from itemstream.mining.rows import Rows, offsets_of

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


def counts_of(nodes):
    """Give every node's set of items, with its count, in the nodes' order."""
    return nodes.family(np.arange(len(nodes))).named(ITEMS)
