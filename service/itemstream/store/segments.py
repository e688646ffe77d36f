"""Records as a checkpoint keeps them: many together, and less those that were deleted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from itemstream.input.events import Events
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Longs
from itemstream.mining.spellings import IndexedNumbering
from itemstream.store.names import sealed

_JOINED_AT_ONCE = 2_000_000  # Records, items and names.


def without(events: Events, gone: Longs) -> Events:
    """Leave out the records with these arrivals, which ascend."""
    assert events.arrivals is not None
    is_gone = gone.searchsorted(events.arrivals) < gone.searchsorted(events.arrivals, "right")
    return events.take(np.flatnonzero(~is_gone)) if is_gone.any() else events


def joined_for_keeping(parts: Iterable[Events], labels: Mapping[str, str]) -> Iterator[Events]:
    """Each gets the newest `labels` of its items, as the record that gave one may be deleted."""
    some: list[Events] = []
    size = 0
    for part in filter(None, parts):
        some.append(part)
        size += len(part) + len(part.baskets.rows.items) + len(part.baskets.names)
        if size >= _JOINED_AT_ONCE:
            yield _joined(some, labels)
            some, size = [], 0
    if some:
        yield _joined(some, labels)


def _joined(parts: list[Events], labels: Mapping[str, str]) -> Events:
    events, numbering = Events.join(parts), IndexedNumbering()
    baskets = Batch(numbering.names, events.baskets.numbered_by(numbering))
    given = events.labels or {}
    named = {
        item: label for item in numbering.names if (label := labels.get(item) or given.get(item))
    }
    ids = events.ids
    if ids and events.scopes and None in events.scopes:
        pairs = zip(ids, events.scopes, strict=True)
        ids = [sealed(one) if scope is None else one for one, scope in pairs]
    return replace(events, baskets=baskets, ids=ids, labels=named)
