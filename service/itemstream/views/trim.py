"""What a replay must be told once the log's beginning is gone."""

import zlib
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from itemstream.errors import ItemstreamError
from itemstream.mining.rows import Flags
from itemstream.views.event_time import EventTime


class Counters(NamedTuple):
    name: str
    last_number: int
    late: int


class Trim(BaseModel):
    """The log before `start` may go. The rest, replayed with this, gives the state at `end`.

    The entries in between cannot be judged again, since a repeat looks new once its original is
    gone. So the verdicts are kept: `ignored` has, by log offset, a bit for each event, set where
    it was late or a repeat.
    """

    model_config = ConfigDict(frozen=True, ser_json_bytes="hex", val_json_bytes="hex")

    version: Literal[1] = 1
    start: int
    end: int
    clock: EventTime
    scopes: list[Counters]
    ignored: dict[int, bytes]

    def encode(self) -> bytes:
        return zlib.compress(self.model_dump_json().encode())

    @classmethod
    def decode(cls, value: bytes) -> Self:
        try:
            return cls.model_validate_json(zlib.decompress(value))
        except (ValueError, zlib.error) as error:
            raise ItemstreamError(
                "The note of where the batch log was trimmed cannot be read. If a newer "
                "itemstream wrote it, upgrade. If not, start a new landmark with "
                "`itemstream reset`."
            ) from error

    def ignored_in(self, offset: int, events: int) -> Flags:
        bits = np.frombuffer(self.ignored.get(offset, b"\0"), np.uint8)
        return np.unpackbits(bits, count=events).astype(np.bool_)
