"""A real single-node Apache Kafka on 127.0.0.1, run as a child process."""

import base64
import contextlib
import fcntl
import re
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Self

from itemstream.client.connection import BrokerUnreachableError, new_admin
from itemstream.demo.broker_jars import NoBrokerError, find_java, kafka_jars
from itemstream.settings.kafka import KafkaSettings

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30

# What any one-node broker needs to run transactions, and to notice a dead client soon.
SINGLE_NODE_PROPERTIES = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
    "group.min.session.timeout.ms": "1000",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.backoff.ms": "500",
}
_SMALL_AND_QUICK = {
    # After a crash, the broker cannot register until its former session has run out.
    "broker.session.timeout.ms": "3000",
    "broker.heartbeat.interval.ms": "500",
    "log.initial.task.delay.ms": "1000",
    "log.cleaner.dedupe.buffer.size": str(16 * 1024 * 1024),
    "num.network.threads": "2",
    "num.io.threads": "4",
}
_JVM_OPTIONS = (
    "-Xms256m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler would cost more than it saves here.
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dlog4j2.level=WARN",
)
# Runs a command beside a watcher that kills their process group once standard input closes. The
# kernel closes that pipe however this process ends, so even kill -9 leaves no JVM behind.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null'


def free_port(wanted: int = 0) -> int:
    """Check that a loopback port can be listened on, or with 0, find one that can."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise NoBrokerError(
            f"Cannot listen on {HOST}:{wanted} ({reason}). "
            "Stop what is using that port, or choose another with --port."
        ) from None


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class LocalBroker:
    """Keeps its topics in `data_dir`, and can be stopped or killed and then started again.

    `listeners` adds ports by security protocol, and `properties` adds to server.properties.
    Nodes that are to form one cluster share a `cluster_id`.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int = 0,
        *,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
        cluster_id: str | None = None,
    ) -> None:
        self.data_dir = data_dir
        self.port = free_port(port)
        self.bootstrap_servers = f"{HOST}:{self.port}"
        self.log_file = data_dir / "broker.log"
        self._listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self._properties = dict(properties or {})
        self._cluster_id = cluster_id or new_cluster_id()
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the broker answers."""
        java = [find_java(), *_JVM_OPTIONS, "-cp", str(kafka_jars() / "*")]
        try:
            log = self._claim_folder()
            free_port(self.port)
            if not (self.data_dir / "kafka-data" / "meta.properties").exists():
                self._format(java, log)
            self._launch([*java, "kafka.Kafka", "server.properties"], log)
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def wait(self) -> None:
        """Block for as long as the broker runs, then raise with the reason why it ended."""
        assert self._process
        self._process.wait()
        raise self._failure("Kafka stopped")

    def send_signal(self, number: signal.Signals) -> None:
        assert self._process
        self._process.send_signal(number)

    def stop(self) -> None:
        """Shut down in good order, which makes the next start quicker."""
        try:
            if self._process:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        self._resources.close()
        self._process = None

    def _claim_folder(self) -> IO[bytes]:
        try:
            self.data_dir.mkdir(parents=True, exist_ok=True)
            log = self._resources.enter_context(self.log_file.open("ab"))
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            log.truncate(0)
            (self.data_dir / "server.properties").write_text(self._server_properties())
        except BlockingIOError:
            raise NoBrokerError(
                f"Another broker is using {self.data_dir}. Stop it, or choose another --data-dir."
            ) from None
        except OSError as error:
            raise NoBrokerError(
                f"Cannot write to {self.data_dir} ({error.strerror}). Choose another --data-dir."
            ) from None
        return log

    def _server_properties(self) -> str:
        controller = free_port()
        ports = self._listeners | {"CONTROLLER": controller}
        listeners = ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())
        protocols = [f"{name}:{name}" for name in self._listeners] + ["CONTROLLER:PLAINTEXT"]
        own = {
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(protocols),
            # A static voter is not recorded in the data, so its port may differ at each start.
            "controller.quorum.voters": f"1@{HOST}:{controller}",
            "log.dirs": "kafka-data",
        }
        properties = SINGLE_NODE_PROPERTIES | _SMALL_AND_QUICK | own | self._properties
        return "".join(f"{name}={value}\n" for name, value in properties.items())

    def _format(self, java: list[str], log: IO[bytes]) -> None:
        arguments = ["format", f"--cluster-id={self._cluster_id}", "--config=server.properties"]
        if self._launch([*java, "kafka.tools.StorageTool", *arguments], log).wait():
            raise self._failure("Kafka could not prepare its data folder")

    def _launch(self, command: list[str], log: IO[bytes]) -> subprocess.Popen[bytes]:
        self._process = self._resources.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "kafka", *command],
                cwd=self.data_dir,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        )
        return self._process

    def _wait_until_ready(self) -> None:
        assert self._process
        settings = KafkaSettings(bootstrap_servers=self.bootstrap_servers)
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                # A bare connection first, since the Kafka client logs each of its failures.
                socket.create_connection((HOST, self.port), timeout=1).close()
                new_admin(settings).close()
            except (OSError, BrokerUnreachableError):
                time.sleep(0.05)
            else:
                return
        raise self._failure("Kafka did not start")

    def _failure(self, what: str) -> NoBrokerError:
        said = self.log_file.read_text(errors="replace")
        reasons = re.findall(r"^\S.*(?:Exception|Error|ERROR).*", said, re.MULTILINE)
        reason = f" It said: {reasons[-1]:.300}" if reasons else ""
        return NoBrokerError(f"{what}. See {self.log_file}.{reason}")
