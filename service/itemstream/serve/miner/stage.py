"""Puts the miner's parts together."""

from contextlib import ExitStack
from functools import partial

from kafka import KafkaAdminClient

from itemstream.client.connection import new_consumer
from itemstream.client.group import GroupMember
from itemstream.client.transactions import LONG_SECONDS, Writer
from itemstream.errors import StaleError
from itemstream.ledger.generation import Generations
from itemstream.ledger.names import Names
from itemstream.ledger.replay import homes
from itemstream.ledger.store import Ledger
from itemstream.ledger.topics import Topics
from itemstream.ledger.watch import TopicWatch
from itemstream.monitoring.health import StageHealth
from itemstream.output.driver import Round
from itemstream.serve.instance import Instance
from itemstream.serve.miner.gauges import show_progress, show_sizes, show_views
from itemstream.serve.miner.loop import Chores, MinerLoop
from itemstream.serve.miner.ownership import Ownership, client_id_of
from itemstream.serve.miner.partitions import Partitions
from itemstream.serve.miner.planner import Planner
from itemstream.serve.miner.publisher import Publisher
from itemstream.serve.miner.reader import FETCH, LogReader
from itemstream.serve.miner.schedule import Schedule
from itemstream.serve.miner.task import ScopeKey, Task
from itemstream.serve.miner.upkeep import Upkeep
from itemstream.settings.serve import ServeSettings
from itemstream.timer import now_milliseconds


class MinerStage:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        stage: StageHealth,
        instance: Instance,
    ) -> None:
        self._settings, self._admin, self._stage, self._instance = settings, admin, stage, instance
        kafka, service, views = settings.kafka, settings.service, settings.counting.all
        self._names = Names.of(kafka)
        self._names_of = {
            name: Names.of(kafka, name, view.windowing.window) for name, view in views.items()
        }
        self._topics = Topics(admin, self._names, service, stage)
        self._ledger = Ledger(kafka, admin)
        generations = Generations(settings, admin, self._topics, self._ledger, stage)
        self._watch = TopicWatch(admin, self._names, generations.open(instance.generation))
        self._planner = Planner(settings, admin, self._ledger, self._watch, instance, stage)
        self._schedule = Schedule[ScopeKey](service.snapshot_seconds, service.longest_batch_seconds)

    def run(self) -> None:
        kafka, names, instance = self._settings.kafka, self._names, self._instance
        schedule, latest, stage = self._schedule, instance.latest, self._stage
        self._check_topics()
        latest.placement.homes = {
            name: homes(instance.generation, view.definition())
            for name, view in self._settings.counting.all.items()
        }
        with ExitStack() as stack:
            stack.callback(show_views, [], self._names_of)
            stack.callback(show_sizes, [])
            stack.callback(show_progress, [], 0, 0, None)
            consumer = stack.enter_context(new_consumer(kafka, **FETCH))
            reader = LogReader(consumer, self._names_of, latest, instance.progress)
            upkeep = Upkeep(self._settings, self._admin, self._watch, instance.generation)
            stack.callback(upkeep.close)
            timeout = self._settings.service.session_timeout_seconds
            log, client_id = self._watch.partitions(names.log), client_id_of(instance.url)
            member = GroupMember(kafka, names.miner_group, log, timeout, client_id=client_id)
            ownership = Ownership(member, self._admin, latest.placement)
            stack.callback(ownership.close)
            partitions = Partitions(
                ownership,
                self._fence,
                partial(self._new_tasks, reader),
                reader,
                instance.catalog,
                schedule,
                latest,
                stage,
            )
            stack.callback(partitions.close)
            chores = self._chores()
            MinerLoop(
                partitions, reader, upkeep, schedule, chores, latest, stage, instance.progress
            ).run()

    def _chores(self) -> Chores:
        row_topics = [topic for names in self._names_of.values() for topic in names.row_topics]
        return Chores(
            self._check_topics,
            self._begin_round,
            min(map(self._topics.retention_seconds, row_topics)),
        )

    def _fence(self, partition: int) -> Publisher:
        transactional_id = self._names.miner_transactional_id(partition)
        writer = Writer(self._settings.kafka, transactional_id, LONG_SECONDS)
        return Publisher(writer, self._names_of, partition, self._stage.beat)

    def _new_tasks(self, reader: LogReader, partition: int, view: str | None) -> list[Task]:
        plans = self._planner.plans(partition, view, reader)
        return [Task(plan, self._schedule, self._instance.progress) for plan in plans]

    def _check_topics(self) -> None:
        outputs = (
            topic for one in self._names_of.values() for topic in (one.snapshots, *one.row_topics)
        )
        self._watch.check_unchanged(self._names.log, self._names.kept, self._names.ledger, *outputs)

    def _begin_round(self) -> Round:
        self._check_topics()
        head = self._ledger.read()
        if head.generation is None:
            raise StaleError("The history was reset.")
        return Round(now_milliseconds(), head.last_snapshot_id, head.generation.gaps)
