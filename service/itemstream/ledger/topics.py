"""Creates the service's own topics, and refuses settings of theirs that would lose data."""

import logging
from contextlib import suppress

from kafka import KafkaAdminClient, errors

from itemstream.client.connection import BrokerRefusedError
from itemstream.client.topics import (
    SAFE_IN_SYNC,
    SAFE_REPLICAS,
    TopicFacts,
    alter_topic,
    count_replicas,
    describe_topic,
    durable_configs,
    ensure_topic,
    find_topic,
    spell_configs,
    topic_config,
)
from itemstream.client.transactions import MAX_MESSAGE_BYTES
from itemstream.errors import ItemstreamError
from itemstream.ledger import store as ledger
from itemstream.ledger.names import Names
from itemstream.monitoring.health import StageHealth
from itemstream.settings.service import ServiceSettings

logger = logging.getLogger(__name__)

_UNCOMPACTED = {"cleanup.policy": "delete"}
_KEPT = _UNCOMPACTED | {"retention.ms": "-1", "retention.bytes": "-1"}
_DURABLE = {"min.insync.replicas": str(SAFE_IN_SYNC), "unclean.leader.election.enable": "false"}
_COMPACTED = {"cleanup.policy": "compact"}
# A broker that is away for longer can miss a commit marker, and then never ends that transaction.
_MARKERS_KEPT = {"delete.retention.ms": "86400000"}
# These topics are read whole at every start, so old records must go soon.
_KEPT_SMALL = _MARKERS_KEPT | {"segment.ms": "600000"}


class Topics:
    def __init__(
        self, admin: KafkaAdminClient, names: Names, settings: ServiceSettings, stage: StageHealth
    ) -> None:
        self._admin = admin
        self._names = names
        self._settings = settings
        self._stage = stage

    def wait_for_input(self) -> TopicFacts:
        name = self._names.input
        logger.warning(
            "Waiting for the input topic %s, which does not exist. Create it, or name another "
            "with --input-topic.",
            name,
        )
        self._stage.not_ready("waiting for the input topic")
        while (facts := describe_topic(self._admin, name)) is None:
            self._stage.sleep(0.25)
        return facts

    def find(self, name: str) -> TopicFacts | None:
        """Look for a topic that should exist. A broker can be slow to hear of a new one."""
        return find_topic(self._admin, name)

    def ensure_ledger(self) -> None:
        name = self._names.ledger
        facts = self._ensure(name, ledger.PARTITIONS, _COMPACTED | _KEPT_SMALL)
        self._grow(name, facts, ledger.PARTITIONS)

    def ensure_log(self, partitions: int) -> TopicFacts:
        return self._ensure(self._names.log, partitions, _KEPT)

    def ensure_kept(self, partitions: int) -> None:
        name = self._names.kept
        self._grow(name, self._ensure(name, partitions, _COMPACTED | _MARKERS_KEPT), partitions)

    def pace_deletion(self, seconds: float, *, is_upgraded: bool) -> None:
        """Have the brokers close a file of records this often, as they clean only closed ones."""
        names, limit = self._names, int(1000 * seconds)
        compacted = [names.kept, *[names.ledger] * is_upgraded]  # Old trims hold baskets.
        for name in *compacted, names.log, names.rejected:
            key, refused = "max.compaction.lag.ms" if name in compacted else "segment.ms", None
            try:
                if int(topic_config(self._admin, name)[key]) > limit:
                    refused = alter_topic(self._admin, name, {key: str(limit)})
            except BrokerRefusedError as error:
                refused = str(error)
            if refused and name == names.kept:
                raise ItemstreamError(
                    f"--erase-within needs {key}={limit} on the topic {name}, which Kafka refuses "
                    f"({refused}). Grant AlterConfigs on it, or set that yourself."
                )

    def ensure_outputs(self, names: Names, partitions: int) -> TopicFacts:
        """Make a view's topics fit for a log of that many partitions, and give the manifests'.

        A reader that starts first may have had them made with the broker's defaults.
        """
        retention = str(int(self._settings.row_retention_hours * 3_600_000))
        for name in names.row_topics:
            configs = _UNCOMPACTED | {"retention.ms": retention}
            self._grow(name, self._ensure(name, partitions, configs), partitions)
            self._require(name, _UNCOMPACTED, "a snapshot's rows share one key")
        facts = self._ensure(names.snapshots, partitions, _COMPACTED | _KEPT_SMALL)
        self._grow(names.snapshots, facts, partitions)
        self._compact(names.snapshots)
        return facts

    def ensure_rejected(self) -> None:
        name = self._names.rejected
        self._ensure(name, 1, _UNCOMPACTED)
        with suppress(BrokerRefusedError):  # The right to write to it is enough.
            self._require(name, _UNCOMPACTED, "rejected records have no key")

    def check_history_is_kept(self) -> None:
        self._require(self._names.log, _KEPT, "Kafka would delete history that the counts need")
        self._require(
            self._names.kept, _COMPACTED, "Kafka would delete baskets, or keep erased ones"
        )
        self._require(self._names.ledger, _COMPACTED, "Kafka would forget what has been counted")

    def report_replication(self) -> None:
        """Say if the loss of one broker could take the history with it."""
        is_alone = len(self._admin.describe_cluster()["brokers"]) == 1
        for name in self._names.log, self._names.kept, self._names.ledger:
            replicas, config = count_replicas(self._admin, name), topic_config(self._admin, name)
            if replicas < SAFE_REPLICAS or durable_configs(replicas, config):
                logger.log(
                    logging.INFO if is_alone else logging.WARNING,  # There is no choice then.
                    "The topic %s has %d replica%s and %s, so one broker's failure can lose "
                    "history. Give it %d with kafka-reassign-partitions.sh, and set %s.",
                    name,
                    replicas,
                    "s" * (replicas > 1),
                    spell_configs({key: config.get(key, "unset") for key in _DURABLE}),
                    SAFE_REPLICAS,
                    spell_configs(_DURABLE),
                )

    def is_compacted(self, name: str) -> bool:
        return "compact" in topic_config(self._admin, name)["cleanup.policy"]

    def retention_seconds(self, name: str) -> float:
        milliseconds = int(topic_config(self._admin, name)["retention.ms"])
        return float("inf") if milliseconds < 0 else milliseconds / 1000

    def _ensure(self, name: str, partitions: int, configs: dict[str, str]) -> TopicFacts:
        configs = configs | {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
        replicas = self._settings.replication_factor
        return ensure_topic(self._admin, name, partitions, configs, replicas)

    def _grow(self, name: str, facts: TopicFacts, partitions: int) -> None:
        if facts.partitions < partitions:
            logger.info("Growing the topic %s to %d partitions.", name, partitions)
            with suppress(errors.InvalidPartitionsError):  # Another instance was quicker.
                self._admin.create_partitions({name: partitions})

    def _compact(self, name: str) -> None:
        """Whoever chose compact,delete wants old windows' manifests to go, so that is left."""
        if not self.is_compacted(name):
            logger.info("Setting cleanup.policy=compact on the topic %s.", name)
            alter_topic(self._admin, name, _COMPACTED)
            self._stage.sleep(1)  # The change takes a moment to reach the brokers.
            self._require(name, _COMPACTED, "each scope's newest manifest must last")

    def _require(self, name: str, wanted: dict[str, str], why: str) -> None:
        actual = topic_config(self._admin, name)
        if faults := {key: actual[key] for key in wanted if actual[key] != wanted[key]}:
            mended = spell_configs({key: wanted[key] for key in faults})
            raise ItemstreamError(
                f"The topic {name} has {spell_configs(faults)}, but {why}. Mend it with "
                f"`kafka-configs.sh --alter --topic {name} --add-config {mended}`, and start again."
            )
