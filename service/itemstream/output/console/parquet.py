"""Writes the rows of any number of snapshots as one Parquet file, to standard output."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pydantic_core import to_json

from itemstream.database import scratch_database
from itemstream.errors import UsageError
from itemstream.output.frames import Cells, Schema

_SQL_TYPES = {
    str: "varchar",
    int: "bigint",
    float: "double",
    bool: "boolean",
    list[str]: "varchar[]",
}


@contextmanager
def parquet_writer(schema: Schema) -> Iterator[Callable[[Iterable[Cells]], None]]:
    """Nothing is written unless the block ends well."""
    if sys.stdout.isatty():
        raise UsageError("Parquet is not text. Send it to a file: --format parquet > out.parquet")
    with scratch_database("The Parquet file cannot be made") as database:
        rows, table = database.folder / "rows.jsonl", database.folder / "rows.parquet"
        with rows.open("wb") as file:
            yield lambda cells: file.writelines(
                to_json(row, inf_nan_mode="null") + b"\n" for row in cells
            )
        columns = {name: _SQL_TYPES[kind] for name, kind in schema.items()}
        read = database.connection.read_json(str(rows), columns=columns, format="newline_delimited")
        read.write_parquet(str(table))
        with table.open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)
