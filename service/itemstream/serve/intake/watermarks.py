"""The watermarks of the input partitions that one intake owns."""

from kafka import KafkaAdminClient

from itemstream.client.offsets import Offsets, stable_ends
from itemstream.log.entry import Watermark
from itemstream.log.watermarks import WatermarkTracker
from itemstream.serve.intake.pacing import WatermarkPacing
from itemstream.timer import now_milliseconds


class Watermarks:
    def __init__(
        self,
        admin: KafkaAdminClient,
        group: str,
        partition_count: int,
        tracker: WatermarkTracker,
        pacing: WatermarkPacing,
    ) -> None:
        self.tracker = tracker
        self._admin = admin
        self._group = group
        self._partition_count = partition_count
        self._pacing = pacing
        self._others: Offsets | None = None

    def due(self, positions: Offsets, *, is_active: bool) -> tuple[Watermark, ...]:
        """Give the watermarks to log after all that was read, if it is time for any."""
        now, pacing = now_milliseconds(), self._pacing
        if is_active:
            pacing.note_activity(now)
        if not positions or not pacing.is_time_to_look(now):
            return ()
        if self._others_have_read(positions):
            pacing.note_activity(now)
        if not pacing.are_needed(now):
            return ()
        ends = stable_ends(self._admin, positions)
        watermarks = self.tracker.watermarks(
            now, self._partition_count, _by_number(positions), _by_number(ends)
        )
        pacing.note_written(watermarks, now)
        return watermarks

    def _others_have_read(self, own: Offsets) -> bool:
        """Their watermarks count only while these partitions go on saying that they are idle."""
        if len(own) == self._partition_count:
            return False
        committed = self._admin.list_group_offsets(self._group)[self._group]
        before = self._others
        self._others = {where: at.offset for where, at in committed.items() if where not in own}
        return before not in (None, self._others)


def _by_number(offsets: Offsets) -> dict[int, int]:
    return {where.partition: offset for where, offset in offsets.items()}
