"""Runs a broker, the shop, the service and the page together, and clears them away again."""

import logging
import math
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from itemstream.demo.broker import trial_broker
from itemstream.demo.broker_jars import NoBrokerError
from itemstream.demo.direct import mine_directly
from itemstream.demo.products import write_catalog
from itemstream.demo.screen import view
from itemstream.demo.shop import STORES
from itemstream.demo.till import SNAPSHOT_SECONDS, Till, send_to_kafka
from itemstream.demo.views import PAST_DAYS, VIEWS, demo_views
from itemstream.errors import ItemstreamError
from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.serve.service import serve
from itemstream.settings.http import HttpSettings
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.mining import MiningSettings
from itemstream.settings.serve import ServeSettings
from itemstream.settings.views import MAIN_VIEW, ViewsSettings
from itemstream.timer import now_milliseconds
from itemstream.views.warmup import compile_all
from itemstream.web.served import Served
from itemstream.web.server import PortInUseError, Server, start

_PRINT_SECONDS = 5.0  # Where output is not a terminal, and so cannot be redrawn.
_START_SECONDS = 120.0
_STOP_SECONDS = 15.0


class _Workers:
    """Threads that run until stopped. The failure of any one ends the demo."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._failures: list[Exception] = []

    def start(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as failure:
                self._failures.append(failure)
                self.stop.set()

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            self.close()  # The service asks for a stop before it says why.
            raise self._failures[0]

    def close(self) -> None:
        self.stop.set()
        for thread in self._threads:
            thread.join(_STOP_SECONDS)


def run_demo(mining: MiningSettings, http: HttpSettings, seconds: float | None) -> None:
    """Show results for so many seconds, counted from the first, or until interrupted."""
    console = Console(markup=False, emoji=False, highlight=False)
    latest = LatestReports(dict.fromkeys([MAIN_VIEW, *VIEWS], False))
    health, workers = Health(), _Workers()
    till = Till(workers.stop, lambda: _shows_today(latest), has_codes=True, past_days=PAST_DAYS)
    if logging.getLogger("itemstream").level == logging.INFO:
        for name in "serve", "ledger", "client", "web", "input", "views":
            logging.getLogger(f"itemstream.{name}").setLevel(logging.WARNING)  # Results come first.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="itemstream-demo-")))
        catalog = write_catalog(folder)
        views = demo_views(mining, catalog)
        server = _serve_page(http, latest, health, Served(views.all, "store"))
        stack.callback(server.close)
        console.print(f"The live page is at {server.url}/", soft_wrap=True)
        compile_all(lambda: console.print("Compiling the miner. Only the first run does this."))
        console.print("Starting Apache Kafka.")
        try:
            address = stack.enter_context(trial_broker())
        except NoBrokerError as error:
            source = "No Kafka: the shop feeds the miner directly."
            console.print(f"{error}\n{source}", style="yellow", soft_wrap=True)
            stack.callback(workers.close)
            workers.start("shop", lambda: mine_directly(till, views, latest, health))
        else:
            source = f"Kafka is at {address}."
            console.print(f"{source} Starting the shop and the service.")
            console.print(f"To rename or move a product, edit {catalog}", soft_wrap=True)
            settings = _service_settings(views, address, folder)
            stack.callback(workers.close)
            workers.start("shop", lambda: send_to_kafka(till, settings.kafka))
            workers.start(
                "serve", lambda: serve(settings, latest, health, workers.stop, server.url)
            )
        _wait_for_results(latest, health, workers)
        footer = Text.assemble(
            "Live page: ", (f"{server.url}/", "bold"), f"\n{source} Ctrl-C stops."
        )
        _show(console, latest, till, footer, workers, seconds)


def run_shop(settings: KafkaSettings, seconds: float | None) -> None:
    """Run the shop alone, against a broker that somebody else runs."""
    workers = _Workers()
    workers.start("shop", lambda: send_to_kafka(Till(workers.stop), settings))
    try:
        # Python acts on a signal that another thread received only once this one wakes.
        end = time.monotonic() + (seconds or math.inf)
        while (left := end - time.monotonic()) > 0:
            workers.pause(min(left, 0.25))
    finally:
        workers.close()


def _serve_page(
    http: HttpSettings, latest: LatestReports, health: Health, served: Served
) -> Server:
    try:
        return start(http, latest, health, served)
    except PortInUseError:
        if "http_port" in http.model_fields_set:
            raise
        return start(http.model_copy(update={"http_port": 0}), latest, health, served)


def _service_settings(views: ViewsSettings, address: str, folder: Path) -> ServeSettings:
    paths = {"scope_path": "store", "time_path": "time"}
    own = {"counting": views, "snapshot_seconds": SNAPSHOT_SECONDS}
    places = {"bootstrap_servers": address, "log_partitions": 1, "state_dir": folder}
    return ServeSettings.model_validate(paths | own | places)


def _shows_today(latest: LatestReports) -> bool:
    """The past days are mined first."""
    published = latest.published(STORES[0])
    return (
        published is not None and (published.report.manifest.window_end or 0) > now_milliseconds()
    )


def _wait_for_results(latest: LatestReports, health: Health, workers: _Workers) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not _shows_today(latest):
        if time.monotonic() > deadline:
            raise ItemstreamError(
                f"The service gave no snapshot in {_START_SECONDS:.0f} s "
                f"({health.ready().reason}). Run the demo with --log-level debug to see why."
            )
        workers.pause(0.1)


def _show(
    console: Console,
    latest: LatestReports,
    till: Till,
    footer: Text,
    workers: _Workers,
    seconds: float | None,
) -> None:
    end = time.monotonic() + (seconds or float("inf"))
    redraws = console.is_terminal and not console.is_dumb_terminal
    with Live(console=console, auto_refresh=False) as live:
        while True:
            if published := latest.published(STORES[0]):
                if redraws:
                    live.update(view(published, latest, till.trend, footer), refresh=True)
                else:
                    console.print(view(published, latest, till.trend, footer))
            if (left := end - time.monotonic()) <= 0:
                return
            workers.pause(min(left, SNAPSHOT_SECONDS / 2 if redraws else _PRINT_SECONDS))
