"""Asks how to read a table, with the flags for each reading that its first rows bear out."""

import shlex
from itertools import chain

from itemstream.errors import UsageError
from itemstream.input.documents import brief
from itemstream.input.files import cells, evidence
from itemstream.input.files.evidence import Body, below
from itemstream.input.files.table import Row, Table
from itemstream.settings.files import FileSettings

Readings = dict[str, str]  # Flags, and when they are right. The likeliest comes first.
_MAX_LABEL_COLUMNS = 3
_ONEHOT = "it has a column for each item"


def question(table: Table, doubt: str, readings: Readings) -> UsageError:
    first = [", ".join(map(brief, row[:8])) + ", ..." * (len(row) > 8) for _, row in table.head[:4]]
    choices = [f"{flags}\n      if {meaning}" for flags, meaning in readings.items()]
    return UsageError(
        "\n  ".join([f"{table.name} {doubt}. It starts:", *first])
        + "\n  ".join(["\nSay how to read it, with one of these:", *choices])
    )


def flag(name: str, value: str) -> str:
    """Write a flag that can be pasted into a shell."""
    shown = shlex.quote(value) if value.isprintable() else "$'" + _escaped(value) + "'"
    return f"--{name}{'=' if value.startswith('-') else ' '}{shown}"


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode().replace("'", r"\'")


def other_readings(rows: list[Row], header: Row | None, settings: FileSettings) -> Readings:
    """Give the layouts, other than a basket a row, that are likely. `header` is a certain one."""
    top = header or (None if settings.header is False else evidence.heading(rows))
    body = below(rows, top)
    if all(len(row) == 1 for row in body):
        separator = not settings.item_separator and cells.list_separator([row[0] for row in body])
        lists = {flag("item-separator", separator or ""): "it has each whole basket in one cell"}
        return lists if separator else {}
    if onehot := _onehot(rows, top, settings):
        return onehot
    if top and not header and not evidence.names_columns(top[1], body):
        top, body = None, below(rows, None)
    is_named = top is not None and len(top[1]) > 1 and not evidence.is_numbered(top[1], body)
    # A header that is narrower than the rows, as `TID,Items` is, would hide a column of ids.
    sample = body if top or evidence.even_columns(body) else body[1:]
    even = evidence.even_columns(sample)
    has_ids = any(evidence.holds_ids(one, sample) for one in even[: evidence.FIRST_COLUMNS])
    keys = evidence.likely_keys(evidence.padded_columns(body)) if is_named or even else ()
    skipped = 0 if settings.skip_columns is not None else evidence.label_columns(sample)

    lines = labels = attributes = Readings()
    if is_named or (has_ids and not top):
        lines = _line_items(top, body, settings)
    if skipped and not (lines and len(even) == 2):
        has_header = top or evidence.are_codes(body[1][:1]) > evidence.are_codes(body[0][:1])
        flags = f"--input-format baskets --skip-columns {skipped}" + " --header" * bool(has_header)
        labels = {flags: "what comes first is there to number its rows, or is an id, date or count"}
    if is_named or (even and not top and evidence.share_values(body)):
        flags = "--input-format attributes" + " --no-header" * (not top)
        flags += " --skip-columns 1" * (
            evidence.starts_with_ids(body) and not settings.skip_columns
        )
        attributes = {flags: "each row is a basket of items such as column=value"}
    if skipped and not keys and evidence.items_wander([row[skipped:] for row in body]):
        return labels | lines | attributes
    return lines | attributes | labels if has_ids or skipped or keys else attributes | lines


def _onehot(rows: list[Row], top: Row | None, settings: FileSettings) -> Readings:
    first = top or evidence.widest(rows)
    body, width = below(rows, first), len(first[1])
    if settings.header is not False and evidence.keeps_to_columns(first[1], body):
        return {"--input-format onehot": _ONEHOT}
    for labels in range(min(_MAX_LABEL_COLUMNS, width - 2) + 1):
        names, marks = set(first[1][labels:]), [row[labels:] for row in body]
        is_header = len(names) == width - labels and names != set(chain(*marks))
        has_names = is_header and names.isdisjoint(chain(*marks)) and not "".join(names).isdecimal()
        if evidence.holds_marks(marks, width - labels, has_names):
            skipped = f" --skip-columns {labels + (settings.skip_columns or 0)}" * bool(labels)
            onehot = {f"--input-format onehot{skipped}{' --no-header' * (not is_header)}": _ONEHOT}
            lines = _line_items(top, body, settings) if top and labels else {}
            return lines | onehot if labels > 1 else onehot | lines
    return {}


def _line_items(top: Row | None, body: Body, settings: FileSettings) -> Readings:
    columns, start = evidence.padded_columns(body), settings.skip_columns or 0
    names = top[1] if top else [str(start + place + 1) for place in range(len(columns))]
    if len(names) < len(columns):
        return {}
    lead = "" if top else "--no-header "
    keys = evidence.likely_keys(columns)
    for name, column in zip(names, columns, strict=False) if not keys else ():
        if separator := evidence.separator_of_lists(column):
            splitting = "" if settings.item_separator else " " + flag("item-separator", separator)
            return {lead + flag("item-column", name) + splitting: "that column lists each basket"}
    if not keys and len(columns) > 2 and evidence.starts_with_ids(body):
        return {}  # Each basket would have one item.
    named = [flag("basket-column", names[key]) for key in keys or [0]]
    named.append(flag("item-column", names[evidence.likely_item(columns, keys or [0])]))
    return {lead + " ".join(named): "it has one item a row (change the columns if these are wrong)"}
