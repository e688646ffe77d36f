"""Parses a record's value, and follows paths into it."""

import re
import reprlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any

from pydantic_core import from_json, to_json

from itemstream.input.connect import is_wrapped, payload_of
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.paths import KEY, FieldPath, Step

Key = Any  # Its bytes, or its document if it had a registry's framing, or None.
MAX_DEPTH = 200  # The parser's own limit.
_KEYS_SHOWN = 30
_MOST_DIGITS = 1000
_STRUCT = re.compile(
    rb"Struct\{([^=,]+=.*)\}", re.DOTALL
)  # As Connect's StringConverter writes it.
_JAVA_DATE = re.compile(r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}")
_brief = reprlib.Repr()
_brief.maxstring, _brief.maxlevel = 80, 2


def parse(value: bytes) -> Any:
    try:
        return from_json(value.removeprefix(BOM_UTF8))
    except ValueError as error:
        if value.startswith(b"\0"):
            raise RefusedError(
                Reason.SCHEMA_REGISTRY,
                "The value starts with a zero byte, which is Schema Registry framing (Avro, "
                "Protobuf or JSON Schema). Send plain JSON.",
            ) from None
        if "recursion limit" in str(error):
            raise RefusedError(
                Reason.TOO_DEEP, f"The value nests more than {MAX_DEPTH} levels deep."
            ) from None
        raise RefusedError(
            Reason.INVALID_JSON,
            f'The value is not JSON in UTF-8: {error}. Send ["tea","jam"] or {{"items":["tea"]}}.',
        ) from None


def key_text(key: Key) -> str | None:
    """Read a Kafka key. JSON serializers put it in quotes, which are no part of the id."""
    if key is None:
        return None
    if not isinstance(key, bytes):
        return to_json(key).decode() if isinstance(key, dict | list) else str(as_json(key))
    try:
        return str(from_json(key)) if key.startswith(b'"') else key.decode()
    except ValueError:
        raise RefusedError(
            Reason.WRONG_TYPE, f"The key {brief(key)} is not text. Send it as UTF-8."
        ) from None


def key_document(key: Key) -> dict[str, Any]:
    """Give a structured key where a path such as @key.id finds it, less any schema around it."""
    if type(key) is bytes:
        try:
            key = _fields_of(struct[1]) if (struct := _STRUCT.fullmatch(key)) else from_json(key)
        except ValueError:
            raise RefusedError(
                Reason.WRONG_TYPE,
                f"The key {brief(key)} is not JSON, so it has no fields. For all of it, write "
                f"{KEY} alone.",
            ) from None
    return {KEY: payload_of(key) if is_wrapped(key) else key}


def _fields_of(struct: bytes) -> dict[str, str]:
    """A date in Java's spelling would match no row, and is left out so that this shows."""
    pairs = (pair.split("=", 1) for pair in re.split(r",(?=[^=,]+=)", struct.decode()))
    return {name: value for name, value in pairs if not _JAVA_DATE.fullmatch(value)}


def as_json(value: Any) -> Any:
    """Give a decoder's date, time or decimal as JSON would hold it, and anything else as it is."""
    if isinstance(value, Decimal) and value.is_finite():
        is_whole = value.adjusted() < _MOST_DIGITS and value == value.to_integral_value()
        return int(value) if is_whole else float(value)
    return value.isoformat() if isinstance(value, date) else value


def find(document: Any, steps: Sequence[Step], takes_single: bool = False) -> list[Any]:
    """Give every value that the steps lead to, skipping branches that end early.

    With `takes_single`, a value in an array's place is an array of one.
    """
    nodes = [document]
    for step in steps:
        if isinstance(step, str):
            nodes = [node[step] for node in nodes if type(node) is dict and step in node]
        elif isinstance(step, int):
            nodes = [node[step] for node in nodes if type(node) is list and step < len(node)]
        else:
            if takes_single:
                nodes = [
                    node if type(node) is list else [node] for node in nodes if node is not None
                ]
            nodes = [member for node in nodes if type(node) is list for member in node]
    return nodes


def require_path(document: Any, path: FieldPath, flag: str, takes_single: bool = False) -> None:
    """Refuse a record in which a path leads nowhere, unless an empty array is why."""
    for depth, step in enumerate(path.steps):
        if find(document, path.steps[: depth + 1], takes_single):
            continue
        before = find(document, path.steps[:depth], takes_single)
        if step is ... and [] in before:
            return
        wanted = f"the key {step!r}" if isinstance(step, str) else "an array"
        if isinstance(step, int):
            wanted += f" with a place {step}"
        lacks_brackets = isinstance(step, str) and depth and isinstance(before[0], list)
        advice = " Write [] after its key, or [0] for one member." if lacks_brackets else ""
        if step is ... and before[0] is not None:
            advice = " To take that as an array of one, set --single-as-array."
        raise RefusedError(
            Reason.MISSING_PATH,
            f"The record has no {path.text!r} ({flag}). Where {wanted} should be, there is "
            f"{describe(before[0])}.{advice}",
        )


def describe(value: Any) -> str:
    """Say in a few words what a JSON value is, with any control characters escaped."""
    if isinstance(value, dict):
        keys = ", ".join(map(brief, islice(value, _KEYS_SHOWN)))
        more = f" and {len(value) - _KEYS_SHOWN:,} more" if len(value) > _KEYS_SHOWN else ""
        return f"an object with the keys {keys}{more}" if value else "an empty object"
    if isinstance(value, list):
        return "an array"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    value = as_json(value)
    if isinstance(value, bytes):
        return f"the bytes {brief(value)}"
    return f"the {'text' if isinstance(value, str) else 'number'} {brief(value)}"


def brief(value: object) -> str:
    return _brief.repr(value)
