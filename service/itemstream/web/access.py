"""Who may see item names."""

import hmac
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import SecretStr

from itemstream.web.replies import Refusal

_LOOPBACK_HOST = re.compile(r"(?:localhost\.?|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?", re.I)


@dataclass(frozen=True, slots=True)
class Access:
    token: SecretStr | None
    on_loopback: bool
    own_url: str

    @property
    def closed(self) -> bool:
        return self.token is None and not self.on_loopback

    def check(self, headers: Mapping[str, str]) -> None:
        """Refuse a request for the page or the API, unless it may have them."""
        if self.closed:
            raise Refusal(
                403,
                "The page and the API are closed, since this instance listens off loopback and "
                "has no token. Start it with ITEMSTREAM_HTTP_TOKEN or --http-token-file.",
            )
        if self.token is not None:
            offered = _credential(headers.get("authorization", ""))
            accepted = self.token.get_secret_value(), self.key_for(self.own_url)
            if not any(hmac.compare_digest(offered, one.encode()) for one in accepted):
                raise Refusal(
                    401,
                    "This needs the service's token. Send `Authorization: Bearer TOKEN` or, in a "
                    "browser, give it as the password with any user name.",
                    headers={"WWW-Authenticate": 'Basic realm="itemstream"'},
                )
        # Any site can point a name of its own at 127.0.0.1, and then read this from a browser.
        elif not _LOOPBACK_HOST.fullmatch(headers.get("host", "")):
            raise Refusal(
                403,
                "Without a token, this answers only to localhost and 127.0.0.1. To use another "
                "name, as behind a proxy, set ITEMSTREAM_HTTP_TOKEN.",
            )

    def key_for(self, url: str) -> str:
        """Derive what opens the instance at an address, and no other.

        Addresses come from manifests, so whoever can write one must not be sent the token itself.
        """
        secret = self.token.get_secret_value() if self.token else ""
        return hmac.new(secret.encode(), url.encode(), "sha256").hexdigest()


def _credential(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
