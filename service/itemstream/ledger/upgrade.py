"""Takes over a history that an earlier version of the stored formats began."""

import logging

from kafka import KafkaAdminClient, TopicPartition

from itemstream.client.offsets import written_ends
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation, Head
from itemstream.ledger.store import Ledger
from itemstream.log.entry import VERSION
from itemstream.monitoring.health import StageHealth
from itemstream.timer import Timer, now_milliseconds

logger = logging.getLogger(__name__)


def upgrade(admin: KafkaAdminClient, names: Names, ledger: Ledger, stage: StageHealth) -> None:
    """Wait until no earlier instance runs, and see to it that none can start again."""
    reminder = Timer(30)
    while ledger.read().version < VERSION:
        groups = admin.describe_groups([names.intake_group, names.miner_group])
        if not any(group["members"] for group in groups.values()):
            ledger.amend(_upgraded)
            logger.info("The ledger is upgraded. Earlier releases can no longer use it.")
            return
        stage.not_ready("waiting for the instances of the earlier release to stop")
        if reminder.ticks():
            logger.warning(
                "Waiting for the instances of the earlier release to stop, as the two cannot share "
                "a log. Nothing is lost meanwhile."
            )
        stage.sleep(0.5)


def log_ends(admin: KafkaAdminClient, names: Names, generation: Generation) -> list[int]:
    partitions = [TopicPartition(names.log, n) for n in range(generation.log_partitions)]
    return list(map(written_ends(admin, partitions).__getitem__, partitions))


def _upgraded(head: Head) -> Head:
    if head.version == VERSION or head.generation is None:
        return head.model_copy(update={"version": VERSION})
    generation = head.generation.model_copy(update={"upgraded_at": now_milliseconds()})
    return head.model_copy(update={"version": VERSION, "generation": generation})
