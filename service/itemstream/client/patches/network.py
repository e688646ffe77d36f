"""One client's connections: they keep the reason for a failure, and go around a hung broker.

The library waits out a request's whole timeout, 30 s or more, and can then pick the same broker.
Short timeouts would also cut off a slow one. So the cluster is left to judge: silence only makes a
client ask the other brokers, and it hangs up once they no longer list the silent one.
"""

import itertools
import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from itemstream.client.failures import is_refusal

NodeId = int | str  # A broker's number, "coordinator-N" or "bootstrap-N".
_Received = tuple[bytes, Exception | None]

_HEAD_START_MILLISECONDS = 200  # For each bootstrap address, before the next is tried beside it.
# Silence is counted in checks, not in seconds, so a pause of this very process is not taken for it.
_CHECK_SECONDS = 0.5
_CHECKS_UNTIL_SUSPECT = 2
_CHECKS_UNTIL_REROUTED = 4
_AVOID_SECONDS = 30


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
    def __init__(self, net: NetworkSelector, **config: Any) -> None:
        super().__init__(net, **config)
        self.last_failure: BaseException | None = None  # The library only logs it.
        self._troubled_at: dict[NodeId, float] = {}
        self._silences: dict[Any, int] = {}
        self._for_any_broker: dict[NodeId, Any] = {}  # The last such request's future.
        net.call_later(_CHECK_SECONDS, self._check_connections)

    def bootstrap(self, timeout_ms: int | None = None, refresh: bool = True) -> None:
        self.run(lambda: self.wait_for(self.bootstrap_async(timeout_ms, refresh), timeout_ms))

    async def _do_bootstrap(self, deadline: float | None) -> None:
        """Race the addresses. The library gives all its time to the first that it draws."""
        nodes = [one.node_id for one in self.cluster.bootstrap_brokers()]
        random.shuffle(nodes)
        try:
            for node_id in itertools.cycle(nodes):
                if self.closed or time.monotonic() > (deadline or math.inf):
                    raise errors.KafkaTimeoutError("no address answered")
                if await self._bootstrap_from(next(filter(self._is_connected, nodes), node_id)):
                    break
        finally:
            for node_id in nodes:
                self.close(node_id)
        self.cluster.start_refresh_loop()

    async def _bootstrap_from(self, node_id: NodeId) -> bool:
        try:
            conn = self.get_connection(
                node_id, refresh_metadata_on_err=False, reset_backoff_on_connect=False
            )
            await self.wait_for(conn.init_future, _HEAD_START_MILLISECONDS)
            await self.cluster.refresh_metadata(node_id)
        except errors.IncompatibleBrokerVersion:
            raise
        except (errors.KafkaError, OSError):
            self.maybe_raise_auth_failure(node_id)
        if self.cluster.brokers():
            self.reset_backoff(node_id)
            return True
        await self._net.sleep(0.02)
        return False

    def maybe_raise_auth_failure(self, node_id: NodeId) -> None:
        # The library would try a refused password again and again, until its timeout.
        if self.last_failure and not self.bootstrapped and is_refusal(self.last_failure):
            raise self.last_failure
        super().maybe_raise_auth_failure(node_id)

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        def note(error: BaseException) -> None:
            if not (self.last_failure and is_refusal(self.last_failure)):
                self.last_failure = error
            if not self.bootstrapped:
                self.update_backoff(node.node_id)
            self._troubled_at[node.node_id] = time.monotonic()

        conn.close_future.add_errback(note)
        await super()._connect(node, conn, **options)

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        if not self._is_listed(node.node_id):  # A coordinator that the client still remembers.
            raise errors.KafkaConnectionError(f"{node.host}:{node.port} has left the cluster")
        transport = await super()._build_transport(node, timeout_at)
        transport._sock_recv = _keeping_last_words(transport._sock_recv)
        return transport

    def send(self, request: Any, node_id: NodeId | None = None, **options: Any) -> Any:
        any_will_do = node_id is None or isinstance(
            request, MetadataRequest | FindCoordinatorRequest
        )
        node_id = self.least_loaded_node() if node_id is None else node_id
        if (conn := self._conns.get(node_id)) and "throttle" in conn.paused:
            return self.call_soon(self._send_after_throttle, conn, request, options)
        future = super().send(request, node_id, **options)
        if any_will_do and node_id is not None and not future.is_done:
            self._for_any_broker[node_id] = future
        return future

    async def _send_after_throttle(self, conn: Any, request: Any, options: dict[str, Any]) -> Any:
        """The library fails at once, so a call of two requests could never finish under a quota."""
        while conn.connected and "throttle" in conn.paused:
            await self._net.sleep(0.02)
        return await self.send(request, conn.node_id, **options)

    def least_loaded_node(self) -> NodeId | None:
        """Prefer a broker that has been neither silent nor lost of late."""
        chosen: NodeId | None = super().least_loaded_node()
        if chosen is not None and not self._is_troubled(chosen):
            return chosen
        sound = self._sound_nodes()
        return self.pick(sound) if sound else chosen

    def pick(self, nodes: Sequence[NodeId]) -> NodeId:
        """Choose the one that is likeliest to answer at once."""
        return min(
            nodes,
            key=lambda one: (self._is_troubled(one), not self._is_connected(one), random.random()),
        )

    def is_cut_off(self) -> bool:
        return not any(map(self._is_connected, list(self._conns)))

    def _check_connections(self) -> None:
        with suppress(RuntimeError):  # The client was closed while this was due.
            self._net.call_later(_CHECK_SECONDS, self._check_connections)
        before, self._silences = self._silences, {}
        for node_id, conn in list(self._conns.items()):
            checks = 0
            if conn.initializing or conn.in_flight_requests:
                wait = conn, conn.transport and conn.transport.last_read
                checks = self._silences[wait] = before.get(wait, -1) + 1
            if not self._is_listed(node_id):
                conn.close(errors.KafkaConnectionError("the broker has left the cluster"))
            elif checks >= _CHECKS_UNTIL_SUSPECT:
                self._go_around(node_id, checks)
            elif conn.connected:
                self._troubled_at.pop(node_id, None)

    def _go_around(self, node_id: NodeId, checks: int) -> None:
        self._troubled_at[node_id] = time.monotonic()
        if self.bootstrapped:
            self.cluster.request_update()
        asked = self._for_any_broker.get(node_id)
        if checks >= _CHECKS_UNTIL_REROUTED and asked and not asked.is_done and self._sound_nodes():
            self._conns[node_id].close(errors.KafkaConnectionError("the broker is silent"))

    def _sound_nodes(self) -> list[NodeId]:
        """Go back to the bootstrap addresses if every broker that the client knows has failed."""
        for brokers in self.cluster.brokers(), self.cluster.bootstrap_brokers():
            if sound := [one.node_id for one in brokers if not self._is_troubled(one.node_id)]:
                return sound
        return []

    def _is_troubled(self, node_id: NodeId) -> bool:
        return time.monotonic() - self._troubled_at.get(node_id, -math.inf) < _AVOID_SECONDS

    def _is_connected(self, node_id: NodeId) -> bool:
        return bool((conn := self._conns.get(node_id)) and conn.connected)

    def _is_listed(self, node_id: NodeId) -> bool:
        # Not by `broker_metadata`, which also knows every coordinator that an admin client has met.
        listed = {str(one.node_id) for one in self.cluster.brokers()}
        number = str(node_id).removeprefix("coordinator-")
        return number in listed or bool(self.cluster.is_bootstrap(node_id))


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
