"""Mines the shop's baskets in this process, where no broker can run."""

import numpy as np

from itemstream.demo.shop import STORES
from itemstream.demo.till import SNAPSHOT_SECONDS, WINDOW, WINDOW_BASKETS, Till
from itemstream.mining.batch import Batch
from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.output.records import Window
from itemstream.output.reporter import Reporter
from itemstream.settings.mining import MiningSettings
from itemstream.timer import now_milliseconds
from itemstream.views.miners import new_miner


def mine_directly(
    till: Till, settings: MiningSettings, latest: LatestReports, health: Health
) -> None:
    """Do without Kafka: the service's miner and reports, with one batch to each snapshot."""
    miners = {store: new_miner(settings) for store in STORES}
    reporters = {store: Reporter(store, settings) for store in STORES}
    total = 0
    for snapshot_id, sales in enumerate(till.sales(SNAPSHOT_SECONDS), 1):
        for store, miner in miners.items():
            batch = Batch.of([items for where, items in sales if where == store])
            numbers = miner.last_number + 1 + np.arange(len(batch))
            reporters[store].note(miner.apply(batch, np.maximum(numbers - WINDOW_BASKETS, 0)))
            snapshot, ts = miner.snapshot(), now_milliseconds()
            report = reporters[store].report(
                snapshot, snapshot_id=snapshot_id, ts=ts, window=Window(WINDOW)
            )
            latest.publish(report, snapshot)
        total += len(sales)
        metrics.TRANSACTIONS.inc(len(sales))
        latest.set_status(total, 0)
        health.set_ready(True)
