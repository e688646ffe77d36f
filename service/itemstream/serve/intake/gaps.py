"""Finds input that was lost before it was read."""

from kafka import TopicPartition

from itemstream.client.offsets import Offsets, first_offsets, written_ends
from itemstream.output.records import Gap
from itemstream.serve.session import Session


def resume_offsets(session: Session, positions: Offsets) -> Offsets:
    """Give where to read on. That is past a gap only by the operator's choice, once recorded."""
    firsts = first_offsets(session.admin, positions)
    ends = written_ends(session.admin, positions)
    session.check_unchanged(session.names.input)  # Or these offsets are another topic's.
    resumed = {}
    for where, position in positions.items():
        resumed[where] = min(max(position, firsts[where]), ends[where])
        if resumed[where] != position:
            session.landmarks.pass_gap(session.landmark, *_gap(where, position, resumed[where]))
    return resumed


def _gap(where: TopicPartition, position: int, nearest: int) -> tuple[Gap, str]:
    facts = f"Cannot resume {where.topic}[{where.partition}] at offset {position}: it now"
    if nearest > position:
        return Gap(
            **where._asdict(), first_offset=position, last_offset=nearest - 1, reason="expired"
        ), (
            f"{facts} starts at {nearest}, so retention or a manual delete removed records that "
            "were never read. Raise the topic's retention, so that it outlasts any stop."
        )
    return Gap(**where._asdict(), reason="recreated"), (
        f"{facts} ends at {nearest}, so Kafka lost records that it had acknowledged, as in an "
        "unclean leader election."
    )
