"""Cleans and filters line items. DuckDB holds the rows, and Python sees each distinct cell once."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from itemstream.database import Database
from itemstream.input.amounts import millionths
from itemstream.input.conditions import Filter, Verdict, as_number
from itemstream.input.documents import brief
from itemstream.input.files import cells
from itemstream.input.files.questions import flag, question
from itemstream.input.files.report import AS_HEADER, InputReport
from itemstream.input.files.table import Header, Table
from itemstream.input.rejections import RefusedError
from itemstream.settings.files import NONE, FileSettings
from itemstream.settings.paths import Condition, FieldPath

# A cell that cleaning leaves as it is.
_PLAIN = "regexp_full_match(value, '[!-<>-~]([ -~]*[!-~])?') and value not like '%E+%'"
_ENDS_AS_FLOAT = r"contains(value, '.0') and regexp_matches(value, '\.0\W*$')"


class LineItems:
    """After `prepare`, the subquery `rows` has each row's line, key, scope, item and verdict.

    `fields` has an expression over it for each path. Without `keys`, each row is a basket.
    """

    def __init__(
        self,
        database: Database,
        table: Table,
        header: Header,
        keys: Sequence[int],
        item: int,
        settings: FileSettings,
    ) -> None:
        self.database, self.table, self.settings = database, table, settings
        self.keys, self.item_column = keys, header.names[item]
        self._header, self._item = header, item
        self._key = f"c{keys[0]}" if keys else "line::varchar"
        if len(keys) > 1:
            self._key = f"to_json([{', '.join(f'c{key}' for key in keys)}])::varchar"
        paths = settings.records.field_paths(of_items=False)
        self._places = {one: table.place(header, one.column) for one in paths if not one.is_key}
        self.fields = {one: self._key if one.is_key else f"c{self._places[one]}" for one in paths}
        shared = settings.records.field_paths(of_items=False, of_customer=False)
        # The customer's path, unless another flag reads it too and so decides its values.
        self.customer = next((one for one in paths if one not in shared), None)
        self._filled = [table.place(header, name) for name in settings.fill_down if name != NONE]
        self.quantity, self.label = (
            table.place(header, name) if name else None
            for name in (settings.quantity_name, settings.label_name)
        )
        self._cleaned = {*keys, item, *self._places.values(), *self._filled}
        self._cleaned |= {self.quantity} if self.quantity is not None else set()
        loaded = self._cleaned if self.label is None else self._cleaned | {self.label}
        self.rows = f"({table.load(database, header, sorted(loaded))})"

    def prepare(self, report: InputReport) -> None:
        [report.rows] = self.database.column(f"select count(*) from {self.rows}")
        for place in sorted(self._cleaned):
            self._clean(place)
        self._skip_what_is_no_data(report)
        if self.keys:
            self._fill_down()
            self._ask_about_gaps()
        verdict, scope_path = self._verdict(report), self.settings.records.scope_path
        scope = self.fields[FieldPath.parse(scope_path)] if scope_path else "''"
        self.rows = (
            f"(select *, {self._key} as key, {scope} as scope, c{self._item} as item, "
            f"{verdict} as verdict from {self.rows})"
        )
        self._require_keys()
        self._blank_missing_values()

    def amounts(self) -> dict[str, int]:
        """Give the millionths that each cell of the quantities stands for, where a row counts."""
        column, amounts = f"c{self.quantity}", {}
        counts = f"verdict = {Verdict.KEPT} and item not in (select unnest(?))"
        query = f"select {column} from {self.rows} where {counts} group by all order by min(line)"
        for cell in self.database.column(query, list(self.settings.missing)):
            try:
                amounts[cell] = millionths(None if cell in self.settings.missing else cell)
            except RefusedError as error:
                raise self.error_at(column, cell, str(error)) from None
        return amounts

    def value_of(self, cell: str) -> str | None:
        """Give None for a word such as NULL, and for a cell that has lost its meaning."""
        with suppress(cells.CellError):
            return None if (text := cells.clean(cell)) in self.settings.missing else text
        return None

    def _blank_missing_values(self) -> None:
        """A word such as NULL is no customer, nor a line's id in a row that cancels an order."""
        records = self.settings.records
        self.database.store("absent", value=list(self.settings.missing))
        tests = {self.customer: "true"} if self.customer else {}
        if records.basket_path and records.cancel_where:
            is_no_line = f"verdict <> {Verdict.KEPT} and item in (from absent)"
            tests |= dict.fromkeys(records.line_paths(), is_no_line)
        for path, test in tests.items():
            cell = self.fields[path]
            self.fields[path] = f"if({test} and {cell} in (from absent), '', {cell})"

    def _clean(self, place: int) -> None:
        values = self.database.column(
            f"with seen as materialized (select distinct c{place} as value from {self.rows}) "
            f"from seen where not ({_PLAIN}) or (select bool_or({_ENDS_AS_FLOAT}) from seen)"
        )
        cleaned = {}
        for value in values:
            try:
                cleaned[value] = cells.clean(value)
            except cells.CellError as error:
                raise self.error_at(f"c{place}", value, str(error)) from None
        if place in self.keys:  # Digits typed at full width name the same basket.
            cleaned = {raw: unicodedata.normalize("NFKC", text) for raw, text in cleaned.items()}
        texts = set(cleaned.values()) - self.settings.missing
        # Where some customers are missing, pandas writes all the others as 7.0.
        if self.customer and place == self._places.get(self.customer):
            texts.add("0")
        if cells.has_floats(texts):
            cleaned = {raw: text.removesuffix(".0") for raw, text in cleaned.items()}
        if changed := {raw: text for raw, text in cleaned.items() if raw != text}:
            self.database.store(f"clean{place}", raw=list(changed), text=list(changed.values()))
            self.rows = (
                f"(select cells.* replace (coalesce(text, c{place}) as c{place}) "
                f"from {self.rows} as cells left join clean{place} on c{place} = raw)"
            )

    def _skip_what_is_no_data(self, report: InputReport) -> None:
        places = [*self.keys, self._item]
        self.database.run("set variable names = ?", list(map(cells.clean, self._header.names)))
        records = self.settings.records
        # A line that is cancelled needs only its id.
        ids = [self.fields[FieldPath.parse(one)] for one in records.id_path if records.basket_path]
        is_blank = " and ".join(f"{cell} = ''" for cell in [*(f"c{n}" for n in places), *ids])
        tests = {"for having no basket and no item": is_blank} if self.keys else {}
        if self.table.may_repeat(self._header):
            tests[AS_HEADER] = " and ".join(f"c{n} = getvariable('names')[{n + 1}]" for n in places)
        for reason, test in tests.items():
            [count] = self.database.column(f"select count(*) from {self.rows} where {test}")
            if count:
                report.skipped[reason] += count
                self.rows = f"(from {self.rows} where not ({test}))"

    def _fill_down(self) -> None:
        for place in sorted(self._filled, key=lambda place: place not in self.keys):
            within = "" if place in self.keys else f"partition by {self._key}"
            above = f"last_value(nullif(c{place}, '') ignore nulls) over ({within} order by line)"
            self.database.run(
                "create or replace table filled as "
                f"select * replace (coalesce({above}, '') as c{place}) from {self.rows}"
            )
            self.rows = "(from filled)"

    def _ask_about_gaps(self) -> None:
        """Notice columns that are filled only on a basket's first row, as Shopify exports them."""
        if NONE in self.settings.fill_down:
            return
        # Blank cells in other columns are harmless, as one row of a basket speaks for it.
        records = self.settings.records
        paths = [Condition.parse(text).path for text in records.where + records.ignore_where]
        paths += [FieldPath.parse(records.scope_path)] if records.scope_path else []
        places = {self._places[one] for one in paths if not one.is_key} - {
            *self._filled,
            *self.keys,
        }
        if names := [
            self._header.names[one] for one in sorted(places) if self._has_gaps(f"c{one}")
        ]:
            readings = {
                " ".join(flag("fill-down", name) for name in names): "that holds for all its rows",
                f"--fill-down {NONE}": "the blank cells below it mean blank",
            }
            doubt = f"fills {' and '.join(map(brief, names))} only on a basket's first row"
            raise question(self.table, doubt, readings)

    def _has_gaps(self, column: str) -> bool:
        if not self.database.column(f"select 1 from {self.rows} where {column} = '' limit 1"):
            return False
        [has_gaps] = self.database.column(
            f"select bool_and(own = '') and bool_or(above <> '') from (select {column} as own, "
            f"lag(own) over lines as above from {self.rows} window lines as (order by line) "
            f"qualify {self._key} = lag({self._key}) over lines)"
        )
        return bool(has_gaps)

    def _verdict(self, report: InputReport) -> str:
        """Give an expression for a row's verdict. Each column can be judged apart."""
        records = self.settings.records
        kinds = {Condition.parse(text).path for text in records.event_conditions()}
        tests = {one: "false" for one in Verdict if one is not Verdict.KEPT}
        is_other_event = "false"
        for number, path in enumerate(records.tested_paths()):
            values = self._judge(path, report)
            for verdict in filter(values.get, tests):
                self.database.store(name := f"{verdict.name}{number}", value=values[verdict])
                tests[verdict] += (test := f" or {self.fields[path]} in (from {name})")
                if verdict is Verdict.FILTERED and path in kinds:
                    is_other_event += test
        if kinds:
            self.database.store("no_items", value=[*self.settings.missing, "[]"])
            is_news = f"({is_other_event}) and c{self._item} in (from no_items)"
            tests[Verdict.IGNORED] += f" or {is_news} and not ({tests[Verdict.CANCELLED]})"
        whens = " ".join(f"when {test} then {verdict}" for verdict, test in tests.items())
        return f"case {whens} else {Verdict.KEPT} end"

    def _judge(self, path: FieldPath, report: InputReport) -> dict[Verdict, list[str]]:
        records = self.settings.records
        own = [
            [text for text in texts if Condition.parse(text).path == path]
            for texts in (records.where, records.cancel_where, records.ignore_where)
        ]
        conditions, column = Filter(*own), self.fields[path]
        compares = any(Condition.parse(text).compares for texts in own for text in texts)
        values: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
        query = f"select {column}, count(*) from {self.rows} group by all order by min(line)"
        for value, count in self.database.rows(query):
            if compares and as_number(value) is None and value not in self.settings.missing:
                problem = f"{brief(value)} cannot be compared. Save that column as plain numbers"
                raise self.error_at(column, value, f"{problem}, such as 1234.5.")
            lookup = {path: [value]}.__getitem__
            values[conditions.judge(lookup)].append(value)
            # Lines that go on as records are filtered again, and reported then.
            if (condition := conditions.failed_by(lookup)) and not records.basket_path:
                report.note_filtered(condition, brief(value), count)
        return values

    def _require_keys(self) -> None:
        """Taken for names, blanks and the like would gather unrelated rows into one basket."""
        words = self.settings.missing
        self.database.store(
            "missing", value=[*words, *map(str.lower, words), *map(str.upper, words)]
        )
        for key in self.keys:
            for line, item, cell in self.database.rows(
                f"select line, item, c{key} from {self.rows} where c{key} in (from missing) "
                f"and item <> '' and verdict >= {Verdict.KEPT} order by line limit 1"
            ):
                name = self._header.names[key]
                leaving = flag("where", f"{name}!={cell}" if cell else f"{name}=*")
                keeping = f"a blank means the basket above, add {flag('fill-down', name)}"
                keeping = f"that names a basket, add --missing-value {NONE}" if cell else keeping
                raise self.table.error(
                    line,
                    f"the item {brief(item)} is in no basket, as its {brief(name)} is "
                    f"{cell or 'empty'}. To leave such rows out, add {leaving}. If {keeping}.",
                )

    def error_at(self, column: str, value: str, problem: str) -> Exception:
        query = f"select min(line) from {self.rows} where {column} = ?"
        return self.table.error(self.database.column(query, value)[0], problem)
