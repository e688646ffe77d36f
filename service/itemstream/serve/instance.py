"""What a process keeps from its start to its end, through every recovery."""

from dataclasses import dataclass, field

from itemstream.output.latest import LatestReports
from itemstream.serve.state_folder import StateFolder


@dataclass(slots=True)
class Totals:
    """What the process has done. It outlives recoveries, so that a replay is not counted again."""

    transactions: int = 0
    counted_to: dict[int, int] = field(default_factory=dict)  # Log offsets, by partition.
    records_unread: int | None = None
    records_unmined: int = 0  # An estimate, as the log is measured in batches.

    @property
    def records_waiting(self) -> int | None:
        return None if self.records_unread is None else self.records_unread + self.records_unmined


@dataclass(frozen=True, slots=True)
class Instance:
    latest: LatestReports
    url: str | None
    folder: StateFolder
    intake_id: str  # Its transactional id. A recovery that reuses it aborts what was left open.
    totals: Totals = field(default_factory=Totals)
