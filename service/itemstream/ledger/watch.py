"""Notices that a topic was deleted, recreated or grown. A client would not."""

from kafka import KafkaAdminClient, TopicPartition

from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import StaleError
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation


class TopicWatch:
    def __init__(self, admin: KafkaAdminClient, names: Names, generation: Generation) -> None:
        self._admin = admin
        self._ids = {names.input: generation.input_id}
        self._facts = {names.log: TopicFacts(generation.log_id, generation.log_partitions)}

    def partitions(self, topic: str) -> list[TopicPartition]:
        """List a topic's partitions as they were first seen."""
        self.check_unchanged(topic)
        return [TopicPartition(topic, number) for number in range(self._facts[topic].partitions)]

    def check_unchanged(self, *topics: str) -> None:
        for topic in topics:
            facts = describe_topic(self._admin, topic)
            if (
                facts is None
                or facts != self._facts.setdefault(topic, facts)
                or facts.id != self._ids.get(topic, facts.id)
            ):
                raise StaleError(f"The topic {topic} was deleted, recreated or given partitions.")
