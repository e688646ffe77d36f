"""Which file to read, and how it is laid out."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from itemstream.settings.base import Argument, Placeholder, SettingsGroup
from itemstream.settings.input import InputSettings

InputFormat = Literal["jsonl", "fimi", "baskets", "lines"]
Column = Annotated[str | None, Placeholder("NAME")]


class FileSettings(SettingsGroup):
    """Files."""

    file: Annotated[Path, Argument("FILE")] = Field(
        description="The file, plain or gzipped, or - for standard input."
    )
    input_format: InputFormat | None = Field(
        None,
        description="JSON Lines, items between spaces (FIMI, SPMF), a basket a row, or a line "
        "item a row. By default, the extension and the first lines decide.",
    )
    basket_column: Column = Field(
        None,
        min_length=1,
        description="With a line item a row, the column that says which basket a row is in. "
        "Paths then name columns.",
    )
    item_column: Column = Field(
        None, min_length=1, description="With a line item a row, the column that holds the item."
    )
    fill_down: Annotated[tuple[str, ...], Placeholder("NAME")] = Field(
        (),
        description="With a line item a row, a column that is filled only on a basket's first "
        "row, whose value holds for the rows below it. The word none says there is no such column.",
    )
    item_separator: Annotated[str | None, Placeholder("CHARACTER")] = Field(
        None, description="What separates the items, where one cell holds a whole basket."
    )
    delimiter: Annotated[str | None, Placeholder("CHARACTER")] = Field(
        None, description="What separates cells, or the word tab. By default, the file decides."
    )
    skip_lines: int | None = Field(
        None,
        ge=0,
        le=1_000_000_000,
        description="How many lines at the top are not data. By default, the file decides.",
    )
    skip_columns: int = Field(
        0, ge=0, description="With a basket a row, how many columns at the left are not items."
    )
    encoding: Annotated[str, Placeholder("NAME")] = Field(
        "utf-8", description="How the file's text is encoded, such as cp1252 or utf-16."
    )
    records: InputSettings

    @field_validator("delimiter", "item_separator")
    @classmethod
    def _check_delimiter(cls, text: str | None) -> str | None:
        if text is not None and text.lower() in ("tab", r"\t"):
            return "\t"
        if text is not None and (len(text) != 1 or text in '"\r\n'):
            raise ValueError(f"{text!r} cannot be a separator. Give one character, or tab.")
        return text

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try cp1252 or utf-16.") from None
        return name

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self.names_columns and self.input_format not in (None, "lines"):
            raise ValueError(
                "--basket-column and --item-column are for a file with a line item a row, not "
                f"for --input-format {self.input_format}."
            )
        if self.fill_down and not self.names_columns:
            raise ValueError("--fill-down needs --basket-column, to know where a basket starts.")
        if self.skip_columns and self.names_columns:
            raise ValueError("--skip-columns is for a file with a basket a row.")
        return self

    @property
    def names_columns(self) -> bool:
        return self.basket_column is not None or self.item_column is not None

    @property
    def is_standard_input(self) -> bool:
        return str(self.file) == "-"
