"""Ends a generation: discards the baskets and the manifests, so that the next start is a first one.

Each step can be repeated, so a reset that is interrupted is finished by running it again.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from kafka import KafkaAdminClient, errors

from itemstream.client.connection import access_denied
from itemstream.client.topics import describe_topic
from itemstream.client.transactions import SHORT_SECONDS, Writer
from itemstream.errors import ItemstreamError
from itemstream.ledger.names import Names
from itemstream.ledger.records import id_above_any
from itemstream.ledger.store import Ledger
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import MAIN_VIEW
from itemstream.tools.reader import Reader

logger = logging.getLogger(__name__)

_DELETE_SECONDS = 60


def reset(reader: Reader, wait_seconds: float, confirm: Callable[[], None]) -> bool:
    """Give False if there was nothing to discard. `confirm` may raise, and nothing is changed."""
    admin, settings = reader.admin, reader.settings
    names = _with_group_in_use(admin, reader.names)
    ledger = Ledger(settings, admin) if describe_topic(admin, names.ledger) else None
    log = describe_topic(admin, names.log)
    views = {MAIN_VIEW, *(ledger.read().snapshots_ids if ledger else ())}
    manifests = [Names.of(settings, view).snapshots for view in sorted(views)]
    topics = [
        topic for topic in (*manifests, names.kept, names.log) if describe_topic(admin, topic)
    ]
    if not topics and not (ledger and ledger.read().generation):
        return False
    if not ledger and not reader.manifests():
        raise ItemstreamError(
            f"Nothing shows that itemstream made {' and '.join(topics)}, as there is no "
            f"{names.ledger} and no snapshot. Check --output-topic, or delete by hand."
        )
    _wait_until_stopped(admin, names, wait_seconds)
    confirm()
    _delete_groups(admin, names)
    # A frozen instance has left its groups, but could wake up and publish the old counts.
    for partition in range(log.partitions if log else 0):
        Writer(settings, names.miner_transactional_id(partition), SHORT_SECONDS).close()
    if ledger:
        last_id = max(_last_snapshot_id(settings, view) for view in views)
        head = ledger.read()
        is_known = last_id or (head.generation is None and head.last_snapshot_id)
        # The manifests may have been lost, while rows and readers still hold their ids.
        ledger.end_generation(last_id if is_known else id_above_any())
    _delete_topics(admin, topics)
    return True


def _last_snapshot_id(settings: KafkaSettings, view: str) -> int:
    with Reader(settings, view) as reader:
        return max((one.snapshot_id for one in reader.manifests()), default=0)


def _with_group_in_use(admin: KafkaAdminClient, names: Names) -> Names:
    """Find instances that mine this log under a --group-id that this command was not given."""
    suffix = names.miner_group.removeprefix(names.group_id)
    groups = [one["group_id"] for one in admin.list_groups() if one["group_id"].endswith(suffix)]
    for name, group in (admin.describe_groups(groups) if groups else {}).items():
        subscriptions = (member["member_metadata"] for member in group["members"])
        if any(isinstance(one, dict) and names.log in one["topics"] for one in subscriptions):
            return replace(names, group_id=name.removesuffix(suffix))
    return names


def _wait_until_stopped(admin: KafkaAdminClient, names: Names, seconds: float) -> None:
    if not _instances(admin, names):
        return
    logger.info("Waiting up to %g s for the service's instances to leave their groups.", seconds)
    deadline = time.monotonic() + seconds
    while instances := _instances(admin, names):
        if time.monotonic() >= deadline:
            raise _still_running(f"from {', '.join(sorted(instances))}")
        time.sleep(0.25)


def _instances(admin: KafkaAdminClient, names: Names) -> set[str]:
    groups = admin.describe_groups([names.intake_group, names.miner_group])
    return {one["client_host"].lstrip("/") for group in groups.values() for one in group["members"]}


def _delete_groups(admin: KafkaAdminClient, names: Names) -> None:
    """The broker deletes only an empty group, which catches an instance that has just joined."""
    for group, outcome in admin.delete_groups([names.intake_group, names.miner_group]).items():
        if outcome == errors.NonEmptyGroupError.__name__:
            raise _still_running(f"in the group {group}")
        if outcome == errors.GroupAuthorizationFailedError.__name__:
            raise access_denied(f"Delete on the group {group}")
        if outcome not in ("OK", errors.GroupIdNotFoundError.__name__):
            raise errors.KafkaError(f"{outcome} in deleting the group {group}")


def _still_running(where: str) -> ItemstreamError:
    return ItemstreamError(
        f"The service is still running ({where}), so nothing was discarded. Stop every instance "
        "and reset again. One that was killed counts until its session times out."
    )


def _delete_topics(admin: KafkaAdminClient, topics: list[str]) -> None:
    for topic in topics:
        doomed = describe_topic(admin, topic)
        admin.delete_topics([topic])
        deadline = time.monotonic() + _DELETE_SECONDS
        while describe_topic(admin, topic) == doomed:
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"{topic} is still there")
            time.sleep(0.1)
