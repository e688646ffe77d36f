"""The time zone, which both windows and the reading of times depend on."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from itemstream.settings.base import Placeholder, SettingsGroup


class TimezoneSettings(SettingsGroup):
    """Time zone."""

    timezone: Annotated[str, Placeholder("ZONE")] = Field(
        "UTC",
        description="Where days and hours begin, and the zone of times that name none, such as "
        "Europe/London.",
    )

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"{name!r} is not a time zone. Use an IANA name, such as Europe/London or UTC."
            ) from None
        return name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)
