"""Begins a history, or checks that going on with the one in Kafka would keep it true."""

import json
import logging
from collections.abc import Callable

from kafka import KafkaAdminClient, TopicPartition
from pydantic import JsonValue

from itemstream.client.offsets import first_offsets, stable_ends, written_ends
from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import ItemstreamError, StaleError
from itemstream.ledger.names import Names
from itemstream.ledger.store import Generation, Head, Ledger
from itemstream.ledger.topics import Topics
from itemstream.output.records import Gap
from itemstream.settings.serve import ServeSettings
from itemstream.timer import now_milliseconds

logger = logging.getLogger(__name__)

START_OVER = "stop every instance and run `itemstream reset`, which discards the history"
_SCOPED_LOG_PARTITIONS = 12


class Generations:
    def __init__(
        self, settings: ServeSettings, admin: KafkaAdminClient, topics: Topics, ledger: Ledger
    ) -> None:
        self._settings = settings
        self._names = Names.of(settings.kafka)
        self._admin = admin
        self._topics = topics
        self._ledger = ledger

    def open(self, earlier: Generation | None) -> Generation:
        """Give the landmark in force, with its topics ready. Begin one if there is none."""
        self._topics.ensure_ledger()
        known = self._ledger.read().landmark
        if earlier and (known is None or known.log_id != earlier.log_id):
            raise ItemstreamError(
                f"The landmark was reset, or {self._names.ledger} was deleted, while this instance "
                "ran. Start it again."
            )
        if known:
            self._check_meaning(known)  # Before any wait for an input topic that is misspelt.
        found = describe_topic(self._admin, self._names.input)
        source = found or self._topics.wait_for_input()
        # All that a topic holds came after the start, if the topic itself did.
        landmark = known or self._begin(
            source, self._settings.service.start_from if found else "earliest"
        )
        self._check_meaning(landmark)
        self._check_log(landmark)
        self._topics.check_history_is_kept()
        self._topics.ensure_rejected()
        snapshots = self._topics.ensure_outputs(self._names, landmark.log_partitions)
        if snapshots.id != landmark.snapshots_id:
            landmark = self._outlive_manifests(landmark, snapshots)
        if source.id == landmark.input_id:
            return landmark
        return self.pass_gap(
            landmark,
            Gap(topic=self._names.input, reason="recreated"),
            f"The input topic {self._names.input} was deleted and created again, so records that "
            "were not yet read are lost, and the new topic may repeat records that were counted.",
            input_id=source.id,
            start_offsets={},
        )

    def pass_gap(self, landmark: Generation, gap: Gap, cause: str, **changes: object) -> Generation:
        """Stop at a gap in the input or, if the operator chose so, put it on record and go on."""
        if not self._settings.service.accept_gaps:
            raise ItemstreamError(
                f"{cause} To go on with the records that are there, start with --accept-gaps, and "
                f"every manifest will list the gap. To count afresh, {START_OVER}."
            )
        logger.warning("%s Going on, as --accept-gaps is set.", cause)

        def add(current: Generation) -> Generation:
            is_noted = gap.partition is not None and gap in current.gaps
            if is_noted or current.input_id != landmark.input_id:
                return current
            return current.model_copy(update={"gaps": (*current.gaps, gap), **changes})

        return self._amend(landmark, add)

    def _outlive_manifests(self, landmark: Generation, snapshots: TopicFacts) -> Generation:
        logger.warning(
            "The topic %s was deleted. The counts are mined again from the log, but windows that "
            "have left it are lost, and snapshot ids jump ahead.",
            self._names.snapshots,
        )
        # The last id is unknown, but no scope has had a snapshot every millisecond since 1970.
        update = {"snapshots_id": snapshots.id}
        return self._amend(landmark, lambda one: one.model_copy(update=update), now_milliseconds())

    def _amend(
        self,
        landmark: Generation,
        change: Callable[[Generation], Generation],
        last_snapshot_id: int = 0,
    ) -> Generation:
        def amend(head: Head) -> Head:
            if head.landmark is None or head.landmark.log_id != landmark.log_id:
                raise StaleError("The landmark was reset.")
            highest = max(head.last_snapshot_id, last_snapshot_id)
            return Head(landmark=change(head.landmark), last_snapshot_id=highest)

        return _landmark_of(self._ledger.amend(amend))

    def _begin(self, source: TopicFacts, start_from: str) -> Generation:
        settings, names = self._settings, self._names
        # Looked at before the ledger is read again, as another instance may begin meanwhile.
        orphans = [name for name in (names.log, names.snapshots) if self._was_written_to(name)]
        default = _SCOPED_LOG_PARTITIONS if settings.input.scope_path else 1
        log = self._topics.ensure_log(settings.service.log_partitions or default)
        self._check_partitions_wanted(log.partitions)
        snapshots = self._topics.ensure_outputs(self._names, log.partitions)

        def begin(head: Head) -> Head:
            if head.landmark:
                return head
            if orphans:
                raise ItemstreamError(
                    f"The topic {orphans[0]} holds records, but {names.ledger} does not say what "
                    "they mean: it was deleted, or a reset was cut short. Choose another "
                    f"--output-topic, or {START_OVER}."
                )
            inputs = [TopicPartition(names.input, number) for number in range(source.partitions)]
            find = first_offsets if start_from == "earliest" else stable_ends
            landmark = Generation(
                meaning=settings.meaning(),
                input_id=source.id,
                start_offsets={one.partition: at for one, at in find(self._admin, inputs).items()},
                log_id=log.id,
                log_partitions=log.partitions,
                snapshots_id=snapshots.id,
            )
            logger.info("Beginning a landmark at the %s records.", start_from)
            return head.model_copy(update={"landmark": landmark})

        return _landmark_of(self._ledger.amend(begin))

    def _was_written_to(self, topic: str) -> bool:
        facts = describe_topic(self._admin, topic)
        partitions = [TopicPartition(topic, n) for n in range(facts.partitions if facts else 0)]
        return any(written_ends(self._admin, partitions).values())

    def _check_meaning(self, landmark: Generation) -> None:
        now = self._settings.meaning()
        changes = [
            f"--{key.replace('_', '-')} was {_spell(then)} and is now {_spell(now.get(key))}"
            for key, then in (dict.fromkeys(now) | landmark.meaning).items()
            if now.get(key) != then
        ]
        if changes:
            raise ItemstreamError(
                f"The history in {self._names.log} was made with other settings, and would mean "
                f"something else with these: {'; '.join(changes)}. Restore them, or choose "
                f"another --output-topic, or {START_OVER}."
            )

    def _check_log(self, landmark: Generation) -> None:
        name = self._names.log
        log = self._topics.find(name)
        if log is None or log.id != landmark.log_id:
            raise ItemstreamError(
                f"The log {name} was deleted{' and created again' if log else ''}, and the history "
                f"behind the counts went with it. To count afresh, {START_OVER}."
            )
        if log.partitions != landmark.log_partitions:
            raise ItemstreamError(
                f"The log {name} was made with {landmark.log_partitions} partitions and now has "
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


def _landmark_of(head: Head) -> Generation:
    assert head.landmark is not None
    return head.landmark


def _spell(value: JsonValue) -> str:
    return "not set" if value in (None, []) else json.dumps(value, ensure_ascii=False)
