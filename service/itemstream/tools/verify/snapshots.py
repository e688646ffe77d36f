"""Reads a view's snapshots and the log behind them, and compares the two."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

from kafka import errors

from itemstream.client.offsets import first_offsets, written_ends
from itemstream.client.topics import describe_topic
from itemstream.errors import ItemstreamError, StaleError, UsageError
from itemstream.input.catalog.reading import read_catalog
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.ledger.records import Generation, Head
from itemstream.ledger.replay import first_arrival, sources, with_digest
from itemstream.ledger.store import Ledger
from itemstream.log.entry import NO_TIME, VERSION
from itemstream.output.notices import counted
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.settings.catalog import CatalogSettings
from itemstream.settings.views import ViewSettings, are_alike, digest_of, without_categories
from itemstream.tools.reader import Reader, RecordsGoneError, of_scope
from itemstream.tools.verify.audit import Audit
from itemstream.tools.verify.held import Held
from itemstream.tools.verify.itemsets import itemset_differences
from itemstream.tools.verify.measures import (
    measure_differences,
    name_differences,
    previous_differences,
)
from itemstream.tools.verify.rules import rule_differences

_TRIES = 4
_PAUSE_SECONDS = 2


class Finding(NamedTuple):
    manifest: Manifest
    differences: list[str] | None  # None if its rows or its history are no longer kept.


def differences(
    manifest: Manifest,
    itemsets: Sequence[ItemsetRow],
    rules: Sequence[RuleRow],
    baskets: Held,
    dropped: Sequence[ItemsetRow] = (),
    before: Held | None = None,
) -> list[str]:
    """Say all that is wrong with a snapshot. The rest is judged once the itemsets are right."""
    return list(itemset_differences(manifest, itemsets, baskets)) or [
        *measure_differences(manifest, itemsets, dropped, baskets),
        *(() if before is None else previous_differences(manifest, [*itemsets, *dropped], before)),
        *rule_differences(manifest, itemsets, rules),
        *name_differences(itemsets, rules),
    ]


def verify(reader: Reader, scope: str | None, products: CatalogSettings) -> Iterator[Finding]:
    """Judge the newest snapshot and the final ones, of one scope or, with None, of each.

    The service may be running.
    """
    manifests = of_scope(reader.manifests(), scope, reader.names)
    generation, is_upgraded = _open_ledger(reader)
    settings = _settings_of(reader.view, generation, products)
    judged = 0
    for partition in sorted({manifest.log_partition or 0 for manifest in manifests}):
        home = _Home(reader, generation, settings, partition, is_upgraded)
        for finding in home.findings(scope):
            judged += 1
            yield finding
    digest = digest_of(settings.definition())
    others = [m for m in manifests if m.view_digest != digest and are_alike(m.view_digest, digest)]
    if scopes := sorted(one.scope for one in others if not one.final):
        raise ItemstreamError(
            f"{products.catalog} is not the catalog that was mined: it has other products, or "
            f"another {settings.level!r} for some. So {counted(len(scopes), 'scope')}, such as "
            f"{scopes[0]!r}, cannot be checked. Give the service's file and --catalog-key or, if "
            "the file has just changed, try again once the view has been mined again."
        )
    yield from (Finding(one, None) for one in others)
    if not judged:
        raise ItemstreamError(
            f"The view {reader.view} has changed, and has no snapshot of that yet. Try again once "
            "the service is ready."
        )


def _settings_of(view: str, generation: Generation, products: CatalogSettings) -> ViewSettings:
    settings = ViewSettings.defined_by(generation.views[view].definition)
    if settings.level is None:
        return settings
    if products.catalog is None:
        raise UsageError(
            f"The view {view} mines the column {settings.level!r} of a product table. Name the "
            "service's with --catalog."
        )
    return read_catalog(products, [settings]).settings_of(settings)


def _open_ledger(reader: Reader) -> tuple[Generation, bool]:
    """Also tell whether an earlier release began the history."""
    names = reader.names
    ledger = Ledger(reader.settings, reader.admin)
    head = ledger.read() if describe_topic(reader.admin, names.ledger) else Head()
    generation = head.generation
    log = describe_topic(reader.admin, names.log)
    if generation is None or log is None or log.id != generation.log_id:
        raise ItemstreamError(
            f"The history behind the snapshots is gone: {names.log} or {names.ledger} was deleted, "
            "or a reset was cut short. Run `itemstream reset` to start afresh."
        )
    if reader.view not in generation.views:
        raise ItemstreamError(
            f"The view {reader.view} was dropped, and the log is no longer kept for it."
        )
    return generation, head.version < VERSION or bool(generation.upgraded_at)


@dataclass(frozen=True, slots=True)
class _Home:
    """A view on the log partition whose owner mines it."""

    reader: Reader
    generation: Generation
    settings: ViewSettings
    partition: int
    is_upgraded: bool

    def findings(self, scope: str | None) -> Iterator[Finding]:
        reader, definition = self.reader, self.settings.definition()
        judged, doubts, digest = set[str](), 0, digest_of(definition)
        with ExitStack() as stack:
            logs = {
                n: stack.enter_context(closing(Checkpoints(reader.settings, reader.admin, n)))
                for n in sources(self.generation, definition, self.partition)
            }
            while True:
                # Checkpoints are read first. A manifest that is older then still holds at them.
                heads = {n: self._newest(one) for n, one in logs.items()}
                stored = (with_digest(m, self.generation) for m in reader.manifests(self.partition))
                manifests = [
                    m
                    for m in stored
                    if m.view_digest == digest and scope in (None, m.scope) and m.key not in judged
                ]
                try:
                    for finding in self._audited(logs, heads, manifests):
                        # But the owners of other partitions do not wait for this one's snapshots.
                        offsets = enumerate(finding.manifest.log_offsets or ())
                        is_behind = any(n in heads and at < heads[n].position for n, at in offsets)
                        if finding.differences and is_behind and (doubts := doubts + 1) < _TRIES:
                            time.sleep(_PAUSE_SECONDS)
                            break
                        judged.add(finding.manifest.key)
                        yield finding
                    else:
                        return
                except (errors.OffsetOutOfRangeError, StaleError):
                    if heads == {n: self._newest(one) for n, one in logs.items()}:
                        raise self._lost() from None

    def _newest(self, checkpoints: Checkpoints) -> Checkpoint:
        admin, log = self.reader.admin, checkpoints.log
        first = first_offsets(admin, [log])[log]
        head = checkpoints.newest() if describe_topic(admin, self.reader.names.kept) else None
        if head is None and first and self.is_upgraded:
            raise ItemstreamError(
                f"An earlier release trimmed {log.topic}. Start the service first, which takes "
                "that over, and try again once it is ready."
            )
        if first > (head := head or Checkpoint()).position:
            raise self._lost()
        return head

    def _lost(self) -> ItemstreamError:
        return ItemstreamError(
            f"{self.reader.names.log} no longer holds records that the service did not trim, so "
            "history has been lost. Run `itemstream reset` to start afresh."
        )

    def _whole_from(self, heads: dict[int, Checkpoint], scope: str) -> int:
        """Give the time before which baskets may have gone, or finals not have been revised."""
        state = heads[self.partition].views.get(self.reader.view)
        digest = digest_of(without_categories(self.settings.definition()))
        times = [state.event_time.kept_from if state and state.digest == digest else NO_TIME]
        for store in (head.store for head in heads.values()):
            own = store.scopes_whole_from
            times.append(store.whole_from)
            times += [own.get(scope, NO_TIME)] if self.settings.by_scope else own.values()
        return max(times)

    def _audited(
        self, logs: dict[int, Checkpoints], heads: dict[int, Checkpoint], manifests: list[Manifest]
    ) -> Iterator[Finding]:
        ends = written_ends(self.reader.admin, [one.log for one in logs.values()])

        def offsets(one: Manifest) -> dict[int, int]:
            if len(logs) == 1:
                return {self.partition: max(one.log_offset or 0, heads[self.partition].position)}
            # Earlier releases did not say how far the other partitions had been read.
            stated = one.log_offsets or [ends[each.log] for each in logs.values()]
            return {n: max(stated[n], head.position) for n, head in heads.items()}

        waiting = []
        for one in manifests:
            is_gone = one.final and (one.window_start or 0) < self._whole_from(heads, one.scope)
            if is_gone or (self.settings.windowing.span_ms and one.span_start is None):
                yield Finding(one, None)
            elif any(at > ends[logs[n].log] for n, at in offsets(one).items()):
                raise self._lost()
            else:
                waiting.append(one)
        waiting.sort(key=lambda one: (sum(offsets(one).values()), one.scope, one.snapshot_id))
        audit = Audit(
            self.settings,
            has_time_path=bool(self.generation.meaning.get("time_path")),
            from_arrival=first_arrival(self.generation, self.settings),
        )
        for n, head in heads.items() if waiting else ():
            own = audit.partitions[n]
            own.cursor, own.counted_from = head.store.cursor.model_copy(), head.store.counted_from
            for events in logs[n].records(head.segments):
                own.add(events)
        reached = {n: head.position for n, head in heads.items()}
        for one in waiting:
            for n, end in offsets(one).items():
                for offset, entry in logs[n].entries(reached[n], end):
                    audit.take(offset, entry, n)
                reached[n] = max(reached[n], end)
            windows = audit.windows(one, self._whole_from(heads, one.scope))
            yield _finding(self.reader, one, *windows)


def _finding(reader: Reader, manifest: Manifest, baskets: Held, before: Held | None) -> Finding:
    try:
        rows = reader.itemsets(manifest), reader.rules(manifest)
        dropped = reader.dropped(manifest)
    except RecordsGoneError:
        if manifest.final:
            return Finding(manifest, None)
        raise
    return Finding(manifest, differences(manifest, *rows, baskets, dropped, before))
