"""The budget: how much a model may hold."""

from dataclasses import dataclass


class TooManySetsError(Exception):
    """The trie or the lattice would pass the budget. Neither can be used any more."""


@dataclass(frozen=True, slots=True)
class Limits:
    max_itemsets: int
    max_size: int | None = None
    top_k: int | None = None

    def max_rows(self, items: int) -> int:
        """The most frequent sets that are listed, of which so many are single items."""
        longer = max(10 * self.top_k, 100) if self.top_k else self.max_itemsets
        return min(items + longer, self.max_itemsets)

    @property
    def max_nodes(self) -> int:
        """The most sets in the trie. A closed set can have several generators."""
        return max(2 * self.max_itemsets, 100_000)

    @property
    def max_border(self) -> int:
        """The most sets in the trie's border, and the most pairs that are hashed."""
        return max(32 * self.max_itemsets, 1_000_000)

    @property
    def max_items(self) -> int:
        """The most items in all closed sets together."""
        return 2 * self.max_border
