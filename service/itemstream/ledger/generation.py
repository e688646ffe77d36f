"""Begins a history, or checks that going on with the one in Kafka would keep it true."""

import json
import logging

from kafka import KafkaAdminClient, TopicPartition
from pydantic import JsonValue

from itemstream.client.offsets import first_offsets, stable_ends, was_written_to
from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import ItemstreamError
from itemstream.ledger.ends import Ends
from itemstream.ledger.names import Names
from itemstream.ledger.records import Changes, DeclaredView, Generation, Head, id_above_any
from itemstream.ledger.store import Ledger, generation_of
from itemstream.ledger.topics import Topics
from itemstream.ledger.upgrade import upgrade
from itemstream.ledger.views import Views
from itemstream.monitoring.health import StageHealth
from itemstream.output.records import Gap
from itemstream.settings.serve import ServeSettings
from itemstream.settings.views import MAIN_VIEW

logger = logging.getLogger(__name__)

START_OVER = "stop every instance and run `itemstream reset`, which discards the history"
_SCOPED_LOG_PARTITIONS = 12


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
        self._topics.ensure_kept(generation.log_partitions)
        self._topics.check_history_is_kept()
        self._topics.ensure_rejected()
        upgrade(self._admin, self._names, self._ledger, self._stage)
        views = Views(self._settings.kafka, self._settings.counting.all, self._admin, self._ledger)
        views.open_outputs(generation, self._topics)
        generation = self._ledger.read().generation or generation
        if self._settings.input.customer_path and not generation.has_customers:
            generation = self._ledger.amend_generation(
                generation, lambda _: {"has_customers": True}
            )
        if earlier is None:
            generation = views.declare(generation)
            self._topics.report_replication()
            self._topics.pace_deletion(
                self._settings.retention.step_seconds, is_upgraded=bool(generation.upgraded_at)
            )
        return self.check_input_is_kept(self._follow_input(generation, source))

    def check_input_is_kept(self, generation: Generation) -> Generation:
        """Stop at a compacted input, unless what it drops has been replaced in the counts too."""
        topic = self._names.input
        gap = Gap(topic=topic, reason="compacted")
        # With versions, the record that compaction keeps need not be the one that counts.
        is_harmless = self._settings.input.has_id_in_key and not self._settings.input.version_path
        if is_harmless or gap in generation.gaps or not self._topics.is_compacted(topic):
            return generation
        return self.pass_gap(
            generation,
            gap,
            f"The input topic {topic} is compacted, so Kafka drops a record once a later one has "
            "its key, read or not. Set its cleanup.policy to delete or, if the key is the "
            "record's id, use --id-path @key, or a field such as @key.id, without --version-path.",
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

        return self._ledger.amend_generation(generation, add)

    def note_assumed_zone(self, generation: Generation) -> Generation:
        """From the first time that names no zone, --timezone decides what the log says."""
        zone = self._settings.input.timezone
        generation = self._ledger.amend_generation(
            generation, lambda one: {"assumed_zone": one.assumed_zone or zone}
        )
        self._check_meaning(generation)
        return generation

    def _begin(self, source: TopicFacts, start_from: str) -> Generation:
        settings, names = self._settings, self._names
        # Looked at before the ledger is read again, as another instance may begin meanwhile.
        orphans = [
            name
            for name in (names.log, names.kept, names.snapshots)
            if was_written_to(self._admin, name)
        ]
        has_old_rows = was_written_to(self._admin, names.itemsets)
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
                has_customers=bool(settings.input.customer_path),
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

        return generation_of(self._ledger.amend(begin))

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


def _spell(value: JsonValue) -> str:
    return "not set" if value in (None, []) else json.dumps(value, ensure_ascii=False)
