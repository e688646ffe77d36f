"""What the API answers with. Rows are those of the output topics."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

from fastapi import Response

from itemstream.output.records import ChangeRow, ItemsetRow, Manifest, Record

Row = TypeVar("Row")


class Problem(Record):
    """Why there is no answer."""

    detail: str
    """The cause, and what to do about it."""
    served_by: str | None = None
    """The instance that last answered for the scope, if this one cannot."""
    restoring: str | None = None
    """How far the scope's restore has come, if that is the cause."""


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        *,
        served_by: str | None = None,
        restoring: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._status = status
        self._problem = Problem(detail=detail, served_by=served_by, restoring=restoring)
        self._headers = headers

    @classmethod
    def for_now(
        cls, detail: str, *, served_by: str | None = None, restoring: str | None = None
    ) -> "Refusal":
        headers = {"Retry-After": "2"}
        return cls(503, detail, served_by=served_by, restoring=restoring, headers=headers)

    @classmethod
    def of_parameters(cls, errors: Sequence[Mapping[str, Any]]) -> "Refusal":
        reasons = []
        for error in errors[:5]:
            unknown = error["type"] == "extra_forbidden"
            reason = "There is no such parameter" if unknown else error["msg"]
            name = f"{error['loc'][0]:.50}: " if error["loc"] else ""
            reasons.append(f"{name}{reason.removeprefix('Value error, ')}.")
        return cls(400, " ".join([*reasons, "/api/openapi.json lists the parameters."]))

    def response(self) -> Response:
        body = self._problem.model_dump_json()
        return Response(body, self._status, self._headers, "application/json")


class Answer(Record):
    """Which snapshot an answer comes from."""

    view: str
    scope: str
    snapshot_id: int
    ts: int
    """When the snapshot was taken, in epoch milliseconds."""
    transactions: int
    """How many transactions the counts are taken over."""
    window_start: int | None
    """The first instant of a calendar window, in epoch milliseconds."""
    partial: bool
    """The budget cost this snapshot some itemsets, flags or rules. Counts are exact even so."""

    @staticmethod
    def fields_of(manifest: Manifest) -> dict[str, Any]:
        shared = manifest.model_dump(include=set(Answer.model_fields))
        return shared | {"partial": manifest.hit_limit}


class Item(Record):
    item: str
    """Its code."""
    name: str
    """Its name or, if it has none, its code."""
    count: int


class AboutItems(Answer):
    unknown_items: list[str]
    """The query's items that no kept basket of the scope has had."""
    near_spellings: dict[str, list[Item]]
    """What the first three of those may have meant. Suggestions for a basket have none."""
    rare_items: list[str]
    """The query's items that the scope has had, but too seldom to be frequent."""


class AboutSet(AboutItems):
    items: list[str]
    """The codes as they were counted: trimmed, normalised and sorted."""
    names: list[str]
    """In the order of `items`."""


class Paged(Record, Generic[Row]):
    total: int
    """How many rows match."""
    next_offset: int | None
    """Where the next page starts. Null on the last."""
    rows: list[Row]


class Page(Paged[Row], Answer, Generic[Row]):
    """Some of a snapshot's rows."""


class ItemsPage(Paged[Row], AboutItems, Generic[Row]):
    """Some of a snapshot's rows, which may be chosen by their items."""


class ViewRow(Record):
    view: str
    window: str
    """The window setting, such as `landmark`, `weekly` or `last:24h`."""
    is_calendar: bool
    """It has windows to choose from."""
    has_trends: bool
    """It can be sorted by rising and falling."""
    timezone: str
    level: str | None
    """The column of the catalog that is mined in place of the items."""
    scope_word: str | None
    """What a scope is, such as `store`, going by --scope-path. Null if all baskets are one."""
    scopes: int
    """How many scopes it has, on all instances."""


class Window(Record):
    period: str
    """Its start on the local clock."""
    start: int
    end: int
    """It runs from `start` up to but not including `end`, in epoch milliseconds."""
    is_current: bool
    """Queries without `during` are answered from it."""
    is_closed: bool
    """Its grace is over."""


class ScopeRow(Answer):
    served_by: str | None
    """The address of the instance that mines it."""
    local: bool
    """This instance mines it."""


class Snapshot(Manifest):
    limits: list[str]
    """Each way in which the result is less than the whole, and any `crowd`, in words."""
    hint: str | None
    """Why there are no itemsets, no pairs or no rules, and what would give some."""


class Itemset(ItemsetRow):
    lift: float | None
    """The support over what independent items would have. Null if an item has no row."""


class FoundItem(Item):
    match: Literal["exact", "part", "near"]
    """The text is its whole code or name, is in them, or is only spelled like them."""
    is_frequent: bool


class Link(Record):
    """Two items that sell together above chance."""

    items: list[str]
    names: list[str]
    count: int
    lift: float


class Graph(AboutItems):
    items: list[Item]
    links: list[Link]


class Count(AboutSet):
    count: int
    support: float
    is_frequent: bool
    """The count reaches the snapshot's `min_count`."""


class Period(Record):
    period: str
    """Its start on the local clock."""
    start: int
    end: int
    """It runs from `start` up to but not including `end`, in epoch milliseconds."""
    count: int
    transactions: int
    """How many baskets it has, with the set or without."""
    support: float | None
    """Null if it has no baskets."""


class History(AboutSet):
    by: str
    timezone: str
    kept_from: int | None
    """If set, some earlier baskets are not kept, so a period that starts earlier has no row."""
    newest: int | None
    """The time of the view's newest basket. Its period may still grow."""
    next_until: int | None
    """The `until` that gives the periods before these. Null if there are none."""
    rows: list[Period]
    """The oldest first, with no gaps."""


class RecentChanges(ItemsPage[ChangeRow]):
    left_out: int
    """How many more changes these snapshots had, before filtering. The topic has them all."""
    reset_at: int | None
    """If set, the oldest of these snapshots, which did not lead on from an earlier one."""


class Status(Record):
    """How an instance is keeping up."""

    now: int
    """The instance's clock, in epoch milliseconds."""
    stale: str | None
    """If results are out of date, why."""
    transactions_total: int
    """How many transactions the instance has mined since it started."""
    per_second: float | None
    """How many it mined a second, over the last ten seconds."""
    recent_per_second: list[float]
    """That rate over the last two minutes or so, the oldest first."""
    lag: int | None
    """How many records wait to be mined, if known."""
    views: list[str]
    """The names of the views."""
    scopes: int
    """How many scopes the view has, on all instances."""
    local_scopes: int
    """How many of them the instance mines."""
