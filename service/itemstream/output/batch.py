"""Reports on input that ends, such as a file. Its order makes nothing late."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from itemstream.errors import ItemstreamError
from itemstream.input.catalog.products import NO_CATALOG, Catalog
from itemstream.input.events import DEFAULT_SCOPE, Events
from itemstream.log.entry import FOREVER, NO_TIME, LogEntry
from itemstream.log.watermarks import too_far_ahead
from itemstream.output.driver import Draft, Round, ViewDriver
from itemstream.output.manifest import Provenance
from itemstream.settings.views import MAIN_VIEW, ViewSettings
from itemstream.store.lines import OVERSIZED
from itemstream.store.store import Store
from itemstream.views.scopes import CalendarScope
from itemstream.views.view import View

logger = logging.getLogger(__name__)


def mine_all(
    parts: Iterable[Events],
    settings: ViewSettings,
    now: int,
    view_name: str = MAIN_VIEW,
    catalog: Catalog = NO_CATALOG,
) -> Iterator[Draft]:
    """Read everything, then give at least one report, by scope and then by time.

    A span of time ends at the newest transaction.
    """
    store, ahead = Store(folds=[settings.items.fold_case]), 0
    for offset, events in enumerate(parts):
        is_ahead = too_far_ahead(events, now)
        ahead += int(is_ahead.sum()) * settings.windowing.is_timed
        entry = LogEntry(replace(events, watermarks=np.where(is_ahead, FOREVER, NO_TIME)))
        if sum(changes.oversized for changes in store.apply([(offset, entry)])):
            raise ItemstreamError(OVERSIZED)
        if settings.by_scope and len(store.scopes) > settings.windowing.max_scopes:
            raise ItemstreamError(
                f"The input has more than {settings.windowing.max_scopes:,} scopes. Check that "
                "--scope-path names something like a store and not an order, or raise --max-scopes."
            )
    if ahead:
        logger.warning("Records dated more than a day from now were set aside: %d.", ahead)
    names = sorted(store.scopes.values()) if settings.by_scope else []
    view = View(catalog.settings_of(settings), [store], shown=names or [DEFAULT_SCOPE])
    view.end_input(now)
    driver, numbers = ViewDriver(view, Provenance(view_name), catalog=catalog), count()
    has_periods = any(scope.tallies for scope in view.calendar_scopes())
    for name in list(view.scopes):
        scope = view.scopes[name]
        if has_periods and isinstance(scope, CalendarScope):
            scope.bounds = None
            for selection in scope.periods(sorted(scope.tallies)):
                yield driver.draft(name, selection, Round(now, next(numbers)), 1)
                driver.forget_reports()
        else:
            yield driver.draft(name, scope.current(), Round(now, next(numbers)))
        del view.scopes[name]  # Each miner is let go before the next one mines.
        driver.forget_reports()
