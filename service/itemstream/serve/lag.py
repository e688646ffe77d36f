"""Measures how far behind a stage is."""

import math
import time
from contextlib import suppress

from kafka import TopicPartition

from itemstream.client.connection import BrokerRefusedError
from itemstream.client.offsets import Offsets, stable_ends
from itemstream.monitoring import metrics
from itemstream.serve.instance import Totals
from itemstream.serve.session import Session
from itemstream.timer import Timer


class Lag:
    """Follows how many offsets wait in some partitions, and for how long the oldest has."""

    def __init__(self, stage: str) -> None:
        self._gauge = metrics.LAG_SECONDS.labels(stage)
        self._reached: dict[TopicPartition, float] = {}  # Nothing older than this time waits.

    def note(self, where: TopicPartition, timestamp: int) -> None:
        if timestamp > 0:
            self._reached[where] = timestamp / 1000

    def age(self, waiting: Offsets) -> float:
        """Publish and give the age of the oldest record that waits."""
        now = time.time()
        self._reached |= {where: now for where, count in waiting.items() if count <= 0}
        age = max([0, *(now - self._reached.setdefault(where, now) for where in waiting)])
        self._gauge.set(age)
        return age


class InputLag(Lag):
    def __init__(self, session: Session, totals: Totals) -> None:
        super().__init__("intake")
        self._session = session
        self._totals = totals
        self._retention = math.inf
        self._asking = Timer(60)

    def measure(self, positions: Offsets) -> None:
        session = self._session
        if self._asking.ticks():
            with suppress(BrokerRefusedError):  # The input's settings need not be ours to read.
                self._retention = session.topics.retention_seconds(session.names.input)
        ends = stable_ends(session.admin, positions)
        self._set({where: max(ends[where] - at, 0) for where, at in positions.items()})

    def close(self) -> None:
        self._set({})
        self._totals.records_unread = None

    def _set(self, waiting: Offsets) -> None:
        age = self.age(waiting)
        self._totals.records_unread = records = sum(waiting.values())
        metrics.INTAKE_LAG.set(records)
        metrics.INPUT_EXPIRY.set(self._retention - age if records else math.inf)
