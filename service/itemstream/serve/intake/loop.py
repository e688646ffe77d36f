"""Intake's loop: gathers a micro-batch and commits it, until its assignment ends."""

from collections.abc import Callable

from kafka import errors

from itemstream.client.group import Assignment, GroupMember
from itemstream.client.offsets import Offsets
from itemstream.monitoring.health import StageHealth
from itemstream.serve.intake.log_writer import LogWriter
from itemstream.serve.intake.micro_batch import Batcher
from itemstream.serve.intake.watermarks import Watermarks
from itemstream.serve.progress import Progress, Reached
from itemstream.timer import Timer

_IDLE_POLL_SECONDS = 0.5
_POLL_RECORDS = 5_000


class IntakeLoop:
    """What was read and not committed is simply read again, by whoever is assigned it next."""

    def __init__(
        self,
        member: GroupMember,
        assignment: Assignment,
        batcher: Batcher,
        watermarks: Watermarks,
        writer: LogWriter,
        stage: StageHealth,
        progress: Progress,
    ) -> None:
        self._member = member
        self._consumer = member.consumer
        self._assignment = assignment
        self._batcher = batcher
        self._watermarks = watermarks
        self._writer = writer
        self._stage = stage
        self._progress = progress
        self._timestamps: Offsets = {}

    def run(self, offsets: Offsets, check_topics: Callable[[], None]) -> None:
        for where, offset in offsets.items():
            self._consumer.seek(where, offset)
            self._consumer.resume(where)
        self._batcher.start(self._watermarks.tracker)
        self._stage.ready()
        checking = Timer(3, due_now=False)
        while True:
            self._commit()
            if checking.ticks():
                check_topics()
            try:
                if not self._gather():
                    return
            except errors.CorruptRecordError:
                # Whoever skips the damage by deleting up to it must not lose what came before.
                self._commit()
                raise

    def _gather(self) -> bool:
        """Poll until a batch closes or the input is idle. Say whether the assignment holds."""
        batcher = self._batcher
        while True:
            self._stage.check()
            wait = min(batcher.seconds_left, _IDLE_POLL_SECONDS)
            polled = self._consumer.poll(1000 * wait, min(batcher.room, _POLL_RECORDS))
            if not self._member.holds(self._assignment):
                return False
            for where, records in polled.items():
                batcher.add(records)
                self._timestamps[where] = records[-1].timestamp
            if batcher.is_empty or not batcher.room or not batcher.seconds_left:
                return True

    def _commit(self) -> None:
        # Unlike the last record's offset, a position also passes markers and aborted records.
        partitions = self._assignment.partitions
        positions = {where: self._consumer.position(where, 1000) for where in partitions}
        batch = self._batcher.close()
        watermarks = self._watermarks.due(positions, is_active=bool(batch.entries))
        self._writer.commit(batch, positions, watermarks, self._watermarks.tracker)
        self._progress.retractions_read += batch.retractions
        self._progress.intake = [
            Reached(where, offset, self._timestamps.get(where, 0))
            for where, offset in positions.items()
        ]
