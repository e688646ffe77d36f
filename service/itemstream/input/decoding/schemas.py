"""Keeps a reader of each schema that records name, and judges those that cannot be had."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from math import inf
from typing import Any, TypeVar

from itemstream.input.decoding.frames import ID_BYTES, spelled
from itemstream.input.decoding.readers import Failure, Format, Readers
from itemstream.input.decoding.registry import Registry, SchemaUnavailableError
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.registry import RegistrySettings

Result = TypeVar("Result")
# "key" or "value", and the name. The two may be in different contexts, where ids differ.
Wanted = tuple[str, bytes]

SETTLE_SECONDS = 1.0  # For a replica to hear of a new schema.
RELOAD_SECONDS = 30.0  # So that a schema which will not load does not keep protoc busy.
_REMEMBERED_SECONDS = 10.0  # So that junk which keeps coming does not pause every poll.
_MOST_READERS = 1_000
_MOST_WITNESSES = 20
_FIRST_ID = (1).to_bytes(ID_BYTES)
_OWN_FRAMING = (
    "Apicurio's framing with an id of 8 bytes reads as 0. In Apicurio 3's serializer, leave "
    "apicurio.registry.id-handler unset. In Apicurio 2's, set apicurio.registry.as-confluent=true, "
    "apicurio.registry.use-id=contentId and apicurio.registry.headers.enabled=false."
)


class DoubtfulRegistryError(SchemaUnavailableError):
    """The registry lacks a schema, and has not shown that it is the one that the producers use."""


class Schemas:
    def __init__(
        self, settings: RegistrySettings, topic: str, while_waiting: Callable[[], None]
    ) -> None:
        self.known: dict[str, dict[bytes, Format]] = {"key": {}, "value": {}}
        self._settings = settings
        self._topic = topic
        self._registry = Registry(settings, topic, while_waiting)
        self._readers = Readers(
            self._registry, needs_references=not settings.reject_unknown_schemas
        )
        self._failures: dict[Wanted, tuple[Failure, float]] = {}  # And when each was.
        self._lacked_at: dict[Wanted, float] = {}  # Names lacked twice, and when last.
        self._missed: set[Wanted] | None = None  # The names lacked in this poll, if in one.

    def format_of(self, name: bytes, part: str) -> Format:
        """Within `settled`, a refusal is not yet final."""
        wanted, known = (part, name), self.known[part]
        if name in known:
            return known[name]
        missed = set() if self._missed is None else self._missed
        is_fresh = time.monotonic() - self._lacked_at.get(wanted, -inf) < SETTLE_SECONDS
        if not (wanted in missed or is_fresh or self._learn(wanted)):
            if not any(other == part for other, _ in missed):
                self._confirm_registry(part, name)
            missed.add(wanted)
            if self._missed is None:
                self._ask_again(missed)
        if name in known:
            return known[name]
        if wanted in self._failures:
            raise RefusedError(
                Reason.UNDECODABLE,
                f"{self._not_loaded(wanted)} Without --reject-unknown-schemas, intake would wait.",
            )
        cause = "The record is damaged, or its producer uses another registry."
        raise RefusedError(
            Reason.UNKNOWN_SCHEMA,
            f"The registry has no schema {spelled(name)}, which the {part} names. "
            + (cause if any(name) else _OWN_FRAMING),
        )

    def settled(self, read: Callable[[], Result]) -> Result:
        """Read a poll, and again if a schema turns up late. All that it misses share one pause."""
        self._missed = set()
        try:
            result = read()
            while self._missed and self._ask_again(self._missed):
                result = read()
            return result
        finally:
            self._missed = None

    def learn_any(self, names: Iterable[bytes]) -> bool:
        """Look for a value's schema that the registry has, which shows it to be the right one."""
        return not self.known["value"] and any(
            self._learn(("value", name)) for name in islice(names, _MOST_WITNESSES)
        )

    def _ask_again(self, missed: set[Wanted]) -> bool:
        """Give replicas time to hear of the names that are new, and tell if any was then found."""
        since = time.monotonic() - _REMEMBERED_SECONDS
        self._lacked_at = {one: at for one, at in self._lacked_at.items() if at > since}
        if new := [one for one in missed if one not in self._lacked_at and _is_possible(one[1])]:
            self._registry.pause(SETTLE_SECONDS)
        found = set(filter(self._learn, new))
        missed -= found
        self._lacked_at |= dict.fromkeys(missed, time.monotonic())
        return bool(found)

    def _learn(self, wanted: Wanted) -> bool:
        """Tell if the registry has a schema. One that will not load is not the record's fault."""
        part, name = wanted
        _, failed_at = self._failures.get(wanted, (None, -inf))
        if time.monotonic() - failed_at >= RELOAD_SECONDS:
            self._failures.pop(wanted, None)
            schema = self._registry.schema(part, name) if _is_possible(name) else None
            if schema is None:
                return False
            loaded = self._readers.load(schema)
            if isinstance(loaded, Format):
                _remember(self.known[part], name, loaded)
                return True
            _remember(self._failures, wanted, (loaded, time.monotonic()))
        failure, _ = self._failures[wanted]
        if isinstance(failure.error, SchemaUnavailableError):
            raise failure.error.with_traceback(None)
        if self._settings.reject_unknown_schemas:
            return True
        raise SchemaUnavailableError(
            f"{self._not_loaded(wanted)} If its producers can use it, upgrade itemstream. To go on "
            "without those records, set --reject-unknown-schemas."
        )

    def _not_loaded(self, wanted: Wanted) -> str:
        (part, name), (failure, _) = wanted, self._failures[wanted]
        return (
            f"The {failure.title} schema {spelled(name)}, which a {part} names, cannot be loaded "
            f"({failure.error!s:.500})."
        )

    def _confirm_registry(self, part: str, name: bytes) -> None:
        """Rejecting on the word of a wrong or emptied registry would lose every record."""
        # A key's schema does not vouch for the values, whose subjects may be named another way.
        witness = part if self.known[part] else "value"
        if self._settings.reject_unknown_schemas:
            doubt = None
            if len(name) != ID_BYTES:  # Any 404 says that a GUID is missing, even a wrong URL's.
                self._registry.schema(part, _FIRST_ID)
        elif self.known[witness]:
            has_kept = self._registry.schema(witness, next(reversed(self.known[witness])))
            doubt = None if has_kept else "has lost one that it had"
        else:
            has_topic = self._registry.knows_topic(part)
            doubt = None if has_topic else f"no subject for the topic {self._topic}"
        if doubt:
            raise DoubtfulRegistryError(
                f"The schema registry at {self._settings.schema_registry_url} has no schema "
                f"{spelled(name)}, and {doubt}. Restore its schemas, or name the registry that the "
                "producers use. If they use a context, end the URL with /contexts/.NAME. If the "
                "record is at fault, set --reject-unknown-schemas."
                + ("" if any(name) else f" {_OWN_FRAMING}")
            )


def _remember(cache: dict[Any, Result], key: object, value: Result) -> None:
    if len(cache) >= _MOST_READERS:
        del cache[next(iter(cache))]
    cache[key] = value


def _is_possible(name: bytes) -> bool:
    """Ids are 32 bits with a sign, and start at 1. Others would get an error, not a 404."""
    return len(name) != ID_BYTES or 0 < int.from_bytes(name) < 2**31
