"""Reads the time at --time-path, and the number or time at --version-path."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from operator import floordiv, sub
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itemstream.input.documents import describe
from itemstream.input.rejections import Reason, RefusedError
from itemstream.mining.rows import Longs
from itemstream.settings.input import DAYS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_YEAR = 2199
LATEST_TIME = (datetime(_LAST_YEAR + 1, 1, 1, tzinfo=UTC) - _EPOCH) // _MILLISECOND - 1
# A date with no separators, perhaps with a time of day. As a Unix time it would be in the 1970s.
_COMPACT = re.compile(r"((?:19|20|21)\d{6})(?:(\d{4})|(\d{6})(\d{3})?)?")
# A spreadsheet's count of days, which as a Unix time would fall on the first day of 1970.
_SERIAL_DAY = re.compile(r"\d{5}(\.\d*)?")
_NUMBER = re.compile(r"\d{1,20}(\.\d*)?")
# No date without separators has 13, 16 or 10 digits, so such numbers need no closer look.
_PLAIN_UNIX_TIMES = [(10**9 * unit, 10**10 * unit, unit) for unit in (1000, 10**6, 1)]
_FRACTIONS_BELOW = Decimal(2**42)
_MOST_VERSION = 4 * 10**18
_MOST_DIGITS = 40


class TimeReader:
    """Reads ISO 8601, a Unix time or, given one, a strptime pattern. `zone` is the fallback."""

    def __init__(self, zone: tzinfo, pattern: str | None) -> None:
        self.assumed_zone = False  # Some time named no zone.
        self._zone = zone
        self._pattern = pattern
        self._read_again = lru_cache(1024)(self._read)  # The lines of a basket share their time.

    def milliseconds(self, value: Any) -> int:
        try:
            is_short_text = type(value) is str and len(value) < 100
            time = self._read_again(value) if is_short_text else self._read(value)
        except (ValueError, OverflowError):
            time = -1
        if not 0 <= time <= LATEST_TIME:
            expected = (
                f"of the form {self._pattern} (--time-format)"
                if self._pattern
                else "in ISO 8601 (2025-01-31T09:30:00Z) or Unix time. For another form, set "
                "--time-format, such as '%d/%m/%Y %H:%M'"
            )
            raise RefusedError(
                Reason.INVALID_TIME,
                f"--time-path leads to {describe(value)}, which is not a time from 1970 to "
                f"{_LAST_YEAR} {expected}.",
            )
        return time

    def all_at_once(self, values: Sequence[Any]) -> Longs | None:
        """Do as `milliseconds` does, if all are Unix times in one unit or moments with a zone."""
        kinds = set(map(type, values))
        times: NDArray[np.integer[Any]] | None = None
        if kinds == {datetime}:
            with suppress(TypeError):
                spans = map(sub, values, repeat(_EPOCH))
                times = np.fromiter(map(floordiv, spans, repeat(_MILLISECOND)), np.int64)
        elif kinds == {int} and not self._pattern:
            for least, most, per_second in _PLAIN_UNIX_TIMES:
                if least <= values[0] < most and least <= min(values) and max(values) < most:
                    times = np.array(values, np.uint64) * 1000 // per_second
                    break
        if times is None or times.min() < 0 or times.max() > LATEST_TIME:
            return None
        return times.astype(np.int64)

    def version(self, value: Any) -> int:
        """Give a whole number that sorts as the value does, to the sixth decimal place."""
        text = _text(value)
        number = Decimal(text) if _NUMBER.fullmatch(text) else Decimal(-1)
        for pattern in dict.fromkeys([None, self._pattern]) if number < 0 else ():
            with suppress(ValueError, OverflowError):
                moment = datetime.strptime(text, pattern) if pattern else _from_iso(text)
                number = Decimal(self._since_epoch(moment) // timedelta(microseconds=1)).scaleb(-6)
        if not 0 <= number <= _MOST_VERSION:
            raise RefusedError(
                Reason.WRONG_TYPE,
                f"--version-path leads to {describe(value)}, which is neither a number from 0 to "
                f"{_MOST_VERSION:.0e} nor a time in ISO 8601.",
            )
        # Large numbers, such as times in nanoseconds, leave no room for fractions and have none.
        small = min(number, _FRACTIONS_BELOW)
        return int(small * 10**6 + number - small)

    def _read(self, value: Any) -> int:
        if type(value) is datetime:
            return self._since_epoch(value) // _MILLISECOND
        if type(value) is int and not self._pattern:
            for least, most, per_second in _PLAIN_UNIX_TIMES:
                if least <= value < most:
                    return value * 1000 // per_second
        text = _text(value)
        if self._pattern == DAYS and not isinstance(value, date):
            moment = datetime(1970, 1, 1) + timedelta(int(text.removesuffix(".0")))
        elif self._pattern and not isinstance(value, date):
            moment = datetime.strptime(text, self._pattern)
        elif "-" in text or not _NUMBER.fullmatch(text):
            moment = _from_iso(text)
        elif compact := _COMPACT.fullmatch(text):
            day, minutes, seconds, thousandths = compact.groups("")
            moment = _from_iso(f"{day}T{minutes + seconds:0<6}.{thousandths:0<3}")
        elif type(value) is str and _SERIAL_DAY.fullmatch(text):
            raise ValueError(text)
        else:
            return _from_unix_time(text)
        return self._since_epoch(moment) // _MILLISECOND

    def _since_epoch(self, moment: datetime) -> timedelta:
        if moment.tzinfo is None:
            moment, self.assumed_zone = moment.replace(tzinfo=self._zone), True
        return moment - _EPOCH


def _text(value: Any) -> str:
    # Written out, a number with a vast exponent would fill memory.
    if type(value) in (float, Decimal) and abs(Decimal(value).adjusted()) < _MOST_DIGITS:
        return f"{Decimal(str(value)):f}"
    return str(value).strip()


def _from_iso(text: str) -> datetime:
    text = text.upper().replace(" UTC", "Z").replace("/", "-")
    is_date = len(text) == len("2025-03-04Z")  # Debezium adds the Z, though a date has no zone.
    return datetime.fromisoformat(text.removesuffix("Z") if is_date else text)


def _from_unix_time(text: str) -> int:
    """Tell seconds, milliseconds, microseconds and nanoseconds apart by their size."""
    whole, _, fraction = text.partition(".")
    time = int(whole + fraction[:3].ljust(3, "0"))
    while time >= 10**14:
        time //= 1000
    return time
