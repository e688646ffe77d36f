"""Finds the command, loads its settings, and turns errors into exit statuses."""

import argparse
import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from itemstream.errors import ItemstreamError, UsageError

if TYPE_CHECKING:
    from itemstream.settings.base import SettingsGroup

COMMANDS = {
    "serve": "Mine a Kafka topic, publish snapshots, and serve the live page, API and metrics.",
    "demo": "Run a broker, a synthetic shop and the service, and show live results.",
    "mine": "Mine a file, with no broker.",
    "produce": "Send a file's transactions to the input topic.",
    "preview": "Show the baskets that the flags make of a few input records, or flags that fit.",
    "show": "Print the newest snapshot in the output topics.",
    "verify": "Recount snapshots from the log, and fail on any difference.",
    "erase": "Delete the baskets of some customers or ids, everywhere that the service put them.",
    "reset": "Discard the history and start afresh.",
    "broker": "Run a single-node Apache Kafka on 127.0.0.1, for trials and tests.",
    "generate": "Write synthetic transactions by the Quest model.",
}
_NOT_ON_WINDOWS = "serve", "demo", "broker"  # They need file locks and signals that it lacks.


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Whatever the locale, results are UTF-8.
    try:
        status = _run(_choose_command(arguments[:1]), arguments[1:])
        sys.stdout.flush()
    except ItemstreamError as error:
        print(f"itemstream: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT):
            raise
        # Python would try the unwritten output again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:
            return 0  # The reader, such as `head`, has had enough.
        print(f"itemstream: {error.strerror}, so the output is incomplete.", file=sys.stderr)
        return 1
    return status


def options_of(command: str) -> type["SettingsGroup"]:
    """Give a command's settings, with those of logging, which every command has."""
    from pydantic import create_model

    from itemstream.settings.logs import LogSettings

    own: type[SettingsGroup] = import_module(f"itemstream.cli.{command}").Options
    return create_model("Options", __base__=own, __doc__=own.__doc__, logs=(LogSettings, ...))


def _choose_command(first: Sequence[str]) -> str:
    parser = argparse.ArgumentParser(
        prog="itemstream",
        description="Exact frequent itemsets and rules from a Kafka topic, kept current.",
        epilog="New here? Try `itemstream demo`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="store_true", help="Print the version.")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    chosen = parser.parse_args(first)
    if chosen.version:
        from importlib.metadata import version

        print("itemstream", version("itemstream"))
        parser.exit()
    if chosen.command is None:
        parser.exit(2, parser.format_help())
    return str(chosen.command)


def _run(command: str, arguments: Sequence[str]) -> int:
    if sys.platform == "win32" and command in _NOT_ON_WINDOWS:
        raise ItemstreamError(
            f"`{command}` does not run on Windows. Run it in WSL, or with Docker."
        )
    from itemstream.settings.fields import settings_of
    from itemstream.settings.flags import read_flags
    from itemstream.settings.loading import load

    model = options_of(command)
    flags = read_flags(settings_of(model), arguments, f"itemstream {command}", COMMANDS[command])
    options = load(model, flags, os.environ, every_key)

    from itemstream.monitoring.logs import configure

    configure(options.logs)  # type: ignore[attr-defined]  # options_of added it.
    return int(import_module(f"itemstream.cli.{command}").run(options))


@cache
def every_key() -> frozenset[str]:
    from itemstream.settings.fields import settings_of

    settings = (one for command in COMMANDS for one in settings_of(options_of(command)))
    return frozenset(one.key for one in settings if one.kind != "argument")
