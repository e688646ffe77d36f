"""The pre-large algorithm on hash trees: the baseline of the Pre-FUT paper (its 2.1 and 2.4).

It is tuned as the product is: the same encoder, flat arrays and Numba kernels. Single items are
counted in an array, a transaction is first cut down to the candidates' items, no node is entered
twice for one transaction, and the fan-out suits the number of candidates. History stays in memory.

As printed, the algorithm loses itemsets, so it is mended in the cheapest way: a rescan marks what
is pre-large in all the transactions since the last rescan, not just in the last batch, and
itemsets are dropped only at a rescan.
"""

from fractions import Fraction
from math import ceil, floor

import numpy as np
from numba import njit

from itemstream.mining.items import Numbering
from itemstream.mining.rows import Rows

LEAF_SIZE = 2


class PreLarge:
    """Keeps the large and pre-large itemsets, as a sorted matrix and its counts for each size.

    The published algorithm generates and counts candidates for every batch, though between rescans
    only the tracked ones matter. With `keep_trees` it skips that work, and counts in the trees of
    the last rescan. That is a harder baseline than the paper's.
    """

    def __init__(self, upper: Fraction, lower: Fraction, keep_trees: bool = False):
        self.upper, self.lower, self.keep_trees = upper, lower, keep_trees
        self.numbering = Numbering()
        self.old, self.recent = [], []  # The transactions before and since the last rescan.
        self.levels, self.trees = [], []
        self.rescans = 0

    def update(self, transactions):
        batch = Rows(*sorted_sets(*self.numbering.encode(transactions)))
        self.recent.append(batch)
        d, c = sum(map(len, self.old)), sum(map(len, self.recent))
        if c > floor((self.upper - self.lower) * d / (1 - self.upper)):
            self._rescan(d, c)
        elif self.keep_trees:
            for (_, counts), tree in zip(self.levels, self.trees, strict=True):
                counts += tree.count([batch])
        else:
            candidates = self._items()
            for itemsets, counts in self.levels:
                counts += self._tree(candidates).count([batch])[places_of(itemsets, candidates)]
                candidates = apriori_gen(itemsets)

    def frequent(self):
        least = ceil(self.upper * sum(map(len, self.old + self.recent)))
        names = self.numbering.names
        return {
            frozenset(names[item] for item in itemset): count
            for itemsets, counts in self.levels
            for itemset, count in zip(itemsets.tolist(), counts.tolist(), strict=True)
            if count >= least
        }

    def _rescan(self, d, c):
        known, self.levels = iter(self.levels), []
        candidates = self._items()
        while len(candidates):
            tree = self._tree(candidates)
            totals = tree.count(self.recent[-1:])
            is_tracked = np.zeros(len(candidates), np.bool_)
            if level := next(known, None):
                places = places_of(level[0], candidates)
                totals[places[places >= 0]] += level[1][places >= 0]
                is_tracked[places[places >= 0]] = True
            totals += np.where(is_tracked, 0, tree.count(self.recent[:-1]))
            # What is small before and since the last rescan is small in all: case 9.
            marked = ~is_tracked & (totals >= ceil(self.lower * c))
            if marked.any():
                totals[marked] += self._tree(candidates[marked]).count(self.old)
            kept = totals >= ceil(self.lower * (d + c))
            if kept.any():
                self.levels.append((candidates[kept], totals[kept]))
            candidates = apriori_gen(candidates[kept])
        self.old, self.recent = self.old + self.recent, []
        self.rescans += 1
        if self.keep_trees:
            self.trees = [self._tree(itemsets) for itemsets, _ in self.levels]

    def _items(self):
        return np.arange(len(self.numbering.names), dtype=np.int32)[:, np.newaxis]

    def _tree(self, candidates):
        return (ItemArray if candidates.shape[1] == 1 else HashTree)(candidates)


class ItemArray:
    def __init__(self, candidates):
        self.items = candidates[:, 0]

    def count(self, parts):
        counts = np.zeros(len(self.items), np.int64)
        for part in parts:
            counts += np.bincount(part.items, minlength=self.items[-1] + 1)[self.items]
        return counts


class HashTree:
    def __init__(self, candidates):
        count, size = candidates.shape
        in_use = np.bincount(candidates.ravel()) > 0
        self.ranks = np.where(in_use, np.cumsum(in_use) - 1, -1).astype(np.int32)
        self.candidates = self.ranks[candidates]
        # Enough leaves for the candidates, and no more buckets than items.
        wanted = min(max(8, 2 * (count / LEAF_SIZE) ** (1 / size)), in_use.sum())
        self.fan_out = 1 << ceil(np.log2(wanted))
        self.nodes, self.order = build_tree(self.candidates, self.fan_out)
        self.candidates = self.candidates[self.order]

    def count(self, parts):
        in_leaves = np.zeros(len(self.candidates), np.int64)
        tree = self.nodes, self.fan_out, self.candidates, self.ranks
        for part in parts:
            count_in_tree(*tree, part.offsets, part.items, in_leaves)
        counts = np.empty_like(in_leaves)
        counts[self.order] = in_leaves
        return counts


@njit(cache=True)
def sorted_sets(offsets, items):
    """Sort each row and drop its repeats."""
    kept, ends = np.empty_like(items), np.zeros_like(offsets)
    end = 0
    for row in range(len(offsets) - 1):
        start = end
        for index in range(offsets[row], offsets[row + 1]):
            item, place = items[index], end
            while place > start and kept[place - 1] > item:
                place -= 1
            if place == start or kept[place - 1] != item:
                for moved in range(end, place, -1):
                    kept[moved] = kept[moved - 1]
                kept[place] = item
                end += 1
        ends[row + 1] = end
    return ends, kept[:end]


@njit(cache=True)
def place_of(itemset, itemsets):
    low, high = 0, len(itemsets)
    while low < high:
        middle, column = (low + high) // 2, 0
        while column < len(itemset) and itemsets[middle, column] == itemset[column]:
            column += 1
        if column == len(itemset):
            return middle
        if itemsets[middle, column] < itemset[column]:
            low = middle + 1
        else:
            high = middle
    return -1


@njit(cache=True)
def places_of(wanted, itemsets):
    places = np.empty(len(wanted), np.int64)
    for row in range(len(wanted)):
        places[row] = place_of(wanted[row], itemsets)
    return places


@njit(cache=True)
def apriori_gen(itemsets):
    """Join the itemsets that share a prefix, and prune joins that have an unknown subset."""
    count, size = itemsets.shape
    group_ends = np.full(count, count)
    for row in range(count - 2, -1, -1):
        group_ends[row] = group_ends[row + 1]
        for column in range(size - 1):
            if itemsets[row, column] != itemsets[row + 1, column]:
                group_ends[row] = row + 1
    joins = np.empty(((group_ends - np.arange(count) - 1).sum(), size + 1), np.int32)
    subset = np.empty(size, np.int32)
    made = 0
    for row in range(count):
        for other in range(row + 1, group_ends[row]):
            for column in range(size):
                joins[made, column] = itemsets[row, column]
            joins[made, size] = itemsets[other, size - 1]
            for dropped in range(size - 1):
                for column in range(size):
                    subset[column] = joins[made, column + (column >= dropped)]
                if place_of(subset, itemsets) < 0:
                    break
            else:
                made += 1
    return joins[:made]


@njit(cache=True)
def build_tree(candidates, fan_out):
    """Give the nodes, and the candidates' order in the leaves.

    A leaf is the span of its candidates. An interior node is (-1, the first of its children).
    """
    count, size = candidates.shape
    order, scratch = np.arange(count), np.empty(count, np.int64)
    nodes = np.empty((1 + 4 * fan_out + 2 * count, 2), np.int32)
    nodes[0, 0], nodes[0, 1] = 0, count
    first, made = 0, 1
    for depth in range(size):
        first, parents = made, range(first, made)
        for parent in parents:
            start, stop = nodes[parent, 0], nodes[parent, 1]
            if stop - start <= LEAF_SIZE and depth:
                continue
            if made + fan_out > len(nodes):
                nodes = np.concatenate((nodes, nodes))
            children = nodes[made : made + fan_out]
            children[:] = 0
            for index in range(start, stop):
                scratch[index] = order[index]
                children[candidates[order[index], depth] & (fan_out - 1), 1] += 1
            end = start
            for bucket in range(fan_out):
                held = children[bucket, 1]
                children[bucket, 0] = children[bucket, 1] = end
                end += held
            for index in range(start, stop):
                bucket = candidates[scratch[index], depth] & (fan_out - 1)
                order[children[bucket, 1]] = scratch[index]
                children[bucket, 1] += 1
            nodes[parent, 0], nodes[parent, 1] = -1, made
            made += fan_out
    return nodes[:made], order


@njit(cache=True)
def count_in_tree(nodes, fan_out, candidates, ranks, offsets, items, counts):
    size = candidates.shape[1]
    entered_by = np.full(len(nodes), -1, np.int32)
    held_by = np.full(len(ranks), -1, np.int32)
    basket = np.empty(len(ranks), np.int32)
    tables, places = np.empty(size, np.int64), np.empty(size, np.int64)
    for row in range(len(offsets) - 1):
        length = 0
        for index in range(offsets[row], offsets[row + 1]):
            if items[index] < len(ranks) and ranks[items[index]] >= 0:
                basket[length] = ranks[items[index]]
                held_by[basket[length]] = row
                length += 1
        depth, tables[0], places[0] = 0, nodes[0, 1], 0
        while depth >= 0:
            table, deeper = tables[depth], False
            for place in range(places[depth], length - size + depth + 1):
                node = table + (basket[place] & (fan_out - 1))
                start, stop = nodes[node, 0], nodes[node, 1]
                if start == stop or entered_by[node] == row:
                    continue
                entered_by[node] = row
                if start < 0:
                    places[depth] = places[depth + 1] = place + 1
                    tables[depth + 1], deeper = stop, True
                    break
                for candidate in range(start, stop):
                    for column in range(size):
                        if held_by[candidates[candidate, column]] != row:
                            break
                    else:
                        counts[candidate] += 1
            depth += 1 if deeper else -1
