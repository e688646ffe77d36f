"""The names of one deployment's topics, consumer groups and transactional ids."""

import uuid
from dataclasses import dataclass
from typing import Self

from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import MAIN_VIEW


@dataclass(frozen=True, slots=True)
class Names:
    """All but the input derive from the output topic, so two deployments do not collide."""

    input: str
    itemsets: str
    snapshots: str
    rules: str
    changes: str
    dropped: str
    rejected: str
    log: str
    kept: str
    ledger: str
    group_id: str
    window: str

    @classmethod
    def of(cls, settings: KafkaSettings, view: str = MAIN_VIEW, window: str = "landmark") -> Self:
        """Give the names as one view sees them. Its manifests and rows have topics of their own."""
        output = settings.output_topic
        own = output if view == MAIN_VIEW else f"{output}.{view}"
        return cls(
            input=settings.input_topic,
            itemsets=own,
            window=window,
            kept=f"{output}.log.kept",
            group_id=settings.group_id or output,
            **{end: f"{own}.{end}" for end in ("snapshots", "rules", "changes", "dropped")},
            **{end: f"{output}.{end}" for end in ("rejected", "log", "ledger")},
        )

    @property
    def row_topics(self) -> list[str]:
        """Sets can drop out only where there is a window before."""
        return [
            self.itemsets,
            self.rules,
            self.changes,
            *[self.dropped] * (self.window != "landmark"),
        ]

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

    def transactional_id_for(self, subject: int | str) -> str:
        """Name the writer of a brief task. Readers would wait long behind a dead miner's id."""
        return f"{self.ledger_transactional_id}.{subject}"

    def miner_transactional_id(self, log_partition: int) -> str:
        """Name the one writer of a log partition's results. A successor fences by taking it."""
        return f"{self.group_id}.miner.{log_partition}"
