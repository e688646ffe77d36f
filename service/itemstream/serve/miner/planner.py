"""Works out what the tasks of a log partition go on from."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache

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
from itemstream.settings.views import MAIN_VIEW, ViewSettings, are_alike, digest_of
from itemstream.store.store import Store
from itemstream.timer import now_milliseconds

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
        for manifests in published.values():  # So that scopes are listed while they are restored.
            for manifest in sorted(manifests, key=lambda one: one.snapshot_id):
                self._instance.latest.note_manifest(manifest)
        if only is None and partition in reader.feeds:
            self._update_views(reader.feeds[partition])
        elif not published:  # No view is at home here, but its owner still checkpoints and trims.
            restore = Restore(f"{self._log}[{partition}]", self._stage, lambda _: None)
            reader.feeds[partition] = self._load(partition, restore)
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
        catalog, retention = instance.catalog.current, self._settings.retention
        view = catalog.settings_of(self._views[name])
        label = f"{self._log}[{partition}]" + f" for the view {name}" * (name != MAIN_VIEW)
        placement = instance.latest.placement
        restore = Restore(
            label, self._stage, lambda step: placement.note_step(name, partition, step)
        )
        numbers = sources(generation, view.definition(), partition)
        for number in [one for one in numbers if one not in reader.feeds]:
            reader.feeds[number] = self._load(number, restore)
        return TaskPlan(
            label,
            view,
            catalog,
            Provenance(name, log_partition=partition, served_by=instance.url),
            published,
            {number: reader.feeds[number] for number in numbers},
            self._restore_to(name, view, partition, published),
            restore,
            self._row_reader,
            self._settings.service.snapshot_seconds,
            {
                "small_scopes_shown": _SMALL_SCOPES_SHOWN // generation.log_partitions,
                "from_arrival": first_arrival(generation, view),
                "is_retained": bool(retention.retain),
                "retained_from": lambda: retention.retained_from(now_milliseconds()) or 0,
                "directory": instance.folder.scratch,
            },
        )

    def _restore_to(
        self, name: str, view: ViewSettings, home: int, published: list[Manifest]
    ) -> dict[int, int]:
        """Give the offsets to read up to, so that no new snapshot covers less than an old one."""
        numbers = sources(self._generation, view.definition(), home)
        digest = digest_of(view.definition())
        alike = [one for one in published if are_alike(one.view_digest, digest)]
        ends = written_ends(self._admin, [TopicPartition(self._log, number) for number in numbers])
        restore_to = {}
        for number in numbers:
            end = ends[TopicPartition(self._log, number)]
            added_at = self._generation.views[name].added_at[number]
            restore_to[number] = max([added_at, *(_offset_of(one, number, end) for one in alike)])
            if end < restore_to[number]:
                self._watch.check_unchanged(self._log)
                require_history(self._log, number, range(restore_to[number]), 0, end)
        return restore_to

    def _update_views(self, feed: Feed) -> None:
        """A view of all scopes may have read this store while another instance owned it."""
        number, check = feed.store.partition, self._stage.check
        with closing(Checkpoints(self._kafka, self._admin, number, check)) as kept:
            if (newest := kept.newest()) and newest.position <= feed.store.position:
                feed.views = newest.views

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
        with ExitStack() as clients:

            @cache
            def consumer() -> KafkaConsumer:
                return clients.enter_context(new_consumer(self._kafka, fetch_max_wait_ms=20))

            yield lambda manifest: self._rows_of(manifest, consumer)

    def _rows_of(
        self, manifest: Manifest, consumer: Callable[[], KafkaConsumer]
    ) -> list[ItemsetRow] | None:
        """Give None if any has gone: rows expire, and their topic may have been made again."""
        if (location := manifest.location("itemsets")) is None:
            return None if manifest.rows else []
        where = TopicPartition(location.topic, location.partition)
        start, end = location.first_offset, location.last_offset + 1
        try:
            if written_ends(self._admin, [where])[where] < end:
                return None
            records = scan(consumer(), where, start, end, self._stage.check)
            rows = [parse_record(ItemsetRow, one.value, where.topic) for one in records]
        except (errors.OffsetOutOfRangeError, errors.AuthorizationError, ItemstreamError) as error:
            logger.debug("The last rows of %r cannot be read back. %s", manifest.scope, error)
            return None
        own = manifest.scope, manifest.snapshot_id
        are_its_own = all((one.scope, one.snapshot_id) == own for one in rows)
        return rows if are_its_own and len(rows) == manifest.rows else None


def _offset_of(manifest: Manifest, partition: int, end: int) -> int:
    """Give how far a snapshot had read. An earlier release told that of its home alone."""
    if manifest.log_offsets:
        return manifest.log_offsets[partition]
    return (manifest.log_offset or 0) if partition == (manifest.log_partition or 0) else end
