"""Describes topics, and creates them with the replicas that outlast the loss of a broker."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from itemstream.client.connection import access_denied
from itemstream.errors import ItemstreamError

logger = logging.getLogger(__name__)
Found = TypeVar("Found")

MINIMUM_KAFKA = "Kafka 2.8"  # The first with topic ids.
SAFE_REPLICAS = 3
SAFE_IN_SYNC = 2
_PAUSES = 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.6, 1.2, 0


@dataclass(frozen=True, slots=True)
class TopicFacts:
    id: str  # Changes when the topic is deleted and created again.
    partitions: int


def describe_topic(admin: KafkaAdminClient, topic: str) -> TopicFacts | None:
    """Ask the cluster about a topic, without creating it. None means that it does not exist."""
    answer = _describe(admin, topic)
    if answer is None:
        return None
    if not answer.get("topic_id") or not UUID(str(answer["topic_id"])).int:
        raise ItemstreamError(
            f"The broker gives no id for the topic {topic}, so a topic that was deleted and "
            f"created again could not be told from the old one. Use {MINIMUM_KAFKA} or later, with "
            "an inter.broker.protocol.version that is no older."
        )
    return TopicFacts(str(answer["topic_id"]), len(answer["partitions"]))


def find_topic(admin: KafkaAdminClient, topic: str) -> TopicFacts | None:
    """Look for a topic that should exist."""
    return _patiently(lambda: describe_topic(admin, topic))


def count_replicas(admin: KafkaAdminClient, topic: str) -> int:
    """Give the fewest replicas that any partition of a topic has."""
    if answer := _patiently(lambda: _describe(admin, topic)):
        return min(len(one["replica_nodes"]) for one in answer["partitions"])
    raise errors.UnknownTopicOrPartitionError(topic)


def topic_config(admin: KafkaAdminClient, topic: str) -> dict[str, str]:
    """Give every setting of a topic that exists, those it inherits from the broker included."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic)

    def ask() -> dict[str, str]:
        entries = admin.describe_configs([resource], config_filter="all")["topic"][topic]
        # The library drops the error code, so an empty answer is a refusal or an unknown topic.
        answer = None if entries else _describe(admin, topic)
        if answer and "DESCRIBE_CONFIGS" not in answer["authorized_operations"]:
            raise access_denied(f"DescribeConfigs on the topic {topic}")
        return _values(entries)

    if config := _patiently(ask):
        return config
    raise errors.UnknownTopicOrPartitionError(topic)


def alter_topic(admin: KafkaAdminClient, topic: str, configs: Mapping[str, str]) -> str | None:
    """Change some settings. If the broker refuses, give its reason."""
    answer = admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, dict(configs))])
    outcome = str(answer["topic"][topic])
    return None if outcome == "OK" else outcome


def ensure_topic(
    admin: KafkaAdminClient,
    topic: str,
    partitions: int,
    configs: Mapping[str, str] | None = None,
    replicas: int | None = None,
) -> TopicFacts:
    """Create a topic unless it exists. By default it gets three replicas, if there is room."""
    if facts := describe_topic(admin, topic):
        return facts
    # A dry run tells the cluster's defaults, which stand wherever they are safe already.
    shape = {"num_partitions": partitions}
    dry_run = _create(admin, topic, shape, validate_only=True)
    defaults = _values(dry_run.get("configs") or {})
    most = max(SAFE_REPLICAS, dry_run.get("replication_factor", 0))
    # Only the controller counts the brokers that are down for now, so it is left to say no.
    for count in [replicas] if replicas else range(most, 0, -1):
        wanted = durable_configs(count, defaults) | dict(configs or {})
        answer = _create(admin, topic, shape | {"replication_factor": count, "configs": wanted})
        error = errors.for_code(answer["error_code"])
        if error is not errors.InvalidReplicationFactorError:
            break
    if error is errors.NoError:
        logger.info("Created the topic %s.", topic, extra={"replicas": count})
    elif error is errors.TopicAuthorizationFailedError:
        raise access_denied(f"Create on the topic {topic}")
    elif issubclass(error, errors.RetriableError):
        raise error(answer["error_message"])
    elif error is not errors.TopicAlreadyExistsError:  # Another instance was quicker.
        reason = str(answer["error_message"] or error.__name__).rstrip(".")
        raise ItemstreamError(
            f"Kafka refuses to create the topic {topic}: {reason}. "
            f"{'Check --replication-factor, or create' if replicas else 'Create'} it yourself with "
            f"{partitions} partitions{f' and {spell_configs(wanted)}' if wanted else ''}."
        )
    if facts := find_topic(admin, topic):
        return facts
    raise errors.UnknownTopicOrPartitionError(f"The new topic {topic} has not appeared.")


def spell_configs(configs: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in configs.items())


def durable_configs(replicas: int, defaults: dict[str, str]) -> dict[str, str]:
    """Give what these settings lack, to keep an acknowledged record when one broker is lost."""
    configs = {}
    if replicas >= SAFE_REPLICAS and int(defaults.get("min.insync.replicas", 1)) < SAFE_IN_SYNC:
        configs["min.insync.replicas"] = str(SAFE_IN_SYNC)
    if defaults.get("unclean.leader.election.enable") == "true":
        configs["unclean.leader.election.enable"] = "false"
    return configs


def _create(admin: KafkaAdminClient, topic: str, shape: Mapping[str, Any], **options: bool) -> Any:
    return admin.create_topics({topic: shape}, raise_errors=False, **options)["topics"][0]


def _describe(admin: KafkaAdminClient, topic: str) -> Any:
    (answer,) = admin.describe_topics([topic])
    error = errors.for_code(answer["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is errors.TopicAuthorizationFailedError:
        raise access_denied(f"Describe on the topic {topic}")
    if error is not errors.NoError:
        raise error(topic)
    return answer


def _values(entries: Mapping[str, Any]) -> dict[str, str]:
    return {name: entry["value"] for name, entry in entries.items()}


def _patiently(look: Callable[[], Found | None]) -> Found | None:
    """A broker can be slow to hear of a new topic."""
    for pause in _PAUSES:
        if found := look():
            return found
        time.sleep(pause)
    return None
