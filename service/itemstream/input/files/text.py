"""Opens a file as numbered lines of text."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import cast

from itemstream.errors import ItemstreamError, UsageError
from itemstream.settings.files import FileSettings

# A line is read whole, so a file with no line ends must not be.
_MAX_LINE_LENGTH = 64_000_000
SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 1_000_000
_GZIP_MAGIC = b"\x1f\x8b"


class FileError(ItemstreamError):
    """The file cannot be read as it is."""


class Text:
    """A file's lines, which can be looked into before they are read through, once."""

    def __init__(self, stream: io.TextIOBase, name: str, encoding: str) -> None:
        self.name = name
        self.first_number = 1  # Of the first line that has not been skipped.
        self._encoding = encoding
        self._ahead: list[str] = []
        self._lines = self._read(stream)

    def first(self) -> str:
        """Give the first line that is not blank, without waiting for more of a slow pipe."""
        return next(filter(None, map(str.strip, self._look_ahead())), "")

    def sample(self) -> list[str]:
        lines: list[str] = []
        size = 0
        for line in islice(self._look_ahead(), SAMPLE_ROWS):
            lines.append(self._checked(self.first_number + len(lines), line))
            size += len(line)
            if size > _SAMPLE_CHARACTERS:
                break
        return lines

    def skip(self, count: int) -> None:
        self.first_number += sum(1 for _ in islice(self._look_ahead(), count))
        del self._ahead[:count]

    def raw_lines(self) -> Iterator[tuple[int, str]]:
        """Give numbered lines, in which bytes that are not text stand as lone surrogates."""
        return enumerate(chain(self._ahead, self._lines), self.first_number)

    def lines(self) -> Iterator[str]:
        return (self._checked(number, line) for number, line in self.raw_lines())

    def _checked(self, number: int, line: str) -> str:
        try:
            line.encode()
        except UnicodeError:
            raise self._not_text(number) from None
        return line.replace("\0", "")

    def _not_text(self, number: int, sign: str = "") -> FileError:
        return FileError(
            f"{self.name}, line {number}: this {sign}is not {self._encoding} text. Save the file "
            "as UTF-8 (in a spreadsheet, CSV UTF-8), or name its encoding, such as --encoding "
            "cp1252 or --encoding utf-16."
        )

    def _look_ahead(self) -> Iterator[str]:
        yield from self._ahead
        for line in self._lines:
            self._ahead.append(line)
            yield line

    def _read(self, stream: io.TextIOBase) -> Iterator[str]:
        number = 1
        try:
            while line := stream.readline(_MAX_LINE_LENGTH):
                if len(line) == _MAX_LINE_LENGTH:
                    raise FileError(
                        f"{self.name}, line {number}: a line may have {_MAX_LINE_LENGTH:,} "
                        "characters. If it is a JSON array, `jq -c '.[]'` makes lines of it."
                    )
                if number == 1 and 3 * line.lstrip("\0").count("\0") >= len(line) > 1:
                    raise self._not_text(number, "is full of zero bytes, so it ")
                # Files that were joined end to end have a byte-order mark at each seam.
                yield line.removeprefix("\ufeff")
                number += 1
        except UnicodeError:
            raise self._not_text(number) from None
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(
                f"{self.name}, line {number}: the file is damaged or cut short ({error})."
            ) from None


@contextmanager
def open_text(settings: FileSettings, activity: str) -> Iterator[Text]:
    """On a terminal, a bar named `activity` shows how much of the file has been read."""
    with ExitStack() as stack:
        binary = stack.enter_context(open_binary(settings))
        if sys.stderr.isatty() and binary.seekable():
            binary = stack.enter_context(_with_progress(binary, activity))
        stream = io.TextIOWrapper(unzipped(binary), settings.encoding, "surrogateescape")
        name = "Standard input" if settings.is_standard_input else str(settings.file)
        text = Text(stack.enter_context(stream), name, settings.encoding)
        text.skip(settings.skip_lines or 0)
        yield text


def open_binary(settings: FileSettings) -> io.BufferedReader:
    if settings.is_standard_input:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    try:
        return settings.file.open("rb")
    except OSError as error:
        raise UsageError(f"{settings.file} cannot be read: {error.strerror}.") from None


def unzipped(file: io.BufferedReader) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file


@contextmanager
def _with_progress(file: io.BufferedReader, activity: str) -> Iterator[io.BufferedReader]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        watched = bar.wrap_file(file, os.fstat(file.fileno()).st_size, description=activity)
        yield io.BufferedReader(cast(io.RawIOBase, watched))
