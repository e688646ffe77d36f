"""Reads back the manifests that the miners have published."""

from kafka import TopicPartition

from itemstream.client.offsets import read_settled
from itemstream.output.records import Manifest, parse_record
from itemstream.serve.session import Session


def published_manifests(session: Session, log_partition: int) -> list[Manifest]:
    """Give the newest manifest of each scope, and of each closed window."""
    where = TopicPartition(session.names.snapshots, log_partition)
    values, _ = read_settled(session.settings.kafka, session.admin, where, session.stage.check)
    return [parse_record(Manifest, value, where.topic) for value in values.values()]
