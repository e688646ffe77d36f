"""`itemstream demo`: a broker, a synthetic shop, the service and live results."""

import contextlib
import logging
import signal
from typing import Annotated

from pydantic import Field

from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.http import HttpSettings
from itemstream.settings.kafka import KafkaSettings, Topic
from itemstream.settings.loading import load
from itemstream.settings.mining import MiningSettings

logger = logging.getLogger(__name__)


class Options(SettingsGroup):
    """The demo"""

    seconds: float | None = Field(
        None, gt=0, le=1e9, description="Stop after showing results for this long."
    )
    shop_only: bool = Field(
        False,
        description="Run only the shop, and send its made-up baskets to --bootstrap-servers.",
    )
    bootstrap_servers: Annotated[str | None, Placeholder("HOST:PORT")] = Field(
        None, description="The brokers for --shop-only. The whole demo always starts its own."
    )
    input_topic: Topic = Field("transactions", description="The topic for --shop-only.")
    http: HttpSettings
    mining: MiningSettings


def run(options: Options) -> int:
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    shop_target = _shop_target(options) if options.shop_only else None
    if options.bootstrap_servers and not shop_target:
        logger.warning("The demo starts its own broker; --bootstrap-servers is for --shop-only.")
    with contextlib.suppress(KeyboardInterrupt):
        from itemstream.demo.run import run_demo, run_shop

        if shop_target:
            run_shop(shop_target, options.seconds)
        else:
            run_demo(options.mining, options.http, options.seconds)
    return 0


def _shop_target(options: Options) -> KafkaSettings:
    given = options.model_dump(include={"bootstrap_servers", "input_topic"}, exclude_none=True)
    return load(KafkaSettings, given, environ={}, every_key=frozenset)
