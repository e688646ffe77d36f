"""`itemstream produce`: sends a file's transactions to the input topic."""

import logging
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

from pydantic import Field

from itemstream.errors import ItemstreamError
from itemstream.settings.base import SettingsGroup
from itemstream.settings.files import FileSettings
from itemstream.settings.items import ItemSettings
from itemstream.settings.kafka import KafkaSettings

if TYPE_CHECKING:
    from itemstream.input.files.records import Record

logger = logging.getLogger(__name__)

_MAX_VALUE_BYTES = 1_000_000  # What Kafka's default limits leave for one value.


class Options(SettingsGroup):
    """Producing."""

    partitions: int = Field(
        3, ge=1, le=1000, description="Partitions of the input topic, if it has to be created."
    )
    source: FileSettings
    items: ItemSettings
    kafka: KafkaSettings


def run(options: Options) -> int:
    from itemstream.input.outgoing import Outgoing
    from itemstream.tools.produce import Sender

    if not options.source.is_standard_input and options.source.file.is_file():
        _check(options)
    outgoing = Outgoing(options.source.records)
    sender = Sender(options.kafka, options.partitions)
    with closing(_sendable(options, "Sending")) as records:
        try:
            sender.send((record.key, record.value) for record in outgoing.select(records))
        except ItemstreamError:
            if sender.confirmed:
                logger.warning("Stopped after %s records were sent.", f"{sender.confirmed:,}")
            raise
    filtered = f" --where left out {outgoing.filtered:,}." if outgoing.filtered else ""
    logger.info(
        "Sent %s records to %s.%s", f"{sender.confirmed:,}", options.kafka.input_topic, filtered
    )
    return 0


def _check(options: Options) -> None:
    """Find any fault in the file before sending, as half a file cannot be taken back."""
    logging.disable(logging.WARNING)  # The second reading gives the same warnings.
    try:
        for _ in _sendable(options, "Checking"):
            pass
    finally:
        logging.disable(logging.NOTSET)


def _sendable(options: Options, activity: str) -> Generator["Record", None, None]:
    from itemstream.input.cleaning import Cleaner
    from itemstream.input.outgoing import read_records

    limit = min(_MAX_VALUE_BYTES, options.source.records.max_record_bytes)
    for record in read_records(options.source, activity, Cleaner(options.items)):
        if len(record.value) > limit:
            raise ItemstreamError(
                f"{options.source.file}, line {record.line}: the record has "
                f"{len(record.value):,} bytes, and one of over {limit:,} cannot be sent. Shorten "
                "or remove it."
            )
        yield record
