"""What one update did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from itemstream.mining.answer import Maximal
from itemstream.mining.rows import Family
from itemstream.mining.setcheck.f_list import Flips


class MaximalChange(NamedTuple):
    """`at` numbers the last transaction that changed the set's status, counting from 1, and
    `count` is the set's count then. Where `at` is unknown, `count` is the last one known."""

    items: frozenset[str]
    change: Literal["entered", "left"]
    count: int  # type: ignore[assignment]
    at: int | None


class Jump(NamedTuple):
    """The maximal sets before and after mining in bulk."""

    before: Family
    after: Family


@dataclass(slots=True, eq=False)
class Work:
    """What a model did for one change. A jump comes after all flips."""

    flips: list[Flips] = field(default_factory=list)
    jump: Jump | None = None
    rescans: int = 0
    looks: int = 0  # Blocks that were counted in Pre-FUT's border at once,
    looks_saved: int = 0  # and those that the safety number let wait.


@dataclass(eq=False, repr=False)
class Summary:
    """The totals after an update. Its changes are worked out only if they are asked for."""

    transactions: int
    work: Work
    stepped: bool  # False if transactions were taken in bulk, hiding flips among them.
    maximal: int = 0
    _frequent: Maximal | int = 0
    _names: Sequence[str] = ()
    _shift: int = 0

    @cached_property
    def frequent(self) -> int:
        known = self._frequent
        return known if isinstance(known, int) else known.count_frequent()

    @property
    def rescanned(self) -> bool:
        return self.work.rescans > 0

    def __repr__(self) -> str:
        names = "transactions", "frequent", "maximal", "rescanned", "stepped"
        return f"Summary({', '.join(f'{name}={getattr(self, name)}' for name in names)})"

    def shifted(self, by: int) -> "Summary":
        """Add to every `at`, for a miner that joined its stream part of the way through."""
        return replace(self, _shift=self._shift + by)

    @cached_property
    def maximal_changes(self) -> list[MaximalChange]:
        """The sets that are maximal now and were not before the update, and the reverse."""
        changes = [
            change
            for was_maximal, change in self._flipped.values()
            if was_maximal == (change.change == "left")
        ]
        return sorted(changes, key=lambda each: (each.at is None, each.at, sorted(each.items)))

    @cached_property
    def last_changed(self) -> dict[frozenset[str], int | None]:
        """The `at` of every set whose status changed at all, even if it then changed back."""
        return {
            items: change.at
            for items, (was_maximal, change) in self._flipped.items()
            if change.at or was_maximal == (change.change == "left")  # A retraction is one step.
        }

    @cached_property
    def _flipped(self) -> dict[frozenset[str], tuple[bool, MaximalChange]]:
        flipped: dict[frozenset[str], tuple[bool, MaximalChange]] = {}
        for was_maximal, change in self._changes():
            first = flipped.get(change.items)
            flipped[change.items] = (first[0] if first else was_maximal, change)
        return flipped

    def _changes(self) -> Iterator[tuple[bool, MaximalChange]]:
        for flips in self.work.flips:
            columns = flips.sets.counts, flips.was_maximal, flips.is_maximal, flips.at
            sets = map(frozenset, flips.sets.sets.named(self._names))
            for items, count, was, now, at in zip(
                sets, *(c.tolist() for c in columns), strict=True
            ):
                # A jump may have flipped any set again unseen.
                known = at + self._shift if at and self.stepped else None
                yield was, MaximalChange(items, "entered" if now else "left", count, known)
        if self.work.jump:
            before, after = (family.named(self._names) for family in self.work.jump)
            for items in before.keys() - after.keys():
                yield True, MaximalChange(items, "left", before[items], None)
            for items in after.keys() - before.keys():
                yield False, MaximalChange(items, "entered", after[items], None)
