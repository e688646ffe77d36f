"""Where a record's basket is, which records count, and how large one may be."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.paths import Condition, FieldPath, Step
from itemstream.settings.timezone import Timezone

DEFAULT_ITEMS_PATH = "items"
DAYS = "days"  # As --time-format.
Conditions = Annotated[tuple[str, ...], Placeholder("PATH=VALUE")]
Paths = Annotated[tuple[str, ...], Placeholder("PATH")]


class InputSettings(SettingsGroup):
    """Records."""

    items_path: str = Field(
        DEFAULT_ITEMS_PATH,
        description="Where a record's items are: keys joined by dots, with [] after an array, as "
        "in line_items[].sku.",
    )
    basket_path: Paths = Field(
        (),
        description="Each record is one line of the basket named here, and --items-path leads to "
        "its item. Several paths name a basket together.",
    )
    quantity_path: str | None = Field(
        None,
        description="Where an item's quantity is. An item is in a basket while its quantities sum "
        "to more than 0, and a basket with no item left is no transaction.",
    )
    label_path: str | None = Field(
        None,
        description="Where an item's name stands beside its code, as in line_items[].title. The "
        "newest name is shown.",
    )
    single_as_array: bool = Field(
        False, description="Take one value where --items-path expects an array as an array of one."
    )
    scope_path: str | None = Field(
        None,
        description="Where a record names its scope, such as a store. Each scope has a model of "
        "its own. @key is the Kafka key, and @key.store a field of it.",
    )
    id_path: Paths = Field(
        (),
        description="Where a record's id is. The newest record for an id replaces the last. "
        "With --basket-path it names the line. Several paths make an id together.",
    )
    customer_path: str | None = Field(
        None,
        description="Where a record names who bought it, so that a customer can be erased. It may "
        "be missing.",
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
        None,
        description="A strptime pattern for times in another form, such as %d/%m/%Y %H:%M, or "
        "days for a count of days since 1970.",
    )
    timezone: Timezone = "UTC"
    where: Conditions = Field(
        (),
        description="Count only records with this value, or without it (PATH!=VALUE). A * stands "
        "for any text. Numbers compare with >, >=, < and <=.",
    )
    item_where: Conditions = Field(
        (),
        description="Like --where, for each member of the items' array, as in current_quantity>0. "
        "A basket with no item left is no transaction.",
    )
    cancel_where: Conditions = Field(
        (),
        description="A record that matches retracts the basket or line with its id. With "
        "--basket-path, one that has no line's id and no item cancels its whole basket.",
    )
    ignore_where: Conditions = Field(
        (),
        description="A record that matches neither counts nor retracts its id, as in "
        "event=shipped.",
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
        if path.in_key:
            raise ValueError("Items are read from a record's value, and @key is its key.")
        return path.text

    @field_validator("scope_path", "customer_path", "version_path", "time_path")
    @classmethod
    def _check_single_path(cls, text: str | None) -> str | None:
        return None if text is None else _single(text)

    @field_validator("id_path", "basket_path", mode="before")
    @classmethod
    def _take_one_path(cls, texts: object) -> object:
        return [texts] if isinstance(texts, str | int) else texts or ()

    @field_validator("id_path", "basket_path")
    @classmethod
    def _check_single_paths(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(_single, texts)))

    @field_validator("quantity_path", "label_path")
    @classmethod
    def _check_path(cls, text: str | None) -> str | None:
        return None if text is None else FieldPath.parse(text).text

    @field_validator("where", "item_where", "cancel_where", "ignore_where")
    @classmethod
    def _check_conditions(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Condition.parse(text)) for text in texts)

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, pattern: str | None) -> str | None:
        if pattern is None or pattern == DAYS:
            return pattern
        sample = datetime(2001, 2, 3, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if datetime.strptime(sample.strftime(pattern), pattern).date() == sample.date():
                return pattern
        raise ValueError(
            f"{pattern!r} is not a strptime pattern with a year, a month and a day, as %d/%m/%Y is."
        )

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        if self.cancel_where and not (self.id_path or self.basket_path):
            raise ValueError(
                "--cancel-where needs --id-path, to know which basket a record retracts. To "
                "leave such records out instead, use --where PATH!=VALUE."
            )
        if self.version_path is not None and not self.id_path:
            raise ValueError("--version-path needs --id-path, to know which records it orders.")
        if self.time_format is not None and self.time_path is None:
            raise ValueError("--time-format needs --time-path, to know where the time is.")
        return self

    @model_validator(mode="after")
    def _check_lines(self) -> Self:
        if not self.basket_path:
            return self
        for text in filter(None, (self.items_path, self.quantity_path, self.label_path)):
            if FieldPath.parse(text).spreads:
                raise ValueError(
                    f"With --basket-path a record is one line, but {text!r} leads to many values. "
                    "If a record is a whole basket, name it with --id-path instead."
                )
        if self.id_path and {*self.id_path} <= {*self.basket_path}:
            raise ValueError(
                "With --basket-path, --id-path names the line, but here every line of a basket "
                "would replace the last. Add an --id-path for the line's number, or give none."
            )
        return self

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        items = FieldPath.parse(self.items_path)
        if self.item_where and not (items.spreads and items.in_member):
            raise ValueError(
                "--item-where tests the objects of an array, and needs an --items-path such as "
                "'line_items[].sku'. For lines, and for the rows of a table, use --where."
            )
        for text in (self.quantity_path, self.label_path):
            path = self.beside_items(text)
            if path and items.spreads and items.in_member and path.to_members != items.to_members:
                raise ValueError(
                    f"{text!r} is not beside {items.text!r}. Name a key of the same members, as "
                    "'line_items[].quantity' is beside 'line_items[].sku'."
                )
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def has_id_in_key(self) -> bool:
        """Whether records with the same key always have the same id."""
        return bool(self.id_path) and all(FieldPath.parse(text).in_key for text in self.id_path)

    @property
    def time_field(self) -> Step | None:
        """The last step of --time-path, by which a row and its key both name that column."""
        return FieldPath.parse(self.time_path).steps[-1] if self.time_path else None

    def event_conditions(self) -> list[str]:
        """Give the --where that tell kinds of event apart, and not states of one basket.

        That shows in the field's name, or in a --cancel-where on the same field.
        """
        cancelling = {Condition.parse(text).path for text in self.cancel_where}
        paths = {text: Condition.parse(text).path for text in self.where}
        return [text for text, one in paths.items() if one.is_kind_of_event or one in cancelling]

    def tested_paths(self) -> list[FieldPath]:
        conditions = map(Condition.parse, self.where + self.cancel_where + self.ignore_where)
        return list(dict.fromkeys(condition.path for condition in conditions))

    def line_paths(self) -> list[FieldPath]:
        """Give the parts of --id-path that tell one line of a basket from another."""

        def apart_from(*texts: str | None) -> list[FieldPath]:
            shared = {one.steps[one.in_key :] for one in map(FieldPath.parse, filter(None, texts))}
            return [one for one in ids if one.steps[one.in_key :] not in shared]

        ids, basket = list(map(FieldPath.parse, self.id_path)), (*self.basket_path, self.scope_path)
        return apart_from(*basket, self.time_path) or apart_from(*basket) or ids

    def field_paths(self, *, of_items: bool = True, of_customer: bool = True) -> list[FieldPath]:
        """Give every path but the items'. `of_items` adds a line's quantity and name."""
        texts = [
            *self.basket_path,
            self.scope_path,
            *self.id_path,
            self.version_path,
            self.time_path,
            self.customer_path if of_customer else None,
        ]
        texts += [self.quantity_path, self.label_path] if self.basket_path and of_items else []
        paths = map(FieldPath.parse, filter(None, texts))
        return list(dict.fromkeys([*paths, *self.tested_paths()]))

    def beside_items(self, text: str | None) -> FieldPath | None:
        """Give the path to a value for each item of a whole basket.

        With no [], it names a key of the items' members or, if they have none, a second array.
        """
        if text is None:
            return None
        path, items = FieldPath.parse(text), FieldPath.parse(self.items_path)
        if path.spreads:
            return path
        is_key_of_member = items.spreads and items.in_member
        return FieldPath(
            text, items.to_members + path.steps if is_key_of_member else (*path.steps, ...)
        )

    def item_conditions(self) -> list[str]:
        """Give --item-where with paths that start at a member, as they need not be written."""
        array = self.items_path[: self.items_path.rfind("].") + 2]
        return [text.removeprefix(array) for text in self.item_where]

    def meaning(self) -> dict[str, Any]:
        """Give, as JSON values, the settings that must not change while a history is kept."""
        return {
            "items_path": self.items_path,
            "scope_path": self.scope_path,
            "id_path": _stored(self.id_path),
            "version_path": self.version_path,
            "time_path": self.time_path,
            "where": sorted(set(self.where)),
            "cancel_where": sorted(set(self.cancel_where)),
            # A ledger that lacks a key reads as None for it.
            "basket_path": _stored(self.basket_path),
            "quantity_path": self.quantity_path,
            "item_where": sorted(set(self.item_conditions())) or None,
            "ignore_where": sorted(set(self.ignore_where)) or None,
        }


def _single(text: str) -> str:
    path = FieldPath.parse(text)
    if path.spreads:
        raise ValueError(f"{text!r} may lead to many values. Pick one, with [0] for [].")
    return path.text


def _stored(paths: tuple[str, ...]) -> str | list[str] | None:
    return paths[0] if len(paths) == 1 else list(paths) or None
