"""Reads back the manifests that the miners have published."""

from kafka import TopicPartition
from pydantic import ValidationError

from itemstream.client.offsets import read_settled
from itemstream.errors import ItemstreamError
from itemstream.ledger.generation import START_OVER
from itemstream.output.records import Manifest
from itemstream.serve.session import Session


def published_manifests(session: Session, log_partition: int) -> list[Manifest]:
    """Give the newest manifest of each scope, and of each closed window."""
    where = TopicPartition(session.names.snapshots, log_partition)
    values, _ = read_settled(session.settings, session.admin, where, session.stage.check)
    return [parse_manifest(value, where.topic) for value in values.values()]


def parse_manifest(value: bytes, topic: str) -> Manifest:
    try:
        return Manifest.model_validate_json(value)
    except ValidationError:
        raise ItemstreamError(
            f"The topic {topic} holds a record of a newer itemstream, or of another program. "
            f"Upgrade, or {START_OVER}."
        ) from None
