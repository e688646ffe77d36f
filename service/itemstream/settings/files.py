"""Which file to read, and how it is laid out."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from itemstream.settings.base import Argument, Placeholder
from itemstream.settings.input import InputSettings

InputFormat = Literal["jsonl", "fimi", "baskets", "lines"]
Column = Annotated[str | None, Placeholder("NAME")]


class FileSettings(InputSettings):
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
    delimiter: Annotated[str | None, Placeholder("CHARACTER")] = Field(
        None, description="What separates cells, or the word tab. By default, the file decides."
    )
    skip_lines: int | None = Field(
        None,
        ge=0,
        description="How many lines at the top are not data. By default, the file decides.",
    )
    encoding: Annotated[str, Placeholder("NAME")] = Field(
        "utf-8", description="How the file's text is encoded, such as cp1252 or utf-16."
    )

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, text: str | None) -> str | None:
        if text is not None and text.lower() in ("tab", r"\t"):
            return "\t"
        if text is not None and (len(text) != 1 or text in '"\r\n'):
            raise ValueError(f"{text!r} cannot separate cells. Give one character, or tab.")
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
        return self

    @property
    def names_columns(self) -> bool:
        return self.basket_column is not None or self.item_column is not None

    @property
    def is_standard_input(self) -> bool:
        return str(self.file) == "-"
