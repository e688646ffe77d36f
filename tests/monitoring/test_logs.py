import json
import logging
import math
import re
from pathlib import Path

import pytest

from itemstream.monitoring import logs
from itemstream.settings.logs import LogSettings

log = logging.getLogger("itemstream.example")
UNRULY = "tea\nERROR forged\r\x1b[2J\x9b\u2028\u202e\ud800"


@pytest.fixture
def configure(monkeypatch, caplog):
    root = logging.getLogger()

    def run(**settings):
        # pytest would copy the raw text into its report, which a worker then cannot send.
        root.handlers[:] = [one for one in root.handlers if type(one) is not type(caplog.handler)]
        logs.configure(LogSettings(**settings))

    monkeypatch.setattr(root, "handlers", [])
    yield run
    logging.captureWarnings(False)
    for name in ("itemstream", "kafka"):
        logging.getLogger(name).setLevel(logging.NOTSET)


def test_text_has_the_time_level_message_and_fields_on_standard_error(configure, capsys):
    configure()
    log.info("Restored %d scopes", 2, extra={"partition": 3, "scope": 'Café "Nord"'})
    out, err = capsys.readouterr()
    time, rest = err.split(" ", 1)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", time)
    assert rest == 'INFO    Restored 2 scopes partition=3 scope="Café \\"Nord\\""\n'
    assert out == ""


def test_json_keeps_the_types_of_fields_and_stays_valid(configure, capsys):
    configure(log_format="json")
    log.warning("Slow", extra={"lag": 7, "left": math.inf, "folder": Path("a"), "level": "mine"})
    entry = json.loads(capsys.readouterr().err)
    del entry["time"]
    assert entry == {
        "level": "warning",
        "logger": "itemstream.example",
        "message": "Slow",
        "lag": 7,
        "left": None,
        "folder": "a",
    }


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_users_text_cannot_end_a_line_or_steer_a_terminal(configure, capsys, log_format):
    configure(log_format=log_format)
    log.info("Saw %s", UNRULY, extra={"scope": UNRULY})
    line = capsys.readouterr().err.removesuffix("\n")
    assert line.isprintable()
    assert line.count(r"tea\nERROR forged\r") == 2


def test_no_line_of_a_traceback_passes_for_an_entry(configure, capsys):
    configure()
    log.error("Failed", exc_info=ValueError(UNRULY))
    _, *rest = capsys.readouterr().err.splitlines()
    assert rest[0] == "    ValueError: tea"
    assert all(line.startswith("    ") and line.isprintable() for line in rest)


def test_a_json_traceback_is_one_field(configure, capsys):
    configure(log_format="json")
    log.error("Failed", exc_info=ValueError("two\nlines"))
    assert json.loads(capsys.readouterr().err)["exception"] == "ValueError: two\nlines"


def test_a_second_configuration_replaces_the_first(configure, capsys):
    configure(log_level="debug")
    configure(log_level="warning")
    log.info("hidden")
    log.warning("shown")
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["shown"]


def test_the_client_speaks_only_at_debug_and_never_prints_its_requests(configure, capsys):
    client = logging.getLogger("kafka.net")
    configure()
    client.error("attempt failed")
    assert capsys.readouterr().err == ""

    configure(log_level="debug")
    client.info("connected")
    client.debug("request with a password")
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["connected"]
