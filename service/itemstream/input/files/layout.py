"""Decides a table's layout where it is certain, and asks where it is not."""

import re
from collections.abc import Sequence

from itemstream.input.documents import brief
from itemstream.input.files import cells, evidence
from itemstream.input.files.questions import Readings, flag, other_readings, question
from itemstream.input.files.table import Header, Row, Table, named_columns
from itemstream.settings.files import NONE, FileSettings

# A header of one cell differs from a basket of one rare item only by what it says.
_LONE_HEADER = re.compile(r"(?:item|product)(?:s|\(s\))", re.IGNORECASE)
_MAX_TABLE_WIDTH = 5
_BASKETS = {"--input-format baskets": "each row is a basket, and each cell an item"}


def with_evident_layout(table: Table, settings: FileSettings) -> FileSettings:
    """Settle the layout of a typed table that has one column of lists, or only yes and no."""
    if not table.has_names or not table.head[1:] or settings.input_format or settings.item_column:
        return settings
    (_, names), *rows = table.head
    named = named_columns(settings)
    columns = zip(names, evidence.padded_columns([row for _, row in rows]), strict=False)
    values = {name: set(column) - {""} for name, column in columns if name not in named}
    lists = [name for name, one in values.items() if one and None not in map(cells.json_list, one)]
    if len(lists) == 1:
        return settings.model_copy(update={"item_column": lists[0]})
    if len(values) > 1 and all(one <= {"0", "1", "true", "false"} for one in values.values()):
        return settings.model_copy(update={"input_format": "onehot"})
    return settings


def basket_header(table: Table, rows: list[Row], settings: FileSettings) -> Header | None:
    """Find the header above a basket a row, if there certainly is one."""
    if rows and (table.has_names or settings.header):
        return Header(*rows[0])
    if settings.header is False or settings.skip_lines is not None:
        return None
    for line, row in [*rows[:1], *evidence.lone_top_rows(rows)]:
        if len(row) == 1 and _LONE_HEADER.fullmatch(row[0]):
            return Header(line, row)
    top = evidence.heading(rows)
    if top and evidence.is_numbered(top[1], [row for _, row in rows if row != top[1]]):
        return Header(*top)
    return None


def ask_unless_baskets(
    table: Table, rows: list[Row], header: Header | None, settings: FileSettings
) -> None:
    if readings := other_readings(rows, header, settings):
        if not header and settings.header is None and (top := evidence.heading(rows)):
            title = f" --skip-lines {top[0] - 1}" * (top != rows[0])
            readings[f"--input-format baskets --header{title}"] = "it has a header, then baskets"
        raise question(table, "may not have a basket a row", readings | _BASKETS)
    body = evidence.below(rows, header)
    if place := evidence.column_set_apart(body):
        doubt = (
            "has a column that every row fills, even after empty cells, and that starts with "
            f"{brief(body[0][place])}. If it holds remarks or the like, remove it"
        )
        raise question(table, doubt, _BASKETS)


def ask_unless_fimi(table: Table, has_tabs: bool, settings: FileSettings) -> None:
    readings = {} if settings.input_format else _other_than_fimi(table, has_tabs, settings)
    if settings.skip_lines is None and (line := evidence.title_above_numbers(table.head)):
        readings[f"--skip-lines {line}"] = "it has a title above its numbers"
        readings["--skip-lines 0"] = "the first line is a basket"
    elif readings:
        readings["--input-format fimi"] = "each line is a basket, and each word an item"
    if readings:
        raise question(table, "may not have a basket a line", readings)


def _other_than_fimi(table: Table, has_tabs: bool, settings: FileSettings) -> Readings:
    body = evidence.below(table.head, None)
    width = len(evidence.even_columns(body))
    readings = other_readings(table.head, None, settings) if width else {}
    # The field's dense data sets are wide tables of attributes, already written as items.
    if width > _MAX_TABLE_WIDTH and not evidence.heading(table.head):
        readings = {flags: text for flags, text in readings.items() if "onehot" in flags}
    delimiter = flag("delimiter", "tab" if has_tabs else " ")
    readings = {f"{delimiter} {flags}": text for flags, text in readings.items()}
    if not width and settings.skip_columns is None and (skipped := evidence.label_columns(body)):
        readings[f"--input-format fimi --skip-columns {skipped}"] = "lines start with ids or counts"
    return readings


def ask_unless_header(table: Table, header: Header, keys: Sequence[int], item: int) -> None:
    """Refuse to take a line item for the names of the columns."""
    names = {place: header.names[place] for place in (*keys, item)}
    body = evidence.below(table.head, header)
    again = {sum(row[n : n + 1] == [name] for n, name in names.items()) for row in body}
    has_code = any(re.fullmatch(r"\d{3,}", name) for name in names.values())
    if has_code or again - {0, len(names)}:
        columns = [*(f"--basket-column {key + 1}" for key in keys), f"--item-column {item + 1}"]
        readings = {
            f"--no-header {' '.join(columns)}": "it is data (the numbers replace the names)",
            "--header": "it names the columns",
        }
        raise question(table, "has a header that looks like one more line item", readings)


def check_title(table: Table, rows: list[Row]) -> list[str]:
    """Ask about remarks at the top, or words that a gap sets apart. Warn of other lone cells."""
    lone = evidence.lone_top_rows(rows)
    ends = [
        line
        for (line, [cell]), (next_line, _) in zip(lone, rows[1:], strict=False)
        if cell.startswith(("# ", "```")) or (" " in cell and next_line > line + 1)
    ]
    if ends:
        readings = {f"--skip-lines {ends[-1]}": "it is one", "--skip-lines 0": "it is a basket"}
        raise question(table, "has what looks like a title", readings)
    return [
        f"{table.name} starts with {brief(cell)}, which counts as a basket. For a title, set "
        f"--skip-lines {lone[-1][0]}."
        for _, [cell] in lone[:1]
    ]


def find_padding(
    table: Table, body: evidence.Body, settings: FileSettings
) -> tuple[frozenset[str], list[str]]:
    """Give the cells that only fill rows out to one length, and warnings of those that may."""
    if settings.missing_value:
        return settings.missing, []
    padding, warnings = {""}, []
    for word, repeats in evidence.trailing_words(body).items():
        if repeats and word in settings.missing:
            padding.add(word)
        elif repeats or word in settings.missing:
            dropping = flag("missing-value", word)
            if settings.input_format is None:
                readings = {dropping: "it pads rows", f"--missing-value {NONE}": "it is an item"}
                raise question(table, f"has {brief(word)} only at the ends of rows", readings)
            warnings.append(f"{brief(word)} counts as an item. If it pads rows, set {dropping}.")
    return frozenset(padding), warnings
