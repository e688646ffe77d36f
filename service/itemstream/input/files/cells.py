"""What a table's cells say."""

import json
import math
import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal

from itemstream.input.conditions import as_number
from itemstream.mining.items import item_name

_KEPT_AS_TEXT = re.compile(r'="(.*)"')  # How exports keep the zeros of 007.
_ROUNDED = re.compile(r"\d[.,]\d+E\+[1-9]\d")
_BRACKETED = re.compile(r"""\[(.*)\]|\{(.*)\}|\((\s*['"\d].*|)\)""", re.DOTALL)
_MARKS = dict.fromkeys(["true", "t", "yes", "y", "x"], True)
_MARKS |= dict.fromkeys(["false", "f", "no", "n", "?", "-", ""], False)


class CellError(ValueError):
    """A cell has lost its meaning. Whoever knows its line says where."""


def as_text(value: object) -> str:
    """Write a typed cell as it would be in CSV."""
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}" if abs(value) < 2**53 else f"{value:E}"  # Beyond that it is rounded.
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$", "", f"{value:f}")
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def clean(cell: str) -> str:
    text = item_name(cell.replace("\0", "").removeprefix("\ufeff"))
    if _ROUNDED.fullmatch(text):
        raise CellError(
            f"a spreadsheet has rounded a long code to {text}, so different codes now look the "
            "same. Export the file again with that column as text."
        )
    return kept[1].strip() if (kept := _KEPT_AS_TEXT.fullmatch(text)) else text


def has_floats(cells: Collection[str]) -> bool:
    """Say whether the cells are whole numbers, of which pandas wrote some as 7 and some as 7.0."""
    return any(map(str.isdecimal, cells)) and all(c.removesuffix(".0").isdecimal() for c in cells)


def mark(cell: str) -> bool | None:
    """Read a yes, a no or a quantity. Give None for anything else."""
    number = as_number(cell)
    return _MARKS.get(cell.lower()) if number is None else number > 0


def json_list(cell: str) -> list[str] | None:
    with suppress(ValueError, RecursionError):
        members = json.loads(cell) if cell.startswith("[") else None
        if members is not None and not any(isinstance(one, dict | list) for one in members):
            return list(map(as_text, members))
    return None


def split_list(cell: str, separator: str) -> list[str]:
    """Give the items of `tea,jam`, and of `{tea,jam}` or `('tea', 'jam')` as programs write it."""
    if (members := json_list(cell)) is not None:
        return members
    if not (bracketed := _BRACKETED.fullmatch(cell)):
        return cell.split(separator)
    member = rf"""\s*(?:"([^"]*)"|'([^']*)'|([^{re.escape(separator)}]+))"""
    return ["".join(groups) for groups in re.findall(member, "".join(bracketed.groups("")))]


def list_separator(cells: Collection[str]) -> str | None:
    """Give what stands between the items, if enough of the cells look like lists."""
    signs = {",": r",|^[\[({]['\"]", ";": ";", "|": r"\|", " ": r"^\[?\s*\d+( +\d+)+\]?$"}
    counts = {one: sum(bool(re.search(sign, c)) for c in cells) for one, sign in signs.items()}
    best = max(counts, key=counts.__getitem__)
    return best if 3 * counts[best] > len(cells) > 1 else None
