"""Writes one log partition's snapshots: first the rows, then the manifests that locate them."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from itemstream.client.transactions import Receipt, Writer
from itemstream.mining.snapshot import Snapshot
from itemstream.monitoring import metrics
from itemstream.output.latest import LatestReports
from itemstream.output.records import ROW_KINDS, RowKind
from itemstream.output.reporter import Report
from itemstream.serve.session import Session

# Many small snapshots share a transaction, which takes no more of them after this long.
_TRANSACTION_SECONDS = 5


class Draft(NamedTuple):
    report: Report
    snapshot: Snapshot


class Publisher:
    def __init__(
        self, session: Session, partition: int, writer: Writer, latest: LatestReports
    ) -> None:
        self._session = session
        self._partition = partition
        self._writer = writer
        self._latest = latest

    def publish(self, drafts: Iterator[Draft]) -> None:
        """Commit the drafts, which are made only as they are needed."""
        while first := next(drafts, None):
            with metrics.COMMIT_SECONDS.labels("miner").time(), self._writer.transaction():
                sent = self._send_some(first, drafts)
            for report, snapshot in sent:
                manifest = report.manifest
                self._latest.publish(report, snapshot)
                metrics.SNAPSHOTS.inc()
                metrics.SNAPSHOT_ROWS.inc(manifest.rows + manifest.rules + manifest.changes)
            metrics.LAST_SNAPSHOT.set_to_current_time()

    def _send_some(self, first: Draft, more: Iterator[Draft]) -> list[Draft]:
        deadline = time.monotonic() + _TRANSACTION_SECONDS
        sending = [(first, self._send_rows(first.report))]
        while time.monotonic() < deadline and (draft := next(more, None)):
            sending.append((draft, self._send_rows(draft.report)))
        self._writer.confirm()
        return [self._send_manifest(draft, receipts) for draft, receipts in sending]

    def _send_rows(self, report: Report) -> dict[RowKind, Receipt]:
        self._session.stage.beat()
        key = report.manifest.scope.encode()
        return {
            kind: self._writer.send_all(
                getattr(self._session.names, kind),
                self._partition,
                key,
                getattr(report, kind).encoded(),
            )
            for kind in ROW_KINDS
        }

    def _send_manifest(self, draft: Draft, receipts: dict[RowKind, Receipt]) -> Draft:
        manifest = draft.report.manifest
        for kind, receipt in receipts.items():
            if location := receipt.location():
                manifest = manifest.located(kind, location)
        key, value = manifest.key.encode(), manifest.model_dump_json().encode()
        self._writer.send(self._session.names.snapshots, self._partition, key, value)
        return Draft(replace(draft.report, manifest=manifest), draft.snapshot)
