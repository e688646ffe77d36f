"""The service: both stages side by side, each on a thread, until a stop or a refusal."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import partial

from kafka import KafkaAdminClient, errors

from itemstream.client.connection import new_admin, wait_for_broker
from itemstream.client.lean_records import compile_walk
from itemstream.client.offsets import stable_ends
from itemstream.errors import ItemstreamError, StopRequestedError
from itemstream.ledger.checkpoints import log_everywhere
from itemstream.ledger.generation import Generations
from itemstream.ledger.names import Names
from itemstream.ledger.records import Generation
from itemstream.ledger.store import Ledger
from itemstream.ledger.topics import Topics
from itemstream.log.entry import Expiry
from itemstream.monitoring import metrics
from itemstream.monitoring.health import Health, StageHealth
from itemstream.output.latest import LatestReports
from itemstream.serve.catalog import CatalogWatch
from itemstream.serve.instance import Instance
from itemstream.serve.intake.stage import IntakeStage
from itemstream.serve.lag import LagMeter
from itemstream.serve.miner.stage import MinerStage
from itemstream.serve.recent_changes import read_back_changes
from itemstream.serve.recovery import keep_trying
from itemstream.serve.retractions import RetractionWatch
from itemstream.serve.state_folder import StateFolder
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.serve import ServeSettings
from itemstream.timer import now_milliseconds
from itemstream.views.warmup import compile_all

logger = logging.getLogger(__name__)

STOP_SECONDS = 20
_LEAST_OVERDUE_SECONDS = 30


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
        catalog = CatalogWatch(settings.counting, settings.service.accept_catalog)
        generation = keep_trying(partial(_prepare, settings, catalog, intake), intake)
        if generation is None or stop.is_set():
            return
        kafka = settings.kafka
        watch = partial(catalog.run, kafka, generation, stop)
        threading.Thread(target=watch, name="catalog", daemon=True).start()
        with closing(StateFolder(settings.service.state_dir, kafka.output_topic)) as folder:
            intake_id = Names.of(kafka).new_intake_transactional_id()
            instance = Instance(generation, latest, url, folder, intake_id, catalog)
            stages = {
                stage.name: _start(kind, settings, instance, stage)
                for kind, stage in ((IntakeStage, intake), (MinerStage, miner))
            }
            arguments = settings, instance, stop
            threading.Thread(target=_measure_lag, args=arguments, name="lag", daemon=True).start()
            read_back = partial(read_back_changes, kafka, latest, stop)
            threading.Thread(target=read_back, name="changes", daemon=True).start()
            # A signal that lands on another thread is handled only when the main one next wakes.
            while not stop.wait(0.25):
                pass
            health.set_stopping()
            _finish(stages)
    finally:
        stop.set()


def _prepare(settings: ServeSettings, catalog: CatalogWatch, stage: StageHealth) -> Generation:
    """Wait for Kafka, make and check the topics, and compile, all before joining any group."""
    kafka = settings.kafka
    metrics.SNAPSHOT_INTERVAL.set(settings.service.snapshot_seconds)
    metrics.ERASE_WITHIN.set(8 * settings.retention.step_seconds)
    metrics.declare_views(settings.counting.all)
    with _connect(kafka, stage) as admin:
        topics = Topics(admin, Names.of(kafka), settings.service, stage)
        ledger = Ledger(kafka, admin)
        generation = Generations(settings, admin, topics, ledger, stage).open(None)
        catalog.begin(ledger, generation)
    if cutoff := settings.retention.retained_from(now := now_milliseconds()):
        # Before intake starts, so that not even a first backlog counts what is too old.
        log_everywhere(kafka, generation.log_partitions, [Expiry(now, cutoff)], "expiry")
    metrics.LOG_PARTITIONS.set(generation.log_partitions)
    stage.not_ready("compiling the kernels")
    notice = "Compiling the mining kernels. This happens only once."
    compile_all(lambda: logger.info(notice), stage.check)
    compile_walk()
    logger.info("Mining %s into %s.", kafka.input_topic, kafka.output_topic)
    return generation


def _connect(settings: KafkaSettings, stage: StageHealth) -> KafkaAdminClient:
    stage.not_ready("waiting for a broker")
    admin = wait_for_broker(settings, stage.stopping)
    if admin is None:
        raise StopRequestedError
    stage.not_ready("checking the topics")
    return admin


def _measure_lag(settings: ServeSettings, instance: Instance, stop: threading.Event) -> None:
    meter, retractions = LagMeter(instance.progress), RetractionWatch(instance.progress)
    overdue_seconds = max(3 * settings.service.snapshot_seconds, _LEAST_OVERDUE_SECONDS)
    while not stop.wait(0.25):
        # The stages say what is wrong with the broker. A status that stands still shows it too.
        with suppress(errors.KafkaError, ItemstreamError), new_admin(settings.kafka) as admin:
            while not stop.wait(0.5):
                lag = meter.measure(stable_ends(admin, meter.partitions()))
                overdue = lag.seconds if lag.seconds > overdue_seconds else 0
                instance.latest.set_status(instance.progress.transactions, lag.records, overdue)
                retractions.look(lag, time.monotonic())


def _start(
    kind: type[IntakeStage | MinerStage],
    settings: ServeSettings,
    instance: Instance,
    stage: StageHealth,
) -> Future[None]:
    outcome: Future[None] = Future()

    def attempt() -> None:
        with _connect(settings.kafka, stage) as admin:
            kind(settings, admin, stage, instance).run()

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
