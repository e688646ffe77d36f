"""A throwaway Kafka broker, by whichever means this machine has."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

from itemstream.demo.broker_docker import docker_answers, docker_broker
from itemstream.demo.broker_jars import NoBrokerError
from itemstream.demo.broker_local import LocalBroker

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def trial_broker() -> Iterator[str]:
    """Run a broker for the length of the block, and give its address. Its data goes with it.

    It runs in Docker where an engine answers, and otherwise on Java. Entering raises
    NoBrokerError if neither can run it.
    """
    with contextlib.ExitStack() as stack:
        address = None
        if docker_answers():
            try:
                address = stack.enter_context(docker_broker())
            except NoBrokerError as error:
                logger.warning("%s Trying Java instead.", error)
        yield address or stack.enter_context(_java_broker())


@contextlib.contextmanager
def _java_broker() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="itemstream-broker-") as folder:
        broker = LocalBroker(Path(folder))
        broker.start()
        try:
            yield broker.bootstrap_servers
        finally:
            broker.kill()
