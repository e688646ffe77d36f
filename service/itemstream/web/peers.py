"""Passes a query on to the instance that mines its scope."""

import asyncio
import ssl
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from fastapi import Response

from itemstream.settings.http import ORIGIN
from itemstream.web.access import Access
from itemstream.web.lists import CSV_SECONDS
from itemstream.web.replies import Refusal

# On a request it stops a second hop, and on a reply it shows that an instance gave it.
FORWARDED = "itemstream-forwarded"
_PASSED_BACK = ("content-disposition", "retry-after")
_CONNECT_SECONDS = 2
_REPLY_SECONDS = 8
_MAX_REPLY_BYTES = 128 << 20
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Elsewhere(Exception):
    """The scope is another instance's to answer for."""

    def __init__(self, served_by: str | None) -> None:
        self.served_by = served_by


class Peers:
    """Asks that very address, with no proxy or redirect, and keeps the connection for the next.

    It works on the event loop, so that its time is paced with the rest.
    """

    def __init__(self, access: Access) -> None:
        self._access = access
        self._idle = defaultdict[str, list[Connection]](list)

    async def ask(self, owner: str | None, target: bytes, is_forwarded: bool) -> Response:
        if owner in (None, self._access.own_url) or is_forwarded:
            raise Refusal.for_now(
                "No instance answers for this scope just now, as it is moving. If that lasts, "
                "give each instance an --http-url of its own.",
                served_by=owner,
            )
        failure = "it is not an instance's address"
        if owner and ORIGIN.fullmatch(owner):
            try:
                async with asyncio.timeout(_REPLY_SECONDS + CSV_SECONDS * (b"=csv" in target)):
                    return await self._fetch(owner, target)
            except OSError as error:
                failure = str(error) or "timed out"
            except (EOFError, KeyError, ValueError, asyncio.LimitOverrunError):
                failure = "its reply was not understood"
        raise Refusal.for_now(
            f"The scope is mined at {owner}, which gave no answer ({failure}). Try again shortly, "
            "or ask there. If that lasts, check that instance's --http-url and token.",
            served_by=owner,
        )

    async def _fetch(self, owner: str, target: bytes) -> Response:
        while self._idle[owner]:
            with suppress(ConnectionError, EOFError):  # The owner may have closed it meanwhile.
                return await self._exchange(owner, self._idle[owner].pop(), target)
        self._close_ended()
        address, is_secure = urlsplit(owner), owner.startswith("https")
        async with asyncio.timeout(_CONNECT_SECONDS):
            connection = await asyncio.open_connection(
                address.hostname,
                address.port or (443 if is_secure else 80),
                ssl=self._tls if is_secure else None,
            )
        return await self._exchange(owner, connection, target)

    async def _exchange(self, owner: str, connection: Connection, target: bytes) -> Response:
        reader, writer = connection
        host, key = owner.partition("://")[2], self._access.key_for(owner)
        head = f"Host: {host}\r\nAuthorization: Bearer {key}\r\n{FORWARDED}: 1\r\n\r\n"
        try:
            writer.write(b"GET %b HTTP/1.1\r\n%b" % (target, head.encode()))
            response = await _read_reply(reader)
        except BaseException:
            writer.close()
            raise
        self._idle[owner].append(connection)
        return response

    def _close_ended(self) -> None:
        """Those to an owner that has left would never be tried again."""
        for connections in self._idle.values():
            for connection in [one for one in connections if one[0].at_eof()]:
                connections.remove(connection)
                connection[1].close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


async def _read_reply(reader: asyncio.StreamReader) -> Response:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
    parts = (line.partition(":") for line in lines)
    headers = {name.lower(): value.strip() for name, _, value in parts}
    status = int(first.partition(" ")[2][:3])
    if status in (401, 403) or FORWARDED not in headers:
        raise OSError(f"refused with status {status}")
    if (length := int(headers["content-length"])) > _MAX_REPLY_BYTES:
        raise OSError("its reply was too long")
    # Whatever the owner says that it sent, a browser must not take it for a page.
    is_csv = headers["content-type"].startswith("text/csv")
    return Response(
        await reader.readexactly(length),
        status,
        {name: headers[name] for name in _PASSED_BACK if name in headers},
        "text/csv" if is_csv else "application/json",
    )
