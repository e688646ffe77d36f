"""The one path that every error takes: drop the clients and the state, and begin again.

A Kafka client does not say whether an error spoiled it, and an unanswered commit may or may not
have happened. So nothing is retried in place. What is committed decides where work resumes.
"""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from kafka import errors

from itemstream.client.connection import BrokerUnreachableError, access_denied
from itemstream.client.failures import causes
from itemstream.errors import ItemstreamError, StaleError, StopRequestedError
from itemstream.monitoring import metrics
from itemstream.monitoring.health import StageHealth

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_LONGEST_PAUSE_SECONDS = 5
_RECOVERED_SECONDS = 60
_MOST_SURPRISES = 2  # An unknown error that keeps coming back is a fault, and ends the service.


_EXPECTED = errors.KafkaError, BrokerUnreachableError, StaleError, OSError


def keep_trying(attempt: Callable[[], Result], stage: StageHealth) -> Result | None:
    """Run `attempt` until it returns or a stop is asked for. Raise what no retry can mend."""
    failures = surprises = 0
    while not stage.stopping():
        began = time.monotonic()
        try:
            return attempt()
        except StopRequestedError:
            return None
        except Exception as error:
            if time.monotonic() - began > _RECOVERED_SECONDS:
                failures = surprises = 0
            if refusal := _refusal(error):
                raise refusal from None
            is_surprise = not isinstance(error, _EXPECTED)
            is_damage = isinstance(error, errors.CorruptRecordError)  # Maybe only in transit.
            failures, surprises = failures + 1, surprises + (is_surprise or is_damage)
            if surprises > _MOST_SURPRISES:
                if is_damage:
                    raise _damaged(error) from None
                raise
            message = "The %s goes back to its last commit. %s"
            logger.warning(message, stage.name, error, exc_info=is_surprise)
        metrics.RECOVERIES.labels(stage.name).inc()
        stage.not_ready("recovering from an error")
        stage.stop.wait(min(0.25 * 2 ** min(failures, 8), _LONGEST_PAUSE_SECONDS))
    return None


def _damaged(error: Exception) -> ItemstreamError:
    return ItemstreamError(
        f"Kafka keeps giving a damaged batch: {' '.join(map(str, error.args)) or error}. Move the "
        "partition to a sound replica. In the input topic, you can instead delete the records up "
        "to the batch's end with `kafka-delete-records.sh`, and start with --accept-gaps."
    )


def _refusal(error: Exception) -> ItemstreamError | None:
    if isinstance(error, ItemstreamError):
        return None if isinstance(error, _EXPECTED) else error
    for cause in causes(error):
        match cause:
            case errors.AuthorizationError():
                return access_denied(cause)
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
