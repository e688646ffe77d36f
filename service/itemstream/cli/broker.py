"""`itemstream broker`: a real single-node Apache Kafka, in the foreground."""

import contextlib
import logging
import signal
import tempfile
from pathlib import Path

from pydantic import Field

from itemstream.settings.base import SettingsGroup

logger = logging.getLogger(__name__)


class Options(SettingsGroup):
    """The trial broker"""

    port: int = Field(
        9092, ge=0, le=65535, description="Its port on 127.0.0.1; 0 takes a free one."
    )
    data_dir: Path | None = Field(
        None,
        description="Where it keeps its topics from one run to the next. By default, a temporary "
        "folder that goes when it stops.",
    )


def run(options: Options) -> int:
    from itemstream.demo.broker_local import LocalBroker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        folder = options.data_dir or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="itemstream-broker-"))
        )
        broker = stack.enter_context(LocalBroker(folder, options.port))
        logger.info(
            "Kafka is ready at %s. Stop it with Ctrl-C.",
            broker.bootstrap_servers,
            extra={"data_dir": broker.data_dir},
        )
        print(broker.bootstrap_servers, flush=True)
        broker.wait()
    return 0
