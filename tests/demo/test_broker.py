"""`itemstream broker`, run as a user runs it."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from itemstream.demo import broker_jars
from itemstream.demo.broker_docker import docker_answers, docker_broker
from itemstream.demo.broker_jars import NoBrokerError, NoJavaError, find_java, kafka_jars
from itemstream.demo.broker_local import free_port
from tests.support.deployment import Deployment
from tests.support.service import ITEMSTREAM, environment
from tests.support.waiting import eventually


def command(*flags):
    return [*ITEMSTREAM, "broker", *map(str, flags)]


def refusal(*flags):
    done = subprocess.run(command(*flags), capture_output=True, text=True, env=environment())
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start(java_and_jars):
    processes = []

    def start(*flags):
        process = subprocess.Popen(command(*flags), stdout=subprocess.PIPE, env=environment())
        processes.append(process)
        return process, process.stdout.readline().decode().strip()

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Leave only these shell scripts on the PATH, and start from an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(broker_jars.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_it_keeps_its_topics_over_a_restart_and_never_outlives_its_parent(start, tmp_path):
    folder, port = tmp_path / "a folder, with ünusual: $name", free_port()
    process, address = start("--port", port, "--data-dir", folder)
    assert address == f"127.0.0.1:{port}"
    with Deployment(address, tmp_path) as before:
        before.create_input()
        before.send([["tea"]])
    assert "Another broker is using" in refusal("--port", 0, "--data-dir", folder)
    assert f"Cannot listen on {address}" in refusal("--port", port)
    process.terminate()
    assert process.wait(60) == 0
    assert not listens(port)

    process, address = start("--port", 0, "--data-dir", folder)
    with Deployment(address, tmp_path) as after:
        assert after.rows(before.names.input) == [["tea"]]
    properties = (folder / "server.properties").read_text()
    (listeners,) = [line for line in properties.splitlines() if line.startswith("listeners=")]
    assert listeners.count("://") == listeners.count("://127.0.0.1:") == 2
    process.kill()
    eventually(lambda: not listens(int(address.partition(":")[2])), "the JVM to end")


def test_a_data_folder_that_cannot_be_made_is_named(java_and_jars, tmp_path):
    (tmp_path / "file").touch()
    assert "Choose another --data-dir" in refusal("--port", 0, "--data-dir", tmp_path / "file")


def test_missing_or_old_tools_are_named(programs):
    with pytest.raises(NoJavaError, match="runs on Java, and none was found"):
        find_java()
    programs("java", """echo 'java version "1.8.0_392"' >&2""")
    with pytest.raises(NoJavaError, match=r"is version 1\.8\.0_392\. Install Java 17"):
        find_java()
    with pytest.raises(NoJavaError, match="mvn was not found"):
        kafka_jars()


def test_a_download_that_fails_half_way_leaves_nothing_in_the_cache(programs, tmp_path):
    programs("mvn", "mkdir jars; touch jars/half.jar; echo '[ERROR] Connection reset'; exit 1")
    with pytest.raises(NoJavaError, match="It said: Connection reset"):
        kafka_jars()
    assert list((tmp_path / "cache").iterdir()) == []


def test_two_downloads_at_once_leave_one_whole_cache(programs, tmp_path):
    both_begun = f'while [ "$(ls {tmp_path} | grep -c begun)" -lt 2 ]; do sleep 0.01; done'
    programs("mvn", f"touch {tmp_path}/begun-$$; {both_begun}; mkdir jars; touch jars/kafka.jar")
    with ThreadPoolExecutor() as pool:
        (jars,) = set(pool.map(lambda _: kafka_jars(), range(2)))
    assert sorted((tmp_path / "cache").rglob("*")) == [jars, jars / "kafka.jar"]


def test_docker_is_passed_over_where_no_engine_answers(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    assert not docker_answers()


@pytest.mark.parametrize(
    ("platform", "chosen", "mounted"),
    [("darwin", None, "/var/run/docker.sock"), ("darwin", "/mine", "/mine"), ("linux", None, None)],
)
def test_on_macos_the_cleaner_gets_the_socket_inside_dockers_machine(
    monkeypatch, platform, chosen, mounted
):
    name, seen = "TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE", []

    def no_engine(*_, **__):
        seen.append(os.environ.get(name))
        raise OSError("There is no engine.")

    monkeypatch.setattr("testcontainers.core.container.DockerContainer", no_engine)
    monkeypatch.setattr(os, "environ", {name: chosen} if chosen else {})
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(NoBrokerError), docker_broker():
        pass
    assert seen == [mounted]


@pytest.mark.parametrize(("ci", "outcome"), [("true", "1 error"), ("", "1 skipped")])
def test_a_missing_broker_fails_in_ci_and_skips_elsewhere(tmp_path, ci, outcome):
    root = Path(__file__).parents[2]
    (tmp_path / "test_it.py").write_text("def test_it(broker): pass")
    bare = {"PATH": "", "JAVA_HOME": "", "DOCKER_HOST": f"unix://{tmp_path}/none", "CI": ci}
    done = subprocess.run(
        [ITEMSTREAM[0], "-m", "pytest", "-p", "tests.conftest", "-p", "no:cacheprovider", tmp_path],
        cwd=root,
        env=os.environ | bare | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert outcome in done.stdout
