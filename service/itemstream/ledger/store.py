"""A small compacted topic that says what the log means, and how far the input has been read.

The log cannot say so itself, as it is trimmed. Nor can the group's offsets: they expire, and a
tool can move them, and either would have records counted twice.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition
from pydantic import ValidationError

from itemstream.client.offsets import read_settled
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.errors import ItemstreamError, StaleError
from itemstream.input.catalog.coverage import Coverage
from itemstream.ledger.names import Names
from itemstream.ledger.records import Changes, Generation, Head, Position, key_of
from itemstream.settings.kafka import KafkaSettings

# Positions have a partition of their own, so that a dead intake holds up no reader of the rest.
PARTITIONS = 2
_FACTS, _POSITIONS = range(PARTITIONS)
_HEAD = b"landmark"  # As in version 1, so that an instance of that release finds it and stops.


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
            self._write(writer, {_HEAD: head.model_dump_json().encode()})
        return head

    def amend_generation(
        self, generation: Generation, change: Callable[[Generation], Changes]
    ) -> Generation:
        def amend(head: Head) -> Head:
            if head.generation is None or head.generation.log_id != generation.log_id:
                raise StaleError("The history was reset.")
            changed = head.generation.model_copy(update=change(head.generation))
            return head.model_copy(update={"generation": changed})

        return generation_of(self.amend(amend))

    def end_generation(self, last_snapshot_id: int) -> None:
        def end(head: Head) -> Head:
            return Head(
                last_snapshot_id=max(head.last_snapshot_id, last_snapshot_id),
                snapshots_ids=dict.fromkeys(head.snapshots_ids),
            )

        self.amend(end)

    def positions(
        self,
        generation: Generation,
        partitions: list[int],
        check: Callable[[], None] = lambda: None,
    ) -> dict[int, Position]:
        """`check` is called while this waits for a dead intake's transaction to time out."""
        self._catch_up(_POSITIONS, check)
        return {
            partition: Position.model_validate_json(value)
            if (value := self._values.get(_position_key(generation, partition)))
            else Position(offset=generation.start_offsets.get(partition, 0))
            for partition in partitions
        }

    def send_position(
        self, writer: Writer, generation: Generation, partition: int, position: Position
    ) -> None:
        key = _position_key(generation, partition)
        writer.send(self._names.ledger, _POSITIONS, key, position.model_dump_json().encode())

    def facts(self) -> Mapping[bytes, bytes]:
        self._catch_up(_FACTS)
        return self._values

    def delete_facts(self, keys: Iterable[bytes]) -> None:
        """`facts` still gives them until compaction has removed them."""
        transactional_id = self._names.transactional_id_for("facts")
        writer = Writer(self._settings, transactional_id, SHORT_SECONDS)
        with closing(writer), writer.transaction():
            for key in keys:
                writer.delete(self._names.ledger, _FACTS, key)

    def coverage(self, generation: Generation) -> Coverage | None:
        """Give that of the product table which any instance took last."""
        self._catch_up(_FACTS)
        value = self._values.get(key_of("catalog", generation))
        return Coverage.model_validate_json(value) if value else None

    def record_coverage(self, generation: Generation, coverage: Coverage) -> None:
        transactional_id = self._names.transactional_id_for("catalog")
        with closing(Writer(self._settings, transactional_id, SHORT_SECONDS)) as writer:
            self._write(
                writer, {key_of("catalog", generation): coverage.model_dump_json().encode()}
            )

    def _write(self, writer: Writer, records: Mapping[bytes, bytes]) -> None:
        with writer.transaction():
            for key, value in records.items():
                writer.send(self._names.ledger, _FACTS, key, value)

    def _catch_up(self, partition: int, check: Callable[[], None] = lambda: None) -> None:
        where = TopicPartition(self._names.ledger, partition)
        values, self._read_to[partition] = read_settled(
            self._settings, self._admin, where, check, self._read_to.get(partition, 0)
        )
        self._values |= values


def generation_of(head: Head) -> Generation:
    assert head.generation is not None
    return head.generation


def _position_key(generation: Generation, partition: int) -> bytes:
    return key_of("position", generation, generation.input_id, partition)
