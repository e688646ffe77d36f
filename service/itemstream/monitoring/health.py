"""Liveness and readiness, judged by the loops that do the work and only read by the HTTP thread."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from itemstream.errors import StopRequestedError
from itemstream.monitoring import metrics

# Longer than any single wait on Kafka, so that a broker's outage does not get instances restarted.
STALL_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class Verdict:
    """A probe's answer. The reason is shown without a token, so it names no scope or item."""

    ok: bool
    reason: str

    def __bool__(self) -> bool:
        return self.ok


class Health:
    """Collects what the loops say of themselves. Any thread may call any method."""

    def __init__(
        self, stall_seconds: float = STALL_SECONDS, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._lock = threading.Lock()
        self._beats: dict[str, float] = {}
        self._parts: dict[str, Verdict] = {}
        self._started: set[str] = set()  # The parts that have been ready.
        self._is_stopping = False

    def beat(self, loop_name: str) -> None:
        """Note that a loop went round, or made progress in a long step. It is watched from now."""
        with self._lock:
            self._beats[loop_name] = self._clock()
        metrics.LOOP_PROGRESS.labels(loop_name).set_to_current_time()

    def set_ready(self, ready: bool, reason: str = "", *, part: str = "service") -> None:
        """Say whether one part of the instance is at work, and if not, what it is waiting for."""
        with self._lock:
            self._parts[part] = Verdict(ready, reason)
            if ready:
                self._started.add(part)

    def set_stopping(self) -> None:
        self._is_stopping = True

    def alive(self) -> Verdict:
        """Fail once any loop has stood still for too long, which only a restart can mend."""
        with self._lock:
            now = self._clock()
            stalls = [
                f"the {name} loop has made no progress for {now - beat:.0f} s"
                for name, beat in self._beats.items()
                if now - beat > self._stall_seconds
            ]
        return Verdict(not stalls, "; ".join(stalls) or "alive")

    def ready(self) -> Verdict:
        """Pass from the end of the start until the stop, while the instance is alive.

        A part that waits later on does not keep it from answering, and only shows in the reason.
        """
        if working := self.working():
            return working
        with self._lock:
            has_started = bool(self._parts) and self._started == self._parts.keys()
        if has_started and not self._is_stopping and self.alive():
            return Verdict(True, f"ready, but held up: {working.reason}")
        return working

    def working(self) -> Verdict:
        """Pass when the instance is alive and no part of it waits for anything."""
        if not (alive := self.alive()):
            return alive
        if self._is_stopping:
            return Verdict(False, "stopping")
        with self._lock:
            if not self._parts:
                return Verdict(False, "starting")
            waits = [
                verdict.reason or f"{part} is not ready"
                for part, verdict in self._parts.items()
                if not verdict
            ]
        return Verdict(not waits, "; ".join(waits) or "ready")


@dataclass(frozen=True, slots=True)
class StageHealth:
    """A stage's tie to the rest of the process: it shows progress, and learns of a stop."""

    name: str
    health: Health
    stop: threading.Event

    def beat(self) -> None:
        self.health.beat(self.name)

    def stopping(self) -> bool:
        self.beat()
        return self.stop.is_set()

    def check(self) -> None:
        if self.stopping():
            raise StopRequestedError

    def sleep(self, seconds: float) -> None:
        self.stop.wait(seconds)
        self.check()

    def ready(self) -> None:
        self.health.set_ready(True, part=self.name)

    def not_ready(self, reason: str) -> None:
        self.health.set_ready(False, f"{self.name}: {reason}", part=self.name)
