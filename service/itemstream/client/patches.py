"""Mends for faults of kafka-python 3.0, by its private names. Only lean_fetch uses any others.

The tests of connections and of security hold each mend to a real broker.
"""

import ssl
from collections.abc import Callable, Iterator
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_Received = tuple[bytes, Exception | None]


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those behind it, which the library keeps as context or as an argument."""
    while error is not None:
        yield error
        wrapped = (part for part in error.args if isinstance(part, BaseException))
        error = next(wrapped, error.__context__)


def is_refusal(error: BaseException) -> bool:
    """Tell a failure of trust, credentials or protocol from a connection that was merely lost."""
    return any(
        isinstance(
            cause,
            errors.SaslAuthenticationFailedError
            | errors.UnsupportedSaslMechanismError
            | errors.IllegalSaslStateError
            | errors.InvalidReceiveError
            | ssl.SSLCertVerificationError,
        )
        or (isinstance(cause, ssl.SSLError) and "ALERT" in (getattr(cause, "reason", "") or ""))
        for cause in causes(error)
    )


def _keeping_last_words(receive: Callable[[], _Received]) -> Callable[[], _Received]:
    """Deliver what a broker said before it hung up. The library drops it, refusals included."""
    held: list[Exception] = []

    def receive_in_order() -> _Received:
        if held:
            return b"", held.pop()
        data, error = receive()
        if data and error:
            held.append(error)
            return data, None
        return data, error

    return receive_in_order


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Keeps the reason why a connection failed, which the library only logs."""

    last_failure: BaseException | None = None

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        conn.close_future.add_errback(lambda error: setattr(self, "last_failure", error))
        await super()._connect(node, conn, **options)

    def maybe_raise_auth_failure(self, node_id: Any) -> None:
        # The library would try a refused password again and again, until its timeout.
        if self.last_failure and not self.bootstrapped and is_refusal(self.last_failure):
            raise self.last_failure
        super().maybe_raise_auth_failure(node_id)

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await super()._build_transport(node, timeout_at)
        transport._sock_recv = _keeping_last_words(transport._sock_recv)
        return transport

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


class Fetch(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The batches that one fetch brought from one partition."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        # The log cleaner can empty a marker's batch (KAFKA-7467), and the library then fails on it.
        return bool(batch.is_control_batch and batch.records_count and next(batch).abort)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """A consumer that reads compacted transactions, and finishes every join that it begins."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._fetcher.PartitionRecords = Fetch

    def poll(self, *arguments: Any, **options: Any) -> Any:
        # A join that new partitions set off forgets its reason, and so is never taken up again.
        if self._coordinator.rejoining:
            self._coordinator.request_rejoin()
        return super().poll(*arguments, **options)


class Producer(KafkaProducer):  # type: ignore[misc]
    """A producer whose transactional calls raise KafkaTimeoutError after `max_block_ms`.

    The library's wait for ever. After a timeout the outcome is unknown: `abandon` the producer.
    """

    def send_offsets_to_transaction(self, offsets: Any, group_metadata: Any) -> None:
        pending = self._transaction_manager.send_offsets_to_transaction(offsets, group_metadata)
        self._wait_for(pending, "the transaction's offsets")

    def commit_transaction(self) -> None:
        self._wait_for(self._transaction_manager.begin_commit(), "a commit")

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
