"""Makes a reader of a schema, with those that it refers to."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from itemstream.input.decoding.registry import (
    KINDS,
    Reference,
    Registry,
    Schema,
    SchemaUnavailableError,
)
from itemstream.input.decoding.values import Reader
from itemstream.input.documents import parse

_MOST_REFERENCES = 1_000


class Format(NamedTuple):
    title: str
    read: Reader


class Failure(NamedTuple):
    """Why a schema would not load. If that is a SchemaUnavailableError, the host is at fault."""

    title: str
    error: Exception


class Readers:
    def __init__(self, registry: Registry, *, needs_references: bool) -> None:
        self._registry = registry
        self._needs_references = needs_references

    def load(self, schema: Schema) -> Format | Failure:
        kind = schema.kind or "AVRO"
        if kind == "JSON":
            return Format(kind, lambda raw, at: parse(raw[at:]))
        title = kind.title()
        if kind not in KINDS:
            return Failure(repr(kind[:40]), ValueError("itemstream reads no schema of that type"))
        make_reader = _maker(title)
        references: dict[str, Schema] = {}
        self._gather(schema, references, set())
        texts = schema.text, {name: one.text for name, one in references.items()}
        try:
            return Format(title, make_reader(*texts))
        except Exception as error:  # The libraries raise errors of every kind.
            failure = Failure(title, error)
        if kind == "PROTOBUF":  # Registries take text that protoc does not.
            serialize = self._registry.serialized
            others = serialize(schema), {name: serialize(one) for name, one in references.items()}
            if others != texts:
                with suppress(Exception):  # The text's error says more.
                    return Format(title, make_reader(*others))
        return failure

    def _gather(self, schema: Schema, by_name: dict[str, Schema], seen: set[Reference]) -> None:
        """Add the schemas that one refers to, each after those that it refers to itself."""
        for reference in schema.references or ():
            if reference in seen or len(seen) >= _MOST_REFERENCES:
                continue
            seen.add(reference)
            if found := self._registry.version(reference):
                self._gather(found, by_name, seen)
                by_name.setdefault(reference.name, found)
            elif self._needs_references:
                raise SchemaUnavailableError(
                    f"A schema refers to version {reference.version} of the subject "
                    f"{reference.subject!r:.200}, which the registry lacks. Restore it, or set "
                    "--reject-unknown-schemas to go on without those records."
                )


def _maker(title: str) -> Callable[[str, Mapping[str, str]], Reader]:
    extra = title.lower()
    try:
        return import_module(f"{__package__}.{extra}").reader  # type: ignore[no-any-return]
    except ImportError:
        raise SchemaUnavailableError(
            f"The topic holds {title} records, and what reads them is not installed. Run "
            f"`pip install 'itemstream[{extra}]'`."
        ) from None
