"""The admin client's mends."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.protocol.metadata import MetadataRequest

_RETRY_SECONDS = 30  # Twice what a cluster with default settings takes to replace a hung broker.
_BRIEF_RETRY_SECONDS = 3


class Admin(KafkaAdminClient):  # type: ignore[misc]
    """An admin client whose calls outlast a leader change or a lost broker."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._manager.run = partial(self._retry, self._manager.run)  # Every call goes through it.

    def _retry(self, run: Callable[..., Any], *arguments: Any) -> Any:
        began, pause = time.monotonic(), 0.02
        while True:
            try:
                return run(*arguments)
            except (errors.RetriableError, errors.UnknownBrokerIdError) as error:
                # A deleted topic or an outage of the whole cluster is for the caller to report.
                is_brief = self._manager.is_cut_off() or isinstance(
                    error, errors.UnknownTopicOrPartitionError
                )
                if time.monotonic() - began > (
                    _BRIEF_RETRY_SECONDS if is_brief else _RETRY_SECONDS
                ):
                    raise
            self._controller_id = None
            self._manager.cluster._coordinators.clear()
            self._manager.cluster.request_update()
            time.sleep(pause)
            pause = min(2 * pause, 0.5)

    async def _async_get_leader_for_partitions(self, partitions: Iterable[TopicPartition]) -> Any:
        """Have two brokers agree.

        One that was paused or cut off still takes itself for the leader, and would give an end
        from before the records that its successor has taken.
        """
        leaders = await super()._async_get_leader_for_partitions(partitions)
        brokers = [one.node_id for one in self._manager.cluster.brokers()]
        for leader, led in leaders.items():
            others = [node_id for node_id in brokers if node_id != leader]
            if others and not led <= await self._led_by(leader, led, self._manager.pick(others)):
                raise errors.LeaderNotAvailableError(f"The brokers disagree on {sorted(led)}.")
        return leaders

    async def _led_by(
        self, leader: int, partitions: set[TopicPartition], asked: int
    ) -> set[TopicPartition]:
        names = {where.topic for where in partitions}
        topics = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        request = MetadataRequest(topics=topics, allow_auto_topic_creation=False)
        return {
            TopicPartition(topic.name, one.partition_index)
            for topic in (await self._manager.send(request, asked)).topics
            for one in topic.partitions
            if one.leader_id == leader
        }
