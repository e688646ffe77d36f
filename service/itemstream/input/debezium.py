"""Change data capture: what Debezium's records say has happened to a row."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import Any

from itemstream.input.connect import as_date, is_wrapped, payload_of
from itemstream.input.decoded import Decoded
from itemstream.input.decoding.decoder import Headers
from itemstream.input.documents import find
from itemstream.input.fields import at_keys
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import FieldPath

FROM_DEBEZIUM = "__debezium."  # How its headers start. Intake passes that on as one header.
_MARKS = "payload", "op", "__op", "__deleted"
# What an update has for a large value that it did not change: in text, and in arrays of text, of
# numbers and of UUIDs.
UNAVAILABLE = "__debezium_unavailable_value"
_PLACEHOLDERS = (
    UNAVAILABLE,
    [UNAVAILABLE],
    list(UNAVAILABLE.encode()),
    ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
)


class Change(Enum):
    UPDATE = auto()
    DELETE = auto()
    INSERT_OR_UPDATE = auto()  # A flattened row does not say which.


def may_hold_changes(documents: Sequence[Any], headers: Sequence[Headers | None]) -> bool:
    if any(FROM_DEBEZIUM in one for one in filter(None, headers)):
        return True
    kinds = set(map(type, documents))
    if kinds == {dict}:
        return not set().union(*documents).isdisjoint(_MARKS)
    return kinds != {list}


def is_envelope(document: Any) -> bool:
    return (
        type(document) is dict
        and "op" in document
        and "source" in document
        and ("after" in document or "before" in document)
    )


class ChangeReader:
    """Opens a record so that the same paths read it with a schema, without one and flattened.

    Paths that spell out `payload` or `after` find the record as it was sent.
    """

    def __init__(self, settings: InputSettings) -> None:
        start = FieldPath.parse(settings.items_path).steps[:1]
        self._keeps_wrapper = start == ("payload",)
        self._lifts_row = start not in (("payload",), ("after",), ("before",))
        self._time = settings.time_field

    def open(self, document: Any, headers: Headers | None = None) -> tuple[Any, Change | None]:
        """A delete's document has the old row for the new, of which only the key is true."""
        is_row = bool(headers and FROM_DEBEZIUM in headers)
        wrapper = document if is_wrapped(document) else None
        payload = payload_of(wrapper, self._time) if wrapper else document
        content, change = self._open(payload, is_row)
        if wrapper and self._keeps_wrapper:
            content = wrapper | {"payload": content}
        return content, change

    def _open(self, document: Any, is_row: bool) -> tuple[Any, Change | None]:
        if type(document) is not dict:
            return document, Change.DELETE if document is None else None
        if is_envelope(document):
            operation = document["op"]
            if operation == "d":
                document = document | {"after": document.get("before")}
            if type(row := document.get("after")) is dict:
                self._read_date(row)
                document = document | row if self._lifts_row else document
        else:
            operation = "d" if document.get("__deleted") in ("true", True) else document.get("__op")
            if is_row or operation:
                self._read_date(document)
            if is_row and not operation:
                return document, Change.INSERT_OR_UPDATE
        if operation == "t":
            raise RefusedError(
                Reason.TRUNCATE,
                "The source table was truncated. That names no row, so the counts still hold "
                "every one. To be rid of them, run `itemstream reset`, start with --start-from "
                "latest, and have Debezium snapshot the table again. DELETE needs none of that.",
            )
        if operation == "d":
            return document, Change.DELETE
        return document, Change.UPDATE if operation == "u" else None

    def _read_date(self, row: dict[Any, Any]) -> None:
        """Without a schema, only its size tells a column of dates from one of times."""
        if self._time in row:
            row[self._time] = as_date(row[self._time])


def require_values(records: Decoded, paths: Iterable[FieldPath]) -> None:
    """Refuse the records in which a path leads to, or through, a placeholder."""
    for path in paths:
        keys = tuple(takewhile(lambda step: type(step) is str, path.steps))
        values = at_keys(records.documents, FieldPath(path.text, keys))
        if values is None:
            values = [next(iter(find(one, keys)), None) for one in records.documents]
        if keys and any(one in values for one in _PLACEHOLDERS):
            records.each(_require_value, values, [path] * len(values))


def _require_value(value: Any, path: FieldPath) -> None:
    if value in _PLACEHOLDERS:
        raise RefusedError(
            Reason.UNAVAILABLE_VALUE,
            f"The update has Debezium's placeholder at {path.text!r}, as PostgreSQL leaves out a "
            "large value that did not change. So the basket stays as it was, with none of this "
            "update. Run ALTER TABLE ... REPLICA IDENTITY FULL, and later ones will be whole.",
        )


def require_no_change(change: Change | None, document: Any = None) -> None:
    """Refuse what cannot be applied without an id."""
    if change is Change.DELETE:
        raise RefusedError(
            Reason.TOMBSTONE,
            "The record is a tombstone or a delete. With --id-path, it would retract the id that "
            "its key names.",
        )
    if change is Change.UPDATE:
        field = "__op" if "__op" in document else "op"
        raise RefusedError(
            Reason.UPDATE,
            "The record updates a row, which would then count twice. Name the table's primary key "
            "with --id-path. Or, to count each row as it was inserted or as the snapshot found it, "
            f"set --where {field}=c --where {field}=r.",
        )
