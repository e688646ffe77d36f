"""How `serve` batches, publishes, and keeps its topics."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_state_path
from pydantic import Field

from itemstream.settings.base import Placeholder, SettingsGroup

MAX_BATCH_BYTES = 64 * 2**20


class ServiceSettings(SettingsGroup):
    """The service"""

    batch_size: int = Field(
        50_000, ge=1, le=1_000_000, description="A micro-batch closes at this many records."
    )
    batch_seconds: float = Field(
        0.5,
        gt=0,
        le=3600,
        description="A micro-batch closes at this age, or at a quarter of --snapshot-seconds.",
    )
    max_batch_bytes: int = Field(
        MAX_BATCH_BYTES,
        ge=2**20,
        description="The service stops at a producer's batch that decompresses to more than this. "
        "Reading one takes about three times its size in memory.",
    )
    snapshot_seconds: float = Field(
        10,
        gt=0,
        le=86_400,
        description="A record shows in a snapshot within this time, while the service keeps up.",
    )
    start_from: Literal["earliest", "latest"] = Field(
        "earliest", description="Where in the input topic a first start begins."
    )
    accept_gaps: bool = Field(
        False,
        description="Go on when unread input has expired, or the input topic was recreated or is "
        "compacted. Manifests then list the gap.",
    )
    accept_catalog: Annotated[str | None, Placeholder("DIGEST")] = Field(
        None,
        description="Take the product table with this digest, though it lacks much of what is "
        "sold. The refusal gives the digest.",
    )
    log_partitions: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Partitions of a new log, and so the most instances that can mine: "
        "12 with --scope-path, else 1.",
    )
    replication_factor: int | None = Field(
        None,
        ge=1,
        le=32,
        description="Replicas of new topics. By default 3, or as many as there are brokers, "
        "or the cluster's own default if that is higher.",
    )
    row_retention_hours: float = Field(
        24,
        gt=0,
        le=1_000_000,
        description="How long new itemset, rule and change topics keep their rows.",
    )
    state_dir: Path = Field(
        default_factory=lambda: user_state_path("itemstream"),
        description="Where the baskets lie while the service runs, if they outgrow memory; by "
        "default the platform's state folder. Nothing in it outlasts a restart.",
    )
    checkpoint_seconds: float = Field(
        300,
        gt=0,
        le=86_400,
        description="How often a checkpoint is written to Kafka and the log is trimmed; also at a "
        "clean stop.",
    )
    session_timeout_seconds: float = Field(
        10, ge=1, le=1800, description="How soon a dead instance is replaced."
    )

    @property
    def longest_batch_seconds(self) -> float:
        return min(self.batch_seconds, self.snapshot_seconds / 4)
