"""Puts an erasure in the log, and tells whether all erasures are done.

Once it is in the log, whoever owns a partition carries it out, however often that crashes.
"""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition
from pydantic_core import to_json

from itemstream.client.offsets import first_offsets, stable_ends, written_ends
from itemstream.client.topics import describe_topic
from itemstream.errors import ItemstreamError, UsageError
from itemstream.input.fields import spelled_id
from itemstream.ledger.checkpoints import Checkpoints, log_everywhere
from itemstream.ledger.names import Names
from itemstream.ledger.old_trims import keys_with_baskets
from itemstream.ledger.store import Ledger
from itemstream.log.entry import VERSION, Erasure
from itemstream.settings.kafka import KafkaSettings
from itemstream.timer import now_milliseconds

_INTAKE_SECONDS = 5
_ENTRY_BYTES = 250_000  # JSON may spell a character in three times as many.
_LONGEST_TEXT = 50_000


class Eraser:
    def __init__(self, settings: KafkaSettings, admin: KafkaAdminClient) -> None:
        self._settings, self._admin, self._names = settings, admin, Names.of(settings)
        self._ledger = Ledger(settings, admin)
        head = self._ledger.read() if describe_topic(admin, self._names.ledger) else None
        if head is None or head.generation is None:
            raise ItemstreamError(
                f"{settings.output_topic} has no history, so there is nothing to erase. Check "
                "--output-topic."
            )
        if head.version < VERSION:
            raise ItemstreamError(
                "An earlier release keeps this history, and cannot erase. Upgrade the service."
            )
        self._generation = head.generation

    def spelled_ids(self, texts: Sequence[str]) -> list[str]:
        """With lines, an id is that of a whole basket."""
        meaning = self._generation.meaning
        paths = meaning.get("basket_path") or meaning.get("id_path")
        if texts and not paths:
            raise UsageError(
                "The baskets have no ids, as the service runs with neither --id-path nor "
                "--basket-path. Use --customer. Nothing was erased."
            )
        return [spelled_id(text, len(paths) if isinstance(paths, list) else 1) for text in texts]

    def spelled_customers(self, texts: Sequence[str]) -> list[str]:
        if texts and not self._generation.has_customers:
            raise UsageError(
                "The baskets have no customers, as the service has never run with "
                "--customer-path. Use --id. Nothing was erased."
            )
        return [spelled_id(text, 1) for text in texts]

    def erase(self, customers: Sequence[str], ids: Sequence[str]) -> bool:
        """Give False if intake has yet to read records that were sent before."""
        generation, unread, now = self._generation, self._unread(), now_milliseconds()
        erasures = [
            *(Erasure(now, some, [], generation.input_id, unread) for some in _in_parts(customers)),
            *(Erasure(now, [], some, generation.input_id, unread) for some in _in_parts(ids)),
        ]
        log_everywhere(
            self._settings, generation.log_partitions, erasures, f"erase.{uuid.uuid4().hex}"
        )
        return not unread

    def unfinished_since(self) -> int | None:
        """Give the time of the oldest erasure of which Kafka may still hold a trace."""
        times = []
        for partition in range(self._generation.log_partitions):
            with closing(Checkpoints(self._settings, self._admin, partition)) as checkpoints:
                # The log first, as an erasure moves on from there into the checkpoint.
                log = checkpoints.log
                span = first_offsets(self._admin, [log])[log], written_ends(self._admin, [log])[log]
                deletions = (entry.deletion for _, entry in checkpoints.entries(*span))
                times += [one.at for one in deletions if isinstance(one, Erasure)]
                head = checkpoints.newest()
                times += [one.since for one in (head.purges if head else ()) if one.is_erasure]
        if keys_with_baskets(Ledger(self._settings, self._admin)):
            times.append(self._generation.upgraded_at or 0)
        return min(times, default=None)

    def _unread(self) -> list[list[int]]:
        """Wait a moment for intake to reach the input's present end. Give what it has not."""
        topic = str(self._generation.meaning["input_topic"])
        facts = describe_topic(self._admin, topic)
        if facts is None or facts.id != self._generation.input_id:
            return []
        numbers = list(range(facts.partitions))
        ends = stable_ends(self._admin, [TopicPartition(topic, n) for n in numbers])
        deadline = time.monotonic() + _INTAKE_SECONDS
        while True:
            read = self._ledger.positions(self._generation, numbers)
            unread = [
                [number, end] for (_, number), end in ends.items() if read[number].offset < end
            ]
            if not unread or time.monotonic() > deadline:
                return unread
            time.sleep(0.2)


def _in_parts(texts: Sequence[str]) -> Iterator[list[str]]:
    part: list[str] = []
    size = 0
    for text in dict.fromkeys(texts):
        if len(text) > _LONGEST_TEXT:
            raise UsageError(
                f"{text[:40]!r}… is longer than any id or customer. Give one in each line."
            )
        if part and size + len(to_json(text)) > _ENTRY_BYTES:
            yield part
            part, size = [], 0
        part.append(text)
        size += len(to_json(text)) + 1
    if part:
        yield part
