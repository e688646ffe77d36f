"""How much is logged, and in what form."""

from typing import Literal

from pydantic import Field

from itemstream.settings.base import SettingsGroup


class LogSettings(SettingsGroup):
    """Logging"""

    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least severe lines to log; debug adds the Kafka client's own."
    )
    log_format: Literal["text", "json"] = Field(
        "text", description="Lines of text with name=value fields, or one JSON object a line."
    )
