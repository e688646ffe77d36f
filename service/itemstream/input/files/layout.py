"""Recognises what, in a file with a basket a row, is not a basket."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from itemstream.input.documents import brief
from itemstream.input.files.cells import Row, hold_lists

_MAX_TITLE_ROWS = 10
_ENOUGH_BASKETS = 10
_ENOUGH_ROWS = 5
_ENOUGH_IDS = 50
_NUMBERED = re.compile(r"(?:item|product|article|sku|col|column|v|x)[ _.#-]*(\d+)", re.IGNORECASE)
_COLUMN_NAME = re.compile(
    r"(?:order|invoice|basket|transaction|receipt|cart|customer|member|item|product|stock|sku"
    r"|t?id)[ _-]?(?:s|\(s\)|id|no|number|name|code|description)?\.?",
    re.IGNORECASE,
)
_BASKET_NAME = re.compile(r"(?:item|product)(?:s|\(s\))", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_YES_OR_NO = frozenset({"", "0", "1", "true", "false", "t", "yes", "no", "?"})


def header_line(rows: Sequence[Row]) -> int | None:
    """Find a header such as `Items`, `item 1,item 2` or pandas' `0,1`, and give its line."""
    for line, cells in [*rows[:1], *lone_top_rows(rows)]:
        if len(cells) == 1 and _BASKET_NAME.fullmatch(cells[0]):
            return line
    place = _heading_place(rows)
    if place is None:
        return None
    line, cells = rows[place]
    above = {cell for _, row in rows[:place] for cell in row if cell}
    if any(not above.isdisjoint(row) for _, row in rows[place + 1 :]):
        return None  # Those are baskets, not a title.
    others = [cell for _, row in rows if row != cells for cell in row]
    if cells == list(map(str, range(len(cells)))):
        return line if 2 * sum(map(str.isdecimal, others)) < len(others) else None
    return line if _counts_up(cells) and not any(map(_NUMBERED.fullmatch, others)) else None


def lone_top_rows(rows: Sequence[Row]) -> list[Row]:
    """Give the first rows while each is one cell that is nowhere else, as a title would be."""
    for place, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        if len(cells) > 1 or any(cells[0] in row for _, row in rows[place + 1 :]):
            return list(rows[:place])
    return []


def title_end(rows: Sequence[Row]) -> int | None:
    """Find remarks at the top, or words that a gap sets apart, and give their last line."""
    ends = [
        line
        for (line, [cell]), (next_line, _) in zip(lone_top_rows(rows), rows[1:], strict=False)
        if cell.startswith(("# ", "```")) or (" " in cell and next_line > line + 1)
    ]
    return max(ends, default=None)


def is_packed_in_one_column(rows: Sequence[Row]) -> bool:
    """Say whether every row is one cell, and many of those hold what looks like a list."""
    return all(len(cells) == 1 for _, cells in rows) and hold_lists([row[0] for _, row in rows])


def has_label_column(rows: Sequence[Row]) -> bool:
    """Say whether each row starts with its number, id or date, before its items."""
    body = [cells for _, cells in rows[1:]]
    if len(body) < _ENOUGH_ROWS or all(len(cells) == 1 for cells in body):
        return False
    firsts = [cells[0] for cells in body]
    if any(firsts == [str(start + n) for n in range(len(body))] for start in (0, 1, 2)):
        return True
    items = [cell for cells in body for cell in cells[1:]]
    if not _all_codes(firsts) or len(set(firsts)) == 1 or not set(firsts).isdisjoint(items):
        return False
    are_words = 2 * sum(bool(_DIGIT.search(item)) for item in items) < len(items)
    # Among codes, only this tells an id from an item: items come again, and ids never do.
    are_ids = len(set(firsts)) == len(body) > _ENOUGH_IDS and 2 * len(set(items)) < len(items)
    return are_words or are_ids


def column_set_apart(rows: Sequence[Row]) -> int | None:
    """Find a column, such as remarks, that every row fills even where its items end sooner."""
    body = [cells for _, cells in rows]
    if len(body) < _ENOUGH_ROWS or not all(cells[0] for cells in body):
        return None
    columns = enumerate(pairwise(zip(*body, strict=False)), 1)
    return next((place for place, (left, own) in columns if all(own) and not all(left)), None)


def is_yes_or_no_table(rows: Sequence[Row]) -> bool:
    place = _heading_place(rows)
    body = [] if place is None else rows[place + 1 :]
    # The first column may number the rows.
    marks = [cell.lower() for _, cells in body for cell in cells[len(cells) > 2 :]]
    return len(body) > 1 and _YES_OR_NO.issuperset(marks)


def table_heading(rows: Sequence[Row]) -> list[str] | None:
    """Give the top row of a table whose columns each hold one kind of thing, as baskets do not."""
    place = _heading_place(rows)
    if place is None:
        body = [cells for _, cells in rows]
        return body[0] if _columns_differ(body) else None
    heading = rows[place][1]
    body = [cells for _, cells in rows[place + 1 :] if cells != heading]
    # Stock and a cart are also things to buy, but a table has few rows of one cell.
    has_pairs = 2 * sum(len(cells) > 1 for cells in body) > len(body)
    is_table = (
        (has_pairs and any(map(_COLUMN_NAME.fullmatch, heading)))
        or _columns_differ(body)
        or any(
            not _DIGIT.search(name) and len(column) == len(body) > 1 and _all_codes(column)
            for name, column in zip(heading, _columns(body), strict=False)
        )
    )
    return heading if is_table else None


def labels_a_header(heading: Sequence[str]) -> bool:
    """Say whether a heading such as `id,item 1,item 2` has one column before those of items."""
    return len(heading) > 2 and _counts_up(heading[1:])


def table_advice(heading: Sequence[str]) -> str:
    return (
        "looks like a table with one item a row, not a basket a row. Its top row is "
        f"{', '.join(map(brief, heading[:20]))}. Name two columns of its header with "
        "--basket-column and --item-column."
    )


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = [int(match[1][:9]) for cell in cells if (match := _NUMBERED.fullmatch(cell))]
    return numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def _heading_place(rows: Sequence[Row]) -> int | None:
    """Find a row near the top that is as wide as any, and whose cells are nowhere else."""
    width = max((len(cells) for _, cells in rows), default=0)
    for place, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        if len(cells) == width > 1:
            others = {cell for _, row in rows if row != cells for cell in row if cell}
            return place if others.isdisjoint(cells) else None
    return None


def _columns_differ(body: Sequence[list[str]]) -> bool:
    if len(body) < 2 or len({len(cells) for cells in body}) > 1 or len(body[0]) < 2:
        return False
    first, *rest = columns = _columns(body)
    has_codes = any(_all_codes(column) and len(set(column)) > 1 for column in columns)
    if has_codes and any(not _DIGIT.search("".join(column)) for column in columns):
        return True
    # A basket's number comes in one run of rows, and is never an item.
    runs = [name for name, _ in groupby(first)]
    is_grouped = _ENOUGH_BASKETS <= len(runs) == len(set(first)) < len(first)
    return is_grouped and all(set(first).isdisjoint(column) for column in rest)


def _columns(body: Sequence[list[str]]) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in range(max(map(len, body), default=0))]
    for cells in body:
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell)
    return columns


def _all_codes(column: Sequence[str]) -> bool:
    return all(map(_DIGIT.search, column))
