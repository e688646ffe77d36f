"""Passes a query on to the instance that mines its scope."""

import asyncio
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from fastapi import Request, Response

from itemstream.settings.http import ORIGIN
from itemstream.web.access import Access
from itemstream.web.replies import Refusal

# On a request it stops a second hop, and on a reply it shows that an instance gave it.
FORWARDED = "Itemstream-Forwarded"
_CONNECT_SECONDS = 2
_REPLY_SECONDS = 8
_MAX_REPLY_BYTES = 64 << 20


class Elsewhere(Exception):
    """The scope is known, but this instance does not mine it."""

    def __init__(self, served_by: str | None) -> None:
        self.served_by = served_by


async def forward(request: Request, owner: str | None, access: Access) -> Response:
    if owner in (None, access.own_url) or FORWARDED in request.headers:
        raise _unavailable(
            "No instance answers for this scope just now: it is moving, or being restored. If "
            "that lasts, give each instance an --http-url of its own.",
            owner,
        )
    failure = "it is not an instance's address"
    if owner and ORIGIN.fullmatch(owner):
        target = f"{request.scope['path']}?{request.scope['query_string'].decode()}"
        try:
            return await asyncio.to_thread(_ask, owner, target, access.key_for(owner))
        except (OSError, HTTPException, ValueError, OverflowError) as error:
            failure = str(error) if isinstance(error, OSError) else "its reply was not understood"
    raise _unavailable(
        f"The scope is mined at {owner}, which gave no answer ({failure}). Try again shortly, or "
        "ask there. If that lasts, check that instance's --http-url and token.",
        owner,
    )


def _ask(owner: str, target: str, key: str) -> Response:
    """Fetch from that very address: http.client uses no proxy and follows no redirect."""
    scheme, _, address = owner.partition("://")
    kind = HTTPSConnection if scheme == "https" else HTTPConnection
    with closing(kind(address, timeout=_CONNECT_SECONDS)) as connection:
        connection.request(
            "GET", target, headers={"Authorization": f"Bearer {key}", FORWARDED: "1"}
        )
        connection.sock.settimeout(_REPLY_SECONDS)
        reply = connection.getresponse()
        if reply.status in (401, 403) or not reply.getheader(FORWARDED):
            raise OSError(f"refused with status {reply.status}")
        if reply.length is None or reply.length > _MAX_REPLY_BYTES:
            raise OSError("its reply was too long")
        return Response(reply.read(), reply.status, media_type="application/json")


def _unavailable(detail: str, owner: str | None) -> Refusal:
    return Refusal(503, detail, served_by=owner, headers={"Retry-After": "2"})
