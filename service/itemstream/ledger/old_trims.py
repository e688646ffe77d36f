"""Turns the trims of versions 1 and 2 into a first checkpoint. Nothing else knows of them.

A trim was one view's note of what it knew when the log was cut.
"""

import base64
import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from kafka import KafkaAdminClient

from itemstream.errors import ItemstreamError
from itemstream.input.events import Events
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation, key_of
from itemstream.ledger.store import Ledger
from itemstream.ledger.upgrade import log_ends
from itemstream.log.codec import FIRST_VERSION_END, decode
from itemstream.log.cursor import Cursor
from itemstream.log.entry import FOREVER, NO_TIME, LogEntry
from itemstream.log.routing import home_partition
from itemstream.log.watermarks import WITNESSES
from itemstream.mining.rows import Flags
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import MAIN_VIEW, ViewSettings, digest_of, without_categories
from itemstream.store.store import StoreState
from itemstream.views.event_time import EventTime
from itemstream.views.view import ViewState
from itemstream.views.windows import Calendar, LastSpan, window_of

_PIECE = struct.Struct("<qI")  # A trim's end, which its pieces share, and how many there are.
_RANK_BITS = 21
Trim = dict[str, Any]


class OldTrims:
    """Those that speak of one log partition. `facts` are the ledger's records."""

    def __init__(
        self, generation: Generation, facts: Mapping[bytes, bytes], partition: int
    ) -> None:
        self._generation, self._facts, self._partition = generation, facts, partition
        self._cursor = Cursor()
        try:
            self._trims = {n: one for n in generation.views if (one := self._read(n))}
            first = self._of_version_1()
        except (ValueError, LookupError, zlib.error) as error:
            raise ItemstreamError(
                "An earlier release's note of where the log was trimmed cannot be read. Start "
                "afresh with `itemstream reset`."
            ) from error
        start = json.loads(facts.get(key_of("start", generation, partition), b"{}"))
        self.start: int = start.get("offset", first["start"] if first else 0)
        self._newest_deleted = start.get("newest_deleted", NO_TIME)
        if first and not start:  # Under last:N, version 1 kept no track of time.
            newest = first["event_time"].get("newest", NO_TIME)
            self._newest_deleted = generation.upgraded_at if newest < 0 else newest
        # The log may have moved on while a view was dropped.
        self._trims = {
            name: trim
            for name, trim in self._trims.items()
            if (
                trim["start"] > start.get("last_batch", -1)
                if trim["by_batch"]
                else trim["start"] >= self.start
            )
        }

    def convert(self, checkpoints: Checkpoints, log_end: int) -> Checkpoint:
        entries = checkpoints.entries(self.start, log_end)
        return checkpoints.begin(self._records(entries), self._finish)

    def _records(self, entries: Iterator[tuple[int, LogEntry]]) -> Iterator[Events]:
        """Give the log up to the trims' ends, with what they carried, less what they ignored."""
        trims, cursor = list(self._trims.values()), self._cursor
        own = [one for one in trims if not one["by_batch"]]
        carrier = max(own, key=lambda one: sum(map(len, one.get("carried", ()))), default={})
        labels = {item: name for one in trims for item, name in one.get("labels", {}).items()}
        small = set[str | None]()
        for value in carrier.get("carried", ()):
            if events := decode(base64.urlsafe_b64decode(value)).events:
                small.update(filter(None, events.scopes or ()))
                yield from _kept(cursor, self.start - 1, LogEntry(events), labels)
        cursor.position = self.start
        for offset, entry in entries:
            if events := entry.events:
                judging = [(one, _verdicts(one, offset, events)) for one in trims]
                if all(_place(one, offset, events) >= one["end"] for one in trims):
                    return
                # A repeat would look new, now that its original is gone.
                verdicts = [flags for _, flags in judging if flags is not None]
                dropped = np.all(verdicts or [np.zeros(len(events), np.bool_)], axis=0)
                dropped &= events.ids is not None
                if small and offset < carrier["start"]:
                    dropped |= [scope in small for scope in events.scopes or ()]
                entry = entry.take(np.flatnonzero(~dropped), entry.watermarks)
            yield from _kept(cursor, offset, entry, labels)

    def _finish(self) -> Checkpoint:
        whole_from = NO_TIME if self._newest_deleted == NO_TIME else self._newest_deleted + 1
        by_scope: dict[str, int] = {}
        views = {}
        for name, trim in self._trims.items():
            settings = ViewSettings.defined_by(trim["definition"])
            time = EventTime.model_validate(trim["event_time"])
            own = _whole_from(trim, settings, time)
            if own < whole_from:
                whole_from = own
                by_scope = {scope: at + 1 for scope, at in trim.get("newest_dropped", {}).items()}
            numbers = {
                one[0]: each[1] for one in trim["scopes"] for each in one[3] if each[0] == FOREVER
            }
            digest = digest_of(without_categories(trim["definition"]))
            views[name] = ViewState(digest=digest, event_time=time, last_numbers=numbers)
        store = StoreState(cursor=self._cursor, whole_from=whole_from, scopes_whole_from=by_scope)
        return Checkpoint(store=store, views=views)

    def _read(self, view: str) -> Trim | None:
        generation = self._generation
        definition = generation.views[view].definition
        is_spread = bool(generation.meaning.get("scope_path")) and generation.log_partitions > 1
        home = (
            self._partition if definition["by_scope"] else home_partition(generation.log_partitions)
        )
        stem = key_of("trim", generation, home, view, "")
        trim = self._of_version_1() if view == MAIN_VIEW else None
        if first := self._facts.get(stem + b"0"):
            pieces = (self._facts[stem + b"%d" % n] for n in range(_PIECE.unpack_from(first)[1]))
            trim = json.loads(zlib.decompress(b"".join(one[_PIECE.size :] for one in pieces)))
            trim["ignored"] = {
                at: base64.urlsafe_b64decode(bits) for at, bits in trim["ignored"].items()
            }
        if trim is None or without_categories(trim["definition"]) != definition:
            return None
        return trim | {"by_batch": is_spread and not definition["by_scope"]}

    def _of_version_1(self) -> Trim | None:
        value = self._facts.get(key_of("trim", self._generation, self._partition))
        if not (value and self._generation.first_view):
            return None
        stored = json.loads(zlib.decompress(value))
        clock = stored["clock"]
        times = dict.fromkeys(("watermark", "closing", "settled"), clock["time"])
        return stored | {  # type: ignore[no-any-return]
            "definition": self._generation.first_view.definition,
            "event_time": clock | times | {"partitions": clock["marks"], "current_run": WITNESSES},
            "scopes": [
                (name, 0, True, [(FOREVER, number)]) for name, number, _ in stored["scopes"]
            ],
            "ignored": {at: bytes.fromhex(bits) for at, bits in stored["ignored"].items()},
        }


def keys_with_baskets(ledger: Ledger) -> list[bytes]:
    """Give the keys of the trims of version 2 that could be read."""
    return [key for key in ledger.facts() if key.startswith(b"trim/") and key.count(b"/") > 2]


def delete_converted(
    settings: KafkaSettings, admin: KafkaAdminClient, generation: Generation
) -> bool:
    """Delete version 2's trims, which carry baskets, once no partition needs them.

    Give True when compaction has removed them. Until then, each call lets the broker close a file.
    """
    ledger = Ledger(settings, admin)
    keys = keys_with_baskets(ledger)
    for partition, end in enumerate(log_ends(admin, Names.of(settings), generation)):
        with closing(Checkpoints(settings, admin, partition)) as checkpoints:
            if keys and end and checkpoints.newest() is None:
                return False
    if keys:
        ledger.delete_facts(keys)
    return not keys


def _kept(cursor: Cursor, offset: int, entry: LogEntry, labels: dict[str, str]) -> Iterator[Events]:
    if events := cursor.take(offset, entry):
        labels.update(events.labels or {})
        names = {item: labels[item] for item in events.baskets.names if item in labels}
        yield replace(events, labels=names)


def _place(trim: Trim, offset: int, events: Events) -> int:
    """A view of all scopes went by the number of an entry's batch, and not by its offset."""
    assert events.arrivals is not None
    return int(events.arrivals[0]) - FIRST_VERSION_END >> _RANK_BITS if trim["by_batch"] else offset


def _verdicts(trim: Trim, offset: int, events: Events) -> Flags | None:
    """Flag the events that a view ignored, if its trim covers them."""
    if not trim["start"] <= (place := _place(trim, offset, events)) < trim["end"]:
        return None
    assert events.arrivals is not None
    rows = events.arrivals % (1 << _RANK_BITS) if trim["by_batch"] else np.arange(len(events))
    bits = np.frombuffer(trim["ignored"].get(str(place), b"\0"), np.uint8)
    return np.unpackbits(bits, count=int(rows[-1]) + 1).astype(np.bool_)[rows]


def _whole_from(trim: Trim, settings: ViewSettings, time: EventTime) -> int:
    """Give a time from which the log still had every basket, as far as this view knew."""
    window, reach = window_of(settings.windowing), trim.get("reach")
    if reach and not (trim["by_batch"] and trim["newest_dropped"]):
        own = max(reach["whole_from"], reach["dated_from"])
    elif isinstance(window, Calendar):
        own = window.period(time.settled - window.grace).start
    else:
        own = window.starts(time.watermark)[1] if isinstance(window, LastSpan) else FOREVER
    return int(max(own, trim.get("counts_from") or NO_TIME))
