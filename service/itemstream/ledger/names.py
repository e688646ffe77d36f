"""The names of one deployment's topics, consumer groups and transactional ids."""

import uuid
from dataclasses import dataclass
from typing import Self

from itemstream.settings.kafka import DERIVED_TOPICS, KafkaSettings


@dataclass(frozen=True, slots=True)
class Names:
    """All but the input derive from the output topic, so two deployments do not collide."""

    input: str
    itemsets: str
    snapshots: str
    rules: str
    changes: str
    rejected: str
    log: str
    ledger: str
    group_id: str

    @classmethod
    def of(cls, settings: KafkaSettings) -> Self:
        output = settings.output_topic
        return cls(
            input=settings.input_topic,
            itemsets=output,
            group_id=settings.group_id or output,
            **{suffix: f"{output}.{suffix}" for suffix in DERIVED_TOPICS},
        )

    @property
    def intake_group(self) -> str:
        return self.group_id

    @property
    def miner_group(self) -> str:
        return f"{self.group_id}.miner"

    @property
    def ledger_transactional_id(self) -> str:
        return f"{self.group_id}.ledger"

    def new_intake_transactional_id(self) -> str:
        """Make an id for one process. Intake is fenced by its group's generation, not by this."""
        return f"{self.group_id}.intake.{uuid.uuid4().hex}"

    def miner_transactional_id(self, log_partition: int) -> str:
        """Name the one writer of a log partition's results. A successor fences by taking it."""
        return f"{self.group_id}.miner.{log_partition}"
