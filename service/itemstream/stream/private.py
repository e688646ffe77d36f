"""Every use of kafka-python's private names, each to mend one fault of its 3.0 releases.

tests/stream/test_connection.py holds each mend to a real broker.
"""

import ssl
from collections.abc import Iterator
from typing import Any

from kafka import KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those behind it, which the library keeps as context or as an argument."""
    while error is not None:
        yield error
        wrapped = (part for part in error.args if isinstance(part, BaseException))
        error = next(wrapped, error.__context__)


def is_refusal(error: BaseException) -> bool:
    """Tell a failure of trust or of credentials, which no retry mends, from a lost connection."""
    return any(
        isinstance(
            cause,
            errors.SaslAuthenticationFailedError
            | errors.UnsupportedSaslMechanismError
            | errors.IllegalSaslStateError
            | ssl.SSLCertVerificationError,
        )
        or (isinstance(cause, ssl.SSLError) and "ALERT" in (getattr(cause, "reason", "") or ""))
        for cause in causes(error)
    )


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Keeps the reason why a connection failed, which the library only logs."""

    last_failure: BaseException | None = None

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        def note(error: BaseException) -> None:
            self.last_failure = error
            if is_refusal(error) and not self.bootstrapped:
                # The next attempt raises this, where the library would retry until its timeout.
                self._auth_failures[node.node_id] = error

        conn.close_future.add_errback(note)
        await super()._connect(node, conn, **options)

    def bootstrap(self, timeout_ms: int | None = None, refresh: bool = True) -> None:
        # The library's own limit does not cover a peer that is silent in the TLS handshake.
        self.run(lambda: self.wait_for(self.bootstrap_async(timeout_ms, refresh), timeout_ms))


class Network(KafkaNetClient):  # type: ignore[misc]
    """The connections of one consumer, producer or admin client."""

    def __init__(self, **config: Any) -> None:
        selector = NetworkSelector(**config)
        super().__init__(selector, _Manager(selector, **config))
        # The setting of this name never reaches the metadata requests.
        self.cluster.config["allow_auto_create_topics"] = False

    @property
    def last_failure(self) -> BaseException | None:
        failure: BaseException | None = self._manager.last_failure
        return failure

    def await_ready(self, node_id: Any, timeout_ms: int = 30000) -> bool:
        # The producer retries a transactional request on False, but drops it on an exception.
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            return False


class Producer(KafkaProducer):  # type: ignore[misc]
    """A producer whose transactional calls raise KafkaTimeoutError after `max_block_ms`.

    The library's wait for ever. After a timeout the outcome is unknown: `abandon` the producer.
    """

    def send_offsets_to_transaction(self, offsets: Any, group_metadata: Any) -> None:
        pending = self._transaction_manager.send_offsets_to_transaction(offsets, group_metadata)
        self._wait_for(pending, "the transaction's offsets")

    def commit_transaction(self) -> None:
        self._wait_for(self._transaction_manager.begin_commit(), "a commit")

    def abort_transaction(self) -> None:
        self._wait_for(self._transaction_manager.begin_abort(), "an abort")

    def abandon(self) -> None:
        """Close at once and send nothing more. `close` flushes first, which can fail or block."""
        self._closed = True
        self._unregister_cleanup()
        self._sender.force_close()

    def _wait_for(self, pending: Any, what: str) -> None:
        self._sender.wakeup()
        limit = self.config["max_block_ms"]
        if not pending.wait(limit):
            raise errors.KafkaTimeoutError(f"Kafka did not confirm {what} in {limit / 1000:g} s.")
