"""What one update did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from itemstream.mining.rows import Family
from itemstream.mining.setcheck.f_list import Flips


class MaximalChange(NamedTuple):
    """`at` numbers the last transaction that changed the set's status, counting from 1, and
    `count` is the set's count then. Where `at` is unknown, `count` is the last one known."""

    items: frozenset[str]
    change: Literal["entered", "left"]
    count: int  # type: ignore[assignment]
    at: int | None


@dataclass(frozen=True, slots=True, eq=False)
class Jump:
    """The maximal sets before and after a change that was not taken step by step. Those that are
    in both may be left out."""

    before: Family
    after: Family


@dataclass(frozen=True, eq=False)
class Summary:
    """The totals after an update. Its changes are worked out only if they are asked for."""

    transactions: int
    frequent: int
    maximal: int
    rescanned: bool = False
    stepped: bool = True  # False if transactions were taken in bulk, hiding flips among them.
    _journal: Sequence[Flips | Jump] = field(default=(), repr=False)
    _names: Sequence[str] = field(default=(), repr=False)

    def shifted(self, by: int) -> "Summary":
        """Add to every `at`, for a miner that joined its stream part of the way through."""
        journal = [
            replace(entry, at=entry.at + by) if isinstance(entry, Flips) else entry
            for entry in self._journal
        ]
        return replace(self, _journal=journal)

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
        return {items: change.at for items, (_, change) in self._flipped.items()}

    @cached_property
    def _flipped(self) -> dict[frozenset[str], tuple[bool, MaximalChange]]:
        flipped: dict[frozenset[str], tuple[bool, MaximalChange]] = {}
        for entry in self._journal:
            for was_maximal, change in self._changes_in(entry):
                first = flipped.get(change.items)
                flipped[change.items] = (first[0] if first else was_maximal, change)
        return flipped

    def _changes_in(self, entry: Flips | Jump) -> Iterator[tuple[bool, MaximalChange]]:
        if isinstance(entry, Jump):
            before, after = entry.before.named(self._names), entry.after.named(self._names)
            for items in before.keys() - after.keys():
                yield True, MaximalChange(items, "left", before[items], None)
            for items in after.keys() - before.keys():
                yield False, MaximalChange(items, "entered", after[items], None)
            return
        columns = entry.was_maximal.tolist(), entry.is_maximal.tolist(), entry.at.tolist()
        counts = entry.sets.named(self._names).items()
        for (items, count), was, now, at in zip(counts, *columns, strict=True):
            # A bulk step always comes last, and may have flipped any set again unseen.
            known = at if self.stepped else None
            yield was, MaximalChange(items, "entered" if now else "left", count, known)
