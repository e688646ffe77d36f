"""`itemstream reset`: discards the history."""

import logging
import sys

from pydantic import Field

from itemstream.errors import ItemstreamError, UsageError
from itemstream.settings.base import SettingsGroup
from itemstream.settings.kafka import KafkaSettings

logger = logging.getLogger(__name__)


class Options(SettingsGroup):
    """Resetting"""

    yes: bool = Field(False, description="Do not ask first. Without a terminal, this is required.")
    wait_seconds: float = Field(
        15, ge=0, description="How long to wait for instances to stop, before refusing."
    )
    kafka: KafkaSettings


def ask_first(action: str, done: str, *, yes: bool) -> None:
    """Raise unless the user agrees to something that cannot be undone."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(
            f"This {action}, and there is no terminal to ask at. Add --yes to go on. "
            f"Nothing was {done}."
        )
    print(f"This {action}. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ItemstreamError(f"Nothing was {done}.")


def run(options: Options) -> int:
    from itemstream.client.connection import plain_errors
    from itemstream.tools.reader import Reader
    from itemstream.tools.reset import reset

    def confirm() -> None:
        what = (
            f"the history behind {options.kafka.output_topic} at {options.kafka.bootstrap_servers}"
        )
        ask_first(f"discards for good {what}, and its snapshots", "discarded", yes=options.yes)

    with plain_errors(options.kafka), Reader(options.kafka) as reader:
        discarded = reset(reader, options.wait_seconds, confirm)
    if discarded:
        logger.info(
            "The history behind %s is discarded. The next `itemstream serve` counts what the "
            "input topic still holds or, with --start-from latest, only what comes after it.",
            options.kafka.output_topic,
        )
    else:
        logger.info(
            "%s has no history, so there is nothing to discard.", options.kafka.output_topic
        )
    return 0
