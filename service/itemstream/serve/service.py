"""The service: both stages side by side, each on a thread, until a stop or a refusal."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing

from itemstream.ledger.names import Names
from itemstream.ledger.store import Generation
from itemstream.mining.warmup import compile_kernels
from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health, StageHealth
from itemstream.output.latest import LatestReports
from itemstream.serve.instance import Instance
from itemstream.serve.intake.loop import run_intake
from itemstream.serve.miner.loop import run_miner
from itemstream.serve.recovery import keep_trying
from itemstream.serve.session import Session, open_session
from itemstream.serve.state_folder import StateFolder
from itemstream.settings.serve import ServeSettings

logger = logging.getLogger(__name__)

STOP_SECONDS = 20


def serve(
    settings: ServeSettings,
    latest: LatestReports,
    health: Health,
    stop: threading.Event,
    url: str | None = None,
) -> None:
    """Run until `stop` is set, or set it and raise what the service cannot go on from.

    `url` is where this instance's HTTP API can be reached.
    """
    try:
        intake, miner = StageHealth("intake", health, stop), StageHealth("miner", health, stop)
        miner.not_ready("starting")
        landmark = _prepare(settings, intake)
        if landmark is None or stop.is_set():
            return
        with closing(
            StateFolder(settings.service.state_dir, settings.kafka.output_topic)
        ) as folder:
            instance = Instance(
                latest, url, folder, Names.of(settings.kafka).new_intake_transactional_id()
            )
            stages = {
                stage.name: _start(work, settings, instance, stage, landmark)
                for work, stage in ((run_intake, intake), (run_miner, miner))
            }
            while not stop.wait(0.5):
                if health.ready():
                    latest.set_status(instance.totals.transactions, instance.totals.records_waiting)
            health.set_ready(False, "stopping")
            _finish(stages)
    finally:
        stop.set()


def _prepare(settings: ServeSettings, stage: StageHealth) -> Generation | None:
    """Wait for Kafka, make and check the topics, and compile, all before joining any group."""

    def prepare() -> Generation:
        with open_session(settings, stage) as session:
            metrics.LOG_PARTITIONS.set(session.landmark.log_partitions)
        stage.not_ready("compiling the kernels")
        notice = "Compiling the mining kernels. This happens only once."
        compile_kernels(lambda: logger.info(notice), stage.check)
        logger.info("Mining %s into %s.", settings.kafka.input_topic, settings.kafka.output_topic)
        return session.landmark

    metrics.SNAPSHOT_INTERVAL.set(settings.service.snapshot_seconds)
    return keep_trying(prepare, stage)


def _start(
    work: Callable[[Session, Instance], None],
    settings: ServeSettings,
    instance: Instance,
    stage: StageHealth,
    landmark: Generation,
) -> Future[None]:
    outcome: Future[None] = Future()

    def attempt() -> None:
        with open_session(settings, stage, landmark) as session:
            work(session, instance)

    def run() -> None:
        try:
            outcome.set_result(keep_trying(attempt, stage))
        except BaseException as error:
            outcome.set_exception(error)
        stage.stop.set()

    # A daemon, so that a stage that is stuck on a dead broker cannot hold up the exit.
    threading.Thread(target=run, name=stage.name, daemon=True).start()
    return outcome


def _finish(stages: dict[str, Future[None]]) -> None:
    done, _ = wait(stages.values(), STOP_SECONDS)
    for name, outcome in stages.items():
        if outcome in done:
            outcome.result()
        else:
            message = "The %s did not finish in %d s, and is cut short. Nothing is lost."
            logger.warning(message, name, STOP_SECONDS)
    logger.info("Stopped.")
