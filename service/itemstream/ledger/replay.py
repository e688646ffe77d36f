"""Which stores a view selects from, and the checkpoint that each of them starts from."""

from collections.abc import Sequence

from kafka import KafkaAdminClient

from itemstream.client.offsets import first_offsets, written_ends
from itemstream.errors import ItemstreamError
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.ledger.generation import START_OVER
from itemstream.ledger.old_trims import OldTrims
from itemstream.ledger.records import Generation
from itemstream.ledger.store import Ledger
from itemstream.log.codec import FIRST_VERSION_END
from itemstream.log.routing import home_partition
from itemstream.output.records import Manifest
from itemstream.settings.views import Definition, ViewSettings, digest_of


def homes(generation: Generation, definition: Definition) -> Sequence[int]:
    """Give the log partitions whose owners mine a view."""
    if definition["by_scope"]:
        return range(generation.log_partitions)
    return [home_partition(generation.log_partitions)]


def sources(generation: Generation, definition: Definition, home: int) -> Sequence[int]:
    """Give the log partitions that a view selects from in one of its homes."""
    is_spread = generation.meaning.get("scope_path") and not definition["by_scope"]
    return range(generation.log_partitions) if is_spread else [home]


def first_arrival(generation: Generation, view: ViewSettings) -> int:
    """Version 1 logged items already cleaned. A view that needs what that took out starts later."""
    if generation.first_view is None:
        return 0
    done = ViewSettings.defined_by(generation.first_view.definition).items
    # Folding makes a pattern match more, but never less.
    serves = set(done.exclude) <= set(view.items.exclude) and done.fold_case <= view.items.fold_case
    return 0 if serves else FIRST_VERSION_END


def with_digest(manifest: Manifest, generation: Generation) -> Manifest:
    """Fill in what a manifest of the first release does not say."""
    if manifest.view_digest or generation.first_view is None:
        return manifest
    return manifest.model_copy(update={"view_digest": digest_of(generation.first_view.definition)})


def starting_point(
    checkpoints: Checkpoints, admin: KafkaAdminClient, ledger: Ledger, generation: Generation
) -> Checkpoint:
    """Give the newest checkpoint, or an empty one. Refuse a log that does not go on from it."""
    log = checkpoints.log
    # In this order, as a checkpoint is written before the log is trimmed to it.
    first, checkpoint = first_offsets(admin, [log])[log], checkpoints.newest()
    end = written_ends(admin, [log])[log]
    if checkpoint is None and generation.upgraded_at:
        trims = OldTrims(generation, ledger.facts(), log.partition)
        if trims.start and first <= trims.start:
            checkpoint = trims.convert(checkpoints, end)
    if checkpoint is None and first:
        raise ItemstreamError(
            f"{log.topic}[{log.partition}] begins at offset {first}, and {log.topic}.kept has no "
            "checkpoint of what came before: a manual delete, retention or a broker's failure "
            f"removed history from one of them. To count afresh, {START_OVER}."
        )
    checkpoint = checkpoint or Checkpoint()
    needed = range(checkpoint.position, checkpoint.position)
    require_history(log.topic, log.partition, needed, first, end)
    return checkpoint


def require_history(topic: str, partition: int, needed: range, first: int, end: int) -> None:
    if first > needed.start or end < needed.stop:
        raise ItemstreamError(
            f"The counts need {topic}[{partition}] from offset {needed.start} to at least "
            f"{needed.stop}, but it runs from {first} to {end}: its retention, a manual delete or "
            f"a broker's failure removed history, or {topic}.kept lost it. To count afresh, "
            f"{START_OVER}."
        )
