"""Reads a command line, and writes its --help."""

import argparse
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import groupby
from operator import attrgetter
from typing import Any

from itemstream.errors import UsageError
from itemstream.settings.fields import PREFIX, Setting

_EPILOG = (
    f"Each flag is also a variable (--log-level is {PREFIX}LOG_LEVEL) and a key in the --config "
    "file (log_level). A flag beats a variable, and a variable beats the file."
)


class _Once(argparse.Action):
    """Stores a value. By argparse's default, a second one would replace it in silence."""

    def __call__(self, _: object, given: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if self.dest in given:
            raise UsageError(f"{flag} is given twice, but takes one value. Keep one.")
        setattr(given, self.dest, value)


def read_flags(
    settings: Sequence[Setting], arguments: Sequence[str], program: str, about: str
) -> dict[str, Any]:
    """Give the values on the command line by key. With --help, print it and exit."""
    positions = "".join(f" {one.placeholder}" for one in settings if one.kind == "argument")
    parser = argparse.ArgumentParser(
        prog=program,
        usage=f"{program}{positions} [options]",
        description=about,
        epilog=_EPILOG,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument(
        "--config", action=_Once, metavar="FILE.toml", help="A TOML file of settings."
    )
    for heading, members in groupby(settings, attrgetter("heading")):
        group = parser.add_argument_group(heading)
        for setting in members:
            name = setting.key if setting.kind == "argument" else setting.flag
            group.add_argument(name, **_behaviour(setting))
    given, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise UsageError(_explain_unknown(unknown, settings, program))
    for setting in settings:
        if setting.kind == "secret" and setting.key in given:
            raise UsageError(
                f"{setting.flag} is not accepted, because other users can read a command line. "
                f"Set {setting.variable}, or name a file with {setting.flag}-file."
            )
    return vars(given)


def _behaviour(setting: Setting) -> dict[str, Any]:
    if setting.kind == "secret":
        return {"help": argparse.SUPPRESS}
    text = setting.description
    if setting.kind == "list":
        text += " Repeatable."
    if setting.default is not None:
        text += f" Default: {setting.default}."
    text = text.replace("%", "%%")
    if setting.kind == "switch":
        return {"action": argparse.BooleanOptionalAction, "help": text}
    action = "append" if setting.kind == "list" else _Once
    return {"action": action, "metavar": setting.placeholder, "help": text}


def _explain_unknown(unknown: Sequence[str], settings: Sequence[Setting], program: str) -> str:
    # Only the flag's name is repeated: what follows a misspelt flag may be a secret.
    flag = next((word.partition("=")[0] for word in unknown if word.startswith("--")), None)
    if flag is None:
        return (
            f"`{program}` was given more arguments than it takes. Quote any value that holds a "
            f"space or a *, and see `{program} --help`."
        )
    near = get_close_matches(flag, [one.flag for one in settings if one.kind != "argument"], 1)
    advice = f"Did you mean {near[0]}?" if near else f"See `{program} --help`."
    return f"`{program}` has no flag {flag}. {advice}"
