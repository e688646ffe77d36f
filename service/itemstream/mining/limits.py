"""The budget: how much a model may hold."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    max_itemsets: int
    max_size: int | None = None

    @property
    def max_border(self) -> int:
        """The most sets in the trie's border, and the most pairs that are hashed."""
        return max(32 * self.max_itemsets, 1_000_000)

    @property
    def max_items(self) -> int:
        """The most items in all closed sets together."""
        return 2 * self.max_border
