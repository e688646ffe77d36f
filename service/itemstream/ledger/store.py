"""A small compacted topic that says what the log means, and how far the input has been read.

The log cannot say so itself, as it is trimmed. Nor can the group's offsets: they expire, and a
tool can move them, and either would have records counted twice.
"""

from collections.abc import Callable, Mapping
from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition
from pydantic import ValidationError

from itemstream.client.offsets import read_settled
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.errors import ItemstreamError
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation, Head, Position
from itemstream.log.start import LogStart
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import MAIN_VIEW, Definition
from itemstream.timer import now_milliseconds
from itemstream.views.trim import Trim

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
            with writer.transaction():
                writer.send(self._names.ledger, _FACTS, _HEAD, head.model_dump_json().encode())
        return head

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

    def trims(self, generation: Generation) -> "Trims":
        """Give what has been noted of the log's beginning, as it stands now."""
        self._catch_up(_FACTS)
        return Trims(generation, dict(self._values))

    def record_trim(self, generation: Generation, partition: int, view: str, trim: Trim) -> None:
        """Store a trim, unless a later owner has stored one that goes further."""

        def is_news(trims: Trims) -> bool:
            stored = trims.of_view(partition, view, trim.definition)
            return stored is None or stored.start < trim.start

        key = _key("trim", generation, partition, view)
        self._record(generation, partition, key, trim.encode(), is_news)

    def record_start(self, generation: Generation, partition: int, start: LogStart) -> None:
        key, value = _key("start", generation, partition), start.model_dump_json().encode()
        self._record(
            generation,
            partition,
            key,
            value,
            lambda one: one.start(partition).offset < start.offset,
        )

    def _record(
        self,
        generation: Generation,
        partition: int,
        key: bytes,
        value: bytes,
        is_news: Callable[["Trims"], bool],
    ) -> None:
        # Not the miner's own id: if that died here, its long timeout would hold up every start.
        transactional_id = f"{self._names.ledger_transactional_id}.{partition}"
        with closing(Writer(self._settings, transactional_id, SHORT_SECONDS)) as writer:
            if is_news(self.trims(generation)):
                with writer.transaction():
                    writer.send(self._names.ledger, _FACTS, key, value)

    def _catch_up(self, partition: int, check: Callable[[], None] = lambda: None) -> None:
        where = TopicPartition(self._names.ledger, partition)
        values, self._read_to[partition] = read_settled(
            self._settings, self._admin, where, check, self._read_to.get(partition, 0)
        )
        self._values |= values


class Trims:
    """Where each log partition starts, and from where each view can replay it."""

    def __init__(self, generation: Generation, values: Mapping[bytes, bytes]) -> None:
        self._generation, self._values = generation, values

    def start(self, partition: int) -> LogStart:
        if value := self._values.get(_key("start", self._generation, partition)):
            return LogStart.model_validate_json(value)
        if first := self._of_version_1(partition):
            # Under last:N, version 1 kept no track of time. Nothing it deleted was read later.
            newest = first.event_time.newest
            unknown = self._generation.upgraded_at or now_milliseconds()
            return LogStart(offset=first.start, newest_deleted=unknown if newest < 0 else newest)
        return LogStart()

    def of_view(self, partition: int, view: str, definition: Definition) -> Trim | None:
        """Give the view's trim, unless it was made under another definition."""
        value = self._values.get(_key("trim", self._generation, partition, view))
        trim = Trim.decode(value) if value else None
        if trim is None and view == MAIN_VIEW:
            trim = self._of_version_1(partition)
        return trim if trim and trim.definition == definition else None

    def _of_version_1(self, partition: int) -> Trim | None:
        value = self._values.get(_key("trim", self._generation, partition))
        first = self._generation.first_view
        return Trim.decode(value, first.definition) if value and first else None


def _position_key(generation: Generation, partition: int) -> bytes:
    return _key("position", generation, generation.input_id, partition)


def _key(kind: str, generation: Generation, *parts: object) -> bytes:
    return "/".join(map(str, [kind, generation.log_id, *parts])).encode()
