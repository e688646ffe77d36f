"""How far the stages have come. They write it, and the thread that measures lag reads it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from kafka import TopicPartition


class Reached(NamedTuple):
    where: TopicPartition
    offset: int
    timestamp: int  # Of the last record taken, or 0.
    records_per_offset: float = 1


@dataclass(slots=True)
class Progress:
    """A stage replaces its list whole. It leaves it while it recovers, as the work still waits."""

    intake: list[Reached] | None = None
    miner: dict[str, list[Reached]] = field(default_factory=dict)  # By view.
    input_retention_seconds: float = math.inf
    unpublished_since: float | None = None  # By the wall clock.
    transactions: int = 0
    retractions_read: int = 0
    retractions_matched: int = 0
    # Log offsets by partition, so that a replay after a recovery is not counted again.
    counted_to: dict[int, int] = field(default_factory=dict)
    is_behind: bool = False
