"""Reads what a record has one of: a scope, an id, a time, a customer, or a line's basket."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, Self

from pydantic_core import from_json, to_json

from itemstream.errors import UsageError
from itemstream.input.connect import as_date
from itemstream.input.decoded import Decoded
from itemstream.input.documents import (
    Key,
    as_json,
    brief,
    describe,
    find,
    key_document,
    key_text,
    require_path,
)
from itemstream.input.rejections import Reason, RefusedError
from itemstream.mining.items import item_name
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import KEY, FieldPath

_CONTROL = re.compile(rb"[\x00-\x1f]")
_FEW_DIGITS = re.compile(r"0|[1-9][0-9]{0,4}")


def at_keys(documents: Sequence[Any], path: FieldPath) -> Sequence[Any] | None:
    """Follow a path of keys alone through many documents at once, if every one has it."""
    if path.in_key or not all(type(step) is str for step in path.steps):
        return None
    try:
        for step in path.steps:
            documents = list(map(itemgetter(step), documents))
    except (KeyError, TypeError):
        return None
    return documents


class SingleField:
    def __init__(self, text: str, flag: str, max_length: int) -> None:
        self.path = FieldPath.parse(text)
        self.label = f"{text!r} ({flag})"
        self._flag = flag
        self._max_length = max_length

    def values(self, records: Decoded) -> Sequence[Any]:
        found = at_keys(records.documents, self.path)
        return found or records.each(self.value, records.documents, records.keys)

    def names(self, records: Decoded) -> list[str]:
        """Give scopes or ids, which are spelled as items are."""
        values = self.values(records)
        kinds, names = set(map(type, values)), []
        if kinds == {int}:
            names = list(map(str, values))
        elif kinds == {str} and "".join(values).isascii():
            names = list(map(str.strip, values))
        if names and all(names) and max(map(len, names)) <= self._max_length:
            return names
        return records.each(self.spelled, values, or_="")

    def value(self, document: Any, key: Key) -> Any:
        if self.path.in_key:
            if key is None:
                raise RefusedError(Reason.MISSING_PATH, f"The record has no key ({self._flag}).")
            if self.path.is_key:
                return key_text(key)
            document = key_document(key)
        found = find(document, self.path.steps)
        if not found:
            require_path(document, self.path, self._flag)
        return found[0]

    def in_key(self, key: Key) -> str | None:
        """Give the field's name if a structured key holds it too."""
        with suppress(RefusedError):
            return next(map(self.spelled, _found_in(_structure(key), self.path)), None)
        return None

    def spelled(self, value: Any) -> str:
        value = as_json(value)
        if value is not None and type(value) not in (str, int):
            raise RefusedError(
                Reason.WRONG_TYPE,
                f"{self.label} is {describe(value)}, not text or a whole number.",
            )
        if not (name := item_name(value)):
            raise RefusedError(Reason.MISSING_PATH, f"{self.label} is null or blank.")
        if len(name) > self._max_length:
            raise RefusedError(
                Reason.ITEM_TOO_LONG,
                f"{self.label} is {brief(name)}, which has {len(name):,} characters. The limit "
                f"is {self._max_length:,} (--max-item-length).",
            )
        return name


class _IdPart(SingleField):
    def value(self, document: Any, key: Key) -> Any:
        if self.path.is_key and type(key) is bytes and _needs_hex(key):
            return f"0x{key.hex()}"
        return super().value(document, key)


class OptionalField(_IdPart):
    """Its name is blank where it is missing, null or blank."""

    def value(self, document: Any, key: Key) -> Any:
        if self.path.is_key:
            return None if key is None else super().value(document, key)
        if self.path.in_key:
            document = {KEY: key_fields(key)}
        return next(iter(find(document, self.path.steps)), None)

    def is_in(self, document: Any, key: Key) -> bool:
        return not _is_blank(self.value(document, key))

    def spelled(self, value: Any) -> str:
        return "" if _is_blank(value) else super().spelled(value)


class IdField:
    """The id of a record, or of a line's basket. One of several parts is a JSON list of them."""

    def __init__(self, texts: Sequence[str], flag: str, settings: InputSettings) -> None:
        self._parts = [_IdPart(text, flag, settings.max_item_length) for text in texts]
        self._are_times = [
            not part.path.in_key and part.path.steps[-1] == settings.time_field
            for part in self._parts
        ]

    @classmethod
    def of(cls, settings: InputSettings) -> Self | None:
        return cls(settings.id_path, "--id-path", settings) if settings.id_path else None

    def names(self, records: Decoded) -> list[str]:
        return self._joined([part.names(records) for part in self._parts])

    def name(self, document: Any, key: Key) -> str:
        return self._name_of([part.value(document, key) for part in self._parts])

    def of_delete(self, document: Any, key: Key) -> str:
        """A delete's other fields may be invented, so they are read only if it has no key."""
        if key is not None:
            return self._name_of([self._in_key(part, key) for part in self._parts])
        if document is None:
            raise RefusedError(Reason.MISSING_PATH, "The tombstone has no key to name an id.")
        return self.name(document, key)

    def _name_of(self, values: Sequence[Any]) -> str:
        pairs = zip(self._parts, values, strict=True)
        return self._joined([[part.spelled(value)] for part, value in pairs])[0]

    def _joined(self, columns: Sequence[list[str]]) -> list[str]:
        """A row's time may have been read as a date, where its key still has a count of days."""
        pairs = zip(columns, self._are_times, strict=True)
        return joined(
            [[str(dated(one)) for one in names] if is_time else names for names, is_time in pairs]
        )

    def _in_key(self, part: _IdPart, key: Key) -> Any:
        if part.path.in_key:
            return part.value(None, key)
        held = _structure(key)
        if type(held) is dict:
            for found in _found_in(held, part.path):
                return found
        elif len(self._parts) > 1:
            if type(held) is list and len(held) == len(self._parts):
                return held[self._parts.index(part)]
        elif type(held) not in (bytes, list):
            return held
        elif type(key) is not bytes or not (_needs_hex(key) or _CONTROL.search(key.strip())):
            return key_text(key)
        raise RefusedError(
            Reason.WRONG_TYPE,
            f"The key {brief(key)} of a tombstone or a delete is neither an id as text nor an "
            f"object with {part.label}, so it retracts nothing. Send such a key, or set "
            "--id-path @key.",
        )


def joined(parts: Sequence[list[str]]) -> list[str]:
    """Make one name of each row of these columns, so that different rows stay different."""
    if len(parts) == 1:
        return parts[0]
    return list(map(bytes.decode, map(to_json, zip(*parts, strict=True))))


def spelled_id(text: str, parts: int) -> str:
    """Give an id that a user typed as events hold it. `parts` is the number of its paths."""
    if parts == 1:
        if name := item_name(text):
            return name
        raise UsageError("An id or a customer cannot be blank. Write it as the records have it.")
    with suppress(ValueError):
        values = from_json(text.encode())
        if type(values) is list and len(values) == parts:
            names = [item_name(one) if type(one) in (str, int) else "" for one in values]
            if all(names):
                return joined([[name] for name in names])[0]
    example = to_json([f"part {number + 1}" for number in range(parts)]).decode()
    raise UsageError(
        f"{brief(text)} is no id, as one has {parts} parts here. Write a JSON list with text or a "
        f"whole number for each path, in the order of the flags, such as '{example}'."
    )


def key_fields(key: Key) -> dict[Any, Any]:
    """Give the object that a key holds. A plain key has no fields."""
    return held if type(held := _structure(key)) is dict else {}


def is_structured(key: Key) -> bool:
    return type(_structure(key)) is dict


def dated(value: Any) -> Any:
    """Read a count of days, which some keys have as text. Give anything else as it is."""
    return as_date(int(value) if type(value) is str and _FEW_DIGITS.fullmatch(value) else value)


def _is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def _found_in(fields: Any, path: FieldPath) -> Iterator[Any]:
    """Look for a field of the value in the key, which may have only its last name."""
    for steps in (path.steps, path.steps[-1:]) if type(fields) is dict else ():
        yield from find(fields, steps) + find(fields, ["payload", *steps])


def _structure(key: Key) -> Any:
    """Give the object, the array or the wrapped value that a key holds, or else the key."""
    if type(key) is bytes and not key.lstrip().startswith((b"{", b"[", b"Struct{")):
        return key
    with suppress(RefusedError):  # An id may be in braces and yet no JSON, as a GUID often is.
        return key_document(key)[KEY]
    return key


def _needs_hex(key: bytes) -> bool:
    """Tell a binary key that is not text at all, or that trimming would make equal to another."""
    try:
        text = key.decode()
    except UnicodeError:
        return True
    return "\0" in text and text != item_name(text)
