"""Takes over a history that version 1 of the stored formats began. Nothing is rewritten."""

import logging

from kafka import KafkaAdminClient, TopicPartition

from itemstream.client.offsets import written_ends
from itemstream.ledger.names import Names
from itemstream.ledger.records import DeclaredView, Generation, Head
from itemstream.ledger.store import Ledger
from itemstream.monitoring.health import StageHealth
from itemstream.timer import Timer, now_milliseconds

logger = logging.getLogger(__name__)


def upgrade(admin: KafkaAdminClient, names: Names, ledger: Ledger, stage: StageHealth) -> None:
    """Wait until no earlier instance runs, and note where its entries end. None can start again."""
    reminder = Timer(30)
    while ledger.read().version == 1:
        groups = admin.describe_groups([names.intake_group, names.miner_group])
        if not any(group["members"] for group in groups.values()):
            ledger.amend(lambda head: _upgraded(head, admin, names))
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


def _upgraded(head: Head, admin: KafkaAdminClient, names: Names) -> Head:
    generation = head.generation
    if head.version > 1 or generation is None or generation.first_view is None:
        return head
    definition, ends = generation.first_view.definition, log_ends(admin, names, generation)
    changes = {
        "first_view": DeclaredView(definition=definition, added_at=ends),
        "upgraded_at": now_milliseconds(),
    }
    return head.model_copy(
        update={"version": 2, "generation": generation.model_copy(update=changes)}
    )
