"""Which lines come and which go, where lines have ids. They are judged as whole baskets are."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from itemstream.input.events import Events
from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Flags, Longs
from itemstream.views.arrivals import Arrivals
from itemstream.views.ids.index import IdIndex
from itemstream.views.ids.revisions import Revisions
from itemstream.views.lines.store import NEXT, TIME, LineStore, chunks_named, numbered
from itemstream.views.queues import Queue


class Changes(NamedTuple):
    lines: Longs  # In order, by number. A negated one is taken out.
    offsets: Longs  # The log offset of each one's entry.
    repeats: int = 0
    retracted: int = 0


class LineIds:
    """No id is ever forgotten, as no basket is."""

    def __init__(self, directory: Path | None, heartbeat: Callable[[], None]) -> None:
        self._index, self._heartbeat = IdIndex(directory), heartbeat

    def revise(self, events: Events, offsets: Longs, lines: Longs, store: LineStore) -> Changes:
        """Append to the store those of the events' `lines` that count."""
        self._index.reserve(len(events))
        revisions = Revisions(
            self._index,
            Arrivals.timeless(events, offsets),
            np.arange(len(events)),
            -FOREVER,
            self._heartbeat,
            _digests(events, lines),
        )
        taken, nothing = _Taken(len(store)), np.zeros(len(events), np.bool_)
        if places := len(revisions.rows):
            revisions.take(taken, np.arange(places), nothing, judged=False, slides=False)
        rows = np.array(taken.rows, np.int64)
        before, removed, removed_at = np.array(taken.removals, np.int64).reshape(-1, 3).T
        return Changes(
            np.insert(store.append(lines[rows]), before, -removed),
            np.insert(offsets[rows], before, removed_at),
            len(revisions.ignored),
            revisions.retracted,
        )

    def export(self) -> Iterator[tuple[str, NDArray[Any]]]:
        index = self._index
        head = json.dumps([len(index), index.scope_names, index.has_tombstones]).encode()
        yield "id_scopes", np.frombuffer(head, np.uint8)
        yield from numbered("ids", index.export())

    def adopt(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        size, scopes, self._index.has_tombstones = json.loads(arrays["id_scopes"].tobytes())
        self._index.adopt_scope_names(scopes)
        self._index.reserve(size)
        for chunk in chunks_named("ids", arrays):
            self._index.adopt(chunk)


class _Taken:
    """Notes what `Revisions` decides. To it, this is a scope with one window that keeps all."""

    def __init__(self, last_number: int) -> None:
        self.queue = Queue()
        self.rows: list[int] = []
        self.removals: list[tuple[int, int, int]] = []  # After how many rows, which, and when.
        self._first = last_number + 1

    def runs(self, expiries: Longs, alone: Flags) -> Iterator[tuple[int, int]]:
        return pairwise([0, *(np.flatnonzero(alone[1:] | alone[:-1]) + 1).tolist(), len(alone)])

    def state_for(self, expiry: int) -> Self:
        return self

    def add(self, rows: list[int]) -> int:
        self.rows += rows
        return self._first + len(self.rows) - len(rows)

    def remove(self, number: int, offset: int) -> None:
        self.removals.append((len(self.rows), number, offset))


def _digests(events: Events, lines: Longs) -> Longs:
    facts = lines[:, :NEXT].copy()
    if events.timestamps is not None:
        # A line that is sent again is stamped again, which says nothing of when it was bought.
        facts[events.times == events.timestamps, TIME] = 0
    rows = facts.view(f"V{facts.itemsize * NEXT}").ravel().tolist()
    return np.frombuffer(b"".join(map(xxh3_64_digest, rows)), "<i8")
