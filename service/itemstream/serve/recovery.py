"""The one path that every error takes: drop the clients and the state, and begin again.

A producer does not say whether an error spoiled it, and an unanswered commit may or may not have
happened. So what the clients do not retry by themselves is not retried in place. What is committed
decides where work resumes.
"""

import gc
import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from kafka import errors

from itemstream.client.connection import BrokerUnreachableError, access_denied
from itemstream.client.failures import BatchTooLargeError, causes
from itemstream.client.topics import MINIMUM_KAFKA
from itemstream.errors import ItemstreamError, StaleError, StopRequestedError
from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_LONGEST_PAUSE_SECONDS = 5
_RECOVERED_SECONDS = 60
_MOST_REPEATS = 2  # Damage or an unknown error that comes more often ends the service.
_EXPECTED = errors.KafkaError, BrokerUnreachableError, StaleError, ConnectionError, TimeoutError
_SKIP_THE_BATCH = (
    "delete the records up to the batch's end with `kafka-delete-records.sh`, and start with "
    "--accept-gaps."
)


class Failures:
    """Tells the errors that beginning again can mend from those that must end the service."""

    def __init__(self) -> None:
        # Never forgotten: a crash may take a long restore, or a day's window, to come round again.
        self._repeats: Counter[object] = Counter()

    def admit(self, error: Exception) -> None:
        """Return if the work may begin again, and otherwise raise what the operator should see."""
        if refusal := _refusal(error):
            raise refusal from None
        if isinstance(error, errors.CorruptRecordError):  # It may have happened only in transit.
            if self._recurs(str(error)):
                raise _damaged(error) from None
        elif is_surprise(error):
            place = [
                (one.filename, one.lineno) for one in traceback.extract_tb(error.__traceback__)
            ]
            if self._recurs((type(error), *place[-1:])):
                raise error

    def _recurs(self, fault: object) -> bool:
        self._repeats[fault] += 1
        return self._repeats[fault] > _MOST_REPEATS


def is_surprise(error: Exception) -> bool:
    """Tell a fault of the program or its machine from what a cluster does now and then."""
    return not isinstance(error, _EXPECTED)


def keep_trying(attempt: Callable[[], Result], stage: StageHealth) -> Result | None:
    """Run `attempt` until it returns or a stop is asked for. Raise what no retry can mend."""
    failures, in_a_row = Failures(), 0
    while not stage.stopping():
        began = time.monotonic()
        try:
            return attempt()
        except StopRequestedError:
            return None
        except Exception as error:
            failures.admit(error)
            message = "The %s goes back to its last commit. %s"
            logger.warning(message, stage.name, error, exc_info=is_surprise(error))
        in_a_row = 1 if time.monotonic() - began > _RECOVERED_SECONDS else in_a_row + 1
        metrics.RECOVERIES.labels(stage.name).inc()
        stage.not_ready("recovering from an error")
        stage.stop.wait(min(0.25 * 2 ** min(in_a_row, 8), _LONGEST_PAUSE_SECONDS))
        gc.collect()  # Its clients have closed by now, and only cycles hold the dropped state.
    return None


def _damaged(error: Exception) -> ItemstreamError:
    return ItemstreamError(
        f"Kafka keeps giving a damaged batch: {' '.join(map(str, error.args)) or error}. Move the "
        f"partition to a sound replica. In the input topic, you can instead {_SKIP_THE_BATCH}"
    )


def is_passing(error: errors.KafkaError) -> bool:
    """Tell whether what met this error can simply be tried again."""
    return _refusal(error) is None and not isinstance(error, errors.CorruptRecordError)


def _refusal(error: Exception) -> ItemstreamError | None:
    if isinstance(error, ItemstreamError):
        return None if isinstance(error, _EXPECTED) else error
    for cause in causes(error):
        match cause:
            case errors.AuthorizationError():
                return access_denied(cause)
            case BatchTooLargeError():
                return ItemstreamError(
                    f"{cause.args[0]}. Raise --max-batch-bytes, and give the service three times "
                    f"that in memory. Or {_SKIP_THE_BATCH}"
                )
            case errors.IncompatibleBrokerVersion():
                return ItemstreamError(
                    f"The broker lacks a request that the service needs ({cause}). Use "
                    f"{MINIMUM_KAFKA} or later."
                )
            case errors.InvalidSessionTimeoutError():
                return ItemstreamError(
                    "The broker refuses this --session-timeout-seconds. Choose a value between "
                    "its group.min.session.timeout.ms (6 s unless changed) and its maximum."
                )
            case errors.InvalidTransactionTimeoutError():
                return ItemstreamError(
                    "The broker refuses the timeout that publishing a snapshot needs. Raise its "
                    "transaction.max.timeout.ms to 600000 or more."
                )
            case errors.InconsistentGroupProtocolError():
                return ItemstreamError(
                    "Another application uses this service's consumer group. Stop it, or give it "
                    "a group of its own."
                )
    return None
