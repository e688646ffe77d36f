"""Why a record is refused."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """A fixed list, so that it can label a metric."""

    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    SCHEMA_REGISTRY = "schema_registry"
    UNKNOWN_SCHEMA = "unknown_schema"
    UNDECODABLE = "undecodable"
    INVALID_JSON = "invalid_json"
    TOMBSTONE = "tombstone"
    MISSING_PATH = "missing_path"
    WRONG_TYPE = "wrong_type"
    INVALID_ITEM = "invalid_item"
    ITEM_TOO_LONG = "item_too_long"
    BASKET_TOO_LONG = "basket_too_long"
    INVALID_TIME = "invalid_time"
    INVALID_QUANTITY = "invalid_quantity"
    UPDATE = "update"
    TRUNCATE = "truncate"
    UNAVAILABLE_VALUE = "unavailable_value"


@dataclass(frozen=True, slots=True)
class Rejection:
    index: int
    reason: Reason
    message: str


class RefusedError(Exception):
    """The record in hand cannot be used."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def at(self, index: int) -> Rejection:
        return Rejection(index, self.reason, str(self))
