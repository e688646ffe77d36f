"""Where a record's basket is, which records count, and how large one may be."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.paths import Condition, FieldPath
from itemstream.settings.timezone import Timezone

DEFAULT_ITEMS_PATH = "items"
Conditions = Annotated[tuple[str, ...], Placeholder("PATH=VALUE")]


class InputSettings(SettingsGroup):
    """Records."""

    items_path: str = Field(
        DEFAULT_ITEMS_PATH,
        description="Where a record's items are: keys joined by dots, with [] after an array, as "
        "in line_items[].sku.",
    )
    scope_path: str | None = Field(
        None,
        description="Where a record names its scope, such as a store. Each scope has a model of "
        "its own. @key is the Kafka key.",
    )
    id_path: str | None = Field(
        None, description="Where a record's id is. The newest record for an id replaces the last."
    )
    version_path: str | None = Field(
        None,
        description="Where a number or a time orders the records of one id. The highest wins, "
        "whenever it arrives.",
    )
    time_path: str | None = Field(
        None,
        description="Where a record's time is, in ISO 8601 or as a Unix time. Without it, the "
        "time is the Kafka timestamp.",
    )
    time_format: str | None = Field(
        None, description="A strptime pattern for times in another form, such as %d/%m/%Y %H:%M."
    )
    timezone: Timezone = "UTC"
    where: Conditions = Field(
        (),
        description="Count only records with this value, or without it (PATH!=VALUE). A * stands "
        "for any text. Numbers compare with >, >=, < and <=.",
    )
    cancel_where: Conditions = Field(
        (), description="A record that matches retracts the basket with its id."
    )
    max_record_bytes: int = Field(4_000_000, ge=1, description="A larger record is rejected.")
    # The upper limits let any one basket fit in a record of the batch log.
    max_basket_items: int = Field(
        10_000, ge=1, le=25_000, description="A basket with more items is rejected."
    )
    max_item_length: int = Field(
        512,
        ge=1,
        le=10_000,
        description="A record with more characters in an item, scope or id is rejected.",
    )

    @field_validator("items_path")
    @classmethod
    def _check_items_path(cls, text: str) -> str:
        path = FieldPath.parse(text)
        if path.is_key:
            raise ValueError("Items are read from a record's value, and @key is its key.")
        return path.text

    @field_validator("scope_path", "id_path", "version_path", "time_path")
    @classmethod
    def _check_single_path(cls, text: str | None) -> str | None:
        if text is None:
            return None
        path = FieldPath.parse(text)
        if path.spreads:
            raise ValueError(f"{text!r} may lead to many values. Pick one, with [0] for [].")
        return path.text

    @field_validator("where", "cancel_where")
    @classmethod
    def _check_conditions(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Condition.parse(text)) for text in texts)

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        sample = datetime(2001, 2, 3, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if datetime.strptime(sample.strftime(pattern), pattern).date() == sample.date():
                return pattern
        raise ValueError(
            f"{pattern!r} is not a strptime pattern with a year, a month and a day, as %d/%m/%Y is."
        )

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        if self.cancel_where and self.id_path is None:
            raise ValueError(
                "--cancel-where needs --id-path, to know which basket a record retracts. To "
                "leave such records out instead, use --where PATH!=VALUE."
            )
        if self.version_path is not None and self.id_path is None:
            raise ValueError("--version-path needs --id-path, to know which records it orders.")
        if self.time_format is not None and self.time_path is None:
            raise ValueError("--time-format needs --time-path, to know where the time is.")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def tested_paths(self) -> list[FieldPath]:
        conditions = map(Condition.parse, self.where + self.cancel_where)
        return list(dict.fromkeys(condition.path for condition in conditions))

    def field_paths(self) -> list[FieldPath]:
        """Give every path that is read, but for the items'."""
        texts = filter(None, (self.scope_path, self.id_path, self.version_path, self.time_path))
        return list(dict.fromkeys([*map(FieldPath.parse, texts), *self.tested_paths()]))

    def meaning(self) -> dict[str, Any]:
        """Give, as JSON values, the settings that must not change while a history is kept."""
        return {
            "items_path": self.items_path,
            "scope_path": self.scope_path,
            "id_path": self.id_path,
            "version_path": self.version_path,
            "time_path": self.time_path,
            "where": sorted(set(self.where)),
            "cancel_where": sorted(set(self.cancel_where)),
        }
