"""Which Kafka cluster and topics to use, and how to prove who is asking."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, field_validator, model_validator

from itemstream.settings.base import Placeholder, SettingsGroup

# Kafka allows 249 characters, and the longest suffix of a derived topic is ".snapshots".
MAX_OUTPUT_TOPIC_LENGTH = 239
DERIVED_TOPICS = ("snapshots", "rules", "changes", "dropped", "rejected", "log", "ledger")
_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError(
            f"{name!r:.80} cannot name a topic. Use 1 to 249 ASCII letters, digits, dots, "
            "underscores and hyphens."
        )
    return name


Topic = Annotated[str, AfterValidator(_topic_name), Placeholder("TOPIC")]
PemFile = Annotated[FilePath | None, Placeholder("FILE")]


class KafkaSettings(SettingsGroup):
    """Kafka"""

    bootstrap_servers: Annotated[str, Placeholder("HOST:PORT")] = Field(
        description="The brokers to contact first, such as kafka-1:9092,kafka-2:9092."
    )
    input_topic: Topic = Field("transactions", description="The topic that holds the baskets.")
    output_topic: Topic = Field(
        "itemsets",
        max_length=MAX_OUTPUT_TOPIC_LENGTH,
        description="The topic for itemsets. The other topics add a suffix to its name.",
    )
    group_id: Annotated[str | None, Placeholder("NAME")] = Field(
        None,
        min_length=1,
        description="What the names of the consumer groups and transactional ids start with. "
        "By default, the output topic's name.",
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        None,
        description="By default SASL_SSL if a SASL user is named, SSL if a TLS file is, and "
        "otherwise PLAINTEXT.",
    )
    ssl_cafile: PemFile = Field(
        None,
        description="The authorities to trust for the brokers' certificates, as PEM. By default, "
        "the system's.",
    )
    ssl_certfile: PemFile = Field(
        None, description="The client's certificate for mutual TLS, as PEM."
    )
    ssl_keyfile: PemFile = Field(
        None, description="That certificate's private key, unless it is in the same file."
    )
    ssl_key_password: SecretStr | None = Field(
        None, description="The password of that key, if it is encrypted."
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "SCRAM-SHA-512", description="How the SASL user proves who it is."
    )
    sasl_username: Annotated[str | None, Placeholder("NAME")] = Field(
        None, min_length=1, description="The SASL user."
    )
    sasl_password: SecretStr | None = Field(None, description="The SASL user's password.")

    @property
    def protocol(self) -> str:
        """The security protocol in force. Credentials never travel in the clear by default."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username:
            return "SASL_SSL"
        return "SSL" if self.ssl_cafile or self.ssl_certfile else "PLAINTEXT"

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _list_servers(cls, value: Any) -> str:
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        servers = text.replace(",", " ").split()
        matches = [_SERVER.fullmatch(server) for server in servers]
        if not servers or not all(m and 0 < int(m["port"] or 9092) < 65536 for m in matches):
            # The value is not repeated, since an address written as a URL may hold a password.
            raise ValueError(
                "Write each broker as HOST:PORT, with commas between them and no prefix such as "
                "kafka:// or SSL://. For TLS, set --security-protocol."
            )
        return ",".join(servers)

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _in_capitals(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        ends = *DERIVED_TOPICS, "log.kept"
        own = [self.output_topic, *(f"{self.output_topic}.{end}" for end in ends)]
        if self.input_topic in own:
            raise ValueError(
                f"The service would read its own output from {self.input_topic}. "
                "Choose another --input-topic or --output-topic."
            )
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        uses_sasl = self.protocol.startswith("SASL")
        has_password = bool(self.sasl_password and self.sasl_password.get_secret_value())
        if self.security_protocol and not uses_sasl and (self.sasl_username or has_password):
            raise ValueError(
                f"The security protocol {self.protocol} does not use SASL credentials. "
                "Choose SASL_SSL, or remove them."
            )
        wants_sasl = uses_sasl or has_password or "sasl_mechanism" in self.model_fields_set
        if wants_sasl and not (self.sasl_username and has_password):
            raise ValueError(
                "SASL needs --sasl-username, and a password in ITEMSTREAM_SASL_PASSWORD or in "
                "the file that --sasl-password-file names."
            )
        if (self.ssl_keyfile or self.ssl_key_password) and not self.ssl_certfile:
            raise ValueError("A client key needs its certificate too. Set --ssl-certfile.")
        if (self.ssl_cafile or self.ssl_certfile) and not self.protocol.endswith("SSL"):
            raise ValueError(
                f"The security protocol {self.protocol} does not use TLS files. "
                "Choose SSL or SASL_SSL, or remove them."
            )
        return self
