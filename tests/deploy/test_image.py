"""The image's install and start steps, replayed without Docker."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import llvmlite.binding
import pytest

from itemstream.demo.broker_local import free_port
from tests.support.image import Image
from tests.support.programs import require, unavailable
from tests.support.registry import StandIn, frame
from tests.support.waiting import eventually

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def image():
    require("unshare")
    if os.geteuid() != 0:
        unavailable("only root can act as the image's users")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Image(Path(folder)).build()


def test_the_user_is_not_root_and_can_write_only_its_state(image):
    script = (
        f"id -u; for d in /tmp /var/tmp {image.config['VOLUME']}; do touch $d/a && echo $d; done"
    )
    output, _ = image.start(["sh", "-c", script], {}, stdout=subprocess.PIPE).communicate()
    assert output.decode().split() == ["10001", image.config["VOLUME"]]


def test_the_kernels_are_not_tied_to_the_builders_processor(image):
    indexes = [path.read_bytes() for path in image.root.glob("opt/itemstream/kernels/*/*.nbi")]
    assert indexes
    assert not any(llvmlite.binding.get_host_cpu_name().encode() in index for index in indexes)


def test_it_reads_avro_and_compiles_protobuf_with_a_read_only_root(image, deployment):
    text = 'syntax = "proto3"; message Basket { repeated string items = 1; }'
    variables = {f"ITEMSTREAM_{name.upper()}": value for name, value in deployment.kafka.items()}
    deployment.create_input(1)
    with StandIn() as registry:
        as_avro = registry.avro_writer("a-value", {"type": "array", "items": "string"})
        schema_id = registry.register("a-value", text, "PROTOBUF")
        deployment.send([as_avro(["scone"]), frame(schema_id, b"\0\n\7crumpet")])
        command = ["itemstream", "preview", "--schema-registry-url", registry.url]
        output, _ = image.start(command, variables, stdout=subprocess.PIPE).communicate()

    print(output.decode())
    assert b"scone" in output and b"crumpet" in output


def test_lines_with_ids_need_no_compiling_either(image):
    lines = "".join(f'{{"id": {n}, "basket": {n // 3}, "sku": "s{n % 5}"}}\n' for n in range(60))
    flags = "--basket-path", "basket", "--id-path", "id", "--items-path", "sku"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    mine = image.start(["itemstream", "mine", "-", *flags], {"NUMBA_DEBUG_CACHE": "1"}, **pipes)
    output, _ = mine.communicate(lines.encode())
    assert b"20 transactions" in output and b"data loaded" in output
    assert b"data saved" not in output


def test_it_serves_with_a_read_only_root_and_compiles_nothing(image, deployment, tmp_path):
    variables = {f"ITEMSTREAM_{name.upper()}": value for name, value in deployment.kafka.items()}
    variables |= {
        "ITEMSTREAM_HTTP_HOST": "127.0.0.1",
        "ITEMSTREAM_HTTP_PORT": str(free_port()),
        "ITEMSTREAM_SNAPSHOT_SECONDS": "1",
        "NUMBA_DEBUG_CACHE": "1",
    }

    def is_healthy():
        check = image.start(image.config["HEALTHCHECK"], variables, stderr=subprocess.DEVNULL)
        return check.wait() == 0

    def has_mined_all():
        assert service.poll() is None, log.read_text()
        return any(row["transactions"] == 50 for row in deployment.rows(deployment.names.snapshots))

    deployment.create_input()
    deployment.send([["tea", "jam"], ["tea", "scone", "jam"]] * 25)
    assert not is_healthy()
    cache_log, log = tmp_path / "cache.log", tmp_path / "serve.log"
    command = image.config["ENTRYPOINT"] + image.config["CMD"]
    with cache_log.open("w") as stdout, log.open("w") as stderr:
        service = image.start(command, variables, stdout=stdout, stderr=stderr)
    try:
        eventually(has_mined_all, log.read_text, interval=0.5)
        assert is_healthy()
        assert image.start(["itemstream", "verify"], variables).wait() == 0
        service.send_signal(signal.SIGTERM)
        assert service.wait(60) == 0
    finally:
        service.kill()

    assert "data loaded" in cache_log.read_text()
    assert "data saved" not in cache_log.read_text()
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert {entry["level"] for entry in entries} == {"info"}, entries
    # It could write its state folder, and has left nothing there.
    state = Path(image.config["VOLUME"], deployment.settings.output_topic)
    assert list(state.iterdir()) == []
