"""Keeps `at` true for a miner that began part of the way through its scope's history."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

from itemstream.mining.summary import MaximalChange, Summary


@dataclass(frozen=True, eq=False)
class RenumberedSummary(Summary):
    """A summary whose numbers also count the transactions that its miner never saw."""

    skipped: int = 0

    @classmethod
    def of(cls, summary: Summary, skipped: int) -> Self:
        values = {field.name: getattr(summary, field.name) for field in fields(summary)}
        return cls(**values, skipped=skipped)

    @cached_property
    def maximal_changes(self) -> list[MaximalChange]:
        return [each._replace(at=self._true(each.at)) for each in super().maximal_changes]

    @cached_property
    def last_changed(self) -> dict[frozenset[str], int | None]:
        return {items: self._true(at) for items, at in super().last_changed.items()}

    def _true(self, at: int | None) -> int | None:
        return None if at is None else at + self.skipped
