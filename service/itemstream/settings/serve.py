"""All that the service needs to be told."""

from typing import Self

from pydantic import JsonValue, model_validator

from itemstream.settings.base import SettingsGroup
from itemstream.settings.input import InputSettings
from itemstream.settings.kafka import DERIVED_TOPICS, MAX_OUTPUT_TOPIC_LENGTH, KafkaSettings
from itemstream.settings.registry import RegistrySettings
from itemstream.settings.retention import RetentionSettings
from itemstream.settings.service import ServiceSettings
from itemstream.settings.views import ViewsSettings


class ServeSettings(SettingsGroup):
    kafka: KafkaSettings
    registry: RegistrySettings
    input: InputSettings
    counting: ViewsSettings
    service: ServiceSettings
    retention: RetentionSettings

    def meaning(self) -> dict[str, JsonValue]:
        """Give the settings that decide the log's facts, and so cannot change while it is kept."""
        return {
            "input_topic": self.kafka.input_topic,
            # Two groups would each count every record.
            "group_id": self.kafka.group_id or self.kafka.output_topic,
            **self.input.meaning(),
        }

    @model_validator(mode="after")
    def _check_topics_of_views(self) -> Self:
        for name in self.counting.views:
            topic = f"{self.kafka.output_topic}.{name}"
            if len(topic) > MAX_OUTPUT_TOPIC_LENGTH:
                raise ValueError(f"The topics of the view {name} are too long. Shorten its name.")
            if self.kafka.input_topic in (topic, *(f"{topic}.{end}" for end in DERIVED_TOPICS)):
                raise ValueError(f"The view {name} would write to the input topic. Rename it.")
        return self
