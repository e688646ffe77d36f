"""Pre-FUT's trie of large and pre-large itemsets, with the counts of its negative border."""

from dataclasses import dataclass, field

import numpy as np

from itemstream.mining.counting import count_extensions
from itemstream.mining.jit import kernel
from itemstream.mining.prefut.pairs import PairCounts
from itemstream.mining.rows import Family, Ints, Longs, Rows, offsets_of


@dataclass(slots=True, eq=False)
class Trie:
    """A downward closed family of itemsets. Only its counts change between rescans.

    Tracked items have ranks, common ones first. A path from the root runs from high ranks to low
    ones, so that the commonest items have the fewest children. Nodes are numbered level by level,
    and the node of a single item is its rank.

    The negative border is every untracked set whose subsets are all tracked. Its pairs are in
    `pairs`, and its longer sets in `border`.
    """

    items: Ints  # By rank.
    rank_of: Ints  # By item; see counting.py.
    parent: Ints
    label: Ints  # The rank that a node adds to its parent's set.
    count: Longs
    child_starts: Longs  # The children of n are len(items) + range(starts[n], starts[n + 1]).
    subsets: Rows  # Link i of a node leads to its set without the path's i-th item.
    border: Rows  # For each node, the ranks that extend it to a border set.
    border_count: Longs = field(default_factory=lambda: np.empty(0, np.int64))
    pairs: PairCounts | None = None
    depth: int = 0
    is_whole: bool = False  # False if it had to stop at `depth` for want of room.

    @classmethod
    def of_items(cls, items: Ints, item_counts: Longs) -> "Trie":
        ranks = np.arange(len(items), dtype=np.int32)
        rank_of = np.full(items.max(initial=-1) + 2, -1, np.int32)
        rank_of[items] = ranks
        nothing = Rows(np.zeros(len(items) + 1, np.int64), np.empty(0, np.int32))
        parent = np.full(len(items), -1, np.int32)
        return cls(
            items, rank_of, parent, ranks, item_counts[items], nothing.offsets, nothing, nothing
        )

    def __len__(self) -> int:
        return len(self.label)

    @property
    def children(self) -> Rows:
        """For each node, its children's labels."""
        return Rows(self.child_starts, self.label[len(self.items) :])

    def count_extensions(self, rows: Rows, extensions: Rows) -> Longs:
        return count_extensions(
            rows.offsets,
            rows.items,
            self.rank_of,
            len(self.items),
            self.parent,
            self.label,
            extensions.offsets,
            extensions.items,
        )

    def count_nodes(self, rows: Rows) -> Longs:
        """Say how many of the rows hold each tracked set."""
        ranks = self.rank_of.take(rows.items, mode="clip")
        singles = np.bincount(ranks + 1, minlength=len(self.items) + 1)[1:]
        return np.concatenate([singles, self.count_extensions(rows, self.children)])

    def family(self, nodes: Longs, counts: Longs) -> Family:
        """Spell out these nodes' itemsets, with `counts` by node."""
        links = self.subsets.offsets
        offsets = offsets_of(np.maximum(links[nodes + 1] - links[nodes], 1))
        items = _spell(nodes, offsets, self.parent, self.label, self.items)
        return Family(Rows(offsets, items), counts[nodes])


@kernel
def _spell(nodes: Longs, offsets: Longs, parent: Ints, label: Ints, item_of: Ints) -> Ints:
    items = np.empty(offsets[-1], np.int32)
    for row in range(len(nodes)):
        node = nodes[row]
        for place in range(offsets[row], offsets[row + 1]):
            items[place] = item_of[label[node]]
            node = parent[node]
    return items
