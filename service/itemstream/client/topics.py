"""What the cluster says of a topic: whether it exists, its id, partitions and settings."""

from dataclasses import dataclass

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client.connection import access_denied


@dataclass(frozen=True, slots=True)
class TopicFacts:
    id: str  # Changes when the topic is deleted and created again.
    partitions: int


def describe_topic(admin: KafkaAdminClient, topic: str) -> TopicFacts | None:
    """Ask the cluster about a topic, without creating it. None means that it does not exist."""
    (answer,) = admin.describe_topics([topic])
    error = errors.for_code(answer["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is errors.TopicAuthorizationFailedError:
        raise access_denied(f"Describe on the topic {topic}")
    if error is not errors.NoError:
        raise error(topic)
    return TopicFacts(str(answer["topic_id"]), len(answer["partitions"]))


def topic_config(admin: KafkaAdminClient, topic: str) -> dict[str, str]:
    """Give every setting of a topic that exists, those it inherits from the broker included."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic)
    entries = admin.describe_configs([resource], config_filter="all")["topic"][topic]
    if entries:
        return {name: entry["value"] for name, entry in entries.items()}
    # The library drops the error code, so an empty answer is a refusal or a topic not yet known.
    (answer,) = admin.describe_topics([topic])
    if answer["error_code"] or "DESCRIBE_CONFIGS" in answer["authorized_operations"]:
        raise errors.UnknownTopicOrPartitionError(topic)
    raise access_denied(f"DescribeConfigs on the topic {topic}")
