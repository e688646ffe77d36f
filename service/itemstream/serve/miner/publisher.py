"""Writes one log partition's snapshots: first the rows, then the manifests that locate them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from itemstream.client.transactions import Receipt, Writer
from itemstream.ledger.names import Names
from itemstream.monitoring import metrics
from itemstream.output.driver import Draft
from itemstream.output.records import ROW_KINDS, RowKind
from itemstream.output.reporter import Report


class Publisher:
    """`names` has each view's topics."""

    def __init__(
        self, writer: Writer, names: Mapping[str, Names], partition: int, beat: Callable[[], None]
    ) -> None:
        self._writer, self._names, self._partition, self._beat = writer, names, partition, beat

    def close(self) -> None:
        self._writer.close()

    def publish(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Commit all in one transaction. Give the drafts with their manifests as they went out."""
        with metrics.COMMIT_SECONDS.labels("miner").time(), self._writer.transaction():
            receipts = [self._send_rows(draft.report) for draft in drafts]
            self._writer.confirm()
            sent = list(map(_located, drafts, receipts))
            for manifest in (draft.report.manifest for draft in sent):
                topic, key = self._names[manifest.view].snapshots, manifest.key.encode()
                self._writer.send(topic, self._partition, key, manifest.model_dump_json().encode())
        metrics.SNAPSHOTS.inc(len(sent))
        metrics.SNAPSHOT_ROWS.inc(sum(row_count(draft) for draft in sent))
        metrics.LAST_SNAPSHOT.set_to_current_time()
        return sent

    def _send_rows(self, report: Report) -> dict[RowKind, Receipt]:
        self._beat()
        names, key = self._names[report.manifest.view], report.manifest.scope.encode()
        return {
            kind: self._writer.send_all(
                getattr(names, kind), self._partition, key, getattr(report, kind).encoded()
            )
            for kind in ROW_KINDS
        }


def row_count(draft: Draft) -> int:
    manifest = draft.report.manifest
    return manifest.rows + manifest.rules + manifest.changes + manifest.dropped


def _located(draft: Draft, receipts: dict[RowKind, Receipt]) -> Draft:
    manifest = draft.report.manifest
    for kind, receipt in receipts.items():
        if location := receipt.location():
            manifest = manifest.located(kind, location)
    return Draft(replace(draft.report, manifest=manifest), draft.snapshot)
