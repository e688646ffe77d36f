"""What an id's records, and a basket's lines, come to."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from pydantic_core import to_json

from itemstream.input.encoder import MAX_BASKET_BYTES
from itemstream.input.events import DEFAULT_SCOPE, NO_VERSION, Events
from itemstream.mining.items import folded
from itemstream.store.ids import SKEW_MS
from itemstream.store.lines import MOST_LINES


class Record(NamedTuple):
    arrival: int
    time: int
    scope: str | None  # None for a tombstone.
    items: tuple[str, ...]
    customer: str
    id: str
    retracts: bool
    version: int
    timestamp: int
    source: int
    spares: str
    basket: str | None  # None unless it is a line.
    quantity: int

    def reaches(self, scope: str | None) -> bool:
        return self.scope == scope or (self.scope is None and self.spares != scope)


def records_of(events: Events) -> Iterator[Record]:
    def column(values: Any, absent: object = None) -> Any:
        return repeat(absent) if values is None else values.tolist()

    return map(
        Record,
        column(events.arrivals),
        column(events.times),
        events.scopes or repeat(DEFAULT_SCOPE),
        map(tuple, events.baskets.transactions()),
        events.customers or repeat(""),
        events.ids or repeat(""),
        column(events.retracts, False),
        column(events.versions, NO_VERSION),
        column(events.timestamps, 0),
        column(events.sources, 0),
        events.spares or repeat(""),
        events.basket_ids or repeat(None),
        column(events.quantities, 0),
    )


def standing(records: Sequence[Record], *, has_time_path: bool) -> Record | None:
    """Give the record that wins, with its id's time and the arrival since which it has stood."""

    def content(one: Record) -> object:
        line = one.basket is not None and (one.basket, one.quantity, has_time_path and one.time)
        return None if one.retracts else (frozenset(one.items), line)

    if len(records) == 1:
        return None if records[0].retracts else records[0]
    never: tuple[int, ...] = ()
    winner: Record | None = None
    now: object = None
    since = 0
    last_sent = first_sent = retracted = never
    for sent, one in _as_sent(records):
        if one.retracts and one.version == NO_VERSION:
            retracted = max(retracted, sent)
        elif winner is None or one.version > winner.version:
            winner, first_sent, last_sent = one, sent, sent
        elif one.version == winner.version:
            last_sent, winner = max((last_sent, winner), (sent, one))
            first_sent = last_sent if one.version == NO_VERSION else min(first_sent, sent)
        before, now = now, content(winner) if winner and first_sent > retracted else None
        since = since if now == before else one.arrival
    if winner is None or now is None:
        return None
    dating = (one for one in records if not has_time_path or content(one) == now)
    return winner._replace(arrival=since, time=min(one.time for one in dating if not one.retracts))


def _as_sent(records: Sequence[Record]) -> Iterator[tuple[tuple[int, ...], Record]]:
    """Give each record, by arrival, after a key that sorts them as they were sent."""
    stamps: dict[int, float] = {}  # The last, by input partition.
    for one in records:
        stamp = one.timestamp + one.retracts / 2  # A retraction wins a tie.
        if 0 < stamps.get(one.source, stamp) - stamp <= SKEW_MS:
            stamp = stamps[one.source]
        stamps[one.source] = stamp
        yield (int(2 * stamp), one.source, one.arrival), one


def assembled(lines: Collection[Record], *, fold_case: bool) -> Record | None:
    """A retraction among the lines cancels their basket."""
    if len(lines) > MOST_LINES or any(one.retracts for one in lines):
        return None
    sums: Counter[str] = Counter()
    for line in lines:
        for item in line.items:
            sums[folded(item) if fold_case else item] += line.quantity
    items = tuple(item for item, total in sums.items() if total > 0)
    if not items or len(to_json(items)) > MAX_BASKET_BYTES + 1:
        return None
    return max(lines)._replace(items=items, time=min(one.time for one in lines))
