"""Kafka clients with safe defaults, and a plain reason when one cannot connect."""

import logging
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, errors

from itemstream.client.failures import causes, is_refusal
from itemstream.client.patches.admin import Admin
from itemstream.client.patches.consumer import Consumer
from itemstream.client.patches.network import Network
from itemstream.client.patches.producer import Producer
from itemstream.errors import ItemstreamError, UsageError
from itemstream.settings.kafka import KafkaSettings

logger = logging.getLogger(__name__)
Client = TypeVar("Client")

CONNECT_SECONDS = 10.0
_REMINDER_SECONDS = 30.0

_CONSUMER_DEFAULTS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    # The other policies skip deleted records in silence. This one raises, so callers seek.
    "auto_offset_reset": "none",
    "max_poll_records": 5000,
    "metrics_enabled": False,
}
_PRODUCER_DEFAULTS = {
    "enable_idempotence": True,
    "compression_type": "zstd",
    "linger_ms": 20,
    "batch_size": 512 * 1024,
    "retry_backoff_ms": 5,  # Back-to-back transactions wait this long for the last one's markers.
    "max_block_ms": 30_000,
    "metrics_enabled": False,
}


class BrokerUnreachableError(ItemstreamError):
    """No broker answered. One may later."""


class BrokerRefusedError(ItemstreamError):
    """Credentials, a certificate or a permission were refused. Trying again does not help."""


def new_admin(settings: KafkaSettings, **config: Any) -> KafkaAdminClient:
    """Make an admin client that tries a call again while the error is one that passes."""
    return _connect(Admin, settings, config)


def new_consumer(settings: KafkaSettings, **config: Any) -> KafkaConsumer:
    """Make a consumer that reads committed records only, and never commits or skips by itself."""
    return _connect(Consumer, settings, _CONSUMER_DEFAULTS | config)


def new_producer(settings: KafkaSettings, **config: Any) -> Producer:
    """Make an idempotent producer. Nothing bounds its buffer, so flush as you go."""
    return _connect(Producer, settings, _PRODUCER_DEFAULTS | config)


def wait_for_broker(
    settings: KafkaSettings, give_up: Callable[[], bool]
) -> KafkaAdminClient | None:
    """Connect as soon as a broker answers, or return None once `give_up`, asked often, says so."""
    began, remind_at = time.monotonic(), 0.0
    while not give_up():
        try:
            admin = new_admin(settings, bootstrap_timeout_ms=3000)
        except BrokerUnreachableError as error:
            if time.monotonic() >= remind_at:
                logger.warning("Waiting for a broker. %s", error)
                remind_at = time.monotonic() + _REMINDER_SECONDS
            continue
        if remind_at:
            message = "Kafka at %s answers again, after %.0f s."
            logger.info(message, settings.bootstrap_servers, time.monotonic() - began)
        return admin
    return None


def access_denied(what: str | errors.AuthorizationError) -> BrokerRefusedError:
    """Put a missing permission, or one of the library's authorization errors, in plain words."""
    if isinstance(what, errors.AuthorizationError):
        # The library's own text can be a whole request, or nothing.
        what = f"a right that it needs ({type(what).__name__})" + "".join(
            f" on {', '.join(sorted(names))}" for names in what.args if isinstance(names, set)
        )
    return BrokerRefusedError(
        f"Kafka denies this user {what}. Grant the ACLs that docs/security.md lists."
    )


@contextmanager
def plain_errors(settings: KafkaSettings) -> Iterator[None]:
    """Turn the library's errors into one line, for a command that does not retry."""
    try:
        yield
    except errors.AuthorizationError as error:
        raise access_denied(error) from None
    except errors.KafkaError as error:
        raise ItemstreamError(
            f"Kafka at {settings.bootstrap_servers} failed a request ({error!s:.300}). "
            "Check the cluster's health, and run the command again."
        ) from None


def _connect(
    kind: Callable[..., Client], settings: KafkaSettings, config: dict[str, Any]
) -> Client:
    _keep_secrets_out_of_logs()
    networks: list[Network] = []

    def new_network(**options: Any) -> Network:
        networks.append(Network(**options))
        return networks[-1]

    servers = settings.bootstrap_servers.split(",")
    common = {
        # A lone address may be a load balancer, so more than one connection to it gets a chance.
        "bootstrap_servers": servers * 3 if len(servers) == 1 else servers,
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "client_id": "itemstream",
        "kafka_client": new_network,
        "metadata_max_age_ms": 5000,  # So that an idle client, too, learns that a broker is gone.
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.protocol,
        "ssl_context": _tls_context(settings) if settings.protocol.endswith("SSL") else None,
    }
    if settings.sasl_password:
        common["sasl_mechanism"] = settings.sasl_mechanism
        common["sasl_plain_username"] = settings.sasl_username
        common["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    try:
        return kind(**(common | config))
    except errors.KafkaError as error:
        if not networks or isinstance(error, errors.KafkaConfigurationError):
            raise
        failure = error if is_refusal(error) else networks[0].last_failure or error
        networks[0].close()  # A constructor that fails leaves its thread running.
        raise _explain(failure, settings) from None


def _keep_secrets_out_of_logs() -> None:
    """At its debug level the library logs its configuration and its SASL requests."""
    library = logging.getLogger("kafka")
    library.setLevel(max(library.getEffectiveLevel(), logging.INFO))


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_cafile)
    except OSError as error:
        raise UsageError(
            f"Cannot read certificates from {settings.ssl_cafile} ({error.strerror}). "
            "--ssl-cafile takes a PEM file, not a Java truststore."
        ) from None
    # Python 3.13 turns this on, and so refuses private authorities that Kafka's clients take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.ssl_certfile:
        # With no password at all, OpenSSL would ask for one at the terminal.
        password = settings.ssl_key_password.get_secret_value() if settings.ssl_key_password else ""
        try:
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
        except OSError as error:
            raise UsageError(
                f"Cannot load the client certificate {settings.ssl_certfile} ({error.strerror}). "
                "It must be PEM, with its key in the same file or in --ssl-keyfile, and an "
                "encrypted key needs its password in ITEMSTREAM_SSL_KEY_PASSWORD."
            ) from None
    return context


def _explain(failure: BaseException, settings: KafkaSettings) -> ItemstreamError:
    where = f"Kafka at {settings.bootstrap_servers}"
    for cause in causes(failure):
        match cause:
            case errors.SaslAuthenticationFailedError():
                return BrokerRefusedError(
                    f"{where} refused the password of the user {settings.sasl_username!r} "
                    f"({settings.sasl_mechanism}). Check --sasl-username, --sasl-mechanism and "
                    "ITEMSTREAM_SASL_PASSWORD or --sasl-password-file."
                )
            case errors.UnsupportedSaslMechanismError():
                return BrokerRefusedError(
                    f"{where} does not offer {settings.sasl_mechanism}. Set --sasl-mechanism to "
                    "one that it has enabled."
                )
            case errors.IllegalSaslStateError():
                return BrokerRefusedError(
                    f"{where} does not use SASL on that port. Check the port, or remove the "
                    "SASL settings."
                )
            case errors.InvalidReceiveError():
                return BrokerRefusedError(
                    f"{where} answers in another protocol, most likely TLS. Set "
                    "--security-protocol to SSL or SASL_SSL, or check the port."
                )
            case ssl.SSLCertVerificationError():
                return BrokerRefusedError(
                    f"The certificate of {where} is not trusted: {cause.verify_message.rstrip('.')}"
                    ". Name the authority that signed it with --ssl-cafile, and call the broker "
                    "by a name that the certificate holds."
                )
            case ssl.SSLError() if is_refusal(cause):
                return BrokerRefusedError(
                    f"{where} ended the TLS handshake ({cause.reason}). If it asks for mutual "
                    "TLS, give a certificate that it trusts with --ssl-certfile and --ssl-keyfile."
                )
    return BrokerUnreachableError(
        f"{where} does not answer ({failure}). Check that it is running, and that "
        f"--bootstrap-servers and --security-protocol (now {settings.protocol}) match its listener."
    )
