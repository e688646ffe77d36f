"""What every group of settings shares.

A field `min_support` with a description becomes --min-support, ITEMSTREAM_MIN_SUPPORT and a TOML
key. A bool is a switch and a tuple is repeatable. A SecretStr field `token` has no flag, since
other users can read a command line: it comes from ITEMSTREAM_TOKEN, or from the file that
`token_file` names. A validator refuses a value by raising ValueError with the whole message.

A field that is itself a group makes its settings part of this one. Users see no nesting: values
come by flat keys, and each goes to every group that has it.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class SettingsGroup(BaseModel):
    """The first line of a subclass's docstring is its heading in --help and in the docs."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def groups(cls) -> dict[str, type["SettingsGroup"]]:
        return {
            name: field.annotation
            for name, field in cls.model_fields.items()
            if isinstance(field.annotation, type) and issubclass(field.annotation, SettingsGroup)
        }

    @classmethod
    def flat_keys(cls) -> set[str]:
        groups = cls.groups()
        own = cls.model_fields.keys() - groups.keys()
        return own.union(*(group.flat_keys() for group in groups.values()))

    def flat(self) -> dict[str, Any]:
        """Give every setting by its key, whichever group holds it."""
        values: dict[str, Any] = {}
        for name, value in self:
            values |= value.flat() if isinstance(value, SettingsGroup) else {name: value}
        return values

    @model_validator(mode="before")
    @classmethod
    def _share_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        shared = dict(given)
        for name, group in cls.groups().items():
            keys = group.flat_keys() & given.keys()
            shared = {key: value for key, value in shared.items() if key not in keys}
            shared.setdefault(name, {key: given[key] for key in keys})
        return shared


@dataclass(frozen=True)
class Placeholder:
    """Annotates a field with the word that stands for its value in --help."""

    word: str


class Argument(Placeholder):
    """Annotates a field that is given by position, and only on the command line."""
