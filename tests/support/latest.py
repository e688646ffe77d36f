"""Reports fed by a real miner, and real servers in front of them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx

from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.output.manifest import Coverage
from itemstream.output.reporter import Reporter
from itemstream.serve.service import serve
from itemstream.settings.http import HttpSettings
from itemstream.settings.mining import MiningSettings
from itemstream.settings.views import ViewSettings
from itemstream.views.held import new_miner
from itemstream.web.served import Served
from itemstream.web.server import start
from tests.support.reports import baskets

LANDMARK = Coverage()


class Feed:
    """Mines one scope, and publishes a snapshot after each batch."""

    def __init__(self, latest, scope="all", served_by=None, names=None, **settings):
        settings = MiningSettings(**settings)
        self.latest, self.served_by = latest, served_by
        self.miner, self.reporter = new_miner(settings), Reporter(scope, settings)
        self.names, self.snapshot_id = {} if names is None else names, 0

    def add(self, transactions, window=LANDMARK):
        batch = baskets(transactions) if isinstance(transactions, str) else transactions
        self.reporter.note(self.miner.update(batch), window.window_start)
        self.snapshot_id += 1
        snapshot, ts = self.miner.snapshot(), time.time_ns() // 1_000_000
        report = self.reporter.report(
            snapshot, snapshot_id=self.snapshot_id, ts=ts, coverage=window, names=self.names
        )
        manifest = report.manifest.model_copy(update={"served_by": self.served_by})
        self.latest.publish(replace(report, manifest=manifest), snapshot)
        return manifest


class Site:
    """An instance's HTTP side, on a free port."""

    def __init__(self, latest=None, served=None, is_ready=True, **settings):
        self.latest, self.health = latest or LatestReports(), Health()
        if is_ready:
            self.health.set_ready(True)
        self.served = served or Served(dict.fromkeys(self.latest.folds_case, ViewSettings()))
        http = HttpSettings(http_port=0, **settings)
        self.server = start(http, self.latest, self.health, self.served)
        self.url = f"http://127.0.0.1:{self.server.port}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def feed(self, scope="all", **settings):
        return Feed(self.latest, scope, self.server.url, **settings)

    def get(self, path, headers=None, **parameters):
        return self.client.get(path, params=parameters, headers=headers)

    def ask(self, name, **parameters):
        reply = self.get(f"/api/{name}", **parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def close(self):
        self.client.close()
        self.server.close()


class Service(Site):
    """The whole service on threads of the test run, with its HTTP side."""

    def __init__(self, settings):
        views = settings.counting.all
        super().__init__(LatestReports(dict.fromkeys(views, False)), Served(views), is_ready=False)
        self.stop, self._thread = threading.Event(), ThreadPoolExecutor(1)
        arguments = settings, self.latest, self.health, self.stop, self.url
        self._outcome = self._thread.submit(serve, *arguments)

    def close(self):
        self.stop.set()
        self._thread.shutdown()
        super().close()
        self._outcome.result()
