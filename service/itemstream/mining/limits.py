"""The budget: how much a model may hold."""

from dataclasses import dataclass


class TooManySetsError(Exception):
    """The trie or the lattice would pass the budget. Neither can be used any more."""


@dataclass(frozen=True, slots=True)
class Limits:
    max_itemsets: int
    max_size: int | None = None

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
