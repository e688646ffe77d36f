"""Stores, views, checkpoints and restores as the service has them, with lists for Kafka."""

import math
from collections import defaultdict

import numpy as np

from itemstream.log.codec import decode, encode
from itemstream.log.entry import ARRIVAL_BITS, NO_TIME, Expiry, LogEntry
from itemstream.log.routing import pack
from itemstream.output.driver import Round, ViewDriver
from itemstream.output.manifest import Provenance
from itemstream.store.baskets import DIGEST, ORDER, SCOPE, TIME
from itemstream.store.segments import joined_for_keeping, without
from itemstream.store.store import Store, StoreState
from itemstream.views.view import View, ViewState
from tests.views.logs import Intake, Record, counting, singles


class Partition:
    """One log partition and its checkpoint."""

    def __init__(self, number):
        self.number, self.log, self.segments = number, [], []
        self.state, self._end = StoreState(), 0

    def append(self, entry):
        self.log.append((self._end, entry))
        self._end += 2  # Transaction markers take offsets too.

    def checkpoint(self, store):
        """Move the log into segments, and trim it."""
        cursor = self.state.cursor.model_copy()
        fresh = [cursor.take(*pair) for pair in self.log if pair[0] < store.position]
        gone = np.sort(np.concatenate([[], *(one.arrivals for one in store.deleted)]).astype(int))
        parts = [without(one, gone) for one in [*self.records(), *filter(None, fresh)]]
        self.segments = [encode(LogEntry(one)) for one in joined_for_keeping(parts, store.labels)]
        self.state = StoreState.model_validate_json(store.state.model_dump_json())
        self.log = [pair for pair in self.log if pair[0] >= store.position]
        store.deleted.clear()

    def records(self):
        return [decode(one).events for one in self.segments]

    def restored(self, **options):
        store = Store(self.number, self.state, **options)
        for events in self.records():
            for rows in np.array_split(np.arange(len(events)), min(len(events), 3)):
                store.restore(events.take(rows))
        return store


class Instance(Intake):
    """`views` are settings by name. `reports` has the newest of each view's keys."""

    def __init__(
        self,
        views,
        owned=(0,),
        stores=1,
        *,
        has_time_path=True,
        directory=None,
        revision_pause=0,
        **view_options,
    ):
        super().__init__(owned)
        self.views, self.partitions = views, [Partition(number) for number in range(stores)]
        self._store_options = {"has_time_path": has_time_path, "directory": directory}
        self._view_options, self._pause = view_options | {"directory": directory}, revision_pause
        self.reports, self._states, self.clock = defaultdict(dict), {}, 0
        self.restore()

    def send(self, records=(), **options):
        entry, count = self.entry(records, **options), len(self.partitions)
        for number, value in pack([entry], count, self.now << ARRIVAL_BITS, scoped=True):
            self.partitions[number].append(decode(value, None, self.now))

    def delete(self, deletion):
        for partition in self.partitions:
            partition.append(decode(encode(LogEntry(deletion=deletion))))

    def read(self, number=None, most=None):
        """Read a partition, or all. Give what each change did to each view."""
        applied = []
        for store in self.stores if number is None else [self.stores[number]]:
            log = self.partitions[store.partition].log
            for changes in store.apply([pair for pair in log if pair[0] >= store.position][:most]):
                own = (one for one in self.drivers.values() if store in _stores(one))
                applied += [driver.take(changes, self.clock) for driver in own]
        return applied

    def publish(self):
        """Give the new drafts, each after its view's name."""
        drafts = []
        for (name, _), driver in self.drivers.items():
            driver.finals.review(self.clock)
            for scope in sorted(driver.unpublished()):
                for draft in driver.drafts(scope, Round(0)):
                    self.reports[name][draft.report.manifest.key] = draft.report
                    drafts.append((name, draft))
            assert not driver.unpublished()
        return drafts

    def checkpoint(self):
        for driver in self.drivers.values():
            driver.finals.review(math.inf)
        drafts = self.publish()
        self._states = {
            key: one.view.state().model_dump_json() for key, one in self.drivers.items()
        }
        for store in self.stores:
            self.partitions[store.partition].checkpoint(store)
        return drafts

    def unneeded(self, ids_kept_from=0):
        """Give the deletion of all that the views could do without, as of the last checkpoint."""
        states = list(map(ViewState.model_validate_json, self._states.values()))
        kept_from = min(one.needs_from for one in states)
        newest = max(one.needs_newest for one in states)
        return Expiry(self.now, NO_TIME, kept_from, newest, ids_kept_from)

    def restore(self):
        folds = [one.items.fold_case for one in self.views.values()]
        self.stores = [one.restored(folds=folds, **self._store_options) for one in self.partitions]
        self.drivers = {}
        for name, settings in self.views.items():
            for stores in zip(self.stores) if settings.by_scope else [self.stores]:
                home = stores[0].partition
                manifests = (one.manifest for one in self.reports[name].values())
                published = [one for one in manifests if one.log_partition == home]
                state = self._states.get((name, home))
                view = View(
                    settings,
                    stores,
                    state and ViewState.model_validate_json(state),
                    shown=dict.fromkeys(one.scope for one in published),
                    **self._view_options,
                )
                provenance = Provenance(name, log_partition=home)
                self.drivers[name, home] = ViewDriver(
                    view, provenance, published, revision_pause=self._pause
                )
        self.read()
        for (name, _), driver in self.drivers.items():
            driver.go_live(lambda last, name=name: list(self.reports[name][last.key].itemsets))


class Shop(Instance):
    """One view on one store, which publishes after each entry."""

    def __init__(self, owned=(0,), options=None, **settings):
        super().__init__({"main": counting(**settings)}, owned, **options or {})

    @property
    def driver(self):
        return self.drivers["main", 0]

    @property
    def view(self):
        return self.driver.view

    def send(self, records=(), **options):
        super().send(records, **options)
        applied = self.read()
        self.publish()
        return applied[-1] if applied else None

    def delete(self, deletion):
        super().delete(deletion)
        self.read()
        self.publish()

    def sell(self, time, baskets, **fields):
        return self.send([Record(one, time=time, **fields) for one in baskets.split()])

    def restart(self, **settings):
        """Stop cleanly, and start again with these settings if there are any."""
        self.checkpoint()
        self.views = {"main": counting(**settings)} if settings else self.views
        self.restore()
        return [draft.report for _, draft in self.publish()]

    def running(self, scope="all"):
        return self.reports["main"][scope]

    def finals(self):
        reports = self.reports["main"].values()
        return {one.manifest.window_start: one for one in reports if one.manifest.final}

    def held(self, scope="all"):
        return singles(self.view.scopes[scope].current().held.miner.snapshot())


def stored(store):
    """Give the standing baskets in a form that does not depend on the store's own numbers."""
    now = store.table().now()
    rows = np.concatenate([np.empty(0, np.int64), *now.select()])
    facts = now.rows[rows][:, [ORDER, TIME, SCOPE, DIGEST]].tolist()
    items = (sorted(set(one)) for one in now.items_of(rows).named(store.items.names))
    return sorted(zip(facts, items, strict=True))


def _stores(driver):
    return driver.view.selector.stores.values()
