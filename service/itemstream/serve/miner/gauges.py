"""Shows the state of an instance's log partitions as metrics, summed so that labels stay few."""

from collections.abc import Collection

from kafka import KafkaConsumer

from itemstream.monitoring import metrics
from itemstream.serve.instance import Totals
from itemstream.serve.lag import Lag
from itemstream.serve.miner.task import LogPartition


class LogLag(Lag):
    def __init__(self, totals: Totals) -> None:
        super().__init__("miner")
        self._totals = totals

    def measure(self, consumer: KafkaConsumer, partitions: Collection[LogPartition]) -> None:
        """Go by what the last fetch said, which costs no request."""
        waiting = {
            one.where: max(
                (consumer.highwater(one.where) or 0) - consumer.position(one.where, 0), 0
            )
            for one in partitions
        }
        self.age(waiting)
        metrics.MINER_LAG.set(sum(waiting.values()))
        records = sum(waiting[one.where] * one.records_per_offset for one in partitions)
        self._totals.records_unmined = round(records)


def show_progress(partitions: Collection[LogPartition]) -> None:
    restoring = sum(partition.is_restoring for partition in partitions)
    metrics.OWNED_PARTITIONS.labels("restoring").set(restoring)
    metrics.OWNED_PARTITIONS.labels("mining").set(len(partitions) - restoring)
    metrics.RESTORE_REMAINING.set(sum(partition.offsets_to_restore for partition in partitions))
    times = (partition.unpublished_since for partition in partitions)
    metrics.UNPUBLISHED_SINCE.set(min(filter(None, times), default=0))


def show_sizes(partitions: Collection[LogPartition]) -> None:
    scopes = [scope for partition in partitions for scope in partition.scopes.scopes.values()]
    partial = sum(partition.drafts.partial_scopes for partition in partitions)
    metrics.SCOPES.labels("partial").set(partial)
    metrics.SCOPES.labels("complete").set(max(len(scopes) - partial, 0))
    metrics.LIVE_TRANSACTIONS.set(sum(scope.miner.transactions for scope in scopes))
    current = [scope.miner.stats() for scope in scopes]
    metrics.TRIE_NODES.set(sum(one.trie_nodes for one in current))
    metrics.BORDER_SETS.set(sum(one.border_sets for one in current))
    metrics.LATTICE_NODES.set(sum(one.lattice_nodes for one in current))
    metrics.SAFETY_LEFT.set(min((one.safety_left for one in current), default=0))
    windows = [pane.miner.stats() for scope in scopes for pane in scope.panes.values()]
    metrics.HISTORY_ON_DISK.set(sum(one.history_bytes for one in windows))
    metrics.HISTORIES_IN_MEMORY.set(sum(one.history_in_memory for one in windows))
