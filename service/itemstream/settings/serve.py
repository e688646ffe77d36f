"""All that the service needs to be told."""

from pydantic import JsonValue

from itemstream.settings.input import InputSettings
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.mining import MiningSettings
from itemstream.settings.service import ServiceSettings
from itemstream.settings.window import WindowSettings


class StreamSettings(KafkaSettings, MiningSettings, InputSettings, WindowSettings, ServiceSettings):
    @property
    def longest_batch_seconds(self) -> float:
        return min(self.batch_seconds, self.snapshot_seconds / 4)

    def history_meaning(self) -> dict[str, JsonValue]:
        """Give the settings that must not change while a history is kept."""
        return {
            "input_topic": self.input_topic,
            "group_id": self.group_id
            or self.output_topic,  # Two groups would each count every record.
            **self.meaning(),
            **self.window_meaning(),
        }
