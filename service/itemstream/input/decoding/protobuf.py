"""Reads Protobuf, with a function for each type of message that is built once.

`MessageToDict` asks the descriptor about every field of every record, and takes five times as long.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from keyword import iskeyword
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from itemstream.input.decoding import proto_files, values
from itemstream.input.decoding.frames import has_type_name, message_indexes
from itemstream.input.decoding.values import MOST_VALUES, Budget, Convert, Reader


def _date(message: Any) -> date | None:
    with suppress(ValueError):  # It may leave out its year or its day.
        return date(message.year, message.month, message.day)
    return None


_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda at: values.moment(at.seconds * 10**6 + at.nanos // 1000),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": MessageToDict,
    "google.protobuf.ListValue": MessageToDict,
    "google.protobuf.Value": MessageToDict,
    "google.type.Date": _date,
    "google.type.Decimal": lambda number: Decimal(number.value or 0),
    "confluent.type.Decimal": lambda number: values.decimal_of(number.value, number.scale),
}
_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_BYTES: values.base64_text,
    FieldDescriptor.TYPE_FLOAT: values.shortest,
}
_TYPE_NAME = (
    "it names its message as Apicurio's serializer does, not by indexes. In Apicurio 3's, set "
    "apicurio.registry.serde.send-type-ref=false and apicurio.registry.serde.send-indexes=true"
)


def reader(text: str, references: Mapping[str, str]) -> Reader:
    file = proto_files.load(text, references)
    walkers = _Walkers(file.pool)
    budget = walkers.budget

    @lru_cache(256)
    def message_at(indexes: tuple[int, ...]) -> tuple[Convert, Convert]:
        kind = _descriptor(file, indexes)
        return GetMessageClass(kind).FromString, walkers.of(kind)

    first = message_at((0,))

    def decode(raw: bytes, at: int) -> Any:
        budget.left = MOST_VALUES
        if raw[at]:
            try:
                indexes, start = message_indexes(raw, at)
                parse, walk = message_at(indexes)
            except ValueError as error:
                raise ValueError(_TYPE_NAME if has_type_name(raw, at) else error) from None
        else:
            start = at + 1
            parse, walk = first
        return walk(parse(raw[start:]))

    return decode


def _descriptor(file: Any, indexes: tuple[int, ...]) -> Any:
    kinds = list(file.message_types_by_name.values())
    for index in indexes:
        if index >= len(kinds):
            raise ValueError(f"the schema has no message at the indexes {list(indexes)}")
        kind = kinds[index]
        if _is_map_entry(kind):  # Some writers count these hidden types, and this one does not.
            kind = [kind for kind in kinds if not _is_map_entry(kind)][index]
        kinds = list(kind.nested_types)
    return kind


def _is_map_entry(kind: Any) -> bool:
    return bool(kind and kind.GetOptions().map_entry)


class _Walkers:
    """A field keeps its schema's name. Unset, it is None if that can be told, else its zero."""

    def __init__(self, pool: Any) -> None:
        self.budget = Budget()
        self._pool = pool
        self._built = _WELL_KNOWN | {"google.protobuf.Any": self._unpack}

    def of(self, kind: Any) -> Convert:
        if walk := self._built.get(kind.full_name):
            return walk
        if kind.file.name == "google/protobuf/wrappers.proto":
            unbox = self._single(kind.fields[0]) or _same
            return lambda box: unbox(box.value)
        scope: dict[str, Any] = {"has": GetMessageClass(kind).HasField}
        entries = ", ".join(map(_entry, kind.fields))
        # Written out, as a dataclass's methods are, it is twice as fast as a loop over the fields.
        walk_fields: Convert = eval(f"lambda message: {{{entries}}}", scope)
        self._built[kind.full_name] = walk_fields  # Before its fields, which may lead back to it.
        scope |= {f"convert_{field.number}": self._field(field) for field in kind.fields}
        return walk_fields

    def _field(self, field: Any) -> Convert | None:
        kind, spend = field.message_type, self.budget.spend
        if not field.is_repeated:
            return self._single(field)
        is_map = _is_map_entry(kind)
        member = kind.fields_by_name["value"] if is_map else field
        convert = self._single(member)
        each = convert or _same
        size = 1 + len(member.message_type.fields if member.message_type else ())

        def walk_members(members: Any) -> Any:
            spend(size * len(members))
            if is_map:
                return {str(key): each(members[key]) for key in members}
            return list(map(each, members[:]))

        return walk_members

    def _single(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.of(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return _SCALARS.get(field.type)

    def _unpack(self, box: Any) -> Any:
        self.budget.spend(len(box.value) // 16)  # Each level of nesting copies all within it.
        try:
            kind = self._pool.FindMessageTypeByName(box.type_url.rpartition("/")[2])
        except KeyError:
            return {"type_url": box.type_url, "value": values.base64_text(box.value)}
        return self.of(kind)(GetMessageClass(kind).FromString(box.value))


def _same(value: Any) -> Any:
    return value


def _entry(field: Any) -> str:
    """Give a field's part of a dict display. Its name gets there only quoted, or as a bare word."""
    name = field.name
    is_word = name.isidentifier() and not iskeyword(name)
    value = f"message.{name}" if is_word else f"getattr(message, {name!r})"
    if field.message_type or field.enum_type or field.type in _SCALARS:
        value = f"convert_{field.number}({value})"
    elif field.is_repeated:
        value += "[:]"
    if field.has_presence and not field.has_default_value:
        value += f" if has(message, {name!r}) else None"
    return f"{name!r}: {value}"
