"""Reads a file as events, and says how."""

from collections.abc import Iterable, Iterator

from itemstream.input.cleaning import Cleaner
from itemstream.input.conditions import Filter
from itemstream.input.diagnosis import why_filtered
from itemstream.input.documents import describe
from itemstream.input.events import Events
from itemstream.input.extractor import Extractor
from itemstream.input.files.baskets import as_events
from itemstream.input.files.records import Record
from itemstream.input.files.report import InputReport
from itemstream.input.files.sources import PART_ROWS, Data, Source
from itemstream.input.files.text import FileError
from itemstream.input.record_hints import RecordHints
from itemstream.input.rejections import Reason
from itemstream.settings.files import FileSettings

_PART_BYTES = 8_000_000


def read_events(
    settings: FileSettings, now: int, cleaner: Cleaner | None = None
) -> Iterator[Events]:
    """Give the file's events in parts. `now` stands in for the Kafka timestamp.

    `cleaner` is that of the view that will count them, and only keeps warnings true.
    """
    report = InputReport(cleaner)
    yield from read_into(report, settings, now)
    report.log()


def read_into(
    report: InputReport, settings: FileSettings, now: int, data: Data | None = None
) -> Iterator[Events]:
    """Give the events of the file, or of `data` in its place, and fill in the report."""
    with Source() as source:
        source.open(settings, report, "Reading", data)
        for events in _events(source, settings, now, report):
            report.note_events(events)
            if len(events):
                yield events
    if report.rejected and not report.baskets:
        lines = (
            " If each record is a line item, name --basket-column and --item-column or, as for a "
            "topic, --basket-path and --items-path."
        )
        may_be_lines = source.records and not settings.records.basket_path
        advice = lines if may_be_lines and Reason.MISSING_PATH in report.rejected else ""
        raise FileError(f"{report.name} has no basket to count. {report.rejections()}{advice}")


def _events(
    source: Source, settings: FileSettings, now: int, report: InputReport
) -> Iterator[Events]:
    hints = RecordHints(settings.records)
    for baskets in source.baskets:
        report.warnings += hints.observe_table(baskets)
        events, rejections = as_events(baskets, settings.records, now)
        report.note_rejections(rejections, baskets.lines)
        yield events
    extractor, where = Extractor(settings.records), Filter.of(settings.records)
    for part in _parts(source.records):
        lines, values, keys = zip(*part, strict=True)
        extraction = extractor.read(values, keys, [now] * len(part))
        report.note_rejections(extraction.rejections, lines)
        for document, _ in extraction.filtered_records.values():
            condition, found = why_filtered(where, document, None)
            report.note_filtered(condition, found or f"nothing in {describe(document)}")
        report.warnings += hints.observe(extraction)
        report.emptied += extraction.emptied
        yield extraction.events


def _parts(records: Iterable[Record]) -> Iterator[list[Record]]:
    part: list[Record] = []
    size = 0
    for record in records:
        part.append(record)
        size += len(record.value)
        if len(part) == PART_ROWS or size > _PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part
