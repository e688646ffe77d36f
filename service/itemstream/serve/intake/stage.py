"""Puts intake's parts together, anew for each assignment."""

from contextlib import closing, suppress

from kafka import KafkaAdminClient

from itemstream.client.connection import BrokerRefusedError
from itemstream.client.group import Assignment, GroupMember
from itemstream.client.lean_fetch import read_lean_records
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.ledger.ends import Ends
from itemstream.ledger.generation import Generations
from itemstream.ledger.names import Names
from itemstream.ledger.store import Ledger
from itemstream.ledger.topics import Topics
from itemstream.ledger.watch import TopicWatch
from itemstream.log.watermarks import WatermarkTracker
from itemstream.monitoring.health import StageHealth
from itemstream.serve.instance import Instance
from itemstream.serve.intake.gaps import resume_offsets
from itemstream.serve.intake.log_writer import LogWriter
from itemstream.serve.intake.loop import IntakeLoop
from itemstream.serve.intake.micro_batch import Batcher
from itemstream.serve.intake.pacing import WatermarkPacing
from itemstream.serve.intake.registry_wait import ReassignedError, RegistryWait
from itemstream.serve.intake.watermarks import Watermarks
from itemstream.serve.progress import Reached
from itemstream.settings.serve import ServeSettings
from itemstream.timer import Timer, now_milliseconds
from itemstream.views.windows import window_of

# The broker holds a fetch until it is worth the client's while, but for no longer than this.
_FETCH = {"fetch_min_bytes": 64 * 1024, "fetch_max_wait_ms": 100}


class IntakeStage:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        stage: StageHealth,
        instance: Instance,
    ) -> None:
        self._settings, self._admin, self._stage, self._instance = settings, admin, stage, instance
        self._names = Names.of(settings.kafka)
        self._topics = Topics(admin, self._names, settings.service, stage)
        self._ledger = Ledger(settings.kafka, admin)
        self._generations = Generations(settings, admin, self._topics, self._ledger, stage)
        self._generation = self._generations.open(instance.generation)
        self._watch = TopicWatch(admin, self._names, self._generation)
        self._ends = Ends(admin, self._names)
        self._wait = RegistryWait(stage)
        self._batcher = Batcher(settings, self._wait, instance.catalog.note_sales)
        self._asking = Timer(60)

    def run(self) -> None:
        """Work until an error or a stop."""
        kafka, names = self._settings.kafka, self._names
        partitions = self._watch.partitions(names.input)
        timeout = self._settings.service.session_timeout_seconds
        with (
            closing(Writer(kafka, self._instance.intake_id, SHORT_SECONDS)) as writer,
            closing(
                GroupMember(kafka, names.intake_group, partitions, timeout, **_FETCH)
            ) as member,
        ):
            read_lean_records(member.consumer, self._settings.service.max_batch_bytes)
            self._stage.not_ready("joining its group")
            while True:
                self._read(member, member.join(self._stage.check), writer, len(partitions))

    def _read(
        self, member: GroupMember, assignment: Assignment, writer: Writer, partition_count: int
    ) -> None:
        names, generation, progress = self._names, self._generation, self._instance.progress
        numbers = [where.partition for where in assignment.partitions]
        stored = self._ledger.positions(generation, numbers, self._stage.check)
        committed = {where: stored[where.partition].offset for where in assignment.partitions}
        progress.intake = [Reached(where, offset, 0) for where, offset in committed.items()]
        offsets, gaps = resume_offsets(self._admin, committed)
        self._watch.check_unchanged(names.input)  # Or those offsets are another topic's.
        for gap, cause in gaps:
            self._generations.pass_gap(generation, gap, cause)
        self._ask_for_retention()
        now, views = now_milliseconds(), self._settings.counting
        states = {number: position.watermark for number, position in stored.items()}
        watermarks = Watermarks(
            self._admin,
            names.intake_group,
            partition_count,
            WatermarkTracker(views.main.windowing.idle_seconds, states, now),
            WatermarkPacing([window_of(view.windowing) for view in views.all.values()], now),
        )
        log = LogWriter(
            writer,
            names,
            self._ledger,
            self._ends,
            generation,
            assignment.member,
            committed,
            self._before_commit,
        )
        loop = IntakeLoop(member, assignment, self._batcher, watermarks, log, self._stage, progress)
        self._wait.serve(member, assignment)
        with suppress(ReassignedError):
            loop.run(offsets, self._check_topics)

    def _before_commit(self) -> None:
        if self._batcher.assumed_zone and not self._generation.assumed_zone:
            self._generation = self._generations.note_assumed_zone(self._generation)
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        names = self._names
        self._watch.check_unchanged(names.input, names.log, names.ledger, names.rejected)

    def _check_topics(self) -> None:
        self._check_unchanged()
        self._topics.check_history_is_kept()
        self._generation = self._generations.check_input_is_kept(self._generation)
        self._ask_for_retention()

    def _ask_for_retention(self) -> None:
        if self._asking.ticks():
            with suppress(BrokerRefusedError):  # The input's settings need not be ours to read.
                seconds = self._topics.retention_seconds(self._names.input)
                self._instance.progress.input_retention_seconds = seconds
