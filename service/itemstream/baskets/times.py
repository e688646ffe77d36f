"""Reads the time at --time-path."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from itemstream.baskets.documents import describe
from itemstream.baskets.rejections import Reason, RefusedError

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
    time = -1
    if type(value) in (int, float) or (type(value) is str and not _SERIAL_DAY.fullmatch(value)):
        with suppress(ValueError, OverflowError):
            text = f"{Decimal(str(value)):f}" if type(value) is float else str(value).strip()
            time = _read(text, zone, pattern)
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


def _read(text: str, zone: tzinfo, pattern: str | None) -> int:
    if pattern:
        moment = datetime.strptime(text, pattern)
    elif _NUMBER.fullmatch(text) and not _COMPACT_DATE.fullmatch(text):
        return _from_unix_time(text)
    else:
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z").replace("/", "-"))
    return (moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // _MILLISECOND


def _from_unix_time(text: str) -> int:
    """Tell seconds, milliseconds, microseconds and nanoseconds apart by their size."""
    whole, _, fraction = text.partition(".")
    time = int(whole + fraction[:3].ljust(3, "0"))
    while time >= 10**14:
        time //= 1000
    return time
