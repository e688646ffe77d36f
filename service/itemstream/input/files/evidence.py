"""What a table's first rows show of its layout. It goes by how values fall, not by what they say.

In baskets, rows vary in length, an item wanders among the columns and comes again in other rows,
and no row repeats one. Each test here finds one way in which a table is not like that.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations, groupby, takewhile, zip_longest

from itemstream.input.files.cells import list_separator, mark, split_list
from itemstream.input.files.table import Row

Body = Sequence[list[str]]
Column = Sequence[str]

_TOP_ROWS = 10
ENOUGH_ROWS = 5
_MANY_IDS = 50
_UNLIKELY = 0.005
FIRST_COLUMNS = 20  # Keys are looked for among these.
_NUMBERED = re.compile(r"(\D*?)[ _.#-]*(\d{1,9})")
_DIGIT = re.compile(r"\d")


def below(rows: Sequence[Row], top: Row | None) -> Body:
    """Give the rows under a header, without any repeat of it."""
    return [cells for line, cells in rows if not top or (line > top[0] and cells != top[1])]


def widest(rows: Sequence[Row]) -> Row:
    return max(rows[:_TOP_ROWS], key=lambda row: len(row[1]), default=(0, []))


def heading(rows: Sequence[Row]) -> Row | None:
    """Find a row near the top that is as wide as any, and whose cells are nowhere below it."""
    top = widest(rows)
    body = below(rows, top)
    repeats = sum(cells == top[1] for _, cells in rows) - 1
    if len(top[1]) < max([2, *map(len, body)]) or 4 * repeats > len(body):
        return None
    above = {cell for line, cells in rows if line <= top[0] for cell in cells if cell}
    return top if above.isdisjoint(chain(*body)) else None


def keeps_to_columns(names: list[str], body: Body) -> bool:
    """Say whether each cell is blank or repeats the name above it, with gaps between them."""
    pairs = (pair for cells in body for pair in zip_longest(names, cells, fillvalue=""))
    has_gaps = sum("" in cells for cells in body) >= ENOUGH_ROWS
    return has_gaps and all(names) and all(cell in ("", name) for name, cell in pairs)


def is_numbered(names: list[str], body: Body) -> bool:
    """Say whether a heading counts its columns, as `Item 1,Item 2` does, unlike the cells below."""
    found = [_NUMBERED.fullmatch(name.lower()) for name in names]
    stems, numbers = {one and one[1] for one in found}, [int(one[2]) for one in found if one]
    stem = stems.pop()
    if stem is None or stems or numbers != sorted(set(numbers)) or numbers[0] > 1:
        return False
    cells = [cell for cell in chain(*body) if cell]
    others = [one[1] for cell in cells if (one := _NUMBERED.fullmatch(cell.lower()))]
    if not stem:
        return numbers[0] == 0 and 2 * others.count("") < len(cells)
    # Among codes such as B7, A1 and A2 may be codes too.
    return stem not in others and (len(stem) > 2 or 2 * sum(map(bool, others)) < len(cells))


def names_columns(names: list[str], body: Body) -> bool:
    """Say whether a heading is unlikely to be a basket of rare items."""
    counts = Counter(filter(None, chain(*body)))
    chance_of_rare = (sum(count == 1 for count in counts.values()) + 1) / (counts.total() + 2)
    columns = even_columns(body) or [[cells[0] for cells in body]]
    return len(body) > 1 and (
        chance_of_rare ** len(names) < _UNLIKELY
        or any(
            (are_codes(column) and not _DIGIT.search(name)) or _runs(column) > 1
            for name, column in zip(names, columns, strict=False)
        )
    )


def lone_top_rows(rows: Sequence[Row]) -> list[Row]:
    """Give the first rows while each is one cell that is nowhere else, as a title would be."""
    counts = Counter(cell for _, cells in rows for cell in cells)
    lone = list(takewhile(lambda row: len(row[1]) == 1 == counts[row[1][0]], rows))
    return lone if len(lone) < min(len(rows), _TOP_ROWS) else []


def title_above_numbers(rows: Sequence[Row]) -> int | None:
    """Give the last line of a few with words, if every row below them has only numbers."""
    worded = [row for row in rows if not "".join(row[1]).isdecimal()]
    is_top = worded == rows[: len(worded)] and len(worded) <= min(ENOUGH_ROWS, len(rows) / 3)
    has_word = not all(_DIGIT.search(cell) for _, cells in worded for cell in cells)  # Not 85123A.
    return worded[-1][0] if is_top and has_word else None


def even_columns(body: Body) -> list[Column]:
    """Give the columns, if nearly all rows have the same number of them and that is over one."""
    [(width, count)] = Counter(map(len, body)).most_common(1) or [(0, 0)]
    is_even = width > 1 and 10 * count >= 9 * len(body)
    return padded_columns([cells for cells in body if len(cells) == width and is_even])


def padded_columns(body: Body) -> list[Column]:
    return list(zip_longest(*body, fillvalue=""))


def items_wander(body: Body) -> bool:
    """Say whether the first two columns have values in common."""
    columns = padded_columns(body)[:2]
    return len(columns) == 2 and bool(set(columns[0]) & set(columns[1]) - {""})


def share_values(body: Body) -> bool:
    """Say whether many rows repeat a value, other than one that pads them."""
    padding = {"", *(word for word, repeats in trailing_words(body).items() if repeats)}
    filled = [[cell for cell in cells if cell not in padding] for cells in body]
    return 10 * sum(len(set(cells)) < len(cells) for cells in filled) > len(body) >= ENOUGH_ROWS


def holds_marks(body: Body, width: int, has_names: bool) -> bool:
    """Say whether a few values fill every column, or quantities among many zeros and blanks."""
    values = set(chain(*body)) - {""}
    if len(values) <= 2 and share_values(body):
        return True
    if not has_names or len(body) < 2 or None in map(mark, values) or starts_with_ids(body):
        return False
    yeses = sum(map({value for value in values if mark(value)}.__contains__, chain(*body)))
    return 4 * yeses >= len(body) and (5 * yeses <= 4 * width * len(body) or len(values) <= 2)


def starts_with_ids(body: Body) -> bool:
    return len({cells[0] for cells in body if cells} - {""}) == len(body) >= ENOUGH_ROWS


def separator_of_lists(column: Column) -> str | None:
    """Tell lists from names with commas or spaces: their members come again more than they do."""
    separator = list_separator(column)
    members = {one.strip() for cell in column for one in split_list(cell, separator or " ")}
    is_list = len(members) <= (1.5 if separator else 0.5) * len(set(column))
    return (separator or " ") if is_list else None


def label_columns(body: Body) -> int:
    """Count the columns at the left that hold ids, or the number of items in the row."""
    if not all(body):
        return 0
    is_count = len(body) >= ENOUGH_ROWS and all(row[0] == str(len(row) - 1) for row in body)
    if (is_count and not even_columns(body)) or holds_ids([row[0] for row in body], body):
        return 1 + (0 if even_columns(body) else label_columns([row[1:] for row in body]))
    return 0


def holds_ids(column: Column, body: Body) -> bool:
    """Say whether a column holds the ids, dates or numbers of rows or baskets, and not items."""
    own, counts = Counter(column), Counter(filter(None, chain(*body)))
    others = counts - own
    is_even = bool(even_columns(body))
    if len(own) < 2 or not others or not (is_even or len(column) >= ENOUGH_ROWS):
        return False
    numbers = [[str(start + n) for n in range(len(column))] for start in range(3)]
    if len(column) >= ENOUGH_ROWS and list(column) in numbers:
        return True
    if not own.keys().isdisjoint(others):
        # Numbers of baskets and numbers of items may overlap by chance.
        is_apart = len(own) > _MANY_IDS and 4 * len(others) < min(others.total(), 2 * len(own))
        return is_even and column[0].isdecimal() and (is_apart or _runs(column) >= 2 * ENOUGH_ROWS)
    words = sum(count for value, count in others.items() if not _DIGIT.search(value))
    is_unique = len(own) == len(column) >= 2 * ENOUGH_ROWS
    return (
        (are_codes(column) and 2 * words >= min(others.total(), 2 * len(column)))
        or (is_even and _runs(column) >= ENOUGH_ROWS)
        # Items come again far more often than ids do.
        or ((is_unique or len(own) > _MANY_IDS) and 2 * len(others) < others.total())
    )


def likely_keys(columns: list[Column]) -> tuple[int, ...]:
    """Give the column, or two, that cut the rows into the most runs, none of which comes twice."""
    places = range(min(len(columns), FIRST_COLUMNS))
    choices = [*combinations(places, 1), *(combinations(places, 2) if len(columns) > 2 else ())]
    runs = {one: _runs(list(zip(*(columns[n] for n in one), strict=True))) for one in choices}
    # A second column must do more than split a basket here and there.
    best = max(runs, key=lambda one: runs[one] / (len(one) + 1), default=())
    return best if runs.get(best, 0) > 1 else ()


def likely_item(columns: list[Column], keys: Sequence[int]) -> int:
    """Give the first column that differs within baskets and comes again among them."""

    def fitness(place: int) -> tuple[bool, bool, float]:
        column = columns[place]
        pairs = set(zip(column, *(columns[key] for key in keys), strict=True))
        is_price = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in column)
        return not is_price, len(set(column)) < len(column), round(len(pairs) / len(column), 1)

    return max((place for place in range(len(columns)) if place not in keys), key=fitness)


def trailing_words(body: Body) -> dict[str, bool]:
    """Give each word found only at the ends of rows of one length, and whether a row repeats it."""
    if len(set(map(len, body))) != 1 or not body[0]:
        return {}
    return {
        word: any(cells.count(word) > 1 for cells in body)
        for word in sorted({cells[-1] for cells in body})
        if all(set(cells[cells.index(word) :]) == {word} for cells in body if word in cells)
    }


def column_set_apart(body: Body) -> int | None:
    """Find a column, such as remarks, that every row fills even where its items end sooner."""
    filled = [all(column) for column in zip(*body, strict=False)]
    if len(body) < ENOUGH_ROWS or not any(filled[:1]):
        return None
    return next((n for n in range(1, len(filled)) if filled[n] and not filled[n - 1]), None)


def _runs(column: Sequence[object]) -> int:
    """Count the runs of equal values, if no value has two and they are not mostly of one row."""
    runs = sum(1 for _ in groupby(column))
    return runs if runs == len(set(column)) <= 0.8 * len(column) else 0


def are_codes(column: Column) -> bool:
    return 10 * sum(bool(_DIGIT.search(cell)) for cell in column) >= 9 * len(column)
