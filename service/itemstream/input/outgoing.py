"""Decides which of a file's records `produce` sends, and under what key."""

from collections.abc import Iterable, Iterator

from itemstream.errors import UsageError
from itemstream.input.conditions import Filter, values_in
from itemstream.input.documents import parse
from itemstream.input.fields import SingleField
from itemstream.input.files.records import Record
from itemstream.input.rejections import RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import FieldPath


class Outgoing:
    """Keys records by their id, so that an id's edits stay in order on one partition."""

    def __init__(self, settings: InputSettings) -> None:
        self.filtered = 0
        self._filter = Filter(settings.where)
        self._id = None
        if settings.id_path:
            self._id = SingleField(settings.id_path, "--id-path", settings.max_item_length)
        self._must_parse = bool(settings.where or settings.id_path)
        self._reads_key = any(path.is_key for path in settings.field_paths())
        if self._reads_key and settings.id_path and not FieldPath.parse(settings.id_path).is_key:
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
            document = parse(record.value)
            passes = not self._filter.failed_by(values_in(document, record.key))
            if self._id:
                key = self._id.name(document, record.key).encode()
        except RefusedError:
            pass  # The service gives the reason, in its topic of rejected records.
        return key, passes
