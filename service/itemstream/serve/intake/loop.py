"""The first stage: from the input topic to the log, each record exactly once. It keeps no state."""

from collections import Counter
from contextlib import closing

from kafka import errors

from itemstream.client.group import Assignment, GroupMember
from itemstream.client.lean_fetch import read_lean_records
from itemstream.client.offsets import Offsets, stable_ends
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.ledger.store import Position
from itemstream.log.entry import Watermark
from itemstream.log.routing import pack
from itemstream.log.watermarks import WatermarkTracker
from itemstream.monitoring import metrics
from itemstream.serve.instance import Instance
from itemstream.serve.intake.gaps import resume_offsets
from itemstream.serve.intake.micro_batch import Batcher, MicroBatch
from itemstream.serve.lag import InputLag
from itemstream.serve.session import Session
from itemstream.timer import Timer, now_milliseconds

_IDLE_POLL_SECONDS = 0.5
_POLL_RECORDS = 5_000
# The broker holds a fetch until it is worth the client's while, but for no longer than this.
_FETCH = {"fetch_min_bytes": 64 * 1024, "fetch_max_wait_ms": 100}


def run_intake(session: Session, instance: Instance) -> None:
    """Work until an error or a stop. What was read and not committed is simply read again."""
    settings, names = session.settings, session.names
    batcher = Batcher(settings)
    partitions = session.partitions(names.input)
    with (
        closing(Writer(settings.kafka, instance.intake_id, SHORT_SECONDS)) as writer,
        closing(
            GroupMember(
                settings.kafka,
                names.intake_group,
                partitions,
                settings.service.session_timeout_seconds,
                **_FETCH,
            )
        ) as membership,
    ):
        read_lean_records(membership.consumer, settings.service.max_batch_bytes)
        session.stage.not_ready("joining its group")
        while True:
            assignment = membership.join(session.stage.check)
            with closing(InputLag(session, instance.totals)) as lag:
                _AssignmentReader(session, writer, membership, assignment, batcher, lag).work()


class _AssignmentReader:
    """Reads the partitions of one assignment, from where the ledger says, until it ends."""

    def __init__(
        self,
        session: Session,
        writer: Writer,
        membership: GroupMember,
        assignment: Assignment,
        batcher: Batcher,
        lag: InputLag,
    ) -> None:
        self._session = session
        self._writer = writer
        self._membership = membership
        self._consumer = membership.consumer
        self._assignment = assignment
        self._batcher = batcher
        self._lag = lag
        self._partition_count = len(session.partitions(session.names.input))
        stored = session.ledger.positions(
            session.landmark,
            [where.partition for where in assignment.partitions],
            session.stage.check,
        )
        self._committed = {where: stored[where.partition].offset for where in assignment.partitions}
        memos = {partition: position.memo for partition, position in stored.items()}
        is_timed = session.settings.counting.main.windowing.is_timed
        self._progress = (
            WatermarkTracker(session.settings.counting.main.windowing, memos, now_milliseconds())
            if is_timed
            else None
        )

    def work(self) -> None:
        session = self._session
        for where, offset in resume_offsets(session, self._committed).items():
            self._consumer.seek(where, offset)
            self._consumer.resume(where)
        self._batcher.start(self._progress)
        session.stage.ready()
        measuring, checking = Timer(1), Timer(3, due_now=False)
        while True:
            positions = self._positions()
            self._commit(self._batcher.close(), positions, self._marks(positions))
            if measuring.ticks():
                self._lag.measure(positions)
            if checking.ticks():
                self._check_topics()
                session.topics.check_history_is_kept()
            try:
                if not self._gather():
                    return
            except errors.CorruptRecordError:
                # Whoever skips the damage by deleting up to it must not lose what came before.
                self._commit(self._batcher.close(), self._positions(), ())
                raise

    def _gather(self) -> bool:
        """Poll until a batch closes or the input is idle. Say whether the assignment holds."""
        batcher = self._batcher
        while True:
            self._session.stage.check()
            wait = min(batcher.seconds_left, _IDLE_POLL_SECONDS)
            polled = self._consumer.poll(1000 * wait, min(batcher.room, _POLL_RECORDS))
            if not self._membership.holds(self._assignment):
                return False
            for where, records in polled.items():
                batcher.add(records)
                self._lag.note(where, records[-1].timestamp)
            if batcher.is_empty or not batcher.room or not batcher.seconds_left:
                return True

    def _positions(self) -> Offsets:
        # Unlike the last record's offset, a position also passes markers and aborted records.
        return {
            where: self._consumer.position(where, 1000) for where in self._assignment.partitions
        }

    def _marks(self, positions: Offsets) -> tuple[Watermark, ...]:
        now = now_milliseconds()
        if self._progress is None or not self._progress.marks_due(now):
            return ()
        ends = stable_ends(self._session.admin, positions)
        return self._progress.marks(
            now, self._partition_count, _by_number(positions), _by_number(ends)
        )

    def _commit(self, batch: MicroBatch, positions: Offsets, marks: tuple[Watermark, ...]) -> None:
        moved = {where: at for where, at in positions.items() if at != self._committed[where]}
        if not moved and not marks:
            return
        session, writer = self._session, self._writer
        names, landmark = session.names, session.landmark
        is_scoped = session.settings.input.scope_path is not None
        # All is made ready first, since readers wait while a transaction is open.
        values = [
            value
            for entry in batch.marked_entries(marks)
            for value in pack(entry, landmark.log_partitions, scoped=is_scoped)
        ]
        rejected = [row.model_dump_json().encode() for row in batch.rejected]
        self._check_topics()
        with metrics.COMMIT_SECONDS.labels("intake").time(), writer.transaction():
            for partition, value in values:
                writer.send(names.log, partition, None, value)
            writer.send_all(names.rejected, 0, None, rejected)
            # Marks alone write positions too, so that a successor waits for their outcome.
            for where, offset in (moved or positions).items():
                memo = self._progress.memo(where.partition) if self._progress else None
                position = Position(offset=offset, memo=memo)
                session.ledger.send_position(writer, landmark, where.partition, position)
            writer.send_positions(positions, self._assignment.member)
        self._committed = positions
        _count(batch)

    def _check_topics(self) -> None:
        names = self._session.names
        self._session.check_unchanged(names.input, names.log, names.ledger, names.rejected)


def _by_number(offsets: Offsets) -> dict[int, int]:
    return {where.partition: offset for where, offset in offsets.items()}


def _count(batch: MicroBatch) -> None:
    if batch.records:
        metrics.RECORDS_READ.inc(batch.records)
        metrics.RECORDS_FILTERED.inc(batch.filtered)
        metrics.BATCH_RECORDS.observe(batch.records)
    for reason, count in Counter(row.reason for row in batch.rejected).items():
        metrics.RECORDS_REJECTED.labels(reason).inc(count)
