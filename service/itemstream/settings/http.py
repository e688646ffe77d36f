"""Where the page, the API, the metrics and the probes are served, and who may see item names."""

import re
from contextlib import suppress
from ipaddress import IPv6Address
from typing import Annotated

from pydantic import Field, SecretStr, field_validator

from itemstream.settings.base import Placeholder, SettingsGroup

DEFAULT_HTTP_PORT = 9108
MIN_TOKEN_LENGTH = 16
ORIGIN = re.compile(r"https?://(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")


class HttpSettings(SettingsGroup):
    """The page, the API and the metrics"""

    http_host: Annotated[str, Placeholder("ADDRESS")] = Field(
        "127.0.0.1",
        min_length=1,
        description="The address to listen on. Off loopback, the page and the API need a token.",
    )
    http_port: Annotated[int, Placeholder("PORT")] = Field(
        DEFAULT_HTTP_PORT, ge=0, le=65535, description="The port to listen on; 0 takes a free one."
    )
    http_url: Annotated[str | None, Placeholder("URL")] = Field(
        None,
        description="Where other instances reach this one, such as http://10.0.0.7:9108. By "
        "default the address listened on or, for 0.0.0.0, the machine's name. If this is an IPv6 "
        "address, 0.0.0.0 listens on IPv6 too.",
    )
    http_token: SecretStr | None = Field(
        None,
        description=f"What opens the page and the API: {MIN_TOKEN_LENGTH} characters or more, and "
        "the same on every instance.",
    )

    @field_validator("http_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None and not ORIGIN.fullmatch(url := _bracketed(url.removesuffix("/"))):
            raise ValueError("Write it as http://HOST:PORT, with no path, user name or password.")
        return url

    @field_validator("http_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        pattern = f"[!-~]{{{MIN_TOKEN_LENGTH},}}"
        if token is not None and not re.fullmatch(pattern, token.get_secret_value()):
            raise ValueError(
                f"A token is {MIN_TOKEN_LENGTH} or more ASCII characters with no spaces. "
                "`openssl rand -hex 24` makes one."
            )
        return token


def _bracketed(url: str) -> str:
    """Mend http://$(POD_IP):9108, since Kubernetes cannot add brackets to an IPv6 address."""
    if parts := re.fullmatch(r"(https?://)(.+)(:[0-9]{1,5})", url):
        with suppress(ValueError):
            return f"{parts[1]}[{IPv6Address(parts[2])}]{parts[3]}"
    return url
