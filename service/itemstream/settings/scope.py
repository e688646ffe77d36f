"""Which scope a command that reads snapshots looks at."""

from typing import Annotated

from pydantic import Field, field_validator

from itemstream.settings.base import Placeholder, SettingsGroup


class ScopeChoice(SettingsGroup):
    """Scope"""

    scope: Annotated[str | None, Placeholder("NAME")] = Field(
        None, description="Only this scope. By default, every scope in turn."
    )

    @field_validator("scope")
    @classmethod
    def _spell_as_stored(cls, scope: str | None) -> str | None:
        from itemstream.mining.items import item_name  # It loads NumPy, which --help must not.

        return scope and item_name(scope)
