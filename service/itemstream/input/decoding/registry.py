"""Asks a schema registry for schemas, by Confluent's REST API."""

import re
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Container
from concurrent.futures import Future, wait
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, Field
from pydantic_core import from_json

from itemstream.errors import ItemstreamError, UsageError
from itemstream.input.decoding.frames import ID_BYTES, spelled
from itemstream.settings.registry import RegistrySettings

KINDS = "AVRO", "PROTOBUF", "JSON"
REQUEST_SECONDS = 10.0
_REST_SECONDS = 30.0  # Or a replica that hangs would cost every unknown id a timeout.
_MAX_REPLY_BYTES = 64 << 20
# No such subject, version or schema. A 404 without one of these is about the address.
_NOT_FOUND = 40401, 40402, 40403
_NOT_OFFERED = 403, 404, 405, 501
_CANNOT_SERIALIZE = 400, 422, 500, *_NOT_OFFERED
_CONTEXT = re.compile(r":\.[^:]*:")  # As in the subject :.eu:orders-value.


class SchemaUnavailableError(ItemstreamError):
    """A record cannot be decoded now, through no fault of its own."""


class Reference(BaseModel, frozen=True):
    name: str
    subject: str
    version: int

    def within(self, context: str) -> "Reference":
        if _CONTEXT.match(self.subject):
            return self
        return self.model_copy(update={"subject": context + self.subject})


class Schema(BaseModel):
    path: str  # Where to ask for it again, with any query.
    id: int | None = None
    text: str = Field(alias="schema")
    kind: str | None = Field(None, alias="schemaType")
    references: list[Reference] | None = None


class Registry:
    """Calls `while_waiting` ten times a second while a request is out. That may raise."""

    def __init__(
        self, settings: RegistrySettings, topic: str, while_waiting: Callable[[], None]
    ) -> None:
        self._urls = settings.urls
        self._topic = topic
        self._url_has_context = all("/contexts/" in urlsplit(url).path for url in self._urls)
        self._resting_until: dict[str, float] = {}
        self._while_waiting = while_waiting
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if password := settings.schema_registry_password:
            login = f"{settings.schema_registry_username}:{password.get_secret_value()}"
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        elif token := settings.schema_registry_token:
            self._headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        try:
            self._tls = ssl.create_default_context(cafile=settings.schema_registry_cafile)
        except OSError:
            raise UsageError("--schema-registry-cafile holds no certificate as PEM.") from None
        # Python 3.13 turns this on, and so refuses many private authorities.
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def schema(self, part: str, name: bytes) -> Schema | None:
        """Give the schema that a key or a value names, or None if the registry lacks it."""
        if len(name) != ID_BYTES:
            return self._by_guid(f"/schemas/guids/{spelled(name)}")
        path = f"/schemas/ids/{spelled(name)}"
        # Producers that name their subjects after the record have none named after the topic.
        return self._in_subject(path, f"{self._topic}-{part}") or self._schema(path)

    def version(self, reference: Reference) -> Schema | None:
        subject = quote(reference.subject, safe="")
        # Old records may still need a version that was since deleted softly.
        found = self._schema(f"/subjects/{subject}/versions/{reference.version}?deleted=true")
        if found and found.id:  # Older registries serialize a schema only by its id.
            found.path = f"/schemas/ids/{found.id}?subject={subject}"
        return _placed(found, lambda: _context_of(reference.subject))

    def serialized(self, schema: Schema) -> str:
        """Give a Protobuf schema as a descriptor, if the registry can make one, or else as it is.

        For other kinds, many registries answer this with an error. Some break the descriptor.
        """
        path = f"{schema.path}{'&' if '?' in schema.path else '?'}format=serialized"
        return (self._schema(path, _CANNOT_SERIALIZE) or schema).text

    def knows_topic(self, part: str) -> bool:
        """Tell if the topic has a subject in a context where `schema` looks."""
        for subject in self._get("/subjects", lambda names: list(map(str, names))) or ():
            bare = subject.rpartition(":")[2]
            if _context_of(subject) and not self._url_has_context:
                if bare in (f"{self._topic}-value", f"{self._topic}-{part}"):
                    return True
            elif bare.startswith(f"{self._topic}-"):
                return True
        return False

    def pause(self, seconds: float) -> None:
        self._await(Future(), seconds)

    def _in_subject(self, path: str, subject: str) -> Schema | None:
        """Each context has ids of its own. Given a subject, Confluent finds the context."""
        if self._url_has_context:
            return None
        query = f"?subject={quote(subject, safe='')}"
        found = self._schema(path + query, lacking=[403])  # The login may be for other subjects.
        versions = f"{path}/versions{query}&deleted=true"
        return _placed(found, lambda: self._context(versions, lambda version: version["subject"]))

    def _by_guid(self, path: str) -> Schema | None:
        found = self._schema(path, lacking=[404])  # Apicurio and older registries lack the route.
        if self._url_has_context:
            return found
        ids = f"{path}/ids"
        return _placed(found, lambda: self._context(ids, lambda one: f":{one['context']}:"))

    def _context(self, path: str, subject_of: Callable[[Any], str]) -> str:
        """Ask where a schema is registered, and give the context of the first place."""

        def understand(places: Any) -> str:
            return _context_of(subject_of(places[0])) if places else ""

        return self._get(path, understand, _NOT_OFFERED) or ""

    def _schema(self, path: str, lacking: Container[int] = ()) -> Schema | None:
        found: Schema | None = self._get(
            path, lambda reply: Schema.model_validate(reply | {"path": path}), lacking
        )
        return found

    def _get(
        self, path: str, understand: Callable[[Any], Any], lacking: Container[int] = ()
    ) -> Any:
        """Give None only if every replica that answers lacks it, since one may lag.

        `lacking` has the statuses that mean so here, besides a registry's own "not found".
        """
        failures, is_lacked = [], False
        for url in self._urls:
            if is_lacked and time.monotonic() < self._resting_until.get(url, 0):
                continue
            began = time.monotonic()
            try:
                status, body = self._request(url, path)
                found = None if status in lacking else _understood(status, body, understand)
            except SchemaUnavailableError as error:
                failures.append(f"The schema registry at {url} {error}")
                if time.monotonic() - began > REQUEST_SECONDS / 10:
                    self._resting_until[url] = time.monotonic() + _REST_SECONDS
                self._urls = sorted(self._urls, key=lambda other: other == url)
                continue
            if found is not None:
                self._urls = sorted(self._urls, key=lambda other: other != url)
                return found
            is_lacked = True
        if is_lacked:
            return None
        raise SchemaUnavailableError(" ".join(failures))

    def _request(self, url: str, path: str) -> tuple[int, bytes]:
        """Ask on another thread, since no timeout covers a name lookup or a trickling reply."""
        reply: Future[tuple[int, bytes]] = Future()

        def ask() -> None:
            try:
                reply.set_result(self._exchange(url, path))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=ask, name="registry", daemon=True).start()
        self._await(reply, REQUEST_SECONDS)
        try:
            return reply.result(0)
        except TimeoutError:
            failure = f"gave no answer in {REQUEST_SECONDS:g} s. Check it, and any firewall."
        except ssl.SSLCertVerificationError as error:
            failure = f"is not trusted ({error.verify_message}). See --schema-registry-cafile."
        except OSError as error:
            failure = f"cannot be reached ({error.strerror or error}). Check it, and its URL."
        except (HTTPException, ValueError):
            failure = "did not answer in HTTP. Check whether its URL should start with https."
        raise SchemaUnavailableError(failure)

    def _await(self, reply: Future[Any], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._while_waiting()
        while not wait([reply], 0.1).done and time.monotonic() < deadline:
            self._while_waiting()

    def _exchange(self, url: str, path: str) -> tuple[int, bytes]:
        """http.client uses no proxy and follows no redirect, so credentials go to `url` alone."""
        parts = urlsplit(url)
        connection = (
            HTTPSConnection(parts.netloc, timeout=REQUEST_SECONDS, context=self._tls)
            if parts.scheme == "https"
            else HTTPConnection(parts.netloc, timeout=REQUEST_SECONDS)
        )
        with closing(connection):
            connection.request("GET", parts.path + path, headers=self._headers)
            reply = connection.getresponse()
            return reply.status, reply.read(_MAX_REPLY_BYTES)


def _context_of(subject: str) -> str:
    """Give nothing for the default context, whose name other registries would not know."""
    found = _CONTEXT.match(subject)
    return found[0] if found and found[0] != ":.:" else ""


def _placed(schema: Schema | None, find_context: Callable[[], str]) -> Schema | None:
    """A reference that names no context is in that of the schema which has it."""
    if schema and schema.references:
        context = find_context()
        schema.references = [reference.within(context) for reference in schema.references]
    return schema


def _understood(status: int, body: bytes, understand: Callable[[Any], Any]) -> Any:
    """No part of a reply goes into a message, since a proxy's error page may echo credentials."""
    try:
        document = from_json(body)
        if status == 200:
            return understand(document)
        if status == 404 and document["error_code"] in _NOT_FOUND:
            return None
    except (ValueError, TypeError, LookupError):
        pass
    if status in (401, 403):
        advice = "Check its credentials, and that they may read the topic's subjects."
    elif 300 <= status < 400:
        advice = "Redirects are not followed. Put the final address in --schema-registry-url."
    elif status in (200, 404):
        advice = (
            "That is no registry's reply. Check the path in --schema-registry-url. It is "
            "/apis/ccompat/v7 for Apicurio 3, and /apis/ccompat/v6 for Apicurio 2."
        )
    else:
        advice = "Check the registry's own log."
    raise SchemaUnavailableError(f"answered with status {status}. {advice}")
