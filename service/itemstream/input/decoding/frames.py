"""How a record names its schema: by an id or a GUID, before its bytes or in a header."""

from uuid import UUID

VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"
ID_BYTES = 5
_LENGTHS = {b"\0": ID_BYTES, b"\1": 17}
_MOST_INDEXES = 100


def schema_id(frame: bytes) -> bytes | None:
    """Give the first byte and the id or GUID after it, if the frame starts with them."""
    length = _LENGTHS.get(frame[:1])
    return frame[:length] if length and len(frame) >= length else None


def spelled(name: bytes) -> str:
    return str(int.from_bytes(name) if len(name) == ID_BYTES else UUID(bytes=name[1:]))


def has_type_name(frame: bytes, at: int) -> bool:
    """Tell if Apicurio's `Ref` follows: its length, and then one field, the message's name."""
    start = frame[at : at + 3]
    return len(start) == 3 and start[1] == ord("\n") and start[0] == start[2] + 2


def message_indexes(frame: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """Read which message of a Protobuf schema follows. Give its indexes, and where it starts."""
    count, at = _varint(frame, at)
    if count > _MOST_INDEXES:
        raise ValueError("it has too many message indexes")
    indexes = []
    for _ in range(count):
        index, at = _varint(frame, at)
        indexes.append(index)
    return tuple(indexes) or (0,), at


def _varint(frame: bytes, at: int) -> tuple[int, int]:
    zigzag = 0
    for place, byte in enumerate(frame[at : at + 5]):
        zigzag |= (byte & 0x7F) << 7 * place
        if byte < 0x80 and not zigzag & 1:
            return zigzag >> 1, at + place + 1
    raise ValueError("its message indexes are damaged")
