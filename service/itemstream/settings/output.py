"""How a snapshot is printed."""

from typing import Literal

from pydantic import Field

from itemstream.settings.base import SettingsGroup

TABLE_ROWS = 15


class OutputSettings(SettingsGroup):
    """Output."""

    format: Literal["table", "jsonl", "csv", "parquet"] = Field(
        "table",
        description="A table to read, the manifest and rows as the topics hold them, CSV that "
        "is safe to open in a spreadsheet, or Parquet to redirect to a file.",
    )
    top: int | None = Field(
        None,
        ge=1,
        description="Print only this many itemsets and rules, the most interesting first. "
        f"If not set, a table has {TABLE_ROWS} and the other formats have all.",
    )
    only: Literal["itemsets", "rules"] | None = Field(
        None,
        description="Print one kind of row. CSV and Parquet hold the itemsets unless this says "
        "rules.",
    )
