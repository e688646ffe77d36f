"""Which instance mines each scope, and how far this one has come with restoring its own."""

from collections.abc import Collection, Mapping, Sequence

from itemstream.log.routing import log_partition_of


class Placement:
    """The miner's threads write, and the HTTP thread reads. Partitions are those of the log."""

    def __init__(self) -> None:
        self.homes: Mapping[str, Sequence[int]] = {}  # The partitions that each view is mined in.
        self.own: Collection[int] = ()
        self.owners: Mapping[int, str] = {}  # The URLs of the instances that have the others.
        self._steps: dict[tuple[str, int], str | None] = {}

    def partitions_of(self, view: str, scope: str | None) -> Sequence[int]:
        """Give the partition that would hold a scope or, with None, those that hold any."""
        homes = self.homes.get(view, ())
        if scope is None or not homes:
            return homes
        return [homes[log_partition_of(scope, len(homes))]]

    def restore_step(self, view: str, partition: int) -> str | None:
        """Say what this instance is doing to restore a view there, or None if it need not."""
        if partition not in self.own:
            return None
        return self._steps.get((view, partition), "waiting to begin")

    def is_restored(self, view: str, partition: int) -> bool:
        return self._steps.get((view, partition), "") is None

    def note_step(self, view: str, partition: int, step: str | None) -> None:
        """None ends the restore. If the view is then mined again, its last snapshots stand."""
        if not self.is_restored(view, partition):
            self._steps[view, partition] = step

    def drop(self, partition: int) -> None:
        for view in self.homes:
            self._steps.pop((view, partition), None)
