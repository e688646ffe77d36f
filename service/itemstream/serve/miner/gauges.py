"""Shows the state of an instance's tasks as metrics, summed so that labels stay few."""

from collections.abc import Collection, Iterable

from itemstream.monitoring import metrics
from itemstream.serve.miner.task import Task


def show_progress(
    tasks: Collection[Task], restoring: int, mining: int, unpublished_since: float | None
) -> None:
    metrics.OWNED_PARTITIONS.labels("restoring").set(restoring)
    metrics.OWNED_PARTITIONS.labels("mining").set(mining)
    metrics.RESTORE_REMAINING.set(sum(task.offsets_to_restore for task in tasks))
    metrics.UNPUBLISHED_SINCE.set(unpublished_since or 0)


def show_views(tasks: Collection[Task], views: Iterable[str]) -> None:
    for view in views:
        own = [task for task in tasks if task.name == view]
        shown = sum(len(task.view.scopes) for task in own)
        partial = sum(task.driver.partial_scopes for task in own)
        metrics.SCOPES.labels("partial", view).set(partial)
        metrics.SCOPES.labels("complete", view).set(max(shown - partial, 0))
        metrics.VIEW_RESTORING.labels(view).set(sum(not task.view.is_live for task in own))


def show_sizes(tasks: Collection[Task]) -> None:
    scopes = [scope for task in tasks for scope in task.view.scopes.values()]
    metrics.LIVE_TRANSACTIONS.set(sum(scope.held.miner.transactions for scope in scopes))
    current = [scope.held.miner.stats() for scope in scopes]
    metrics.TRIE_NODES.set(sum(one.trie_nodes for one in current))
    metrics.BORDER_SETS.set(sum(one.border_sets for one in current))
    metrics.LATTICE_NODES.set(sum(one.lattice_nodes for one in current))
    metrics.SAFETY_LEFT.set(min((one.safety_left for one in current), default=0))
    windows = [held.miner.stats() for scope in scopes for held in scope.all_held()]
    metrics.HISTORY_ON_DISK.set(sum(one.history_bytes for one in windows))
    metrics.HISTORIES_IN_MEMORY.set(sum(one.history_in_memory for one in windows))
