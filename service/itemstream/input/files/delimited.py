"""Text with commas or the like between cells."""

import codecs
import csv
import glob
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import duckdb
import numpy as np

from itemstream.database import Database
from itemstream.errors import UsageError
from itemstream.input.files.table import MAX_TITLE_ROWS, Header, Row, Table, fitness, trimmed
from itemstream.input.files.text import Text, open_binary, unzipped
from itemstream.settings.files import FileSettings

DELIMITERS = (",", ";", "\t", "|")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
# As in `tea,jam`. Names have these marks as in `salt, coarse` or `1,5 l`.
_TIGHT = re.compile(r"(?!(?<=\d),\d)[,;\t|](?=[^\s,;|])")
_UNCLOSED = "a quote opens here and is not closed. Close it, or write a quote inside a cell twice."


class Delimited(Table):
    def __init__(self, text: Text, settings: FileSettings) -> None:
        if hint := _EXCEL_HINT.fullmatch(next(iter(text.sample()), "")):
            text.skip(1)
        self._settings, self._sample = settings, text.sample()
        self.delimiter = settings.delimiter or (hint[1] if hint else self._find_delimiter(text))
        super().__init__(text.name, self._read(text))

    def load(self, database: Database, header: Header, places: Sequence[int]) -> str:
        """Have DuckDB read the file itself, many times faster, if each line is one plain row."""
        settings = self._settings
        if (
            settings.file.is_file()
            and not settings.is_standard_input
            and codecs.lookup(settings.encoding).name in ("utf-8", "utf-8-sig")
            and not any(f"{self.delimiter} " in line and ' "' in line for line in self._sample)
        ):
            # Reading row by row says what is wrong with any other file, and on which line.
            with suppress(duckdb.InvalidInputException, OSError, EOFError, zlib.error):
                if self._scan(database, header, places):
                    return f"select rowid + {header.line + 1} as line, * from scanned"
                database.run("drop table scanned")
        return super().load(database, header, places)

    def _scan(self, database: Database, header: Header, places: Sequence[int]) -> bool:
        with open_binary(self._settings) as file:
            plain, lines, last = unzipped(file), 0, b"\n"
            while chunk := plain.read(1 << 20):
                lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
                last = chunk[-1:]
        columns = {f"c{place}": "varchar" for place in range(len(header.names))}
        picked = ", ".join(f"coalesce(c{place}, '') as c{place}" for place in places)
        [rows] = database.column(
            f"create table scanned as select {picked} from read_csv(?, columns = {columns}, "
            "delim = ?, skip = ?, compression = ?, header = false, auto_detect = false, "
            "hive_partitioning = false)",
            glob.escape(str(self._settings.file.absolute())),
            self.delimiter,
            header.line,
            "none" if plain is file else "gzip",
        )
        # DuckDB keeps a quote after padding. A blank row with no key would be an empty basket.
        odd = [f"c{place} like ' %\"%'" for place in places]
        if not self._settings.basket_column:
            odd.append(" and ".join(f"regexp_full_match(c{n}, '[\\s\\pZ\\x00]*')" for n in places))
        return rows == lines + (last != b"\n") - header.line and not database.column(
            f"select 1 from scanned where {' or '.join(odd)} limit 1"
        )

    def _read(self, text: Text) -> Iterator[Row]:
        # The reader takes an open quote to the end of the file in silence. Then it takes this too.
        lines = chain(text.lines(), ["\0"])
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line = text.first_number
        try:
            for cells in reader:
                following = text.first_number + reader.line_num
                if cells == ["\0"]:
                    return
                if following > line + 1 and cells[-1].endswith("\0"):
                    raise self.error(line, _UNCLOSED)
                if following > line + 1 and self._hides_a_row(cells):
                    raise self.error(line, f"a cell runs on over other rows. Perhaps {_UNCLOSED}")
                yield line, cells
                line = following
        except csv.Error:
            limit = f"a cell has over {csv.field_size_limit():,} characters."
            raise self.error(line, f"{limit} Perhaps {_UNCLOSED}") from None

    def _hides_a_row(self, cells: list[str]) -> bool:
        """Tell rows between two stray quotes from a note or an address on several lines."""
        enough = max(len(cells) - 1, 1) if self._settings.names_columns else 1
        later = (line for cell in cells for line in cell.split("\n")[1:])
        return any(
            one.count(self.delimiter) - one.count(f"{self.delimiter} ") >= enough for one in later
        )

    def _find_delimiter(self, text: Text) -> str:
        # DuckDB's sniffer needs rows of one length, and never says that it is unsure.
        settings, top = self._settings, self._sample[:MAX_TITLE_ROWS]
        if settings.names_columns and settings.header is not False:
            ranks = {
                one: max(fitness(trimmed(s.replace('"', "").split(one)), settings) for s in top)
                for one in (DELIMITERS if top else ())
            }
            return max(ranks, key=ranks.__getitem__, default=",")
        counts = delimiter_counts(self._sample)
        even = [one for one, each in counts.items() if len(set(each)) == 1 and each[0]]
        split = {one: sum(map(bool, each)) for one, each in counts.items()}
        best, *others = sorted(split, key=lambda one: (split[one], one in even), reverse=True)
        usual = "\t" if settings.extension == ".tsv" else ","
        if not split[best] or (usual == "\t" and split[usual]):
            return usual
        tight = set(_TIGHT.findall(_QUOTED.sub("_", "".join(self._sample))))
        if even == [best] and (best in tight or not tight):
            return best
        for other in filter(split.__getitem__, others):
            # Where most baskets are one item, a mark inside names can outnumber the delimiter.
            signs = (other == usual) + (other in tight) + (best not in tight)
            if 2 * split[other] > split[best] or (signs >= 2 and best != "\t"):
                raise UsageError(
                    f"{text.name} has both {best!r} and {other!r} in its rows, and either could "
                    "separate the cells. Say which with --delimiter."
                )
        return best


def delimiter_counts(lines: list[str]) -> dict[str, list[int]]:
    """Count each usual delimiter, outside quotes, in each line that is not blank."""
    bare = [_QUOTED.sub("_", line).strip() for line in lines if line.strip()]
    return {one: [line.count(one) for line in bare] for one in DELIMITERS}
