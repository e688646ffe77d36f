"""Takes Python's own data in a file's place: a data frame, or lists or dictionaries."""

from collections.abc import Iterable, Iterator, Mapping
from io import IOBase
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from itemstream.errors import UsageError
from itemstream.input.documents import brief
from itemstream.input.files.cells import as_text
from itemstream.input.files.records import Record
from itemstream.input.files.report import InputReport
from itemstream.input.files.sources import LAYOUTS, Data, Frame
from itemstream.mining.items import as_list
from itemstream.mining.matrices import refusing_matrices
from itemstream.mining.rows import Rows, offsets_of
from itemstream.settings.files import FileSettings

# What pandas calls the contents of a column that DuckDB reads as it is.
_PLAIN_COLUMNS = ("string", "integer", "floating", "boolean", "datetime64")


def as_data(data: Any, settings: FileSettings, report: InputReport) -> Data:
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "lazy"):
        data = data.lazy().collect()
    if not hasattr(data, "columns"):
        if isinstance(data, Mapping | bytes | IOBase) or not isinstance(data, Iterable):
            raise UsageError(
                f"mine() takes a path, a data frame or lists of items, not {type(data).__name__}."
            )
        return _records(refusing_matrices(data))
    if library == "pandas":
        data = _with_plain_names(data, settings)
    if library in ("pandas", "polars") and (baskets := _marked(data, settings)) is not None:
        report.layout = LAYOUTS["onehot"]
        return _records(baskets)
    if library == "pandas":
        return Frame(_with_plain_columns(data))
    return Frame(_Stream(data) if library == "polars" else data)


class _Stream:
    """Shows DuckDB only a polars frame's Arrow stream. Otherwise it would ask for pyarrow."""

    def __init__(self, frame: Any) -> None:
        typed = frame.cast(
            {name: str for name, kind in frame.schema.items() if str(kind) == "Null"}
        )
        self.__arrow_c_stream__ = typed.__arrow_c_stream__


def _with_plain_names(frame: Any, settings: FileSettings) -> Any:
    """Drop the name that `unstack` leaves above the items, and make columns of a named index."""
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)
    named = {*settings.basket_column, settings.item_column}
    named |= {path.column for path in settings.records.field_paths()}
    levels = [name for name in frame.index.names if name and name in named - {*frame.columns}]
    return frame.reset_index(levels) if levels else frame


def _with_plain_columns(frame: Any) -> Any:
    """Write other columns as text. DuckDB would guess a mixed one's type from a sample."""
    import pandas

    def text(cell: Any) -> str:
        if pandas.api.types.is_list_like(cell):
            return _json(cell).decode()
        return "" if pandas.isna(cell) else as_text(cell)

    plain = frame.copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        is_sparse = isinstance(column.dtype, pandas.SparseDtype)
        if is_sparse or pandas.api.types.infer_dtype(column) not in _PLAIN_COLUMNS:
            plain.isetitem(place, list(map(text, column)))
    return plain


def _marked(frame: Any, settings: FileSettings) -> list[list[str]] | None:
    """Give the baskets of a frame of only 0 and 1, which may be sparse, with no cell as text."""
    names = list(frame.columns)
    is_plain = not (settings.names_columns or settings.skip_columns or settings.true_value)
    is_plain &= not settings.records.field_paths()
    if not (is_plain and names and settings.input_format in (None, "onehot")):
        return None
    holders = []
    for place in range(len(names)):
        column = np.asarray(frame.iloc[:, place] if hasattr(frame, "iloc") else frame[names[place]])
        if column.dtype.kind not in "biuf" or np.any((column != 0) & (column != 1)):
            return None
        holders.append(np.flatnonzero(column))
    rows = np.concatenate(holders)
    items = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, holders)))
    offsets = offsets_of(np.bincount(rows, minlength=len(frame)))
    return Rows(offsets, items[np.argsort(rows, kind="stable")]).named(list(map(str, names)))


def _records(values: Iterable[Any]) -> Iterator[Record]:
    for number, value in enumerate(values, 1):
        yield Record(number, _json(value if isinstance(value, Mapping) else as_list(value)))


def _json(value: Any) -> bytes:
    def plain(other: Any) -> Any:
        """Turn the arrays and numbers of NumPy and pandas into Python's own."""
        return list(other) if isinstance(other, Iterable) else other.item()

    try:
        return to_json(value, inf_nan_mode="null", fallback=plain)
    except PydanticSerializationError:
        raise UsageError(
            f"Items are text or whole numbers, unlike some in {brief(value)}."
        ) from None
