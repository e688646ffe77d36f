"""What every group of settings shares.

A field `min_support` with a description becomes --min-support, ITEMSTREAM_MIN_SUPPORT and a TOML
key. A bool is a switch and a tuple is repeatable. A SecretStr field `token` has no flag, since
other users can read a command line: it comes from ITEMSTREAM_TOKEN, or from the file that
`token_file` names. A validator refuses a value by raising ValueError with the whole message.
"""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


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


@dataclass(frozen=True)
class Placeholder:
    """Annotates a field with the word that stands for its value in --help."""

    word: str


class Argument(Placeholder):
    """Annotates a field that is given by position, and only on the command line."""
