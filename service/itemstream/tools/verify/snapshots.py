"""Reads each scope's newest snapshot and the log behind it, and compares the two."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafka import TopicPartition

from itemstream.client.topics import describe_topic
from itemstream.errors import ItemstreamError
from itemstream.ledger.store import Generation, Ledger
from itemstream.log.codec import decode
from itemstream.output.records import ItemsetRow, Manifest, RuleRow
from itemstream.settings.window import WindowSettings
from itemstream.tools.reader import Reader, RecordsGoneError, newest, of_scope
from itemstream.tools.verify.audit import live_baskets
from itemstream.tools.verify.itemsets import itemset_differences
from itemstream.tools.verify.rules import rule_differences
from itemstream.tools.verify.tally import Items
from itemstream.views.trim import Trim


class Finding(NamedTuple):
    manifest: Manifest
    differences: list[str]


def differences(
    manifest: Manifest,
    itemsets: Sequence[ItemsetRow],
    rules: Sequence[RuleRow],
    baskets: Sequence[Items],
) -> list[str]:
    """Say all that is wrong with a snapshot. Rules are judged once the itemsets are right."""
    found = list(itemset_differences(manifest, itemsets, baskets))
    return found or list(rule_differences(manifest, itemsets, rules))


def verify(reader: Reader, scope: str | None) -> Iterator[Finding]:
    """Judge the newest snapshot of one scope or, with None, of each. The service may be running."""
    manifests = of_scope(reader.manifests(), scope, reader.names)
    ledger, landmark = _open_ledger(reader)
    for partition in sorted({manifest.log_partition or 0 for manifest in manifests}):
        yield from _verify_partition(reader, ledger, landmark, partition, scope)


def _open_ledger(reader: Reader) -> tuple[Ledger, Generation]:
    names = reader.names
    ledger = Ledger(reader.settings, reader.admin)
    landmark = ledger.read().landmark if describe_topic(reader.admin, names.ledger) else None
    log = describe_topic(reader.admin, names.log)
    if landmark is None or log is None or log.id != landmark.log_id:
        raise ItemstreamError(
            f"The history behind the snapshots is gone: {names.log} or {names.ledger} was deleted, "
            "or a reset was cut short. Run `itemstream reset` to start a new landmark."
        )
    return ledger, landmark


def _verify_partition(
    reader: Reader, ledger: Ledger, landmark: Generation, partition: int, scope: str | None
) -> Iterator[Finding]:
    while True:
        # The trim is read first. A manifest that is older than it then still holds at its end.
        trim = ledger.trim(landmark, partition)
        current = newest(one for one in reader.manifests(partition) if not one.final)
        manifests = [one for one in current if scope in (None, one.scope)]
        end = max((_end(manifest, trim) for manifest in manifests), default=0)
        where = TopicPartition(reader.names.log, partition)
        try:
            records = reader.scan(where, trim.start if trim else 0, end)
            entries = [(record.offset, decode(record.value)) for record in records]
            break
        except RecordsGoneError as error:
            if ledger.trim(landmark, partition) == trim:
                raise ItemstreamError(
                    f"{error} The service did not trim it, so history has been lost. "
                    "Run `itemstream reset` to start a new landmark."
                ) from None
    meaning = {key: landmark.meaning.get(key) for key in WindowSettings.model_fields}
    window = WindowSettings.model_validate({k: v for k, v in meaning.items() if v is not None})
    for manifest in manifests:
        covered = (pair for pair in entries if pair[0] < _end(manifest, trim))
        baskets = live_baskets(
            covered, manifest.scope, window, trim=trim, window_start=manifest.window_start
        )
        rows = reader.itemsets(manifest), reader.rules(manifest)
        yield Finding(manifest, differences(manifest, *rows, baskets))


def _end(manifest: Manifest, trim: Trim | None) -> int:
    return max(manifest.log_offset or 0, trim.end if trim else 0)
