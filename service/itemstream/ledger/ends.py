"""Notices that Kafka has lost records which it had acknowledged, as with the only replica's disk.

Such a partition keeps its topic's id and is simply shorter, and the ledger may be gone with it. So
each commit of intake notes where the partitions end beside its group's offsets, which a cluster
keeps on three brokers by default.
"""

import json
from contextlib import suppress
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from pydantic import TypeAdapter, ValidationError

from itemstream.client.offsets import written_ends
from itemstream.client.topics import TopicFacts, describe_topic
from itemstream.errors import StaleError
from itemstream.ledger.names import Names

Note = dict[str, list[int]]  # The end of each partition, by topic id.
_NOTE = TypeAdapter(Note)


class Loss(NamedTuple):
    where: TopicPartition
    reached: int
    end: int


class Ends:
    """Follows the log, the ledger and the manifests, under the ids that they have at the start."""

    def __init__(self, admin: KafkaAdminClient, names: Names) -> None:
        self._admin = admin
        self._names = names
        self._topics: dict[str, TopicFacts] = {
            topic: facts
            for topic in (names.log, names.ledger, names.snapshots)
            if (facts := describe_topic(admin, topic))
        }
        self._noted: list[Note] = []
        for committed in admin.list_group_offsets(names.intake_group)[names.intake_group].values():
            with suppress(ValidationError):  # None was made, or a tool has moved the offset.
                self._noted.append(_NOTE.validate_json(committed.metadata or ""))

    def loss(self) -> Loss | None:
        """Give a partition that ends before where it was once noted to end."""
        return self._shortfall(self._look())

    def note(self) -> str:
        """Give the note for a transaction that has written all its records, unless any are lost."""
        ends = self._look()
        if loss := self._shortfall(ends):  # The next beginning tells a loss from a new topic.
            raise StaleError(f"{loss.where.topic}[{loss.where.partition}] has become shorter.")
        self._noted = [ends]
        return json.dumps(ends, separators=(",", ":"))

    def _look(self) -> Note:
        places = {
            topic: [TopicPartition(topic, number) for number in range(facts.partitions)]
            for topic, facts in self._topics.items()
        }
        ends = written_ends(self._admin, [where for some in places.values() for where in some])
        # Kafka takes a note of 4 KB, so of the manifests it says only whether there are any.
        ends |= {where: min(ends[where], 1) for where in places.get(self._names.snapshots, ())}
        return {self._topics[topic].id: [ends[one] for one in places[topic]] for topic in places}

    def _shortfall(self, ends: Note) -> Loss | None:
        for topic, facts in self._topics.items():
            for note in self._noted:
                pairs = zip(note.get(facts.id, ()), ends[facts.id], strict=False)
                for number, (reached, end) in enumerate(pairs):
                    if end < reached:
                        return Loss(TopicPartition(topic, number), reached, end)
        return None
