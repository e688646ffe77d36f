"""Lists a model's settings, with the names and text that users see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from itemstream.settings.base import Argument, Placeholder, SettingsGroup

PREFIX = "ITEMSTREAM_"
Kind = Literal["value", "switch", "list", "secret", "secret_file", "argument"]
_WORDS: dict[object, str] = {int: "N", float: "X", Path: "PATH"}


@dataclass(frozen=True)
class Setting:
    key: str
    kind: Kind
    placeholder: str
    description: str
    default: str | None
    required: bool
    heading: str

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def variable(self) -> str:
        return PREFIX + self.key.upper()


def settings_of(model: type[SettingsGroup]) -> list[Setting]:
    """Give the command's settings in the order of its fields, those of its groups included."""
    heading = (model.__doc__ or "Options").splitlines()[0].rstrip(".")
    found: dict[str, Setting] = {}
    for key, field in model.model_fields.items():
        group = model.groups().get(key)
        for setting in settings_of(group) if group else _describe(key, field, heading):
            found.setdefault(setting.key, setting)
    return list(found.values())


def as_given(setting: Setting, value: object) -> object:
    """Put a value from TOML in the form that the setting's flag would give."""
    if setting.kind == "list" and not isinstance(value, list):
        return [value]
    return str(value).lower() if isinstance(value, bool) else value  # Or true would pass for 1.


def _describe(key: str, field: FieldInfo, heading: str) -> Iterator[Setting]:
    held = _held_type(field.annotation)
    marker = next((mark for mark in field.metadata if isinstance(mark, Placeholder)), None)
    if marker:
        word = marker.word
    elif get_origin(held) is Literal:
        word = "{" + ",".join(map(str, get_args(held))) + "}"
    else:
        word = _WORDS.get(held, key.rpartition("_")[2].upper())
    kind = "argument" if isinstance(marker, Argument) else _kind(held)
    setting = Setting(
        key, kind, word, field.description or "", _default(field), field.is_required(), heading
    )
    yield setting
    if kind == "secret":
        yield replace(
            setting,
            key=f"{key}_file",
            kind="secret_file",
            placeholder="PATH",
            description=f"{setting.description} Read from this file, or from {setting.variable}.",
        )


def _held_type(annotation: object) -> object:
    """Look through `Annotated` and `| None`."""
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return _held_type(next(one for one in get_args(annotation) if one is not NoneType))
    return annotation


def _kind(held: object) -> Kind:
    if held is bool:
        return "switch"
    if held is SecretStr:
        return "secret"
    return "list" if get_origin(held) in (tuple, list) else "value"


def _default(field: FieldInfo) -> str | None:
    value = field.default
    if field.is_required() or field.default_factory or isinstance(value, bool):
        return None
    if value in (None, (), {}):
        return None
    return f"{value:g}" if isinstance(value, float) else str(value)
