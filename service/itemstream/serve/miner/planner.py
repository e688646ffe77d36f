"""Works out what the tasks of a log partition go on from."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors

from itemstream.client.connection import new_consumer
from itemstream.client.offsets import read_settled, scan, written_ends
from itemstream.errors import ItemstreamError
from itemstream.ledger.checkpoints import Checkpoints
from itemstream.ledger.names import Names
from itemstream.ledger.replay import (
    first_arrival,
    homes,
    require_history,
    sources,
    starting_point,
    with_digest,
)
from itemstream.ledger.store import Ledger
from itemstream.ledger.watch import TopicWatch
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import RowReader
from itemstream.output.manifest import Provenance
from itemstream.output.records import ItemsetRow, Manifest, parse_record
from itemstream.serve.instance import Instance
from itemstream.serve.miner.reader import Feed, LogReader
from itemstream.serve.miner.restore import Restore
from itemstream.serve.miner.task import TaskPlan
from itemstream.settings.serve import ServeSettings
from itemstream.settings.views import MAIN_VIEW, are_alike, digest_of
from itemstream.store.store import Store

logger = logging.getLogger(__name__)

_SMALL_SCOPES_SHOWN = 1_000  # In all the partitions together.


class Planner:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        ledger: Ledger,
        watch: TopicWatch,
        instance: Instance,
        stage: StageHealth,
    ) -> None:
        self._settings, self._admin, self._ledger = settings, admin, ledger
        self._watch, self._instance, self._stage = watch, instance, stage
        self._kafka, self._views = settings.kafka, settings.counting.all
        self._generation, self._log = instance.generation, Names.of(settings.kafka).log

    def plans(self, partition: int, only: str | None, reader: LogReader) -> list[TaskPlan]:
        """Call it once the last owner is fenced. Only then is what that published final."""
        published = {
            name: self._published(name, partition)
            for name, view in self._views.items()
            if only in (None, name) and partition in homes(self._generation, view.definition())
        }
        for (
            manifests
        ) in published.values():  # So that the scopes are listed while they are restored.
            for manifest in sorted(manifests, key=lambda one: one.snapshot_id):
                self._instance.latest.note_manifest(manifest)
        return [self._plan(name, partition, own, reader) for name, own in published.items()]

    def _published(self, view: str, partition: int) -> list[Manifest]:
        where = TopicPartition(Names.of(self._kafka, view).snapshots, partition)
        values, _ = read_settled(self._kafka, self._admin, where, self._stage.check)
        manifests = (parse_record(Manifest, value, where.topic) for value in values.values())
        return [with_digest(manifest, self._generation) for manifest in manifests]

    def _plan(
        self, name: str, partition: int, published: list[Manifest], reader: LogReader
    ) -> TaskPlan:
        instance, generation = self._instance, self._generation
        catalog = instance.catalog.current
        view = catalog.settings_of(self._views[name])
        label = f"{self._log}[{partition}]" + f" for the view {name}" * (name != MAIN_VIEW)
        placement = instance.latest.placement
        restore = Restore(
            label, self._stage, lambda step: placement.note_step(name, partition, step)
        )
        numbers = sources(generation, view.definition(), partition)
        for number in [one for one in numbers if one not in reader.feeds]:
            reader.feeds[number] = self._load(number, restore)
        # Also those with other categories, so that no new snapshot covers less than they do.
        alike = [
            one for one in published if are_alike(one.view_digest, digest_of(view.definition()))
        ]
        restore_to = {number: generation.views[name].added_at[number] for number in numbers}
        ends = written_ends(self._admin, [TopicPartition(self._log, number) for number in numbers])
        for (_, number), end in ends.items():
            for one in alike:
                # An earlier release gave one offset for a view of all scopes.
                own = one.log_offset or 0 if number == partition else end
                own = one.log_offsets[number] if one.log_offsets else own
                restore_to[number] = max(restore_to[number], own)
            if end < restore_to[number]:
                self._watch.check_unchanged(self._log)
                require_history(self._log, number, range(restore_to[number]), 0, end)
        return TaskPlan(
            label,
            view,
            catalog,
            Provenance(name, log_partition=partition, served_by=instance.url),
            published,
            {number: reader.feeds[number] for number in numbers},
            restore_to,
            restore,
            self._row_reader,
            self._settings.service.snapshot_seconds,
            {
                "small_scopes_shown": _SMALL_SCOPES_SHOWN // generation.log_partitions,
                "from_arrival": first_arrival(generation, view),
                "is_retained": bool(self._settings.retention.retain),
                "directory": instance.folder.scratch,
            },
        )

    def _load(self, partition: int, restore: Restore) -> Feed:
        restore.note_step("reading the checkpoint")
        with closing(Checkpoints(self._kafka, self._admin, partition, restore.heartbeat)) as kept:
            try:
                checkpoint = starting_point(kept, self._admin, self._ledger, self._generation)
            except ItemstreamError:
                self._watch.check_unchanged(self._log)  # If it was made again, that is the cause.
                raise
            store = Store(
                partition,
                checkpoint.store,
                folds=[view.items.fold_case for view in self._views.values()],
                has_time_path=bool(self._settings.input.time_path),
                directory=self._instance.folder.scratch,
            )
            for number, records in enumerate(kept.records(checkpoint.segments)):
                restore.note_step(f"at segment {number} of {len(checkpoint.segments)}")
                store.restore(records)
        return Feed(
            store, checkpoint.views, store.position, "checkpoint" if store.position else "log"
        )

    @contextmanager
    def _row_reader(self) -> Iterator[RowReader]:
        consumers: list[KafkaConsumer] = []

        def read(manifest: Manifest) -> list[ItemsetRow] | None:
            if (location := manifest.location("itemsets")) is None:
                return None if manifest.rows else []
            if not consumers:
                consumers.append(new_consumer(self._kafka, fetch_max_wait_ms=20))
            where, end = (
                TopicPartition(location.topic, location.partition),
                location.last_offset + 1,
            )
            try:
                records = scan(consumers[0], where, location.first_offset, end, self._stage.check)
                rows = [parse_record(ItemsetRow, one.value, where.topic) for one in records]
            except (
                errors.OffsetOutOfRangeError,
                errors.AuthorizationError,
                ItemstreamError,
            ) as error:
                logger.debug("The last rows of %r cannot be read back. %s", manifest.scope, error)
                return None
            own = (
                one
                for one in rows
                if (one.scope, one.snapshot_id) == (manifest.scope, manifest.snapshot_id)
            )
            return rows if sum(1 for _ in own) == manifest.rows == len(rows) else None

        try:
            yield read
        finally:
            for consumer in consumers:
                consumer.close()
