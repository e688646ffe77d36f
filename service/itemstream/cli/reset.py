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


def run(options: Options) -> int:
    from itemstream.client.connection import plain_errors
    from itemstream.tools.reader import Reader
    from itemstream.tools.reset import reset

    def confirm() -> None:
        if options.yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError(
                f"A reset discards the history behind {options.kafka.output_topic} for good, and "
                "there is no terminal to ask at. Add --yes to go on. Nothing was discarded."
            )
        print(
            f"This discards for good the history behind {options.kafka.output_topic} at "
            f"{options.kafka.bootstrap_servers}, and its snapshots. Go on? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise ItemstreamError("Nothing was discarded.")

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
