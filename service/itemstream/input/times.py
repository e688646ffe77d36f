"""Reads the time at --time-path."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from itemstream.input.documents import describe
from itemstream.input.rejections import Reason, RefusedError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_YEAR = 2199
LATEST_TIME = (datetime(_LAST_YEAR + 1, 1, 1, tzinfo=UTC) - _EPOCH) // _MILLISECOND - 1
_COMPACT_DATE = re.compile(r"(19|20|21)\d{6}")
# A spreadsheet's count of days, which as a Unix time would fall on the first day of 1970.
_SERIAL_DAY = re.compile(r"\d{5}(\.\d*)?")
_NUMBER = re.compile(r"\d{1,20}(\.\d*)?")


def epoch_milliseconds(value: Any, zone: tzinfo, pattern: str | None) -> int:
    """Read ISO 8601, a Unix time or, given one, a strptime pattern. `zone` is the fallback."""
    try:
        time = _read(value, zone, pattern)
    except (ValueError, OverflowError):
        time = -1
    if not 0 <= time <= LATEST_TIME:
        expected = (
            f"of the form {pattern} (--time-format)"
            if pattern
            else "in ISO 8601 (2025-01-31T09:30:00Z) or Unix time. For another form, set "
            "--time-format, such as '%d/%m/%Y %H:%M'"
        )
        raise RefusedError(
            Reason.INVALID_TIME,
            f"--time-path leads to {describe(value)}, which is not a time from 1970 to "
            f"{_LAST_YEAR} {expected}.",
        )
    return time


def _read(value: Any, zone: tzinfo, pattern: str | None) -> int:
    text = f"{Decimal(str(value)):f}" if type(value) is float else str(value).strip()
    if pattern:
        moment = datetime.strptime(text, pattern)
    elif "-" in text or not _NUMBER.fullmatch(text) or _COMPACT_DATE.fullmatch(text):
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z").replace("/", "-"))
    elif type(value) is str and _SERIAL_DAY.fullmatch(text):
        raise ValueError(text)
    else:
        return _from_unix_time(text)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MILLISECOND


def _from_unix_time(text: str) -> int:
    """Tell seconds, milliseconds, microseconds and nanoseconds apart by their size."""
    whole, _, fraction = text.partition(".")
    time = int(whole + fraction[:3].ljust(3, "0"))
    while time >= 10**14:
        time //= 1000
    return time
