"""Gathers line items into baskets, beyond memory, and hands them over in parts."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from itemstream.errors import UsageError
from itemstream.input.cleaning import Cleaner
from itemstream.input.conditions import Verdict
from itemstream.input.documents import brief
from itemstream.input.files import cells
from itemstream.input.files.baskets import Baskets
from itemstream.input.files.line_items import LineItems
from itemstream.input.files.questions import flag, question
from itemstream.input.files.report import InputReport
from itemstream.input.quantities import netted
from itemstream.input.rejections import RefusedError
from itemstream.input.times import TimeReader
from itemstream.mining.batch import Batch
from itemstream.mining.items import folded
from itemstream.mining.rows import Rows
from itemstream.settings.items import ItemSettings
from itemstream.settings.paths import FieldPath

_PART_BASKETS = 50_000
_LAST_LINE = 2**40
_DIGIT = re.compile(r"\d")


def group(lines: LineItems, report: InputReport) -> Iterator[Baskets]:
    """Give baskets in order of first appearance."""
    lines.prepare(report)
    database, settings = lines.database, lines.settings
    # Each store may number its receipts from 1. The first row of the highest verdict leads.
    database.run(
        "create table baskets as select key, scope, min(line) as first, max(verdict) as verdict, "
        f"arg_max(line, verdict * {_LAST_LINE} - line) as lead, "
        f"count_if(item <> '' and verdict >= {Verdict.KEPT}) as size "
        f"from {lines.rows} where key <> '' group by key, scope"
    )
    _skip_notes(lines, report)
    counts = dict(
        database.rows(
            f"select item, count(*) from {lines.rows} where verdict >= {Verdict.KEPT} "
            "group by item order by min(line)"
        )
    )
    report.without_item = {word: counts.pop(word) for word in sorted(settings.missing & {*counts})}
    if nested := next((one for one in counts if one.startswith('[{"')), None):
        path = lines.item_column + "[]." + nested.split('"')[1]
        raise UsageError(
            f"{lines.table.name} has lists of objects in {brief(lines.item_column)}. In place of "
            f"the columns, give the path to each item, such as {flag('items-path', path)}."
        )
    database.store("items", value=list(counts))
    if settings.item_separator or None not in map(cells.json_list, counts):
        lists = Batch.of([cells.split_list(one, settings.item_separator or ",") for one in counts])
    else:
        _ask_about_lists(lines, counts)
        lists = Batch(
            list(counts), Rows(np.arange(len(counts) + 1), np.arange(len(counts), dtype=np.int32))
        )
    labels = None if lines.label is None else _labels(lines, list(counts), lists)
    if lines.quantity is not None and report.folds_case:  # Then "TEA" voids "Tea".
        lists = Cleaner(ItemSettings(fold_case=True)).baskets(lists)
        labels = labels and {folded(item): label for item, label in labels.items()}
    for baskets in _parts(lines, lists):
        if lines.quantity is not None:
            baskets = _without_emptied(baskets, report)
        yield replace(baskets, labels=labels)


def _labels(lines: LineItems, item_cells: list[str], lists: Batch) -> dict[str, str]:
    """Give the last name of each item that has a cell to itself."""
    listed = zip(item_cells, lists.transactions(), strict=True)
    items = {cell: members[0] for cell, members in listed if len(members) == 1}
    query = (
        f"select item, c{lines.label} from {lines.rows} where verdict = {Verdict.KEPT} "
        "group by all order by max(line)"
    )
    return {
        items[cell]: label
        for cell, text in lines.database.rows(query)
        if cell in items and (label := lines.value_of(text))
    }


def _without_emptied(baskets: Baskets, report: InputReport) -> Baskets:
    emptied = (baskets.verdicts == Verdict.KEPT) & (baskets.batch.rows.lengths == 0)
    report.emptied += int(emptied.sum())
    return replace(baskets, verdicts=np.where(emptied, Verdict.FILTERED, baskets.verdicts))


def _take_earliest_times(lines: LineItems, path: FieldPath) -> None:
    """Where the rows that count differ in their times, put the earliest in the table `heads`."""
    database, records = lines.database, lines.settings.records
    database.run(
        f"create table dates as from (select distinct first, {lines.fields[path]} as cell "
        f"from {lines.rows} as cells join baskets using (key, scope) "
        f"where cells.verdict = {Verdict.KEPT}) qualify count(*) over (partition by first) > 1"
    )
    reader, times = TimeReader(records.zone, records.time_format), {}
    for cell in database.column("select distinct cell from dates"):
        with suppress(RefusedError):  # Some exports date only a basket's first row.
            times[cell] = str(reader.milliseconds(cell))
    database.store("times", cell=list(times), time=list(times.values()))
    database.run(
        f"update heads set f{list(lines.fields).index(path)} = cell from (select first, "
        "arg_min(cell, time::bigint) as cell from dates join times using (cell) group by first) "
        "as earliest where heads.first = earliest.first"
    )


def _take_first_customers(lines: LineItems, path: FieldPath) -> None:
    """Some exports name the customer on only one row of a basket, which may be filtered."""
    own, cell = f"f{list(lines.fields).index(path)}", lines.fields[path]
    lines.database.run(
        f"update heads set {own} = cell from (select first, arg_min({cell}, line) as cell "
        f"from {lines.rows} as cells join baskets using (key, scope) where {cell} <> '' "
        f"group by first) as named where heads.first = named.first and {own} = ''"
    )


def _skip_notes(lines: LineItems, report: InputReport) -> None:
    """Drop totals and notes: they have no item, and words where baskets have a code."""
    database = lines.database
    [usual] = database.column("select arg_min(key, first) from baskets where size > 0")
    query = f"select first, key from baskets where size = 0 and verdict = {Verdict.KEPT} order by 1"
    if usual and (notes := {n: key for n, key in database.rows(query) if _is_prose(key, usual)}):
        database.store("notes", key=list(notes.values()))
        database.run("delete from baskets where size = 0 and key in (from notes)")
        lines.rows = f"(from {lines.rows} where item <> '' or key not in (from notes))"
        report.skipped["as a total or a note"] += len(notes)
        problem = f"{brief(notes[min(notes)])} has no item, and is skipped as a total or a note."
        report.warnings.append(str(lines.table.error(min(notes), problem)))


def _is_prose(key: str, usual: str) -> bool:
    lacks_digits = _DIGIT.search(usual) and not _DIGIT.search(key)
    return bool(lacks_digits) or key.count(" ") > usual.count(" ") or key.lower() == "total"


def _ask_about_lists(lines: LineItems, items: Collection[str]) -> None:
    [longest] = lines.database.column("select max(size) from baskets")
    if longest != 1 or lines.settings.input_format == "lines":
        return
    readings = {}
    if separator := cells.list_separator(items):
        readings[flag("item-separator", separator)] = f"{brief(lines.item_column)} lists its items"
    if not lines.keys:
        readings["--basket-column NAME"] = "that column says which basket a row is in"
    if readings:
        readings["--input-format lines"] = "each basket has one item"
        raise question(lines.table, "has one row for each basket", readings)


def _parts(lines: LineItems, lists: Batch) -> Iterator[Baskets]:
    """`lists` has the items in each row of the table `items`."""
    database = lines.database
    amount = amounts = ""
    if lines.quantity is not None:
        read = lines.amounts()
        database.store("amounts", written=list(read), amount=list(map(str, read.values())))
        amount, amounts = (
            ", amount::bigint as amount",
            f"join amounts on c{lines.quantity} = written",
        )
    database.run(
        f"create table members as select first, line, items.rowid::integer as cell{amount} "
        f"from {lines.rows} as cells join baskets using (key, scope) join items on item = value "
        f"{amounts} "
        f"where cells.verdict = {Verdict.KEPT} and baskets.verdict = {Verdict.KEPT}"
    )
    fields = "".join(f", {column} as f{n}" for n, column in enumerate(lines.fields.values()))
    leads = f"join {lines.rows} on line = lead" if fields else ""
    database.run(
        f"create table heads as select first, lead, baskets.verdict{fields} from baskets {leads}"
    )
    if lines.settings.records.time_path:
        _take_earliest_times(lines, FieldPath.parse(lines.settings.records.time_path))
    if lines.customer:
        _take_first_customers(lines, lines.customer)
    starts = database.column(
        "select first from heads "
        f"qualify (row_number() over (order by first) - 1) % {_PART_BASKETS} = 0 order by first"
    )
    for bounds in pairwise([*starts, _LAST_LINE]):
        within = "where first >= ? and first < ?"
        heads = database.run(f"from heads {within} order by first", *bounds).fetchnumpy()
        members = database.run(f"from members {within}", *bounds).fetchnumpy()
        # Rows are mostly in order already, which NumPy's sort gains from and DuckDB's does not.
        order = np.lexsort((members["line"], members["first"]))
        rows = lists.rows.take(np.asarray(members["cell"])[order])
        edges = np.searchsorted(members["first"][order], np.append(heads["first"], _LAST_LINE))
        grouped = Rows(rows.offsets[edges], rows.items)
        if amount:
            grouped = netted(grouped, np.asarray(members["amount"])[order].repeat(rows.lengths))
        yield Baskets(
            heads["lead"].tolist(),
            Batch(lists.names, grouped),
            np.asarray(heads["verdict"], np.int64),
            {path: heads[f"f{n}"].tolist() for n, path in enumerate(lines.fields)},
        )
