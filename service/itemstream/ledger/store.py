"""A small compacted topic that says what the log means, and how far the input has been read.

The log cannot say so itself, as it is trimmed. Nor can the group's offsets: they expire, and a
tool can move them, and either would have records counted twice.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Literal

from kafka import KafkaAdminClient, TopicPartition
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from itemstream.client.offsets import read_settled
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.errors import ItemstreamError
from itemstream.ledger.names import Names
from itemstream.output.records import Gap
from itemstream.settings.kafka import KafkaSettings
from itemstream.views.trim import Trim

# Positions have a partition of their own, so that a dead intake holds up no reader of the rest.
PARTITIONS = 2
_FACTS, _POSITIONS = range(PARTITIONS)
_HEAD = b"landmark"


class Generation(BaseModel):
    """One history: where it began, what it was made from, and what is missing from it."""

    model_config = ConfigDict(frozen=True)

    meaning: dict[str, JsonValue]  # The settings that cannot change, by their keys.
    input_id: str
    start_offsets: dict[int, int]  # A partition that is added later is read from 0.
    log_id: str
    log_partitions: int
    snapshots_id: str
    gaps: tuple[Gap, ...] = ()


class Head(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    landmark: Generation | None = None
    last_snapshot_id: int = 0  # New ids lie above this, also when the manifests are gone.


class Position(BaseModel):
    """How far one input partition has been read."""

    model_config = ConfigDict(frozen=True)

    offset: int  # Of its first record that is not in the log.
    memo: str | None = None  # The event time it has reached, for a timed window.


class Ledger:
    """Reads wait for the outcome of every write that came before them."""

    def __init__(self, settings: KafkaSettings, admin: KafkaAdminClient) -> None:
        self._settings = settings
        self._names = Names.of(settings)
        self._admin = admin
        self._values: dict[bytes, bytes] = {}
        self._read_to: dict[int, int] = {}

    def read(self) -> Head:
        self._catch_up(_FACTS)
        try:
            return Head.model_validate_json(self._values.get(_HEAD, b"{}"))
        except ValidationError:
            raise ItemstreamError(
                f"The topic {self._names.ledger} was written by a newer itemstream, or by another "
                "program. Upgrade, or choose another --output-topic."
            ) from None

    def amend(self, change: Callable[[Head], Head]) -> Head:
        """Read, change and write as one step: of two who try at once, one is fenced and raises."""
        writer = Writer(self._settings, self._names.ledger_transactional_id, SHORT_SECONDS)
        with closing(writer):
            head = change(self.read())
            with writer.transaction():
                writer.send(self._names.ledger, _FACTS, _HEAD, head.model_dump_json().encode())
        return head

    def close_landmark(self, last_snapshot_id: int) -> None:
        self.amend(lambda head: Head(last_snapshot_id=max(head.last_snapshot_id, last_snapshot_id)))

    def positions(
        self, landmark: Generation, partitions: list[int], check: Callable[[], None] = lambda: None
    ) -> dict[int, Position]:
        """`check` is called while this waits for a dead intake's transaction to time out."""
        self._catch_up(_POSITIONS, check)
        return {
            partition: Position.model_validate_json(value)
            if (value := self._values.get(_position_key(landmark, partition)))
            else Position(offset=landmark.start_offsets.get(partition, 0))
            for partition in partitions
        }

    def send_position(
        self, writer: Writer, landmark: Generation, partition: int, position: Position
    ) -> None:
        key = _position_key(landmark, partition)
        writer.send(self._names.ledger, _POSITIONS, key, position.model_dump_json().encode())

    def trim(self, landmark: Generation, partition: int) -> Trim | None:
        """Give the note of how far the service itself last trimmed a log partition."""
        self._catch_up(_FACTS)
        value = self._values.get(_trim_key(landmark, partition))
        return None if value is None else Trim.decode(value)

    def record_trim(self, landmark: Generation, partition: int, trim: Trim) -> None:
        """Store a trim, unless a later owner has stored one that goes further."""
        # Not the miner's own id: if that died here, its long timeout would hold up every start.
        transactional_id = f"{self._names.ledger_transactional_id}.{partition}"
        with closing(Writer(self._settings, transactional_id, SHORT_SECONDS)) as writer:
            stored = self.trim(landmark, partition)
            if stored is None or stored.start < trim.start:
                key = _trim_key(landmark, partition)
                with writer.transaction():
                    writer.send(self._names.ledger, _FACTS, key, trim.encode())

    def _catch_up(self, partition: int, check: Callable[[], None] = lambda: None) -> None:
        where = TopicPartition(self._names.ledger, partition)
        values, self._read_to[partition] = read_settled(
            self._settings, self._admin, where, check, self._read_to.get(partition, 0)
        )
        self._values |= values


def _position_key(landmark: Generation, partition: int) -> bytes:
    return f"position/{landmark.log_id}/{landmark.input_id}/{partition}".encode()


def _trim_key(landmark: Generation, partition: int) -> bytes:
    return f"trim/{landmark.log_id}/{partition}".encode()
