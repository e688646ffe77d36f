"""Reads a table with a line item a row, and gathers the rows into baskets."""

import logging
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter

from itemstream.errors import UsageError
from itemstream.input.conditions import Filter, Test
from itemstream.input.documents import brief
from itemstream.input.files import cells
from itemstream.input.files.gaps import NONE, Gaps
from itemstream.input.files.text import Text
from itemstream.mining.items import item_name
from itemstream.settings.files import FileSettings
from itemstream.settings.input import DEFAULT_ITEMS_PATH
from itemstream.settings.paths import Condition, FieldPath

logger = logging.getLogger(__name__)

_MAX_TITLE_ROWS = 50
# Taken for names, these would gather unrelated rows into one basket.
_NO_KEY = frozenset({"", "#DIV/0!", *map(str.upper, cells.NO_VALUE)})
_DIGIT = re.compile(r"\d")
# Of a basket's rows, the first of the highest rank gives the record its fields.
_FILTERED, _KEPT, _CANCELLED = range(3)


@dataclass(slots=True)
class Basket:
    line: int
    key: str
    fields: Sequence[str]  # A cell for each of the settings' `field_paths`.
    rank: int
    items: list[str] = field(default_factory=list)

    def counted_items(self) -> list[str] | None:
        """Give None for a basket that is filtered or cancelled."""
        return list(dict.fromkeys(self.items)) if self.rank == _KEPT else None


def read_line_items(text: Text, settings: FileSettings) -> Iterator[Basket]:
    """Give baskets in order of first appearance, once the whole file has been read."""
    paths = settings.records.field_paths()
    delimiter, header_line, header = _find_header(text, settings)
    basket_place, item_place = _key_places(text, settings, header)
    places = [basket_place if one.is_key else _place_of(text, header, one.column) for one in paths]
    pick = itemgetter(basket_place, item_place, *places)
    scope_place = (
        paths.index(FieldPath.parse(settings.records.scope_path))
        if settings.records.scope_path
        else None
    )
    ranker = _Ranker(settings)
    gaps = _gaps(text, settings, header, basket_place)
    separator = settings.item_separator
    nulls: Counter[str] = Counter()
    baskets: dict[tuple[str, str], Basket] = {}
    for number, row in cells.read_rows(text, delimiter):
        if number <= header_line:
            continue
        if len(row) != len(header):
            row = _fitted(text, number, row, len(header))
        if gaps.matter:
            gaps.fill(row)
        key, item, *fields = cells.contents(text, number, pick(row), delimiter)
        if item and key.upper() in _NO_KEY:
            raise text.error(
                number,
                f"the item {brief(item)} is in no basket, as its {header[basket_place]!r} is "
                f"{key or 'empty'}. Fill that column in on every row, or remove the row. "
                "If a blank means the basket above, name the column with --fill-down.",
            )
        if not key or (key == header[basket_place] and item == header[item_place]):
            continue
        # Each store may number its receipts from 1.
        scope = "" if scope_place is None else item_name(fields[scope_place])
        group = unicodedata.normalize("NFKC", key), scope
        rank = ranker.rank(fields)
        basket = baskets.get(group)
        if basket is None:
            basket = baskets[group] = Basket(number, key, fields, rank)
        elif rank > basket.rank:
            basket.fields, basket.rank = fields, rank
        if not item or rank == _FILTERED:
            continue
        if item in cells.NO_VALUE:
            nulls[item] += 1
        elif separator:
            basket.items += map(sys.intern, cells.split_list(item, separator))
        else:
            basket.items.append(sys.intern(item))
    for word, count in nulls.items():
        logger.warning("%s stands for no item, and is dropped from %d rows.", word, count)
    gaps.refuse_unfilled(text.name)
    if not separator:
        _refuse_lists(text, header[item_place], baskets.values())
    return _without_notes(text, baskets.values())


def _gaps(text: Text, settings: FileSettings, header: Sequence[str], basket_place: int) -> Gaps:
    # Blank cells in other columns are harmless, as one row of a basket speaks for it.
    paths = [Condition.parse(one).path for one in settings.records.where]
    paths += [FieldPath.parse(settings.records.scope_path)] if settings.records.scope_path else []
    watched = [_place_of(text, header, path.column) for path in paths if not path.is_key]
    filled = [_place_of(text, header, name) for name in settings.fill_down if name != NONE]
    return Gaps(header, basket_place, filled, [] if NONE in settings.fill_down else watched)


class _Ranker:
    def __init__(self, settings: FileSettings) -> None:
        paths = settings.records.field_paths()
        self._tested = settings.records.tested_paths()
        self._places = [paths.index(path) for path in self._tested]
        self._filter = Filter(settings.records.where)
        self._cancels = [Test(text) for text in settings.records.cancel_where]
        self._rank_of = lru_cache(4096)(self._judge)

    def rank(self, fields: Sequence[str]) -> int:
        return self._rank_of(*map(fields.__getitem__, self._places))

    def _judge(self, *tested: str) -> int:
        def lookup(path: FieldPath) -> list[str]:
            return [tested[self._tested.index(path)]]

        if self._filter.failed_by(lookup):
            return _FILTERED
        return _CANCELLED if any(test.holds(lookup) for test in self._cancels) else _KEPT


def _find_header(text: Text, settings: FileSettings) -> tuple[str, int, list[str]]:
    """Find the delimiter and the row that, between them, give the columns that were named."""
    hint = cells.take_delimiter_hint(text)
    given = settings.delimiter or hint
    names = [settings.basket_column, _item_column(settings)]
    wanted = {_plain(name) for name in names if name}
    candidates = [
        (delimiter, number, row)
        for delimiter in ([given] if given else cells.DELIMITERS)
        for number, row in cells.sample_rows(text, delimiter)[:_MAX_TITLE_ROWS]
    ]
    if not candidates:
        raise UsageError(f"{text.name} is empty, and so has no header to find the columns in.")

    def fitness(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        return len(wanted.intersection(map(_plain, candidate[2]))), len(candidate[2])

    return max(candidates, key=fitness)


def _item_column(settings: FileSettings) -> str | None:
    if settings.item_column is None and settings.records.items_path != DEFAULT_ITEMS_PATH:
        return FieldPath.parse(settings.records.items_path).column
    return settings.item_column


def _key_places(text: Text, settings: FileSettings, header: Sequence[str]) -> tuple[int, int]:
    item_column = _item_column(settings)
    if settings.basket_column is None or (item_column is None and len(header) != 2):
        raise UsageError(
            "A file with a line item a row needs both --basket-column and --item-column. "
            f"{_header_of(header)}"
        )
    basket = _place_of(text, header, settings.basket_column)
    item = 1 - basket if item_column is None else _place_of(text, header, item_column)
    if basket == item:
        raise UsageError(f"--basket-column and --item-column both name {header[item]!r}.")
    return basket, item


def _place_of(text: Text, header: Sequence[str], name: str) -> int:
    places = [place for place, cell in enumerate(header) if cell == name] or [
        place for place, cell in enumerate(header) if _plain(cell) == _plain(name)
    ]
    if len(places) == 1:
        return places[0]
    problem = "more than one column" if places else "no column"
    raise UsageError(f"{text.name} has {problem} named {name!r}. {_header_of(header)}")


def _header_of(header: Sequence[str]) -> str:
    return f"Its header seems to be {', '.join(map(brief, header[:100]))}."


def _plain(name: str) -> str:
    return "".join(item_name(name).casefold().replace("_", " ").split())


def _fitted(text: Text, number: int, row: list[str], width: int) -> list[str]:
    if "".join(row[width:]).strip():
        raise text.error(
            number,
            f"the row has {len(cells.without_padding(row))} cells, but the header names {width}. "
            "Put quotes around any cell that holds the delimiter, and name every column.",
        )
    return row + [""] * (width - len(row))


def _refuse_lists(text: Text, column: str, baskets: Collection[Basket]) -> None:
    if all(len(basket.items) <= 1 for basket in baskets):
        items = [item for basket in baskets for item in basket.items]
        if cells.hold_lists(items):
            raise UsageError(
                f"{text.name} has one row for each basket, whose {column!r} seems to list all its "
                "items. Say what is between them, as in --item-separator ','."
            )


def _without_notes(text: Text, baskets: Collection[Basket]) -> Iterator[Basket]:
    """Drop totals and notes: they have no item, and words where baskets have a code."""
    usual = next((basket.key for basket in baskets if basket.items), None)
    for basket in baskets:
        if usual and not basket.items and basket.rank == _KEPT and _is_prose(basket.key, usual):
            logger.warning(
                "%s, line %d: %s has no item, and is skipped as a total or a note.",
                text.name,
                basket.line,
                brief(basket.key),
            )
        else:
            yield basket


def _is_prose(key: str, usual: str) -> bool:
    lacks_digits = _DIGIT.search(usual) and not _DIGIT.search(key)
    return bool(lacks_digits) or key.count(" ") > usual.count(" ") or key.lower() == "total"
