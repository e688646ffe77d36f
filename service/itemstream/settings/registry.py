"""Where the schemas of Avro, Protobuf and JSON Schema records are, and how to ask for them."""

import re
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import Field, SecretStr, field_validator, model_validator

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.kafka import PemFile

_URL = re.compile(
    r"https?://(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:/[\w.~%:/-]*)?",
    re.ASCII,
)
_LOGIN = re.compile(r"(?<=://)(?P<user>[^:/@]*):(?P<password>[^/]*)@")


class RegistrySettings(SettingsGroup):
    """The schema registry"""

    schema_registry_url: Annotated[str | None, Placeholder("URL")] = Field(
        None,
        description="The registry that holds the schemas of Avro, Protobuf and JSON Schema "
        "records, such as https://registry:8081. Put commas between replicas.",
    )
    schema_registry_username: Annotated[str | None, Placeholder("NAME")] = Field(
        None, min_length=1, description="The registry's user or API key."
    )
    schema_registry_password: SecretStr | None = Field(
        None, description="That user's password or API secret."
    )
    schema_registry_token: SecretStr | None = Field(
        None, description="A bearer token for the registry, in place of a user."
    )
    schema_registry_cafile: PemFile = Field(
        None,
        description="The authorities to trust for the registry's certificate, as PEM. By default, "
        "the system's.",
    )
    reject_unknown_schemas: bool = Field(
        False,
        description="Reject a record whose schema will not load, or is missing from a registry "
        "that seems to be the wrong one for this topic. By default, intake then waits.",
    )

    @property
    def urls(self) -> list[str]:
        return self.schema_registry_url.split(",") if self.schema_registry_url else []

    @model_validator(mode="before")
    @classmethod
    def _take_login_from_url(cls, given: Any) -> Any:
        """Leave a URL that is safe to show."""
        url = given.get("schema_registry_url") if isinstance(given, dict) else None
        if not url:
            return given
        url = ",".join(map(str, url)) if isinstance(url, list | tuple) else str(url)
        given = given | {"schema_registry_url": _LOGIN.sub("", url)}
        if logins := set(_LOGIN.findall(url)):
            names = "schema_registry_username", "schema_registry_password"
            if len(logins) > 1 or any(given.get(name) for name in names):
                raise ValueError("The schema registry is given more than one login. Keep one.")
            given |= zip(names, map(unquote, logins.pop()), strict=True)
        return given

    @field_validator("schema_registry_url")
    @classmethod
    def _check_urls(cls, text: str | None) -> str | None:
        if text is None:
            return None
        urls = [url.rstrip("/") for url in text.replace(",", " ").split()]
        matches = [_URL.fullmatch(url) for url in urls]
        if not urls or not all(m and 0 < int(m["port"] or 80) < 65536 for m in matches):
            # The value is not repeated, since it may hold a password.
            raise ValueError(
                "Write it as http://HOST:PORT or https://HOST:PORT, with any path but no query. "
                "In a password before the host, write / as %2F."
            )
        return ",".join(urls)

    @field_validator("schema_registry_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch("[!-~]+", token.get_secret_value()):
            raise ValueError("A token is ASCII with no spaces. Leave out the word Bearer.")
        return token

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        user, password = self.schema_registry_username, self.schema_registry_password
        token, authorities = self.schema_registry_token, self.schema_registry_cafile
        if (user or password or token or authorities) and not self.urls:
            raise ValueError("The schema registry's other settings need --schema-registry-url.")
        if bool(user) != bool(password):
            raise ValueError(
                "A login needs --schema-registry-username, and a password in "
                "ITEMSTREAM_SCHEMA_REGISTRY_PASSWORD or in the file that "
                "--schema-registry-password-file names."
            )
        if user and token:
            raise ValueError("The schema registry is given a user and a token. Keep one.")
        if authorities and not all(url.startswith("https:") for url in self.urls):
            raise ValueError("--schema-registry-cafile needs a URL that starts with https://.")
        return self
