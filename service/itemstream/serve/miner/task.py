"""One log partition in the hands of its owner: first restored, then mined and published."""

import logging
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from itemstream.client.transactions import LONG_SECONDS, Writer
from itemstream.ledger.store import Head
from itemstream.log.codec import decode
from itemstream.log.entry import LogEntry
from itemstream.monitoring import metrics
from itemstream.serve.instance import Instance
from itemstream.serve.miner.drafts import Drafts, Origin
from itemstream.serve.miner.history import KeptHistory
from itemstream.serve.miner.manifests import published_manifests
from itemstream.serve.miner.publisher import Publisher
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.session import Session
from itemstream.timer import Timer
from itemstream.views.view import Applied

logger = logging.getLogger(__name__)

# Waiting entries are mined together, which is cheaper, up to this size.
_MERGED_BYTES = 4_000_000


class LogPartition:
    """After any error it may hold what was never committed, so it is closed and made anew."""

    def __init__(
        self, session: Session, instance: Instance, schedule: Schedule, number: int
    ) -> None:
        self.where = TopicPartition(session.names.log, number)
        self.is_restoring = True
        self.unpublished_since: float | None = None  # By the wall clock.
        self.records_per_offset = 0.0
        self._session = session
        self._instance = instance
        self._schedule = schedule
        self._began = time.monotonic()
        self._restore_step = "reading the checkpoint"
        self._telling = Timer(5, due_now=False)
        self._warning = Timer(300)
        # Fencing comes first. Only then is what the last owner published final.
        transactional_id = session.names.miner_transactional_id(number)
        self._writer = Writer(session.settings.kafka, transactional_id, LONG_SECONDS)
        with ExitStack() as on_error:
            on_error.callback(self._writer.close)
            manifests = published_manifests(session, number)
            published = max((manifest.log_offset or 0 for manifest in manifests), default=0)
            self._history = KeptHistory(session, self.where, instance.folder, published)
            self.scopes, self._source = self._history.load(self._heartbeat)
            on_error.pop_all()
        self.drafts = Drafts(session.settings, self.scopes, Origin(number, instance.url), manifests)
        self._publisher = Publisher(session, number, self._writer, instance.latest)

    def close(self) -> None:
        self._writer.close()
        for scope in self.scopes.scopes:
            self._instance.latest.drop(scope)

    @property
    def offsets_to_restore(self) -> int:
        return max(self._history.restore_to - self.scopes.position, 0)

    def take(self, records: Sequence[ConsumerRecord]) -> None:
        """Take the log's next records, which may be none."""
        if self.is_restoring:
            replayed, records = _split(records, self._history.restore_to)
            self._replay(replayed)
            if self.offsets_to_restore and not records:
                return
            self._finish_restore()
        totals, number = self._instance.totals, self.where.partition
        seen, new = _split(records, totals.counted_to.get(number, 0))
        for entries in _merged(seen):
            self._mine(entries)
        for entries in _merged(new):
            applied = self._mine(entries)
            totals.counted_to[number] = self.scopes.position
            totals.transactions += applied.added
            metrics.TRANSACTIONS.inc(applied.added)
            metrics.RECORDS_LATE.inc(applied.late)
            metrics.RECORDS_OVER_SCOPE_LIMIT.inc(applied.over_limit)

    def publish(self, head: Head) -> None:
        self._publisher.publish(self.drafts.take(head))
        self.unpublished_since = None

    def checkpoint(self) -> None:
        if not self.is_restoring and not self.drafts:
            self._history.checkpoint(self.scopes)

    def _replay(self, records: Sequence[ConsumerRecord]) -> None:
        for entries in _merged(records):
            self._restore_step = f"at offset {self.scopes.position} of {self._history.restore_to}"
            self.drafts.note_replayed(self.scopes.apply(entries))
            self._heartbeat()

    def _finish_restore(self) -> None:
        self._restore_step = "mining its history"
        self.scopes.catch_up()
        self.drafts.resume()
        self.is_restoring = False
        seconds = time.monotonic() - self._began
        metrics.RESTORE_SECONDS.labels(self._source).observe(seconds)
        self._warn_of_scope_limit()
        if self.drafts:
            self._schedule.publish_now(time.monotonic())
            transactions = sum(scope.miner.transactions for scope in self.scopes.scopes.values())
            logger.info(
                "Restored %s[%d] from the %s in %.1f s: %d transactions, up to offset %d.",
                *(*self.where, self._source, seconds, transactions, self.scopes.position),
            )

    def _mine(self, entries: list[tuple[int, LogEntry]]) -> Applied:
        began, start = time.monotonic(), self.scopes.position
        applied = self.scopes.apply(entries)
        records = sum(len(entry) for _, entry in entries)
        self.records_per_offset = records / max(self.scopes.position - start, 1)
        self.drafts.note(applied)
        now = time.monotonic()
        if applied.changed or applied.closed:
            rescans = sum(one.rescanned for some in applied.changed.values() for one in some)
            metrics.RESCANS.inc(rescans)
            metrics.MINING_SECONDS.labels("true" if rescans else "false").observe(now - began)
            self._schedule.note_change(began, now, records)
            self.unpublished_since = self.unpublished_since or time.time()
        if applied.closed:  # They hold their history until they are published.
            self._schedule.publish_now(now)
        self._warn_of_scope_limit()
        return applied

    def _warn_of_scope_limit(self) -> None:
        if self.scopes.over_limit and self._warning.ticks():
            logger.warning(
                "%d records in %s[%d] are not mined, as it has %d scopes already. Check that "
                "--scope-path names something like a store, or restart with a higher "
                "--max-scopes: they are kept in the log.",
                *(self.scopes.over_limit, *self.where, len(self.scopes.scopes)),
            )

    def _heartbeat(self) -> None:
        stage = self._session.stage
        if not self.is_restoring:
            return stage.beat()
        stage.check()  # A restore has nothing to publish, so a stop need not wait for it.
        if self._telling.ticks():
            logger.info("Restoring %s[%d]: %s.", *self.where, self._restore_step)
        return None


def _split(
    records: Sequence[ConsumerRecord], offset: int
) -> tuple[Sequence[ConsumerRecord], Sequence[ConsumerRecord]]:
    before = bisect_left(records, offset, key=lambda record: record.offset)
    return records[:before], records[before:]


def _merged(records: Sequence[ConsumerRecord]) -> Iterator[list[tuple[int, LogEntry]]]:
    entries, size = [], 0
    for record in records:
        entries.append((record.offset, decode(record.value)))
        size += len(record.value)
        if size >= _MERGED_BYTES:
            yield entries
            entries, size = [], 0
    if entries:
        yield entries
