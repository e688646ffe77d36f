"""Decides which of a file's records `produce` sends, and under what key."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from itemstream.errors import UsageError
from itemstream.input.cleaning import Cleaner
from itemstream.input.conditions import Filter, Verdict, values_in
from itemstream.input.debezium import ChangeReader
from itemstream.input.documents import parse
from itemstream.input.fields import IdField
from itemstream.input.files.records import Record
from itemstream.input.files.report import InputReport
from itemstream.input.files.sources import PART_ROWS, Source
from itemstream.input.rejections import RefusedError
from itemstream.input.shape import Shape
from itemstream.settings.files import FileSettings
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import KEY

logger = logging.getLogger(__name__)


def read_records(
    settings: FileSettings, activity: str, cleaner: Cleaner | None = None
) -> Iterator[Record]:
    """Give a file's records. `activity` labels the progress bar, and `cleaner` edits cells."""
    report, shape = InputReport(cleaner), Shape(settings, cleaner)
    with Source() as source:
        # A pipe may be slow, so its rows do not wait for others.
        source.open(
            settings, report, activity, part_rows=PART_ROWS if settings.file.is_file() else 1
        )
        yield from source.records
        for baskets in source.baskets:
            report.note_baskets(
                baskets.batch.take(np.flatnonzero(baskets.verdicts == Verdict.KEPT))
            )
            yield from shape.records(baskets)
    if report.rows and source.records:
        logger.info("Read %s as %s. Each row is sent as a record.", report.name, report.layout)
    elif source.records:
        logger.info("Read %s as JSON records, which are sent as they are.", report.name)
    else:
        report.log()


class Outgoing:
    """Keys records by their id, so that an id's edits stay in order on one partition."""

    def __init__(self, settings: InputSettings) -> None:
        self.filtered = 0
        self._filter = Filter.of(settings)
        self._are_lines = bool(settings.basket_path)
        self._changes = ChangeReader(settings)
        self._id = IdField.of(settings)
        self._must_parse = bool(settings.tested_paths() or settings.id_path)
        self._reads_key = any(path.is_key for path in settings.field_paths())
        if self._reads_key and settings.id_path not in ((), (KEY,)):
            raise UsageError(
                "With --id-path the id is each record's key, so @key would no longer read the "
                "basket column. Write that column's name in place of @key."
            )

    def select(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            key, passes = self._inspect(record) if self._must_parse else (None, True)
            # A filtered record with an id retracts an earlier one, so the service must see it.
            if passes or key:
                yield record if self._reads_key else Record(record.line, record.value, key)
            else:
                self.filtered += 1

    def _inspect(self, record: Record) -> tuple[bytes | None, bool]:
        key, passes = None, True
        try:
            document, _ = self._changes.open(parse(record.value))
            verdict = self._filter.judge(lookup := values_in(document, record.key))
            may_cancel_basket = self._are_lines and verdict is Verdict.FILTERED
            passes = self._filter.cancels(lookup) if may_cancel_basket else verdict >= Verdict.KEPT
            if self._id:
                key = self._id.name(document, record.key).encode()
        except RefusedError:
            pass  # The service gives the reason, in its topic of rejected records.
        return key, passes
