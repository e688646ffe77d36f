"""Mines the shop's baskets in this process, where no broker can run."""

import numpy as np

from itemstream.demo.till import SNAPSHOT_SECONDS, Till
from itemstream.input.catalog.reading import read_catalog
from itemstream.input.events import Events
from itemstream.log.entry import LogEntry, Watermark
from itemstream.mining.batch import Batch
from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health
from itemstream.output.driver import Round, ViewDriver
from itemstream.output.latest import LatestReports
from itemstream.output.manifest import Provenance
from itemstream.settings.views import ViewsSettings
from itemstream.store.store import Store
from itemstream.timer import now_milliseconds
from itemstream.views.view import View


def mine_directly(till: Till, views: ViewsSettings, latest: LatestReports, health: Health) -> None:
    """Do without Kafka: the service's views and reports, with one batch to each snapshot."""
    catalog = read_catalog(views.products, views.all.values())
    store = Store(folds=[view.items.fold_case for view in views.all.values()])
    drivers = [
        ViewDriver(View(catalog.settings_of(view), [store]), Provenance(name), catalog=catalog)
        for name, view in views.all.items()
    ]
    for driver in drivers:
        driver.go_live()
    total = 0
    for offset, sales in enumerate(till.sales(SNAPSHOT_SECONDS)):
        now = now_milliseconds()
        times = np.array([sale.time for sale in sales], np.int64)
        baskets = Batch.of([sale.items for sale in sales])
        events = Events(baskets, times, [sale.store for sale in sales])
        entry = LogEntry(events, (Watermark(0, 1, now, False, now),))
        for changes in store.apply([(offset, entry)]):
            for driver in drivers:
                driver.take(changes)
        for driver in drivers:
            for scope in driver.unpublished():
                for draft in driver.drafts(scope, Round(now)):
                    latest.publish(*draft, driver.view.timeline(scope))
        total += len(sales)
        metrics.TRANSACTIONS.inc(len(sales))
        latest.set_status(total, 0)
        health.set_ready(True)
