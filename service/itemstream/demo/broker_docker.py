"""Apache Kafka's own image, run by testcontainers, which the `docker` extra installs."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from itemstream.client.connection import wait_for_broker
from itemstream.demo.broker_jars import KAFKA_VERSION, NoBrokerError
from itemstream.demo.broker_local import HOST, SINGLE_NODE_PROPERTIES, START_SECONDS, free_port
from itemstream.settings.kafka import KafkaSettings

IMAGE = f"apache/kafka:{KAFKA_VERSION}"


def docker_answers() -> bool:
    """Tell whether the extra is installed and an engine runs on this very machine."""
    try:
        import docker
        import testcontainers  # noqa: F401
    except ImportError:
        return False
    try:
        with contextlib.closing(docker.from_env(timeout=3)) as client:
            # A remote engine would publish the port on its own loopback, out of our reach.
            return client.api.base_url == "http+docker://localhost" and bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


def container_environment(port: int) -> dict[str, str]:
    """Spell the broker's properties as the image takes them. Clients come in by `port`."""
    properties = SINGLE_NODE_PROPERTIES | {
        "listeners": "OUTSIDE://:9092,INSIDE://:9093,CONTROLLER://:9094",
        "advertised.listeners": f"OUTSIDE://{HOST}:{port},INSIDE://localhost:9093",
        "listener.security.protocol.map": "OUTSIDE:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INSIDE",
        "controller.quorum.voters": "1@localhost:9094",
    }
    return {f"KAFKA_{name.upper().replace('.', '_')}": value for name, value in properties.items()}


@contextlib.contextmanager
def docker_broker() -> Iterator[str]:
    """Run a broker for the length of the block, and give its address."""
    from testcontainers.core.container import DockerContainer

    if sys.platform == "darwin":
        # Its cleaner mounts the engine's socket, whose path in the engine's VM is not the Mac's.
        os.environ.setdefault("TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE", "/var/run/docker.sock")
    port = free_port()
    settings = KafkaSettings(bootstrap_servers=f"{HOST}:{port}")
    with contextlib.ExitStack() as stack:
        try:
            container = DockerContainer(IMAGE, env=container_environment(port))
            container.ports["9092/tcp"] = (HOST, port)  # type: ignore[assignment]
            stack.enter_context(container)
        except Exception as error:  # Its errors, Docker's and the HTTP client's share no base.
            raise NoBrokerError(f"Docker could not run {IMAGE}: {error}") from error
        deadline = time.monotonic() + START_SECONDS
        admin = wait_for_broker(settings, lambda: time.monotonic() > deadline)
        if admin is None:
            raise NoBrokerError(f"{IMAGE} did not answer within {START_SECONDS} s.")
        admin.close()
        yield settings.bootstrap_servers
