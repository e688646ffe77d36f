"""The service on a thread of the test run, which starts far sooner than a process."""

import logging
import threading
from contextlib import nullcontext

import pytest

from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.serve.service import serve
from itemstream.settings.serve import ServeSettings
from itemstream.tools.reader import Reader
from tests.support import oracle
from tests.support.waiting import eventually


class Running:
    def __init__(self, settings, reader):
        views = dict.fromkeys(settings.counting.all, False)
        self.latest, self.health, self.error = LatestReports(views), Health(), None
        self._settings, self._reader = settings, reader
        self._before = _samples()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        try:
            serve(self._settings, self.latest, self.health, self._stop)
        except Exception as error:
            self.error = error

    @property
    def running(self):
        return self._thread.is_alive()

    def metric(self, name, **labels):
        """Give how far a metric has moved since the start. The registry is the whole run's."""
        key = f"itemstream_{name}", frozenset(labels.items())
        return _samples()[key] - self._before.get(key, 0)

    def wait_for(self, condition, what):
        def holds():
            assert self._thread.is_alive(), f"The service ended: {self.error!r}"
            return condition()

        return eventually(holds, what)

    def wait_until_ready(self):
        self.wait_for(self.health.working, lambda: self.health.working().reason)
        return self

    def snapshot(self, transactions, scope="all", view="main"):
        """Wait until this instance has published that many transactions, and give the manifest."""

        def published():
            answers = self.latest.published(scope, view)
            manifest = answers and answers.report.manifest
            return manifest if manifest and manifest.transactions == transactions else None

        manifest = self.wait_for(
            published, lambda: f"{transactions}: {self.latest.manifests(view)}"
        )
        # A commit returns a moment before its records can be read.
        with (
            Reader(self._settings.kafka, view)
            if view != "main"
            else nullcontext(self._reader) as reader
        ):
            eventually(lambda: _is_readable(manifest, reader), "the manifest in its topic")
        return manifest

    def refusal(self):
        """Wait for the service to stop by itself, and give its message."""
        eventually(lambda: not self._thread.is_alive(), "a refusal")
        error, self.error = self.error, None
        assert type(error).__module__.startswith("itemstream"), repr(error)
        return str(error)

    def stop(self):
        self._stop.set()
        self._thread.join()
        error, self.error = self.error, None
        if error:
            raise error


def _is_readable(manifest, reader):
    same_key = (one for one in reader.manifests() if one.key == manifest.key)
    return any(one.snapshot_id >= manifest.snapshot_id for one in same_key)


def _samples():
    families = metrics.REGISTRY.collect()
    return {(s.name, frozenset(s.labels.items())): s.value for f in families for s in f.samples}


@pytest.fixture
def reader(deployment):
    with Reader(deployment.settings) as reader:
        yield reader


@pytest.fixture
def start(deployment, reader, tmp_path, caplog):
    """Starts the service on this test's topics: start(min_count=2)."""
    caplog.set_level(logging.INFO, "itemstream")
    started = []

    def start(**settings):
        quick = {"snapshot_seconds": 0.2, "state_dir": tmp_path / "state"}
        started.append(Running(ServeSettings(**deployment.kafka | quick | settings), reader))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture
def check(reader):
    """Holds a published snapshot's rows to the oracle: check(manifest, baskets, count=2)."""

    def check(manifest, baskets, **threshold):
        frequent = oracle.frequent(baskets, oracle.threshold(baskets, **threshold))
        rows = reader.itemsets(manifest)

        def counts(flag=None):
            return {frozenset(r.items): r.count for r in rows if not flag or getattr(r, flag)}

        assert manifest.transactions == len(baskets)
        assert counts() == frequent
        assert counts("is_closed") == oracle.closed(frequent)
        assert counts("is_maximal") == oracle.maximal(frequent)

    return check
