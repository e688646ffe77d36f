"""Reads a file as events, and says what was left out or looks amiss."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice

from itemstream.input.cleaning import Cleaner
from itemstream.input.diagnosis import RecordCounts
from itemstream.input.documents import brief
from itemstream.input.events import Events
from itemstream.input.extractor import Extractor
from itemstream.input.files.records import Record, read_records
from itemstream.input.files.text import FileError
from itemstream.settings.files import FileSettings

logger = logging.getLogger(__name__)

_PART_RECORDS = 20_000
_PART_BYTES = 8_000_000
_REJECTIONS_SHOWN = 10


def read_events(
    settings: FileSettings, now: int, cleaner: Cleaner | None = None
) -> Iterator[Events]:
    """Give the file's events in parts. `now` stands in for the Kafka timestamp.

    `cleaner` is that of the view that will count them, and only keeps warnings true.
    """
    extractor, tally = Extractor(settings.records), RecordCounts(settings.records)
    items: set[str] = set()
    scopes: set[str] = set()
    for part in _parts(read_records(settings, "Reading")):
        lines, values, keys = zip(*part, strict=True)
        extraction = extractor.read(values, keys, [now] * len(part))
        room = max(_REJECTIONS_SHOWN - tally.rejected.total(), 0)
        for one in islice(extraction.rejections, room):
            logger.warning(
                "Line %d is rejected as %s. %s", lines[one.index], one.reason, one.message
            )
        tally.add(values, keys, extraction)
        items.update(extraction.events.baskets.names)
        scopes.update(filter(None, extraction.events.scopes or ()))
        if len(extraction.events):
            yield extraction.events
    _report(tally)
    names = set(map(cleaner.name, items)) if cleaner else items
    _warn_of_lookalikes("items", names, " See --fold-case." * any(n != n.casefold() for n in names))
    _warn_of_lookalikes("scopes", scopes, "")


def _parts(records: Iterable[Record]) -> Iterator[list[Record]]:
    part: list[Record] = []
    size = 0
    for record in records:
        part.append(record)
        size += len(record.value)
        if len(part) == _PART_RECORDS or size > _PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


def _report(tally: RecordCounts) -> None:
    if not tally.seen:
        logger.warning("The input holds no transactions.")
    elif tally.rejected.total() == tally.seen:
        raise FileError(tally.explain())
    elif tally.rejected or tally.nearly_all_lost:
        logger.warning("%s", tally.explain())
    elif tally.filtered:
        logger.info("--where left out %s of %s records.", f"{tally.filtered:,}", f"{tally.seen:,}")


def _warn_of_lookalikes(kind: str, names: Iterable[str], advice: str) -> None:
    first_spellings: dict[str, str] = {}
    twins = []
    for name in sorted(names):
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (first := first_spellings.setdefault(plain, name)) != name:
            twins.append((first, name))
    if twins:
        logger.warning(
            "Some %s (%d) differ from another only in letter case, spacing or the like, such as "
            "%s and %s. They are counted apart.%s",
            kind,
            len(twins),
            *map(brief, twins[0]),
            advice,
        )
