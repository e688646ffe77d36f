"""Which closed windows still need a final snapshot, or a revision of one."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from itemstream.output.records import Manifest, final_key
from itemstream.views.applied import Applied
from itemstream.views.window_state import WindowState
from itemstream.views.windows.base import Bounds

Key = tuple[str, int]  # A scope, and its window's start.


class Finals:
    """Compares what a view closes with what is published, so that a replay repeats nothing."""

    def __init__(self, published: Iterable[Manifest], window: str, view_digest: str) -> None:
        # What is due, by scope and then by window.
        self.closed: dict[str, dict[Bounds, WindowState]] = defaultdict(dict)
        self.late: dict[str, Counter[Bounds]] = defaultdict(Counter)
        self._window, self._view_digest = window, view_digest
        # Packed, since a week of hours in a few hundred stores makes very many.
        self._published: dict[Key, tuple[int, bytes]] = {}
        for manifest in published:
            self.note_published(manifest)

    def scopes_due(self) -> set[str]:
        return {scope for due in (self.closed, self.late) for scope, some in due.items() if some}

    def published(self, key: Key) -> Manifest | None:
        if key not in self._published:
            return None
        return Manifest.model_validate_json(zlib.decompress(self._published[key][1]))

    def note_published(self, manifest: Manifest) -> None:
        if manifest.key == final_key(self._window, manifest.window_start, manifest.scope):
            packed = zlib.compress(manifest.model_dump_json().encode(), 1)
            key = manifest.scope, manifest.window_start or 0
            self._published[key] = manifest.window_end or 0, packed

    def note(self, applied: Applied) -> None:
        for scope, state in applied.closed:
            assert state.bounds is not None
            if not self._covers((scope, state.bounds.start), state.changed_at):
                self.closed[scope][state.bounds] = state
        for scope, bounds, offset, records in applied.after_settling:
            if not self._covers((scope, bounds.start), offset):
                self.late[scope][bounds] += records

    def forget_ended_before(self, time: int) -> None:
        self._published = {key: one for key, one in self._published.items() if one[0] >= time}

    def is_own(self, manifest: Manifest) -> bool:
        """Tell whether it counts as this view does. The view may have been changed since."""
        return manifest.view_digest == self._view_digest

    def _covers(self, key: Key, offset: int) -> bool:
        final = self.published(key)
        return final is not None and self.is_own(final) and offset < (final.log_offset or 0)
