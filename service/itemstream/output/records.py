"""Every record of the output topics. Each is flat JSON whose fields keep one type."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from itemstream.errors import ItemstreamError
from itemstream.settings.views import are_alike

Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
RowKind = Literal["itemsets", "rules", "changes", "dropped"]
ROW_KINDS: tuple[RowKind, ...] = get_args(RowKind)
MAX_GAPS = 20
MAX_CROWD_ITEMS = 100
MAX_DROPPED = 1_000


class Location(NamedTuple):
    """Where one snapshot's rows of one kind lie. Both offsets are included."""

    topic: str
    partition: int
    first_offset: int
    last_offset: int


class Record(BaseModel):
    # Unknown fields are ignored, so that a reader outlives the addition of one.
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class SnapshotRecord(Record):
    type: str
    scope: str
    """The model that this belongs to: `all`, or a value of the scope path."""
    snapshot_id: Count
    """Rises with each snapshot of the scope."""
    ts: int
    """When the snapshot was taken, in epoch milliseconds."""


class ItemsetRow(SnapshotRecord):
    """An itemset in one snapshot. It is frequent, except in the topic of dropped sets."""

    type: Literal["itemset"] = "itemset"
    id: str
    """The same for the same items, in every snapshot and scope."""
    items: list[str]
    """The items' codes, sorted by code point."""
    names: list[str] = []
    """Each item's name, in the order of `items`. An item without a name shows its code."""
    label: str
    """The names as one line of text."""
    size: Count
    """How many items it has."""
    count: Count
    """How many transactions hold all the items."""
    support: Share
    """The count as a share of the transactions."""
    expected: float | None = None
    """The count by chance: the highest count(without an item) * count(that item) / transactions."""
    score: float | None = None
    """c * ln(c / e) - (c - e) of the count and the expected count, negative where c is below e."""
    is_frequent: bool = True
    """The count reaches `min_count`."""
    is_closed: bool | None
    """No superset has the same count. Null if dropped, or if a partial snapshot cannot tell."""
    is_maximal: bool | None
    """No superset reaches `min_count`. Null if dropped, or if a partial snapshot cannot tell."""
    previous_count: Count | None = None
    """The exact count in the window before. Null without one."""
    trend: float | None = None
    """The change of support since then, in standard deviations. Null without a window before."""


class RuleRow(SnapshotRecord):
    """Transactions that hold the antecedent tend to hold the consequent too."""

    type: Literal["rule"] = "rule"
    id: str
    """The same for the same rule, in every snapshot and scope."""
    antecedent: list[str]
    """Sorted by code point."""
    consequent: list[str]
    """One item."""
    antecedent_names: list[str] = []
    """In the order of `antecedent`. An item without a name shows its code."""
    consequent_names: list[str] = []
    label: str
    """The rule as one line of text, by names."""
    count: Count
    """How many transactions hold both sides."""
    antecedent_count: Count
    """How many transactions hold the antecedent."""
    consequent_count: Count
    """How many transactions hold the consequent."""
    support: Share
    """The count as a share of the transactions."""
    confidence: Share
    """The count as a share of the antecedent's count."""
    lift: float
    """The confidence over the consequent's support. It is 1 for independent sides."""
    leverage: float
    """The support less what independent sides would have."""
    conviction: float | None
    """(1 - the consequent's support) / (1 - confidence). Null at a confidence of 1."""
    expected: float | None = None
    """The count that independent sides would have."""
    score: float | None = None
    """c * ln(c / e) - (c - e) of the count and the expected count, negative where c is below e."""
    p_value: Share | None = None
    """The chance that independent sides meet this often or more, by Fisher's exact test."""


class ChangeRow(SnapshotRecord):
    """A net change since the scope's last snapshot."""

    type: Literal["change"] = "change"
    kind: Literal["frequent", "maximal"]
    """The list that changed: all itemset rows, or those flagged maximal."""
    change: Literal["entered", "left"]
    items: list[str]
    """Sorted by code point."""
    names: list[str] = []
    """In the order of `items`. An item without a name shows its code."""
    label: str = ""
    """The names as one line of text."""
    count: Count
    """The count in this snapshot or, if the set has no row here, in the last one."""
    score: float | None = None
    """The score of the same row as the count."""
    at: int | None
    """The number of the last transaction to change whether the set is maximal, if known."""


class RejectedRow(Record):
    """An input record that was refused."""

    type: Literal["rejected"] = "rejected"
    reason: str
    """A short code, as in the metrics' `reason` label."""
    message: str
    """What was wrong, and what to do about it."""
    topic: str
    partition: int
    offset: int
    value_start: str | None = None
    """The start of the record's value, as text. Null if it had none."""


class TopItemset(Record):
    """One of the itemsets that a table of the snapshot would lead with."""

    id: str
    label: str
    """Shortened if long."""
    size: Count
    count: Count
    support: Share
    expected: float | None = None
    score: float | None = None
    lift: float | None
    """The support over what independent items would have. Null if an item has no row."""


class Crowd(Record):
    """Near-identical baskets whose subsets take most of the top k."""

    items: list[str] = Field(max_length=MAX_CROWD_ITEMS)
    """The codes of the items that most of the baskets hold, the commonest in them first."""
    label: str
    """The first five of them, by name."""
    size: Count
    """How many such items there are. `items` has the first 100."""
    baskets: Count
    """How many baskets they are."""
    itemsets: Count
    """How many of the top sets owe most of their count to these baskets."""
    top_itemsets: Count
    """How many closed sets of two or more items there are: `top_k`, and any ties."""


class Gap(Record):
    """Input that was lost before it was read, and that the operator chose to go on without."""

    topic: str
    partition: int | None = None
    """Null if the whole topic was lost."""
    first_offset: int | None = None
    """The first offset that was lost, if known."""
    last_offset: int | None = None
    """The last offset that was lost, if known."""
    reason: Literal["expired", "recreated", "compacted"]


class Manifest(SnapshotRecord):
    """What one snapshot holds, how far it can be relied on, and where its rows lie."""

    type: Literal["snapshot"] = "snapshot"
    version: Literal[1] = 1
    """The version of the output format."""
    transactions: Count
    """How many transactions the counts are taken over."""
    previous_transactions: Count | None = None
    """How many the window before had. Null without one."""
    min_count: Count
    """The least count that is frequent."""
    top_k: int | None = None
    """If set, `min_count` is the count of the Nth commonest closed itemset of two or more items,
    or `min_count_floor` if that is higher."""
    min_count_floor: Count | None = None
    """With `top_k`, the least `min_count` that the minimum count and support allow."""
    rows: Count
    """How many itemset rows there are."""
    frequent: Count
    """How many of the rows are within `complete_to_size`: all of them, if complete."""
    closed: Count
    """How many rows are flagged closed."""
    maximal: Count
    """How many rows are flagged maximal."""
    rules: Count
    """How many rule rows there are."""
    changes: Count
    """How many change rows there are."""
    dropped: Count = 0
    """How many rows there are of sets that were frequent in the window before, and are not now."""
    dropped_cut: bool = False
    """More than 1,000 sets dropped out, and those that fell furthest were kept."""
    complete: bool
    """Every frequent itemset has a row."""
    complete_to_size: int | None
    """If not complete, the size up to which every frequent itemset has a row."""
    abridged: bool = False
    """Not complete, but under `top_k` and with every closed set listed, so no count is lost. Rules
    that mostly restate a longer set are left out, and listed pairs always give rules."""
    crowd: Crowd | None = None
    """Set if a few near-identical baskets take most of the top k."""
    maximal_min_count: Count
    """The count from which all closed sets have rows: `min_count`, unless too many would."""
    max_size: int | None
    """If set, longer sets are ignored, also in judging what is closed or maximal."""
    min_confidence: float
    """The least confidence of a rule."""
    min_lift: float
    """The least lift of a rule."""
    rules_cut: bool
    """More rules passed than the bound allows, and those of the highest leverage were kept."""
    changes_reset: bool
    """The changes do not lead on from the scope's last snapshot, so read the rows again."""
    changes_since: int | None = None
    """The id of the snapshot from which the changes have led on without a reset."""
    digest: str
    """A hash of the itemset rows' items, counts and maximal flags."""
    best_item: str | None
    """The label of the most common item, frequent or not, shortened if long."""
    best_item_count: Count
    """How many transactions hold that item."""
    top: list[TopItemset]
    """The ten itemsets of the highest score."""
    view: str = "main"
    """The view that this belongs to."""
    view_digest: str | None = None
    """A hash of the view's window, exclusions, categories and grouping. It changes with them."""
    level: str | None = None
    """The column of the catalog that is mined in place of the items."""
    unlisted_items: Count = 0
    """How many different items the view has left out, for having nothing in that column."""
    window: str = "landmark"
    """The window setting, such as `landmark`, `daily` or `last:24h`."""
    window_start: int | None = None
    """The first instant of a calendar window, in epoch milliseconds."""
    window_end: int | None = None
    """The first instant after it."""
    span_start: int | None = None
    """The first instant of a window such as `last:24h`."""
    final: bool = False
    """The window has closed. Only a higher `revision` can follow."""
    revision: int | None = None
    """Counts a window's final manifests from 1. Null if not final."""
    contents: str | None = None
    """If final, a hash of the period's baskets, and after a dot one of the period before's."""
    late: Count = 0
    """How many baskets came in this window and are left out, as they are dated too far ahead."""
    counts_from: int | None = None
    """If set, some transactions dated before this time have expired, or were no longer kept."""
    input_gaps: Count = 0
    """How often the operator chose to go on past lost input. Counts lack what was lost."""
    gaps: list[Gap] = Field([], max_length=MAX_GAPS)
    """The newest of those gaps."""
    log_partition: int | None = None
    """The partition of the log that holds the scope's history."""
    log_offset: int | None = None
    """The snapshot covers that partition's records before this offset."""
    log_offsets: list[int] | None = None
    """The same for every partition of the log, in a view that counts all scopes together."""
    served_by: str | None = None
    """The HTTP address of the instance that answers queries for the scope."""
    itemsets_topic: str | None = None
    itemsets_partition: int | None = None
    itemsets_first_offset: int | None = None
    itemsets_last_offset: int | None = None
    rules_topic: str | None = None
    rules_partition: int | None = None
    rules_first_offset: int | None = None
    rules_last_offset: int | None = None
    changes_topic: str | None = None
    changes_partition: int | None = None
    changes_first_offset: int | None = None
    changes_last_offset: int | None = None
    dropped_topic: str | None = None
    dropped_partition: int | None = None
    dropped_first_offset: int | None = None
    dropped_last_offset: int | None = None

    @property
    def key(self) -> str:
        """Give the record's key: the scope, or for a closed window one that compaction keeps."""
        return final_key(self.window, self.window_start, self.scope) if self.final else self.scope

    @property
    def hit_limit(self) -> bool:
        """Tell whether the budget cost any itemsets, flags or rules. Abridging costs none."""
        is_cut = not (self.complete or self.abridged)
        return is_cut or self.maximal_min_count > self.min_count or self.rules_cut

    @property
    def rules_to_size(self) -> int | None:
        """Give the size up to which listed sets give rules. A pair needs only its items' rows."""
        return max(self.complete_to_size or 0, 2) if self.abridged else self.complete_to_size

    def location(self, kind: RowKind) -> Location | None:
        """Give where the rows of a kind lie, or None if there are none in any topic."""
        location = Location(*(getattr(self, f"{kind}_{field}") for field in Location._fields))
        return None if None in location else location

    def located(self, kind: RowKind, location: Location) -> Self:
        """Give a copy that says where the rows of a kind were written."""
        fields = {f"{kind}_{field}": value for field, value in location._asdict().items()}
        return self.model_copy(update=fields)


def final_key(window: str, start: int | None, scope: str) -> str:
    # Scopes are trimmed, so the leading space keeps this apart from any scope's name. A week or a
    # month is named, so that it does not replace the day that it starts with.
    kind = "" if window in ("hourly", "daily") else f" {window}"
    return f" final{kind} {start} {scope}"


Row = TypeVar("Row", bound=SnapshotRecord)


def parse_record(model: type[Row], value: bytes | None, topic: str) -> Row:
    try:
        return model.model_validate_json(value or b"")
    except ValidationError:
        raise ItemstreamError(
            f"The topic {topic} holds a record of a newer itemstream, or of another program. "
            "Upgrade, or choose another --output-topic."
        ) from None


def of_newest_definition(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Leave out the scopes that a view had only before it was changed."""
    digest = max(manifests, key=lambda one: one.ts).view_digest if manifests else None
    # Instances take up a changed catalog each in its own time.
    return [one for one in manifests if are_alike(one.view_digest or digest, digest)]


def is_of_earlier_window(manifest: Manifest, shown: Manifest) -> bool:
    """Yesterday's final snapshot comes after today's first ones, by the length of the grace."""
    is_alike = manifest.final and are_alike(manifest.view_digest, shown.view_digest)
    return is_alike and (manifest.window_start or 0) < (shown.window_start or 0)
