"""Scopes, ids and windows over input that ends, such as a file. Its order makes nothing late."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from itemstream.errors import ItemstreamError
from itemstream.input.cleaning import Cleaner
from itemstream.input.events import DEFAULT_SCOPE, Events
from itemstream.log.entry import FOREVER, NO_TIME, LogEntry
from itemstream.log.watermarks import too_far_ahead
from itemstream.mining.miner import Miner
from itemstream.mining.snapshot import Snapshot
from itemstream.settings.views import ViewSettings
from itemstream.views.view import View
from itemstream.views.windows.rules import Bounds

logger = logging.getLogger(__name__)


class Result(NamedTuple):
    scope: str
    bounds: Bounds | None  # A result that has bounds is final.
    late: int
    snapshot: Snapshot


def mine_all(parts: Iterable[Events], view: ViewSettings, now: int) -> Iterator[Result]:
    """Read everything, then give at least one result, by scope and then by time.

    A span of time ends at the newest transaction.
    """
    window, cleaner = view.windowing, Cleaner(view.items)
    scopes = View(window, view.mining)
    ahead = 0
    for offset, events in enumerate(parts):
        events = replace(events, baskets=cleaner.baskets(events.baskets))
        reached = None
        if window.is_timed:
            reached = np.where(too_far_ahead(events, now), FOREVER, NO_TIME)
        ahead += scopes.apply([(offset, LogEntry(events, reached))]).ahead
        if scopes.over_limit:
            raise ItemstreamError(
                f"The input has more than {window.max_scopes:,} scopes. Check that --scope-path "
                "names something like a store and not an order, or raise --max-scopes."
            )
    if ahead:
        logger.warning("Records dated more than a day from now were set aside: %d.", ahead)
    if not scopes.scopes:
        scopes.admit(DEFAULT_SCOPE)
    late = {name: scope.late for name, scope in scopes.scopes.items()}
    end = FOREVER if window.is_calendar else min(scopes.clock.newest, now)
    models: list[tuple[str, Bounds | None, Miner]] = [
        (closed.scope, closed.bounds, closed.miner) for closed in scopes.move_clock(end)
    ] or [(name, None, scope.miner) for name, scope in scopes.scopes.items()]
    del scopes
    models.sort(key=lambda model: model[:2], reverse=True)
    while models:  # Each miner is let go before the next one mines.
        name, bounds, miner = models.pop()
        yield Result(name, bounds, late[name], miner.snapshot())
