"""Decodes the values and keys of records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any

from pydantic_core import from_json

from itemstream.input.decoding.frames import ID_BYTES, KEY_HEADER, VALUE_HEADER, schema_id, spelled
from itemstream.input.decoding.readers import Format
from itemstream.input.decoding.schemas import DoubtfulRegistryError, Result, Schemas
from itemstream.input.documents import parse
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.registry import RegistrySettings

Headers = Mapping[str, bytes]

_BINARY_KEY_BYTES = 8, 16  # A number or a UUID, which may start like a frame by chance.
# New strings cost less than finding old ones, which mining has pushed out of the processor's cache.
_read_json = partial(from_json, cache_strings="keys")


class Decoder:
    """Gives dicts, lists, text, numbers, booleans and None, as JSON would, and also `datetime`,
    `date` and `Decimal`. It raises RefusedError for a record that can never be decoded, and
    SchemaUnavailableError for one that may be later.

    `while_waiting` is called often while the registry is being asked, and may raise.
    """

    def __init__(
        self,
        settings: RegistrySettings | None = None,
        topic: str = "",
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self._schemas = (
            Schemas(settings, topic, while_waiting) if settings and settings.urls else None
        )
        self._known = self._schemas.known["value"] if self._schemas else {}

    def value(self, raw: bytes, headers: Headers | None = None) -> Any:
        if headers and VALUE_HEADER in headers:
            raw = headers[VALUE_HEADER] + raw
        if known := self._known.get(raw[:ID_BYTES]):
            try:
                return known.read(raw, ID_BYTES)
            except Exception as error:
                raise _undecodable("value", raw[:ID_BYTES], known, error) from None
        name = schema_id(raw)
        return self._framed("value", raw, name) if name else parse(raw)

    def alike(self, values: Sequence[bytes], headers: Iterable[Headers | None]) -> list[Any] | None:
        """Do as `value` does, but faster, if all are sound and are plain JSON or of one schema."""
        if any(VALUE_HEADER in one for one in filter(None, headers)):
            return None
        name = values[0][:ID_BYTES]
        with suppress(Exception):  # `value` will tell which is at fault, and why.
            if not name.startswith(b"\0"):
                return list(map(_read_json, values))
            known = self._known.get(name)
            if known and all(map(bytes.startswith, values, repeat(name))):
                if known.title == "JSON":
                    return [_read_json(value[ID_BYTES:]) for value in values]
                return list(map(known.read, values, repeat(ID_BYTES)))
        return None

    def framed_key(self, raw: bytes, headers: Headers | None = None) -> Any:
        """Give a key's document if it has a registry's framing, or else `raw` itself."""
        frame = headers[KEY_HEADER] + raw if headers and KEY_HEADER in headers else raw
        name = schema_id(frame)
        if name is None or not any(name):
            return raw
        if frame is not raw:
            if self._schemas:
                return self._framed("key", frame, name)
            with suppress(RefusedError):
                return _framed_json("key", frame[len(name) :], name)
        # Hashes start with 0 or 1 by chance, and each question takes time. But no registry has
        # given out 16 million ids, and serializers put a GUID only in a header.
        elif raw.startswith(b"\0\0"):
            return self._maybe_framed_key(raw, name)
        return raw

    def vouched_for(self, values: Iterable[bytes | None], read: Callable[[], Result]) -> Result:
        """Read a poll. If a record casts doubt on the registry, let the other values settle it."""
        if self._schemas is None:
            return read()
        try:
            return self._schemas.settled(read)
        except DoubtfulRegistryError:
            names = dict.fromkeys(schema_id(value) for value in values if value)
            if self._schemas.learn_any(filter(None, names)):
                return self._schemas.settled(read)
            raise

    def _maybe_framed_key(self, raw: bytes, name: bytes) -> Any:
        may_be_number = len(raw) in _BINARY_KEY_BYTES or not self._schemas
        try:
            document = self._framed("key", raw, name)
        except RefusedError as error:
            if may_be_number or error.reason is Reason.UNKNOWN_SCHEMA:
                return raw
            raise
        # Protobuf skips what it does not know, and would make many numbers one key.
        is_blank = type(document) is dict and not any(document.values())
        return raw if may_be_number and is_blank else document

    def _framed(self, part: str, raw: bytes, name: bytes) -> Any:
        if self._schemas is None:
            return _framed_json(part, raw[len(name) :], name)
        known = self._schemas.format_of(name, part)
        try:
            return known.read(raw, len(name))
        except Exception as error:
            raise _undecodable(part, name, known, error) from None


def _framed_json(part: str, body: bytes, name: bytes) -> Any:
    """These two bytes are negative numbers in Avro, and cannot start Protobuf's indexes."""
    if body.startswith((b"{", b"[")):
        with suppress(RefusedError):
            return parse(body)
    raise RefusedError(
        Reason.SCHEMA_REGISTRY,
        f"The {part} has Schema Registry framing, with the schema {spelled(name)}, and is not "
        "JSON. To read Avro or Protobuf, set --schema-registry-url.",
    )


def _undecodable(part: str, name: bytes, known: Format, error: Exception) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, RecursionError):
        return RefusedError(Reason.TOO_DEEP, f"The {part} nests too deeply to be read.")
    cause = "it is cut short or damaged" if isinstance(error, EOFError | IndexError) else error
    return RefusedError(
        Reason.UNDECODABLE,
        f"The {part} is not {known.title} by the schema {spelled(name)}: {cause!s:.300}. Check "
        "its producer, and that both use the same registry.",
    )
