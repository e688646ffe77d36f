"""Finds input that was lost before it was read."""

from kafka import KafkaAdminClient, TopicPartition

from itemstream.client.offsets import Offsets, first_offsets, written_ends
from itemstream.output.records import Gap


def resume_offsets(
    admin: KafkaAdminClient, positions: Offsets
) -> tuple[Offsets, list[tuple[Gap, str]]]:
    """Give where reading can go on, and the gaps that this would pass, each with its cause."""
    firsts, ends = first_offsets(admin, positions), written_ends(admin, positions)
    resumed = {where: min(max(at, firsts[where]), ends[where]) for where, at in positions.items()}
    gaps = [
        _gap(where, at, resumed[where]) for where, at in positions.items() if resumed[where] != at
    ]
    return resumed, gaps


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
