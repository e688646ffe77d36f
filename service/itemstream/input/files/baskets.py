"""Baskets from a table, in columns, and the events that they make."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from itemstream.input.conditions import Verdict
from itemstream.input.encoder import Encoder
from itemstream.input.events import NO_VERSION, Events
from itemstream.input.fields import OptionalField, SingleField, joined
from itemstream.input.files.table import Row
from itemstream.input.labels import newest_labels
from itemstream.input.rejections import RefusedError, Rejection
from itemstream.input.times import TimeReader
from itemstream.mining.batch import Batch
from itemstream.mining.rows import Longs
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import FieldPath


@dataclass(frozen=True, slots=True, eq=False)
class Baskets:
    """One that is filtered or cancelled is empty."""

    lines: Sequence[int]
    batch: Batch
    verdicts: Longs
    fields: Mapping[FieldPath, list[str]] = field(default_factory=dict)
    labels: Mapping[str, str] | None = None  # Of the whole file.


def in_parts(rows: Iterable[Row], size: int) -> Iterator[Baskets]:
    """Gather rows whose cells are items."""
    rows = iter(rows)
    while part := list(islice(rows, size)):
        lines, items = zip(*part, strict=True)
        yield Baskets(lines, Batch.of(items), np.full(len(part), Verdict.KEPT))


def as_events(
    baskets: Baskets, settings: InputSettings, now: int
) -> tuple[Events, list[Rejection]]:
    """Give what the extractor would make of these baskets as records."""
    is_kept = baskets.verdicts == Verdict.KEPT
    refusals = Encoder(settings).over_limits(baskets.batch)

    def column(path: str, read: Callable[[str], Any], otherwise: object = None) -> list[Any]:
        """A retraction that has no such value gets `otherwise`, if that is given."""
        values, read = [], cache(read)
        for row, cell in enumerate(baskets.fields[FieldPath.parse(path)]):
            try:
                values.append(read(cell))
            except RefusedError as error:
                values.append(otherwise)
                if otherwise is None or is_kept[row]:
                    refusals.setdefault(row, error)
        return values

    def names(path: str, flag: str) -> list[Any]:
        return column(path, SingleField(path, flag, settings.max_item_length).spelled)

    times, accepted = TimeReader(settings.zone, settings.time_format), is_kept.copy()
    columns: dict[str, Any] = {"times": np.full(len(is_kept), now)}
    if settings.scope_path:
        columns["scopes"] = names(settings.scope_path, "--scope-path")
    if settings.id_path:
        ids = joined([names(path, "--id-path") for path in settings.id_path])
        columns |= {"ids": ids, "retracts": ~is_kept}
        accepted = baskets.verdicts != Verdict.IGNORED
    if path := settings.customer_path:
        customer = OptionalField(path, "--customer-path", settings.max_item_length)
        columns["customers"] = column(path, customer.spelled, "")
    if settings.time_path:
        columns["times"] = np.array(column(settings.time_path, times.milliseconds, now))
    if settings.version_path:
        columns["versions"] = np.array(column(settings.version_path, times.version, NO_VERSION))
    if (labels := baskets.labels) is not None:
        columns["labels"] = newest_labels(labels.keys(), labels.values(), baskets.batch)
    accepted[list(refusals)] = False
    events = Events(baskets=baskets.batch, **columns)
    rejected = [row for row in sorted(refusals) if baskets.verdicts[row] >= Verdict.KEPT]
    return (
        events if accepted.all() else events.take(np.flatnonzero(accepted)),
        [refusals[row].at(row) for row in rejected],
    )
