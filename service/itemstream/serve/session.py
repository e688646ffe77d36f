"""What a stage knows of the cluster, from the moment it begins until its next error."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import KafkaAdminClient, TopicPartition

from itemstream.client.connection import wait_for_broker
from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import StaleError, StopRequestedError
from itemstream.ledger.generation import Generations
from itemstream.ledger.names import Names
from itemstream.ledger.store import Generation, Ledger
from itemstream.ledger.topics import Topics
from itemstream.monitoring.health import StageHealth
from itemstream.settings.serve import ServeSettings


class Session:
    """Making one creates and checks the topics. `earlier` is the landmark seen at the start."""

    def __init__(
        self,
        settings: ServeSettings,
        admin: KafkaAdminClient,
        stage: StageHealth,
        earlier: Generation | None,
    ) -> None:
        self.settings = settings
        self.names = Names.of(settings.kafka)
        self.admin = admin
        self.stage = stage
        self.topics = Topics(admin, self.names, settings.service, stage)
        self.ledger = Ledger(settings.kafka, admin)
        self.landmarks = Generations(settings, admin, self.topics, self.ledger)
        self.landmark = self.landmarks.open(earlier)
        self._facts: dict[str, TopicFacts] = {
            self.names.log: TopicFacts(self.landmark.log_id, self.landmark.log_partitions)
        }

    def partitions(self, topic: str) -> list[TopicPartition]:
        """List a topic's partitions as this session first saw them."""
        self.check_unchanged(topic)
        return [TopicPartition(topic, number) for number in range(self._facts[topic].partitions)]

    def check_unchanged(self, *topics: str) -> None:
        """Begin again if a topic was deleted, recreated or grown. A client would not notice."""
        for topic in topics:
            facts = describe_topic(self.admin, topic)
            if (
                facts is None
                or facts != self._facts.setdefault(topic, facts)
                or (topic == self.names.input and facts.id != self.landmark.input_id)
            ):
                raise StaleError(f"The topic {topic} was deleted, recreated or given partitions.")


@contextmanager
def open_session(
    settings: ServeSettings, stage: StageHealth, earlier: Generation | None = None
) -> Iterator[Session]:
    stage.not_ready("waiting for a broker")
    admin = wait_for_broker(settings.kafka, stage.stopping)
    if admin is None:
        raise StopRequestedError
    with admin:
        stage.not_ready("checking the topics")
        yield Session(settings, admin, stage, earlier)
