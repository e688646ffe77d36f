"""Which transactions count, as time passes, and how many scopes there may be."""

import re
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.timezone import Timezone

_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000}
LONGEST_DAYS = 36_500
_DEFAULT_GRACE = "15m"
_SLIDING = "last:"
_CALENDAR = {"hourly": 24, "daily": 14, "weekly": 12, "monthly": 12}  # With the periods it keeps.


class WindowSettings(SettingsGroup):
    """Windows and scopes."""

    window: str = Field(
        "landmark",
        description="Which transactions count: landmark (all of them), hourly, daily, weekly "
        "(from Monday), monthly, the newest few as in last:100000, or a span of time as in "
        "last:24h (with s, m, h or d).",
    )
    grace: Annotated[str | None, Placeholder("DURATION")] = Field(
        None,
        description="How long after its end a calendar window waits for delayed records before its "
        f"first final snapshot, as in 30s, 10m or 2h. Without it, {_DEFAULT_GRACE}.",
    )
    keep_periods: int | None = Field(
        None,
        ge=1,
        le=1_000,
        description="How many past periods a calendar window keeps, for history and for changes. "
        "Without it, all that --retain keeps, or else 24 hours, 14 days, 12 weeks or 12 months.",
    )
    timezone: Timezone = "UTC"
    idle_seconds: float = Field(
        5,
        gt=0,
        le=86_400,
        description="An input partition that is quiet for this long stops holding windows open.",
    )
    max_scopes: int = Field(
        2_000,
        ge=1,
        description="The most scopes that one log partition mines. The records of further scopes "
        "are kept, and wait until this is raised.",
    )

    @field_validator("window")
    @classmethod
    def _check_window(cls, text: str) -> str:
        kind, _, size = (part.strip() for part in text.partition(":"))
        kind = kind.lower()
        if kind in ("landmark", *_CALENDAR) and not size:
            return kind
        if kind != "last" or not size:
            raise ValueError(
                f"{text!r} is not a window. Use landmark, {', '.join(_CALENDAR)}, last:100000 or "
                "last:24h."
            )
        if re.fullmatch(r"[0-9]{1,3}([,_][0-9]{3}){0,4}|[0-9]{1,15}", size):
            size = str(int(re.sub("[,_]", "", size)))
            empty = size == "0"
        else:
            empty = _milliseconds(size, or_else="a number of transactions such as 100000") == 0
        if empty:
            raise ValueError(f"{text!r} would hold nothing. Use a size above 0.")
        return _SLIDING + size.lower().replace(" ", "")

    @field_validator("grace")
    @classmethod
    def _check_grace(cls, text: str | None) -> str | None:
        if text is None:
            return None
        text = text.strip()
        if re.fullmatch(r"[0-9.]+", text):
            text += "s"
        _milliseconds(text, or_else="0")
        return text

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def is_calendar(self) -> bool:
        return self.window in _CALENDAR

    @property
    def periods_kept(self) -> int:
        return self.keep_periods or _CALENDAR[self.window]

    @property
    def is_timed(self) -> bool:
        return self.is_calendar or self.span_ms is not None

    @property
    def capacity(self) -> int | None:
        """The N of last:N."""
        size = self.window.removeprefix(_SLIDING)
        return int(size) if size.isdigit() else None

    @property
    def span_ms(self) -> int | None:
        """The length of a window such as last:24h."""
        if not self.window.startswith(_SLIDING) or self.capacity is not None:
            return None
        return _milliseconds(self.window.removeprefix(_SLIDING))

    @property
    def grace_ms(self) -> int:
        if self.grace is None:
            return self.span_ms or _milliseconds(_DEFAULT_GRACE)
        return _milliseconds(self.grace)

    def meaning(self) -> dict[str, str | None]:
        """Give, as JSON values, what decides which transactions count, in one spelling."""
        span = self.span_ms
        return {
            "window": self.window if span is None else _SLIDING + _duration(span),
            "grace": _duration(self.grace_ms) if self.is_timed else None,
            "timezone": self.timezone if self.is_timed else None,
        }


def _milliseconds(text: str, or_else: str = "") -> int:
    # A capital M is not taken for minutes, as it may mean months or a million.
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,3})?) ?([dhmsDHS])", text)
    if match is None:
        raise ValueError(f"{text!r} is not a duration such as 90s, 10m, 24h or 7d, nor {or_else}.")
    milliseconds = int(Decimal(match[1]) * _UNITS[match[2].lower()])
    if milliseconds > LONGEST_DAYS * _UNITS["d"]:
        raise ValueError(f"{text!r} is longer than the limit of {LONGEST_DAYS}d.")
    return milliseconds


def _duration(milliseconds: int) -> str:
    for unit, length in _UNITS.items():
        if milliseconds % length == 0:
            return f"{milliseconds // length}{unit}"
    return f"{milliseconds / 1000}s"
