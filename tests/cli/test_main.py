import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from itemstream.cli.main import COMMANDS
from tests.support.service import ITEMSTREAM, environment

EVERY_HELP = """
import contextlib, sys
from itemstream.cli.main import COMMANDS, main
for arguments in [[], *([command] for command in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
print("Heavy:", *{"numpy", "numba", "kafka", "rich", "prometheus_client"} & set(sys.modules))
"""


def test_help_imports_nothing_heavy():
    out = subprocess.check_output([sys.executable, "-c", EVERY_HELP], text=True)
    assert all(f"usage: itemstream {command} " in out for command in COMMANDS)
    assert out.splitlines()[-1] == "Heavy:"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "commands:"),
        (["mien"], 2, "invalid choice"),
        (["mine"], 2, "FILE"),
        (["--version"], 0, version("itemstream")),
    ],
)
def test_usage(itemstream, capsys, arguments, status, words):
    with pytest.raises(SystemExit) as end:
        itemstream(*arguments)
    assert end.value.code == status
    assert words in "".join(capsys.readouterr())


def test_a_required_setting_is_named(itemstream):
    result = itemstream("produce", "baskets.csv")
    assert result.status == 2
    assert "--bootstrap-servers (or ITEMSTREAM_BOOTSTRAP_SERVERS) is required" in result.err


def test_one_file_of_settings_serves_every_command(mine, tmp_path):
    config = tmp_path / "shop.toml"
    config.write_text('bootstrap_servers = "kafka:9092"\nhttp_port = 9000\nmin_count = 1\n')
    assert mine([["x"]], "--config", config).counts() == {frozenset("x"): 1}
    config.write_text("http_prot = 9000\n")
    result = mine([["x"]], "--config", config)
    assert (result.status, "Did you mean http_port?" in result.err) == (2, True)


def test_a_reader_that_stops_early_causes_no_traceback():
    with subprocess.Popen(
        [*ITEMSTREAM, "generate"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has /dev/full.")
def test_a_full_disk_is_one_clear_line():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [*ITEMSTREAM, "generate"],
            stdout=full,
            stderr=subprocess.PIPE,
            env=environment(),
            check=False,
        )
    assert result.returncode == 1
    assert result.stderr == b"itemstream: No space left on device, so the output is incomplete.\n"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--skip-lines", 10**30], "is refused"),
        (["--min-confidence", 60], "write 60%"),
        (["--item-separator", ","], "has no cells"),
        (["--min-count", 2, "--min-count=3"], "--min-count is given twice"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused(mine, flags, words):
    result = mine([["x"]], *flags)
    assert (result.status, words in result.err) == (2, True)


@pytest.mark.parametrize("command", ["serve", "demo", "broker"])
def test_on_windows_a_command_that_cannot_run_says_so(itemstream, monkeypatch, command):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setitem(sys.modules, f"itemstream.cli.{command}", None)  # It cannot be imported.
    result = itemstream(command)
    (line,) = result.err.splitlines()
    assert (result.status, "does not run on Windows" in line, "WSL" in line) == (1, True, True)
