"""Guesses the flags that fit a sample, from its fields' names or, failing that, their values."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

from pydantic import ValidationError

from itemstream.settings.input import InputSettings
from itemstream.settings.paths import KEY, FieldPath
from itemstream.tools.preview.survey import Survey
from itemstream.tools.preview.trial import Sample

Flags = dict[str, list[str]]  # The paths to give, by setting.

_MOST_READINGS = 5
_REPEATABLE = "basket_path", "id_path", "where", "item_where", "cancel_where", "ignore_where"
# The given flags that an offer keeps. Filters go first, as the others need fit only what passes.
_KEPT = [
    ["where"],
    ["ignore_where"],
    ["item_where"],
    ["scope_path"],
    ["id_path"],
    ["version_path"],
    ["cancel_where"],
    ["quantity_path"],
    ["label_path"],
    ["customer_path"],
    ["time_path", "time_format"],
    ["timezone", "max_record_bytes", "max_basket_items", "max_item_length"],
]
_ID = "(id|no|nr|num|number|code|key)"
# For each role, the names that a field may have, likeliest first. They match the end of a path.
_NAMES = {
    "item": [
        "variantid",
        f"sku{_ID}?",
        f"(product|item|article|stock){_ID}",
        "upc|ean|gtin|plu|barcode",
        "(product|item|article|sku)s?",
    ],
    "basket": [f"(basket|order|receipt|transaction|txn|invoice|ticket|cart|sale|bill){_ID}?"],
    "line": ["lineid", "id"],
    "line number": ["line(no|nr|num|number)?|position|seq"],
    "quantity": ["currentquantity", "quantity|qty", "units"],
    "name": ["(product|item|article)(name|title)", "name|title", "description"],
    "time": [
        "(created|ordered|sold|scanned)(at|on)?",
        "(event)?(timestamp|time|date)|datetime|ts|at",
    ],
    "scope": [f"(store|shop|branch|location|site|outlet){_ID}?"],
}


class Guess(NamedTuple):
    flags: Flags
    doubts: list[tuple[Flags, str]]  # Further flags that look right, and why records fail them.


def role_of(path: str) -> str:
    roles = "item", "basket", "quantity", "time", "scope"
    return next((role for role in roles if _named(role, [path])), "")


def guess(found: Survey, sample: Sample, given: Flags) -> Guess | None:
    """Give the first reading that takes any record, with each further flag that loses none.

    A given flag stays unless it cannot go with the reading, or would lose half of the records.
    """
    kept = [{key: given[key] for key in keys if key in given} for keys in _KEPT]
    for needed, extras in _readings(found, given):
        rejected = _rejected(needed, sample)
        if rejected is None or len(rejected) == len(sample.records):
            continue
        flags, doubts = needed, dict[str, tuple[Flags, str]]()
        # Some of the given flags need an id, so those that do not fit get a second try.
        for extra in [*kept, *extras, *kept]:
            if not all(extra.values()) or extra.keys() <= flags.keys():
                continue
            if (more := _rejected(flags | extra, sample)) is None:
                continue
            lost = more.keys() - rejected.keys()
            if lost:
                doubts[str(extra)] = extra, more[min(lost)]
            if not lost or (extra in kept and 2 * len(lost) < len(sample.records)):
                flags, rejected = flags | extra, more
        if scope := shared_by(found, sample, as_settings(flags)):
            flags = flags | {"scope_path": [scope]}
        return Guess(flags, list(doubts.values()))
    return None


def shared_by(found: Survey, sample: Sample, settings: InputSettings) -> str | None:
    """Give a field such as the store, if it tells apart baskets that the settings make one."""
    if settings.scope_path or not (settings.basket_path or settings.id_path):
        return None
    for path in _named("scope", [path for path in found.values if "[]" not in path]):
        events = sample.extract(settings.model_copy(update={"scope_path": path})).events
        names = events.basket_ids or events.ids or ()
        pairs = zip(names, events.scopes or (), strict=True)
        held = set(compress(pairs, events.baskets.rows.lengths))
        if len(held) > len(dict(held)):
            return path
    return None


def as_flags(settings: InputSettings) -> Flags:
    given = settings.model_dump(exclude_defaults=True)
    return {key: list(one) if key in _REPEATABLE else [str(one)] for key, one in given.items()}


def as_settings(flags: Flags) -> InputSettings:
    return InputSettings.model_validate(
        {key: paths if key in _REPEATABLE else paths[0] for key, paths in flags.items()}
    )


def _rejected(flags: Flags, sample: Sample) -> dict[int, str] | None:
    try:
        return {one.index: one.message for one in sample.extract(as_settings(flags)).rejections}
    except ValidationError:
        return None


def _readings(found: Survey, given: Flags) -> Iterator[tuple[Flags, list[Flags]]]:
    """Give the flags that each reading needs, and those that it may add."""
    values = {path: one for path, one in found.values.items() if not path.startswith(KEY)}
    codes = [path for path, one in values.items() if {str, int}.issuperset(map(type, one))]
    singles = [path for path in values if "[]" not in path]
    runs = {path: _runs(values[path]) for path in codes if path in singles}
    baskets = (
        _named("basket", singles) or sorted(filter(runs.get, runs), key=runs.__getitem__)[::-1]
    )
    keys = [path.removeprefix(f"{KEY}.") for path in found.values if path.startswith(KEY)]
    primary = [path for path in keys if path in singles] if found.has_changes else []
    own_id, number = _named("line", singles)[:1], _named("line number", singles)[:1]
    basket = [path for path in given.get("basket_path", ()) if path in found.values] or baskets[:1]
    time = {"time_path": _named("time", singles)[:1]}
    columns = [found.values[path] for path in basket]
    repeats = any(len({*map(str, one)}) < len(one) / 2 for one in columns)
    for item in _likely_items({path: values[path] for path in codes if path not in basket}):
        members = FieldPath.parse(item).to_members
        beside = [one for one in values if FieldPath.parse(one).to_members == members]
        beside.remove(item)
        if members and not (repeats and len(values[item]) <= found.records):
            flags = {"items_path": [item.removesuffix("[]") or item]}
            ids = _named("basket", singles)[:1] or own_id
        elif basket:  # A line may hold its one item in an array.
            item, *beside = (path.replace("[]", "[0]") for path in (item, *beside))
            flags = {"basket_path": basket, "items_path": [item]}
            ids = own_id or (number and basket + number)
        else:
            continue
        quantity, name = _named("quantity", beside)[:1], _named("name", beside)[:1]
        if primary:
            flags, ids = flags | {"id_path": primary}, []
        yield flags, [{"id_path": ids}, {"quantity_path": quantity}, {"label_path": name}, time]


def _likely_items(values: dict[str, list[Any]]) -> list[str]:
    """Items are many and come again, unlike the ids of lines. Those in arrays go first."""
    varied = sorted(values, key=lambda path: -(len({*values[path]}) % len(values[path])))
    ranked = (
        sorted(some, key=lambda path: "[]" not in path) for some in (_named("item", values), varied)
    )
    return list(chain.from_iterable(ranked))[:_MOST_READINGS]


def _runs(values: list[Any]) -> int:
    """Count the values that come twice in a row, as a basket's name does on its lines."""
    return len({one for one, following in pairwise(values) if one == following})


def _named(role: str, paths: Iterable[str]) -> list[str]:
    shallow_first = sorted(paths, key=lambda path: path.count("."))
    return [path for name in _NAMES[role] for path in shallow_first if _is_called(name, path)]


def _is_called(name: str, path: str) -> bool:
    """Both product_id and product.id are called productid."""
    words = [re.sub("[^a-z]", "", word) for word in path.lower().split(".")]
    return any(re.fullmatch(name, "".join(words[-count:])) for count in (1, 2))
