"""How long baskets are kept, and how soon deleted ones are gone."""

import calendar
import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field, field_validator

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.window import LONGEST_DAYS

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800, "mo": 2_592_000}
_STEPS = 8


class RetentionSettings(SettingsGroup):
    """Keeping and erasing"""

    retain: Annotated[str | None, Placeholder("DURATION")] = Field(
        None,
        description="Delete baskets that are older than this by the clock, in every view, as in "
        "13mo (with h, d, w or mo). Without it, what the views need is kept.",
    )
    erase_within: Annotated[str, Placeholder("DURATION")] = Field(
        "7d",
        description="How soon erased and expired baskets can no longer be read from Kafka or the "
        "state folder (with s, m, h, d, w or mo).",
    )

    @field_validator("retain")
    @classmethod
    def _check_retain(cls, text: str | None) -> str | None:
        # "13m" may well mean months, and would then delete nearly everything.
        return text and "{}{}".format(*_parsed(text, ("h", "d", "w", "mo")))

    @field_validator("erase_within")
    @classmethod
    def _check_erase_within(cls, text: str) -> str:
        return "{}{}".format(*_parsed(text))

    @property
    def step_seconds(self) -> float:
        """The longest wait before each of the several steps that --erase-within must cover."""
        count, unit = _parsed(self.erase_within)
        return count * _SECONDS[unit] / _STEPS

    def retained_from(self, now: int) -> int | None:
        """Give the earliest time that --retain keeps. Months are those of the calendar, in UTC."""
        if not self.retain:
            return None
        count, unit = _parsed(self.retain)
        if unit != "mo":
            return max(now - 1000 * count * _SECONDS[unit], 0)
        today = datetime.fromtimestamp(now / 1000, UTC)
        year, month = divmod(12 * today.year + today.month - 1 - count, 12)
        last_day = calendar.monthrange(year, month + 1)[1]
        then = today.replace(year, month + 1, min(today.day, last_day))
        if today.day > last_day:  # So that it never goes back.
            then = then.replace(hour=23, minute=59, second=59, microsecond=999_000)
        return max(round(then.timestamp() * 1000), 0)


def _parsed(text: str, units: tuple[str, ...] = tuple(_SECONDS)) -> tuple[int, str]:
    match = re.fullmatch(r"([0-9]{1,15}) ?(mo|m|[shdw])", text.strip().lower())
    is_doubtful = text.strip().endswith("M")  # Minutes or months?
    if match is None or is_doubtful or match[2] not in units or not int(match[1]):
        raise ValueError(
            f"{text!r} is not a duration such as 36h, 90d, 8w or 13mo. Give a whole number above 0 "
            f"and one of {', '.join(units)}."
        )
    if int(match[1]) * _SECONDS[match[2]] > LONGEST_DAYS * _SECONDS["d"]:
        raise ValueError(f"{text!r} is longer than the limit of {LONGEST_DAYS}d.")
    return int(match[1]), match[2]
