"""Pre-FUT's trie of large and pre-large itemsets, with the counts of its negative border."""

import numpy as np

from itemstream.mining.counting import count_extended, ranking
from itemstream.mining.nodes import Nodes, appended, appended_rows
from itemstream.mining.prefut.candidates import Above, keep_their_subsets, link_subsets, trie_gen
from itemstream.mining.prefut.extensions import ExtensionLists, Extensions
from itemstream.mining.rows import Flags, Ints, Longs, Rows, gathered, offsets_of


class Trie:
    """A downward closed family of itemsets, which grows in place.

    Items get ranks and sets get nodes as they come. A path from the root runs from high ranks to
    low ones, so that the items that were common first have the fewest children. Beside each rank
    of a path is a link to the set without it, the last to the parent. A single item's is -1.

    The negative border is every untracked set whose subsets are all tracked. `border` lists those
    sets with their counts under their parents, but of the pairs only those with a high count.
    """

    def __init__(self) -> None:
        self.items: Ints = np.empty(0, np.int32)
        self.rank_of = ranking(self.items)
        self.singles: Ints = np.empty(0, np.int32)  # The node of each rank.
        self.sets = Rows.join([])
        self.sizes: Ints = np.empty(0, np.int32)
        self.counts: Longs = np.empty(0, np.int64)  # Replaced when it changes.
        self.border = ExtensionLists()
        self._supersets: Ints = np.empty(0, np.int32)
        self._subsets: Ints = np.empty(0, np.int32)
        self._above = ExtensionLists()  # The links, backwards.

    def __len__(self) -> int:
        return len(self.counts)

    def nodes(self) -> Nodes:
        links = self._supersets, self._subsets
        return Nodes(self.items, self.rank_of, self.sets, self.counts, *links)

    def count(self, rows: Rows, sign: int) -> Longs:
        """Add or subtract ranked rows. Give how many of them hold each node."""
        border, sets = self.border, self.sets
        extensions = border.starts, border.sizes, border.arena.ranks, border.arena.values
        held = count_extended(
            rows.offsets, rows.items, len(self.items), sets.offsets, sets.items, *extensions, sign
        )
        self.counts = self.counts + held if sign > 0 else self.counts - held
        return held

    def add_items(self, items: Ints, counts: Longs) -> Longs:
        ranks = np.arange(len(self.items), len(self.items) + len(items), dtype=np.int32)
        nodes = self._add(1, ranks, np.full(len(items), -1, np.int32), counts)
        if len(items):
            self.items, self.singles = appended(self.items, items), appended(self.singles, nodes)
            self.rank_of = ranking(self.items)
        return nodes

    def add_sets(self, size: int, new: Extensions) -> Longs:
        """Track sets of one size, all of whose subsets are tracked. Give their nodes."""
        if not len(new.nodes):
            return np.empty(0, np.int64)
        sets = self.sets.offsets, self.sets.items, self._subsets
        ranks, subsets = link_subsets(new.nodes, new.ranks, size, *sets, self._up(), self.singles)
        nodes = self._add(size, ranks, subsets, new.values)
        self._above.add(Extensions(subsets, ranks, np.repeat(nodes, size)))
        return nodes

    def candidates(self, nodes: Longs, limit: int) -> tuple[Rows, Ints, Ints]:
        """Give the border sets that these nodes are the newest subsets of: the ranks that extend
        each node, and the sets' parents and last ranks. Past `limit`, nodes are left out."""
        sets = self.sets.offsets, self.sets.items, self._subsets
        starts, added, parents, labels = trie_gen(nodes, *sets, self._up(), len(self.items), limit)
        return Rows(starts, added), parents, labels

    def pruned(self, kept: Flags, pair_count: int, depth: int | None) -> "Trie":
        """Give the trie of a downward closed part of the nodes, in the same order.

        Its border has no pairs below `pair_count`, and no sets longer than `depth`.
        """
        new = Trie()
        kept_ranks = kept[self.singles]
        new_rank = np.cumsum(kept_ranks, dtype=np.int32) - 1
        new_node = np.append(np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1))
        new.items, new.singles = self.items[kept_ranks], new_node[self.singles[kept_ranks]]
        new.rank_of, new.sizes, new.counts = ranking(new.items), self.sizes[kept], self.counts[kept]
        links = np.flatnonzero(kept[self._supersets])
        new.sets = Rows(offsets_of(new.sizes), new_rank[self.sets.items[links]])
        new._supersets = new_node[self._supersets[links]]
        new._subsets = new_node[self._subsets[links]]
        new._above.add_nodes(len(new))
        above = Extensions(new._subsets, new.sets.items, new._supersets.astype(np.int64))
        new._above.add(above.pick(new._subsets >= 0))

        border = self._border_of(kept, pair_count, depth)
        new.border.add_nodes(len(new))
        new.border.add(Extensions(new_node[border.nodes], new_rank[border.ranks], border.values))
        return new

    def pairs(self) -> tuple[Ints, Ints]:
        """Give the higher and the lower rank of every pair that is tracked or in `border`."""
        listed = self._listed_under(self.sizes == 1)
        tracked = self.sets.offsets[:-1][self.sizes == 2]
        high = self.sets.items[np.concatenate([tracked, self.sets.offsets[listed.nodes]])]
        return high, np.concatenate([self.sets.items[tracked + 1], listed.ranks])

    def _border_of(self, kept: Flags, pair_count: int, depth: int | None) -> Extensions:
        loses_subset = np.zeros(len(self), np.bool_)
        loses_subset[self._supersets[~kept[self._subsets]]] = True
        demoted = np.flatnonzero(~kept & ~loses_subset & (self.sizes > 1))
        last = self.sets.offsets[demoted + 1] - 1
        old = self._listed_under(kept if depth is None else kept & (self.sizes < depth))
        pairs, longer = old.pick(self.sizes[old.nodes] == 1), old.pick(self.sizes[old.nodes] > 1)
        links = self.sets.offsets, self._subsets, self._up()
        stay = keep_their_subsets(longer.nodes, longer.ranks, *links, kept, len(self.items))
        border = Extensions.join(
            [
                pairs.pick(kept[self.singles[pairs.ranks]]),
                longer.pick(stay),
                Extensions(self._subsets[last], self.sets.items[last], self.counts[demoted]),
            ]
        )
        sizes = self.sizes[border.nodes]
        is_listed = (sizes > 1) | (border.values >= pair_count)
        return border.pick(is_listed if depth is None else is_listed & (sizes < depth))

    def _listed_under(self, parents: Flags) -> Extensions:
        """Give the border sets of some nodes, node by node."""
        _, places = gathered(self.border.starts[parents], self.border.sizes[parents])
        return self.border.arena.pick(places)

    def _add(self, size: int, ranks: Ints, subsets: Ints, counts: Longs) -> Longs:
        nodes = np.arange(len(self), len(self) + len(counts))
        if len(nodes):
            self.sets = appended_rows(self.sets, Rows(np.arange(0, len(ranks) + 1, size), ranks))
            self.sizes = appended(self.sizes, np.full(len(nodes), size))
            self.counts = appended(self.counts, counts)
            self._supersets = appended(self._supersets, np.repeat(nodes, size))
            self._subsets = appended(self._subsets, subsets)
            self.border.add_nodes(len(nodes))
            self._above.add_nodes(len(nodes))
        return nodes

    def _up(self) -> Above:
        above = self._above
        return above.starts, above.sizes, above.arena.ranks, above.arena.values
