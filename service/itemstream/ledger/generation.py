"""Begins a history, or checks that going on with the one in Kafka would keep it true."""

import json
import logging
from collections.abc import Callable

from kafka import KafkaAdminClient, TopicPartition
from pydantic import JsonValue

from itemstream.client.offsets import first_offsets, stable_ends, written_ends
from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import ItemstreamError, StaleError
from itemstream.ledger.ends import Ends
from itemstream.ledger.names import Names
from itemstream.ledger.records import DeclaredView, Generation, Head
from itemstream.ledger.store import Ledger
from itemstream.ledger.topics import Topics
from itemstream.ledger.upgrade import log_ends, upgrade
from itemstream.monitoring.health import StageHealth
from itemstream.output.records import Gap
from itemstream.settings.serve import ServeSettings
from itemstream.settings.views import MAIN_VIEW
from itemstream.timer import now_milliseconds

logger = logging.getLogger(__name__)

START_OVER = "stop every instance and run `itemstream reset`, which discards the history"
_SCOPED_LOG_PARTITIONS = 12
Changes = dict[str, object]


class Generations:
    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        topics: Topics,
        ledger: Ledger,
        stage: StageHealth,
    ) -> None:
        self._settings = settings
        self._names = Names.of(settings.kafka)
        self._admin = admin
        self._topics = topics
        self._ledger = ledger
        self._stage = stage

    def open(self, earlier: Generation | None) -> Generation:
        """Give the generation in force, with its topics ready. Begin one if there is none.

        `earlier` is the one that this instance started with. Without it, this is its start.
        """
        self._topics.ensure_ledger()
        self._check_nothing_is_lost()
        known = self._ledger.read().generation
        if earlier and (known is None or known.log_id != earlier.log_id):
            raise ItemstreamError(
                f"The history was reset, or {self._names.ledger} was deleted, while this instance "
                "ran. Start it again."
            )
        if known:
            self._check_meaning(known)  # Before any wait for an input topic that is misspelt.
        found = describe_topic(self._admin, self._names.input)
        source = found or self._topics.wait_for_input()
        # All that a topic holds came after the start, if the topic itself did.
        start_from = self._settings.service.start_from if found else "earliest"
        generation = known or self._begin(source, start_from)
        self._check_meaning(generation)
        self._check_log(generation)
        self._topics.check_history_is_kept()
        self._topics.ensure_rejected()
        upgrade(self._admin, self._names, self._ledger, self._stage)
        for view in self._settings.counting.all:
            self._open_outputs(generation, view)
        generation = self._ledger.read().generation or generation
        if earlier is None:
            generation = self._declare_views(generation)
            self._topics.report_replication()
        return self.check_input_is_kept(self._follow_input(generation, source))

    def check_input_is_kept(self, generation: Generation) -> Generation:
        """Stop at a compacted input, unless what it drops has been replaced in the counts too."""
        topic = self._names.input
        gap = Gap(topic=topic, reason="compacted")
        # With versions, the record that compaction keeps need not be the one that counts.
        is_harmless = (
            self._settings.input.id_path == "@key" and not self._settings.input.version_path
        )
        if is_harmless or gap in generation.gaps or not self._topics.is_compacted(topic):
            return generation
        return self.pass_gap(
            generation,
            gap,
            f"The input topic {topic} is compacted, so Kafka drops a record once a later one has "
            "its key, read or not. Set its cleanup.policy to delete or, if the key is the "
            "basket's id, use --id-path @key without --version-path.",
        )

    def _follow_input(self, generation: Generation, source: TopicFacts) -> Generation:
        if source.id == generation.input_id:
            return generation
        return self.pass_gap(
            generation,
            Gap(topic=self._names.input, reason="recreated"),
            f"The input topic {self._names.input} was deleted and created again, so records that "
            "were not yet read are lost, and the new topic may repeat records that were counted.",
            input_id=source.id,
            start_offsets={},
        )

    def pass_gap(
        self, generation: Generation, gap: Gap, cause: str, **changes: object
    ) -> Generation:
        """Stop at a gap in the input or, if the operator chose so, put it on record and go on."""
        if not self._settings.service.accept_gaps:
            raise ItemstreamError(
                f"{cause} To go on with the records that are there, start with --accept-gaps, and "
                f"every manifest will list the gap. To count afresh, {START_OVER}."
            )
        logger.warning("%s Going on, as --accept-gaps is set.", cause)

        def add(current: Generation) -> Changes:
            is_noted = (
                gap.partition is not None or gap.reason == "compacted"
            ) and gap in current.gaps
            if is_noted or current.input_id != generation.input_id:
                return {}
            return {"gaps": (*current.gaps, gap), **changes}

        return self._amend(generation, add)

    def note_assumed_zone(self, generation: Generation) -> Generation:
        """From the first time that names no zone, --timezone decides what the log says."""
        zone = self._settings.input.timezone
        generation = self._amend(generation, lambda one: {"assumed_zone": one.assumed_zone or zone})
        self._check_meaning(generation)
        return generation

    def _declare_views(self, generation: Generation) -> Generation:
        """The views of the instance that started last are those that the log is kept for."""
        wanted = {name: view.definition() for name, view in self._settings.counting.all.items()}
        before = {name: view.definition for name, view in generation.views.items()}
        if wanted == before:
            return generation
        for name in [*wanted, *before.keys() - wanted.keys()] if before else ():
            if name not in wanted:
                logger.info("The view %s is dropped. Its topics are left as they are.", name)
            elif wanted[name] != before.get(name):
                what = "has changed" if name in before else "is new"
                logger.info("The view %s %s, and is mined from the kept history.", name, what)
        ends = log_ends(self._admin, self._names, generation)

        def declare(current: Generation) -> Changes:
            views = {n: DeclaredView(definition=one, added_at=ends) for n, one in wanted.items()}
            kept = {n: one for n, one in current.views.items() if one.definition == wanted.get(n)}
            return {"views": views | kept}

        return self._amend(generation, declare)

    def _open_outputs(self, generation: Generation, view: str) -> None:
        names = Names.of(self._settings.kafka, view)
        # Looked at before the ledger is read, as another instance may add the view meanwhile.
        is_written = view != MAIN_VIEW and self._was_written_to(names.snapshots)
        known = self._ledger.read().snapshots_ids.get(view)
        if known is None and is_written:
            raise ItemstreamError(
                f"The topic {names.snapshots} holds records that are not this deployment's. Give "
                f"the view {view} another name, or delete that topic."
            )
        topic = self._topics.ensure_outputs(names, generation.log_partitions)
        if topic.id == known:
            return
        lowest_id = 0
        if known is not None:
            logger.warning(
                "The topic %s was deleted. The counts are mined again from the log, but windows "
                "that have left it are lost, and snapshot ids jump ahead.",
                names.snapshots,
            )
            lowest_id = id_above_any()

        def note(head: Head) -> Head:
            ids = head.snapshots_ids | {view: topic.id}
            highest = max(head.last_snapshot_id, lowest_id)
            return head.model_copy(update={"snapshots_ids": ids, "last_snapshot_id": highest})

        self._ledger.amend(note)

    def _amend(self, generation: Generation, change: Callable[[Generation], Changes]) -> Generation:
        def amend(head: Head) -> Head:
            if head.generation is None or head.generation.log_id != generation.log_id:
                raise StaleError("The history was reset.")
            changed = head.generation.model_copy(update=change(head.generation))
            return head.model_copy(update={"generation": changed})

        return _generation_of(self._ledger.amend(amend))

    def _begin(self, source: TopicFacts, start_from: str) -> Generation:
        settings, names = self._settings, self._names
        # Looked at before the ledger is read again, as another instance may begin meanwhile.
        orphans = [name for name in (names.log, names.snapshots) if self._was_written_to(name)]
        has_old_rows = self._was_written_to(names.itemsets)
        default = _SCOPED_LOG_PARTITIONS if settings.input.scope_path else 1
        log = self._topics.ensure_log(settings.service.log_partitions or default)
        self._check_partitions_wanted(log.partitions)
        snapshots = self._topics.ensure_outputs(names, log.partitions)

        def begin(head: Head) -> Head:
            if head.generation:
                return head
            if orphans:
                raise ItemstreamError(
                    f"The topic {orphans[0]} holds records, but {names.ledger} does not say what "
                    "they mean: it was deleted, or a reset was cut short. Choose another "
                    f"--output-topic, or {START_OVER}."
                )
            inputs = [TopicPartition(names.input, number) for number in range(source.partitions)]
            find = first_offsets if start_from == "earliest" else stable_ends
            generation = Generation(
                meaning=settings.meaning(),
                input_id=source.id,
                start_offsets={one.partition: at for one, at in find(self._admin, inputs).items()},
                log_id=log.id,
                log_partitions=log.partitions,
                views={
                    name: DeclaredView(definition=view.definition(), added_at=[0] * log.partitions)
                    for name, view in settings.counting.all.items()
                },
            )
            last_snapshot_id = head.last_snapshot_id
            if has_old_rows and not last_snapshot_id:
                logger.warning(
                    "The topic %s holds rows of an earlier history, of which %s knows nothing. "
                    "That history is lost. Counting begins afresh, and snapshot ids jump ahead.",
                    names.itemsets,
                    names.ledger,
                )
                last_snapshot_id = id_above_any()
            logger.info("Beginning a history at the %s records.", start_from)
            return Head(
                generation=generation,
                last_snapshot_id=last_snapshot_id,
                snapshots_ids=head.snapshots_ids | {MAIN_VIEW: snapshots.id},
            )

        return _generation_of(self._ledger.amend(begin))

    def _was_written_to(self, topic: str) -> bool:
        facts = describe_topic(self._admin, topic)
        partitions = [TopicPartition(topic, n) for n in range(facts.partitions if facts else 0)]
        return any(written_ends(self._admin, partitions).values())

    def _check_nothing_is_lost(self) -> None:
        if loss := Ends(self._admin, self._names).loss():
            topic, partition = loss.where
            remedy = (
                f"Delete the topic {topic}: it is made again, and snapshot ids jump ahead"
                if topic == self._names.snapshots
                else f"Bring back a replica that has them or, to count afresh, {START_OVER}"
            )
            raise ItemstreamError(
                f"Kafka has lost records that it had acknowledged: {topic}[{partition}] had "
                f"reached offset {loss.reached}, and now ends at {loss.end}. That follows from a "
                f"lost disk or an unclean leader election. {remedy}."
            )

    def _check_meaning(self, generation: Generation) -> None:
        now, stored = self._settings.meaning(), generation.meaning
        if generation.assumed_zone:
            now["timezone"] = self._settings.input.timezone
            stored = stored | {"timezone": generation.assumed_zone}
        changes = [
            f"--{key.replace('_', '-')} was {_spell(then)} and is now {_spell(now.get(key))}"
            for key, then in (dict.fromkeys(now) | stored).items()
            if now.get(key) != then
        ]
        if changes:
            raise ItemstreamError(
                f"The history in {self._names.log} was made with other settings, and would mean "
                f"something else with these: {'; '.join(changes)}. Restore them, or choose "
                f"another --output-topic, or {START_OVER}."
            )

    def _check_log(self, generation: Generation) -> None:
        name = self._names.log
        log = self._topics.find(name)
        if log is None or log.id != generation.log_id:
            raise ItemstreamError(
                f"The log {name} was deleted{' and created again' if log else ''}, and the history "
                f"behind the counts went with it. To count afresh, {START_OVER}."
            )
        if log.partitions != generation.log_partitions:
            raise ItemstreamError(
                f"The log {name} was made with {generation.log_partitions} partitions and now has "
                f"{log.partitions}. Their number fixes where a scope's history lies, and Kafka "
                f"cannot take one away. To count afresh, {START_OVER}."
            )
        self._check_partitions_wanted(log.partitions)

    def _check_partitions_wanted(self, partitions: int) -> None:
        if (wanted := self._settings.service.log_partitions) not in (None, partitions):
            raise ItemstreamError(
                f"--log-partitions is {wanted}, but the log {self._names.log} has {partitions}, "
                "and their number fixes where a scope's history lies. Leave it out, or "
                f"{START_OVER}."
            )


def id_above_any() -> int:
    """For when the last id is unknown: no scope has had a snapshot every millisecond since 1970."""
    return now_milliseconds()


def _generation_of(head: Head) -> Generation:
    assert head.generation is not None
    return head.generation


def _spell(value: JsonValue) -> str:
    return "not set" if value in (None, []) else json.dumps(value, ensure_ascii=False)
