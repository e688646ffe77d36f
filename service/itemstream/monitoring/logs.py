"""Log lines on standard error, as text or JSON. What `extra={...}` holds becomes fields."""

import json
import logging
import math
import re
import sys
from datetime import UTC, datetime

from itemstream.settings.logs import LogSettings

_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_NEEDS_NO_QUOTES = re.compile(r"[^\s\"=]+")


def configure(settings: LogSettings) -> None:
    """Send the process's logs to standard error. A second call replaces the first."""
    handler = _StandardError()
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    handler.setLevel(settings.log_level.upper())
    logging.getLogger("itemstream").setLevel(settings.log_level.upper())
    # The client logs every failed attempt at what the service reports once, with its cause.
    # Its debug level stays off even so: it prints whole requests, and SASL's hold the password.
    if settings.log_level == "debug":
        logging.getLogger("kafka").setLevel(logging.INFO)
    else:
        handler.addFilter(lambda record: record.name.partition(".")[0] != "kafka")

    root = logging.getLogger()
    root.handlers = [old for old in root.handlers if not isinstance(old, _StandardError)]
    root.addHandler(handler)
    logging.captureWarnings(True)


class _StandardError(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar swaps sys.stderr while it runs, to keep other lines above itself.
        self.stream = sys.stderr
        super().emit(record)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{name}={_quoted(value)}" for name, value in _fields(record).items()]
        lines = [" ".join([_time(record), f"{record.levelname:<7}", record.getMessage(), *fields])]
        if record.exc_info:
            # Indented, so that no line of an error's text can pass for an entry.
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(_printable, lines))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name, value in _fields(record).items():
            unwritable = isinstance(value, float) and not math.isfinite(value)
            entry.setdefault(name, None if unwritable else value)
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _NOT_FIELDS}


def _quoted(value: object) -> str:
    text = str(value)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _printable(text: str) -> str:
    """Spell out what would end the line, steer a terminal or reorder the text around it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
