"""A scratch DuckDB database, which spills to disk and never reaches for the network."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from itemstream.errors import ItemstreamError

_MEMORY = "500MB"
# Each thread needs buffers of its own within that memory.
_MOST_THREADS = 4


class DatabaseError(ItemstreamError):
    """DuckDB could not read or write something."""


class Database:
    """Users' text reaches SQL only as a parameter, never as part of a statement."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.folder = folder
        self.connection = connection

    def run(self, statement: str, *parameters: object) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(statement, parameters)

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.run(query, *parameters).fetchall()]

    def rows(self, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        """Give rows as they are made. No other statement may run meanwhile."""
        result = self.run(query, *parameters)
        while rows := result.fetchmany(2048):
            yield from rows

    def store(self, table: str, **columns: Sequence[str]) -> None:
        # As one JSON text, a list is bound many times faster than as itself.
        lists = (f"""unnest(from_json(?, '["varchar"]')) as {name}""" for name in columns)
        texts = map(json.dumps, columns.values())
        self.run(f"create or replace table {table} as select {', '.join(lists)}", *texts)


@contextmanager
def scratch_database(subject: str) -> Iterator[Database]:
    """`subject` leads the message of any error, as in "sales.parquet cannot be read"."""
    try:
        scratch = TemporaryDirectory(prefix="itemstream-")
    except OSError as error:
        raise DatabaseError(
            f"{subject}: {error.strerror}. Set TMPDIR to a writable folder."
        ) from None
    with scratch as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "memory_limit": _MEMORY,
            "temp_directory": folder,
        }
        try:
            with duckdb.connect(config=config) as connection:
                database = Database(connection, Path(folder))
                [threads] = database.column("select current_setting('threads')")
                database.run(f"set threads = {min(threads, _MOST_THREADS)}")
                database.run("set enable_progress_bar = false")
                yield database
        except (duckdb.Error, RuntimeError) as error:
            if str(error) == "Query interrupted":  # This is how DuckDB passes on Ctrl-C.
                raise KeyboardInterrupt from None
            if not isinstance(error, duckdb.Error):
                raise
            problem = str(error).splitlines()[0].replace(folder + os.sep, "")
            raise DatabaseError(f"{subject}: {problem!r}") from None
