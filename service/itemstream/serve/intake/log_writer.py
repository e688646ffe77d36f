"""Commits a micro-batch, its rejects and its input positions in one Kafka transaction."""

from collections import Counter
from collections.abc import Callable

from kafka.structs import ConsumerGroupMetadata

from itemstream.client.offsets import Offsets
from itemstream.client.transactions import Writer
from itemstream.ledger.ends import Ends
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation, Position
from itemstream.ledger.store import Ledger
from itemstream.log.entry import ARRIVAL_BITS, Watermark
from itemstream.log.routing import pack
from itemstream.log.watermarks import WatermarkTracker
from itemstream.monitoring import metrics
from itemstream.serve.intake.micro_batch import MicroBatch
from itemstream.timer import now_milliseconds


class LogWriter:
    """Serves one assignment, whose `member` vouches for it. `before_commit` may raise."""

    def __init__(
        self,
        writer: Writer,
        names: Names,
        ledger: Ledger,
        ends: Ends,
        generation: Generation,
        member: ConsumerGroupMetadata,
        committed: Offsets,
        before_commit: Callable[[], None],
    ) -> None:
        self._writer = writer
        self._names = names
        self._ledger = ledger
        self._ends = ends
        self._generation = generation
        self._member = member
        self._committed = committed
        self._before_commit = before_commit
        self._arrival = 0  # The next one.

    def commit(
        self,
        batch: MicroBatch,
        positions: Offsets,
        watermarks: tuple[Watermark, ...],
        tracker: WatermarkTracker,
    ) -> None:
        moved = {where: at for where, at in positions.items() if at != self._committed[where]}
        if not moved and not watermarks:
            return
        writer, generation = self._writer, self._generation
        # All is made ready first, since readers wait while a transaction is open.
        is_scoped = generation.meaning["scope_path"] is not None
        entries = batch.entries_with(watermarks)
        arrival = max(self._arrival, now_milliseconds() << ARRIVAL_BITS)
        self._arrival = arrival + sum(map(len, entries))
        packed = pack(entries, generation.log_partitions, arrival, scoped=is_scoped)
        rejected = [row.model_dump_json().encode() for row in batch.rejected]
        self._before_commit()
        with metrics.COMMIT_SECONDS.labels("intake").time(), writer.transaction():
            for partition, value in packed:
                writer.send(self._names.log, partition, None, value)
            writer.send_all(self._names.rejected, 0, None, rejected)
            # Watermarks alone write positions too, so that a successor waits for their outcome.
            for where, offset in (moved or positions).items():
                position = Position(offset=offset, watermark=tracker.state(where.partition))
                self._ledger.send_position(writer, generation, where.partition, position)
            writer.confirm()
            writer.send_positions(positions, self._member, self._ends.note())
        self._committed = positions
        _count(batch)


def _count(batch: MicroBatch) -> None:
    if batch.records:
        metrics.RECORDS_READ.inc(batch.records)
        metrics.RECORDS_FILTERED.inc(batch.filtered)
        metrics.RETRACTIONS_READ.inc(batch.retractions)
        metrics.BATCH_RECORDS.observe(batch.records)
    for reason, count in Counter(row.reason for row in batch.rejected).items():
        metrics.RECORDS_REJECTED.labels(reason).inc(count)
