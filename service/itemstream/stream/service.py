"""The service: both stages side by side, each on a thread, until a stop or a refusal."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from itemstream.answers.board import Board
from itemstream.mining.warmup import compile_kernels
from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health
from itemstream.stream.instance import Instance
from itemstream.stream.intake import run_intake
from itemstream.stream.ledger import Landmark
from itemstream.stream.mining_stage import run_miner
from itemstream.stream.names import Names
from itemstream.stream.recovery import Pulse, keep_trying
from itemstream.stream.session import Session, open_session
from itemstream.stream.settings import StreamSettings
from itemstream.stream.state_folder import StateFolder

logger = logging.getLogger(__name__)

STOP_SECONDS = 20


def serve(
    settings: StreamSettings,
    board: Board,
    health: Health,
    stop: threading.Event,
    url: str | None = None,
) -> None:
    """Run until `stop` is set, which this also does before it raises what it cannot go on from.

    `url` is where this instance's HTTP API can be reached.
    """
    with closing(StateFolder(settings.state_dir, settings.output_topic)) as folder:
        _Service(settings, Instance(board, url, folder), health, stop).run()


class _Service:
    def __init__(
        self, settings: StreamSettings, instance: Instance, health: Health, stop: threading.Event
    ) -> None:
        self._settings = settings
        self._instance = instance
        self._health = health
        self._stop = stop
        self._errors: list[BaseException] = []
        self._landmark: Landmark | None = None
        self._opened = threading.Event()

    def run(self) -> None:
        metrics.SNAPSHOT_INTERVAL.set(self._settings.snapshot_seconds)
        threads = [self._start("intake", self._intake), self._start("miner", self._miner)]
        totals = self._instance.totals
        while not self._stop.wait(0.5):
            if self._health.ready():
                self._instance.board.set_status(totals.transactions, totals.records_waiting)
        self._health.set_ready(False, "stopping")
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                logger.warning(
                    "The %s did not finish in %d s, and is cut short. Nothing is lost.",
                    *(thread.name, STOP_SECONDS),
                )
        if self._errors:
            raise self._errors[0]
        logger.info("Stopped.")

    def _start(self, stage: str, work: Callable[[Pulse], None]) -> threading.Thread:
        pulse = Pulse(stage, self._health, self._stop)
        pulse.not_ready("starting")

        def run() -> None:
            try:
                work(pulse)
            except BaseException as error:
                self._errors.append(error)
                self._stop.set()

        thread = threading.Thread(target=run, name=stage, daemon=True)
        thread.start()
        return thread

    def _intake(self, pulse: Pulse) -> None:
        # One id for the process's life, so that a recovery aborts its own open transaction at once.
        transactional_id = Names.of(self._settings).new_intake_transactional_id()

        def work(session: Session) -> None:
            if self._landmark is None:
                self._landmark = session.landmark
                metrics.LOG_PARTITIONS.set(session.landmark.log_partitions)
                logger.info("Mining %s into %s.", session.names.input, session.names.itemsets)
                self._opened.set()
            run_intake(session, transactional_id, self._instance.totals)

        self._keep_working(work, pulse)

    def _miner(self, pulse: Pulse) -> None:
        pulse.not_ready("compiling its kernels")
        compile_kernels(
            lambda: logger.info("Compiling the mining kernels. This happens only once.")
        )
        pulse.not_ready("starting")
        # Intake goes first, so that topics are made, and a wait is announced, only once.
        while not self._opened.wait(0.1):
            if pulse.stopping():
                return
        self._keep_working(lambda session: run_miner(session, self._instance), pulse)

    def _keep_working(self, work: Callable[[Session], None], pulse: Pulse) -> None:
        def attempt() -> None:
            with open_session(self._settings, pulse, self._landmark) as session:
                work(session)

        keep_trying(attempt, pulse)
