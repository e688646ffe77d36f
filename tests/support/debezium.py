"""A real PostgreSQL, and a real Kafka Connect worker that runs Debezium on it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from itemstream.demo.broker_local import free_port
from tests.support.programs import require
from tests.support.servers import running

_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Postgres:
    def __init__(self, programs, port):
        self.port = port
        self._psql = [programs / "psql", "-XqtA", "-h127.0.0.1", f"-p{port}", "-Upostgres"]

    def run(self, statements):
        """Each statement is a transaction of its own."""
        command = [*self._psql, "--set=ON_ERROR_STOP=1"]
        done = subprocess.run(command, input=statements, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, query):
        return json.loads(self.run(f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) r"))

    def answers(self):
        return subprocess.run([*self._psql, "-c", ""], capture_output=True).returncode == 0


@contextlib.contextmanager
def postgres():
    in_debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs, port = Path(in_debian or require("initdb")).parent, free_port()
    user = {"user": "nobody"} if os.getuid() == 0 else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        initdb = [programs / "initdb", "-Atrust", "-Upostgres", "-EUTF8", "--no-sync", "data"]
        subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)
        options = ["-h127.0.0.1", f"-p{port}", "-k", "", "-F", "--wal_level=logical"]
        database = Postgres(programs, port)
        command = [programs / "postgres", "-Ddata", *options]
        with running(command, Path(folder), database.answers, **user) as process:
            try:
                yield database
            finally:
                process.send_signal(signal.SIGQUIT)  # Unlike a kill, it frees its shared memory.
                process.wait(60)


def converters(name, options):
    suffixes = {"": name} | {f".{option}": value for option, value in options.items()}
    return {f"{part}.converter{s}": v for part in ("key", "value") for s, v in suffixes.items()}


@contextlib.contextmanager
def debezium(folder, bootstrap_servers, database, connectors):
    """`connectors` gives further properties by topic prefix. Wait for each one's snapshot."""
    worker = {
        "bootstrap.servers": bootstrap_servers,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
        "key.converter": _JSON,
        "value.converter": _JSON,
    }
    files = {"worker.properties": worker}
    for number, (prefix, properties) in enumerate(connectors.items()):
        files[f"{prefix}.properties"] = properties | {
            "name": prefix,
            "database.hostname": "127.0.0.1",
            "database.port": database.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "topic.prefix": prefix,
            "slot.name": f"slot_{number}",
            "publication.name": f"publication_{number}",
            "poll.interval.ms": 50,
        }
    for name, properties in files.items():
        (folder / name).write_text("".join(f"{key}={text}\n" for key, text in properties.items()))

    def are_streaming():
        return (folder / "server.log").read_text().count("Processing messages") >= len(connectors)

    with running([require("debezium-connect"), *files], folder, are_streaming):
        yield
