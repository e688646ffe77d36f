"""Gathers settings from flags, then variables, then a TOML file, and validates them."""

import json
import tomllib
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from itemstream.errors import UsageError
from itemstream.settings.base import SettingsGroup
from itemstream.settings.fields import PREFIX, Setting, as_given, settings_of

Model = TypeVar("Model", bound=SettingsGroup)
# Gives the keys of every command. It imports them all, so it is called only for a stray name.
EveryKey = Callable[[], Collection[str]]


class Given(NamedTuple):
    value: Any
    origin: str


def load(
    model: type[Model], flags: Mapping[str, Any], environ: Mapping[str, str], every_key: EveryKey
) -> Model:
    settings = {setting.key: setting for setting in settings_of(model)}
    config = flags.get("config") or environ.get(f"{PREFIX}CONFIG")
    sources = [
        _from_file(Path(config), settings, every_key) if config else {},
        _from_variables(environ, settings, every_key),
        {key: Given(flags[key], one.flag) for key, one in settings.items() if key in flags},
    ]
    given: dict[str, Given] = {}
    for source in sources:
        given |= _with_secrets_read(source, settings)
    try:
        return model.model_validate({key: one.value for key, one in given.items()})
    except ValidationError as error:
        problems = [_explain(problem, given, settings) for problem in error.errors()]
        raise UsageError("\n".join(dict.fromkeys(problems))) from None


def _from_file(
    path: Path, settings: Mapping[str, Setting], every_key: EveryKey
) -> dict[str, Given]:
    try:
        table = tomllib.loads(_read_text(path, "--config"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'{path} is not valid TOML: {error}. Text needs quotes, as in min_support = "1%".'
        ) from None
    given = {}
    for written, value in table.items():
        key = written.replace("-", "_").lower()
        if isinstance(value, dict) and key != "views":
            raise UsageError(
                f"{path} has a section [{written}], but settings stand at the top level. "
                f"Remove that heading or, for a view, write [views.NAME]."
            )
        if key in settings and settings[key].kind != "argument":
            given[key] = Given(as_given(settings[key], value), f"{written} in {path}")
        elif key not in every_key():
            near = get_close_matches(key, list(every_key()), 1)
            advice = f"Did you mean {near[0]}?" if near else "A key is a flag's name without --."
            raise UsageError(f"{path} has the key {written!r}, which is no setting. {advice}")
    return given


def _from_variables(
    environ: Mapping[str, str], settings: Mapping[str, Setting], every_key: EveryKey
) -> dict[str, Given]:
    given = {}
    for name, text in environ.items():
        # Compose and Kubernetes templates leave an unset variable empty.
        if not name.startswith(PREFIX) or not text:
            continue
        key = name.removeprefix(PREFIX).lower()
        if key not in settings:
            # Not every stray name is a mistake: Kubernetes adds some for a service of this name.
            near = get_close_matches(key, list(settings), 1, cutoff=0.9)
            if near and key not in every_key():
                meant = settings[near[0]].variable
                raise UsageError(f"{name} is no setting. Did you mean {meant}?")
        elif settings[key].kind != "argument":
            given[key] = Given(_as_list(name, text) if settings[key].kind == "list" else text, name)
    return given


def _as_list(name: str, text: str) -> object:
    if not text.startswith('["') and "," not in text and text != "[]":
        return [text]
    try:
        return json.loads(text)
    except ValueError:
        raise UsageError(
            f"{name} may be one value with a comma or several values. Write it as a JSON list, "
            'such as ["a", "b"] or ["a, b"].'
        ) from None


def _with_secrets_read(
    source: Mapping[str, Given], settings: Mapping[str, Setting]
) -> dict[str, Given]:
    given = {}
    for key, (value, origin) in source.items():
        if settings[key].kind == "secret_file":
            key = key.removesuffix("_file")
            if key in source:
                raise UsageError(f"{source[key].origin} and {origin} are both set. Keep one.")
            # The path is not repeated, in case the secret itself was put there.
            value = _read_text(Path(str(value)), origin, "The file").rstrip("\r\n")
            if not value:
                raise UsageError(f"The file that {origin} names is empty. Put the secret in it.")
        given[key] = Given(value, origin)
    return given


def _read_text(path: Path, origin: str, name: str | None = None) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{origin}: {name or path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{origin}: {name or path} is not UTF-8. Save it as UTF-8.") from None


def _explain(
    problem: ErrorDetails, given: Mapping[str, Given], settings: Mapping[str, Setting]
) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    setting = next((settings[str(part)] for part in problem["loc"] if part in settings), None)
    if setting is None:
        return message
    if setting.key not in given:
        if problem["type"] != "missing":
            return f"{setting.flag}: {message}"
        return f"{setting.flag} (or {setting.variable}) is required. {setting.description}"
    value, origin = given[setting.key]
    if problem["type"] == "value_error" or setting.kind == "secret":
        return f"{origin}: {message}"
    return f"{origin}: {value!r:.80} is refused. {message}."
