"""A scope set in one file, to shorten a restart. Losing the file loses nothing."""

import json
import logging
import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from itemstream.views.event_time import EventTime
from itemstream.views.view import View

logger = logging.getLogger(__name__)

VERSION = 1
_HEAD = "head.json"
_PARTIAL = ".partial"


class _ScopeState(BaseModel):
    name: str
    late: int
    numbers_skipped: int
    panes: list[tuple[int, int]]  # When each closes, and its first log offset.


class _Head(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    version: int
    identity: str
    settings: dict[str, str | int | None]
    position: int
    over_limit: int
    clock: EventTime
    ignored: dict[int, bytes]
    scopes: list[_ScopeState]
    ids: int
    members: list[str]  # The archive's own list has no checksum.


class _Arrays(Mapping[str, NDArray[Any]]):
    """The arrays in one folder of the archive, read as they are asked for."""

    def __init__(self, archive: zipfile.ZipFile, members: dict[str, str]) -> None:
        self._archive = archive
        self._members = members

    def __getitem__(self, name: str) -> NDArray[Any]:
        with self._archive.open(self._members[name]) as member:
            array = npy.read_array(member, allow_pickle=False)
            if member.read(1):  # Reading to the end is what checks the checksum.
                raise ValueError(f"{name} is longer than its header says")
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def save(scopes: View, path: Path, identity: str) -> bool:
    """Replace the file, or else log why not. Call it once all that closed has been published."""
    if scopes.replaying:
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in path.parent.glob(f"{path.name}.*{_PARTIAL}"):
            leftover.unlink(missing_ok=True)
        descriptor, partial = tempfile.mkstemp(_PARTIAL, f"{path.name}.", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                _write(scopes, file, identity)
                file.flush()
                os.fsync(file.fileno())
            Path(partial).replace(path)
        finally:
            with suppress(OSError):
                Path(partial).unlink()
    except OSError as error:
        logger.warning(
            "No checkpoint was written (%s). Results are not affected, but a restart will replay "
            "more of the log. Free some space in the state folder, or make it writable.",
            error,
        )
        return False
    return True


def load(
    new_scopes: Callable[[], View], path: Path, identity: str, oldest: int, newest: int
) -> View | None:
    """Fill a new scope set, made without a trim, from the file. Or log why not, and give None.

    Its position must lie from `oldest` to `newest`, the offsets at which the log starts and ends.
    """
    scopes = new_scopes()
    try:
        with zipfile.ZipFile(path) as archive:
            text = archive.read(_HEAD)
            if (version := json.loads(text)["version"]) != VERSION:
                reason = f"has format {version!r}, and this itemstream reads format {VERSION}"
            else:
                head = _Head.model_validate_json(text)
                reason = _objection(head, scopes, identity, oldest, newest)
                if not reason:
                    _read(scopes, archive, head)
                    return scopes
    except FileNotFoundError:
        reason = "does not exist"
    except Exception as error:  # Damaged bytes raise nearly anything, and the log has it all.
        reason = f"cannot be read ({type(error).__name__}: {error})"
    scopes.heartbeat()  # If it was this that raised, it does so again.
    logger.info("The checkpoint %s %s, so the log is replayed instead.", path, reason)
    return None


def _settings(scopes: View) -> dict[str, str | int | None]:
    return {**scopes.settings.meaning(), "max_scopes": scopes.settings.max_scopes}


def _objection(head: _Head, scopes: View, identity: str, oldest: int, newest: int) -> str:
    if head.identity != identity:
        return "belongs to another log"
    if head.settings != _settings(scopes):
        return "was written with another window or limit on scopes"
    if head.position < oldest:
        return f"ends at offset {head.position}, and the log now starts at {oldest}"
    if head.position > newest:
        return f"ends at offset {head.position}, and the log ends at {newest}"
    return ""


def _write(scopes: View, file: IO[bytes], identity: str) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def put(name: str, array: NDArray[Any]) -> None:
            scopes.heartbeat()
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asanyarray(array), allow_pickle=False)

        states = []
        for scope in scopes.scopes.values():
            panes = [(expiry, pane.first_offset) for expiry, pane in scope.panes.items()]
            states.append(
                _ScopeState(
                    name=scope.name,
                    late=scope.late,
                    numbers_skipped=scope.numbers_skipped,
                    panes=panes,
                )
            )
            for expiry, pane in scope.panes.items():
                for name, array in pane.miner.export():
                    put(f"{scope.code}.{expiry}.history/{name}", array)
                if pane.queue is not None:
                    for name, array in pane.queue.export().items():
                        put(f"{scope.code}.{expiry}.roster/{name}", array)
        ids = 0
        for number, chunk in enumerate(scopes.ids.export(scopes.remembers)):
            put(f"ids/{number}", chunk)
            ids += len(chunk)
        head = _Head(
            version=VERSION,
            identity=identity,
            settings=_settings(scopes),
            position=scopes.position,
            over_limit=scopes.over_limit,
            clock=scopes.clock,
            ignored=scopes.ignored,
            scopes=states,
            ids=ids,
            members=archive.namelist(),
        )
        archive.writestr(_HEAD, head.model_dump_json())


def _read(scopes: View, archive: zipfile.ZipFile, head: _Head) -> None:
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for member in head.members:
        folder, _, name = member.partition("/")
        folders[folder][name.removesuffix(".npy")] = member
    scopes.position, scopes.over_limit = head.position, head.over_limit
    scopes.clock, scopes.ignored = head.clock, head.ignored
    for state in head.scopes:
        scopes.heartbeat()
        scope = scopes.admit(state.name)
        scope.late, scope.numbers_skipped = state.late, state.numbers_skipped
        for expiry, first_offset in state.panes:
            pane = scope.pane(expiry)
            pane.first_offset = first_offset
            pane.miner.adopt(_Arrays(archive, folders[f"{scope.code}.{expiry}.history"]))
            pane.count_afresh()
            if pane.queue is not None:
                pane.queue.adopt(_Arrays(archive, folders[f"{scope.code}.{expiry}.roster"]))
    if head.ids:
        scopes.ids.reserve(head.ids, scopes.remembers)
        for chunk in _Arrays(archive, folders["ids"]).values():
            scopes.heartbeat()
            scopes.ids.adopt(chunk)
    scopes.move_clock(scopes.clock.time)  # Each scope finds its current window.
