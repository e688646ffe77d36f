"""A place in a consumer group, and the partitions that come with it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.structs import ConsumerGroupMetadata, MemberState

from itemstream.client.connection import new_consumer
from itemstream.errors import StaleError
from itemstream.settings.kafka import KafkaSettings

# Also how long a rebalance waits for a member that is alive but busy.
_POLL_INTERVAL_SECONDS = 45
_CLOSE_MILLISECONDS = 2000


@dataclass(frozen=True, slots=True)
class Assignment:
    """One generation's assignment. Only this very `member` may vouch for its offsets.

    An evicted consumer reports generation -1, which the broker would take on trust.
    """

    member: ConsumerGroupMetadata
    partitions: tuple[TopicPartition, ...]

    def follows(self, earlier: "Assignment") -> bool:
        """Tell whether no other member can have held a partition between the two."""
        return bool(
            self.member.member_id == earlier.member.member_id
            and self.member.generation_id == earlier.member.generation_id + 1
        )


class GroupMember:
    """Partitions arrive paused. Whoever wants their records seeks, and resumes them."""

    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        partitions: list[TopicPartition],
        session_seconds: float,
        **config: Any,
    ) -> None:
        session_milliseconds = int(session_seconds * 1000)
        self.consumer = new_consumer(
            settings,
            group_id=group,
            partition_assignment_strategy=(StickyPartitionAssignor,),
            session_timeout_ms=session_milliseconds,
            heartbeat_interval_ms=min(session_milliseconds // 5, 1000),
            max_poll_interval_ms=max(_POLL_INTERVAL_SECONDS * 1000, session_milliseconds),
            **config,
        )
        self.consumer.subscribe([partitions[0].topic], listener=_Parker(self.consumer))
        try:
            # A leader that has not heard of the partitions yet would hand out none.
            self.consumer.beginning_offsets(partitions, 10_000)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.consumer.close(autocommit=False, timeout_ms=_CLOSE_MILLISECONDS)

    def join(self, check: Callable[[], None]) -> Assignment:
        """Poll until the group is stable. A join that ends between two polls is thrown away."""
        self.consumer.pause(*self.consumer.assignment())
        deadline = time.monotonic() + 2 * self.consumer.config["max_poll_interval_ms"] / 1000
        while True:
            member = self.consumer.group_metadata()
            if member.state == MemberState.STABLE and member.generation_id > 0:
                return Assignment(member, tuple(sorted(self.consumer.assignment())))
            if time.monotonic() > deadline:
                raise StaleError(f"The group {member.group_id} did not settle.")
            check()
            self.consumer.poll(250)

    def holds(self, assignment: Assignment) -> bool:
        return bool(self.consumer.group_metadata() == assignment.member)


class _Parker(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's IO thread, where anything slow would hold up the heartbeats."""

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Nothing is committed here: what was read and not committed is read again."""

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # Or the client would look for the group's offsets.
