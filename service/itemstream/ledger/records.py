"""What the ledger's records say. docs/formats.md has their keys."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from itemstream.log.watermarks import State
from itemstream.output.records import Gap
from itemstream.settings.views import MAIN_VIEW, Definition, ViewSettings
from itemstream.timer import now_milliseconds

Changes = dict[str, object]  # New values of a record's fields.


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class DeclaredView(_Stored):
    definition: Definition
    added_at: list[int]  # Where each log partition ended when it got this definition.


class Generation(_Stored):
    """One history, from a first start to a reset: what it was made from, and what it lacks."""

    meaning: dict[str, JsonValue]  # The settings that cannot change, by their keys.
    input_id: str
    start_offsets: dict[int, int]  # A partition that is added later is read from 0.
    log_id: str
    log_partitions: int
    gaps: tuple[Gap, ...] = ()
    assumed_zone: str | None = None  # In which times that named no zone were read, if any.
    has_customers: bool = False  # Whether any instance has run with --customer-path.
    views: dict[str, DeclaredView] = {}  # The store keeps what any of these needs.
    # If version 1 began it, that version's one view.
    first_view: DeclaredView | None = None
    upgraded_at: int | None = None  # When it was last taken over from an earlier version.


class Head(_Stored):
    version: Literal[1, 2, 3] = 3
    generation: Generation | None = None
    last_snapshot_id: int = 0  # New ids lie above this, also when the manifests are gone.
    # Every view that there ever was, with the id of its manifests' topic. A reset clears the ids.
    snapshots_ids: dict[str, str | None] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """Give it the shape of version 2. ledger/upgrade.py does the rest."""
        if not isinstance(stored, dict) or stored.get("version") != 1 or not stored.get("landmark"):
            return stored
        old = stored["landmark"]
        of_view = ViewSettings.flat_keys()
        view = {key: value for key, value in old["meaning"].items() if key in of_view}
        definition, zeros = ViewSettings.defined_by(view).definition(), [0] * old["log_partitions"]
        generation = old | {
            "meaning": {key: value for key, value in old["meaning"].items() if key not in of_view},
            "assumed_zone": old["meaning"].get("time_path") and view.get("timezone"),
            "first_view": {"definition": definition, "added_at": zeros},
            "views": {MAIN_VIEW: {"definition": definition, "added_at": zeros}},
        }
        return stored | {
            "generation": generation,
            "snapshots_ids": {MAIN_VIEW: old["snapshots_id"]},
        }


class Position(_Stored):
    """How far one input partition has been read."""

    offset: int  # Of its first record that is not in the log.
    watermark: State | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and stored.get("memo"):
            return stored | {"watermark": stored["memo"].split()[1:]}
        return stored


def key_of(kind: str, generation: Generation, *parts: object) -> bytes:
    return "/".join(map(str, [kind, generation.log_id, *parts])).encode()


def id_above_any() -> int:
    """For when the last id is unknown: no scope has had a snapshot every millisecond since 1970."""
    return now_milliseconds()
