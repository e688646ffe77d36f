"""Which items count, and which spellings are one item."""

from typing import Annotated

from pydantic import Field

from itemstream.settings.base import Placeholder, SettingsGroup


class ItemSettings(SettingsGroup):
    """Items."""

    exclude: Annotated[tuple[str, ...], Placeholder("ITEM")] = Field(
        (), description="Leave this item out of every basket. A * stands for any text."
    )
    fold_case: bool = Field(False, description="Items that differ only in letter case are one.")
