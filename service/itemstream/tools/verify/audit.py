"""A second, plain reading of the log, one event at a time, to check the first against.

It shares the log's format, the clock and the calendar with ScopeSet, and nothing else.
"""

import sys
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from itemstream.input.events import DEFAULT_SCOPE
from itemstream.log.entry import NO_TIME, LogEntry
from itemstream.settings.window import WindowSettings
from itemstream.views.event_time import EventTime
from itemstream.views.trim import Trim
from itemstream.views.windows.rules import WindowRules

Basket = tuple[str, ...]


class _Event(NamedTuple):
    row: int
    id: str | None
    basket: Basket | None  # None retracts.
    reached: int
    deadline: int
    expiry: int


def live_baskets(
    entries: Iterable[tuple[int, LogEntry]],
    scope: str,
    window: WindowSettings,
    *,
    trim: Trim | None = None,
    window_start: int | None = None,
) -> list[Basket]:
    """Give what a scope holds after these (log offset, entry) pairs, each basket sorted.

    The entries run from the trim's start to its end or beyond. With an hourly or daily window,
    `window_start` says which one is meant.
    """
    rules = WindowRules(window)
    clock = EventTime() if trim is None else trim.clock.model_copy(deep=True)
    live: OrderedDict[int, tuple[Basket, int]] = OrderedDict()
    newest: dict[str | None, int] = {}
    serials = count(1)
    for offset, entry in entries:
        verdicts = trim.ignored_in(offset, len(entry)) if trim and offset < trim.end else None
        for event in _events_of(entry, scope, rules):
            now = max(event.reached, clock.time if verdicts is None else NO_TIME)
            old, old_expiry = live.get(newest.get(event.id, 0), (None, NO_TIME))
            remembered = old_expiry > now
            if verdicts is not None:
                ignored = bool(verdicts[event.row])
            else:
                late = event.basket is not None and event.deadline <= now
                ignored = late or (remembered and old == event.basket)
            if ignored:
                continue
            previous = newest.pop(event.id, 0)
            if remembered or rules.slides:
                live.pop(previous, None)
            if event.basket is not None:
                live[serial := next(serials)] = (event.basket, event.expiry)
                if event.id is not None:
                    newest[event.id] = serial
                if rules.capacity is not None and len(live) > rules.capacity:
                    live.popitem(last=False)
        if verdicts is None:
            clock.advance(entry, rules)
    if not rules.is_calendar:
        return [basket for basket, expiry in live.values() if expiry > clock.time]
    wanted = None if window_start is None else rules.expiry(window_start)
    return [basket for basket, expiry in live.values() if expiry == wanted]


def _events_of(entry: LogEntry, scope: str, rules: WindowRules) -> Iterator[_Event]:
    events = entry.events
    if events is None:
        return
    column = events.scopes or [DEFAULT_SCOPE] * len(events)
    rows = np.array([row for row, name in enumerate(column) if name is None or name == scope], int)
    expiries = rules.expiries(events.times[rows])
    deadlines = rules.deadlines(events.times[rows], expiries)
    columns = events.baskets.take(rows).transactions(), deadlines.tolist(), expiries.tolist()
    for row, items, deadline, expiry in zip(rows.tolist(), *columns, strict=True):
        retracts = events.retracts is not None and events.retracts[row]
        yield _Event(
            row,
            None if events.ids is None else events.ids[row],
            None if retracts else tuple(sorted(set(map(sys.intern, items)))),
            NO_TIME if entry.reached is None else int(entry.reached[row]),
            deadline,
            expiry,
        )
