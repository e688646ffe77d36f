"""Every metric, declared and explained once.

No label ever holds a scope or an item: those are business data, and there is no end to them.
A counter's label values are listed here, so that its series exist from the first scrape and a
rate over them sees the first event. The views' names come from the settings: see `declare_views`.
"""

import math
from collections.abc import Iterable
from importlib.metadata import version
from typing import TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from itemstream.input.rejections import Reason

PREFIX = "itemstream"
REGISTRY = CollectorRegistry()

_STAGES = ("intake", "miner")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RECORDS = (1, 10, 100, 1_000, 10_000, 100_000)

_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)


def _with_series(metric: _Metric, labels: dict[str, Iterable[str]]) -> _Metric:
    for name, values in labels.items():
        for value in values:
            metric.labels(**{name: value})
    return metric


def _counter(name: str, meaning: str, **labels: Iterable[str]) -> Counter:
    return _with_series(Counter(name, meaning, labels, PREFIX, registry=REGISTRY), labels)


def _gauge(name: str, meaning: str, **labels: Iterable[str]) -> Gauge:
    return _with_series(Gauge(name, meaning, labels, PREFIX, registry=REGISTRY), labels)


def _histogram(
    name: str, meaning: str, buckets: tuple[float, ...] = _SECONDS, **labels: Iterable[str]
) -> Histogram:
    histogram = Histogram(name, meaning, labels, PREFIX, registry=REGISTRY, buckets=buckets)
    return _with_series(histogram, labels)


disable_created_metrics()  # type: ignore[no-untyped-call]
ProcessCollector(namespace=PREFIX, registry=REGISTRY)
_VERSION = version("itemstream")
BUILD_INFO = _gauge("build_info", "Always 1; the label is the version.", version=[_VERSION])
BUILD_INFO.labels(_VERSION).set(1)

# What became of the input?

RECORDS_READ = _counter(
    "records_read_total", "Input records committed by intake: accepted, filtered or rejected."
)
RECORDS_REJECTED = _counter(
    "records_rejected_total", "Input records sent to the rejected topic.", reason=Reason
)
RECORDS_FILTERED = _counter(
    "records_filtered_total", "Sound input records left out by --where or --ignore-where."
)
RETRACTIONS_READ = _counter(
    "retractions_read_total", "Cancellations, deletes and tombstones committed by intake."
)
RETRACTIONS_MATCHED = _counter(
    "retractions_matched_total", "Retractions that found a basket or a line to take out."
)
RECORDS_LATE = _counter(
    "records_late_total",
    "Baskets set aside as older than all that is kept, or as dated too far ahead.",
    view=(),
)
RECORDS_OVER_SCOPE_LIMIT = _counter(
    "records_over_scope_limit_total",
    "Records not mined because their scope would be one too many.",
    view=(),
)
BASKETS_OVERSIZED = _counter(
    "baskets_oversized_total",
    "Times that a basket was left out for having too many lines.",
    view=(),
)
TRANSACTIONS = _counter(
    "transactions_total", "Transactions mined, not counting the history that a restore reads again."
)

# Is it keeping up?

INTAKE_LAG = _gauge(
    "intake_lag_records", "Records waiting in the input partitions that this instance reads."
)
MINER_LAG = _gauge(
    "miner_lag_offsets", "Offsets waiting in the log partitions that this instance mines."
)
LAG_SECONDS = _gauge(
    "lag_seconds",
    "Age, by Kafka timestamp, of the oldest record that a stage has yet to take; 0 if none waits.",
    stage=_STAGES,
)
VIEW_LAG_SECONDS = _gauge("view_lag_seconds", "The miner's lag in seconds, for each view.", view=())
INPUT_EXPIRY = _gauge(
    "input_expiry_seconds",
    "Time until retention.ms may delete an unread input record; +Inf if none can expire.",
)
INPUT_EXPIRY.set(math.inf)
SNAPSHOTS = _counter("snapshots_total", "Snapshots committed, over all scopes.")
SNAPSHOT_ROWS = _counter("snapshot_rows_total", "Itemset, rule and change rows committed.")
LAST_SNAPSHOT = _gauge(
    "last_snapshot_timestamp_seconds", "When the newest snapshot was committed; 0 before the first."
)
UNPUBLISHED_SINCE = _gauge(
    "unpublished_since_timestamp_seconds",
    "When the oldest change that no committed snapshot shows was mined; 0 if there is none.",
)
SNAPSHOT_INTERVAL = _gauge("snapshot_interval_seconds", "The value of --snapshot-seconds.")

# Is it working?

LOOP_PROGRESS = _gauge(
    "loop_progress_timestamp_seconds", "When a loop last went round or made progress.", loop=()
)
CATALOG_STALE = _gauge(
    "catalog_stale",
    "1 while the file of --catalog cannot be used, and an earlier one stays in use.",
)
CATALOG_DIFFERS = _gauge(
    "catalog_differs",
    "1 while the product table in use is not the one that any instance took last.",
)
LOG_PARTITIONS = _gauge("log_partitions", "Partitions of the batch log, whoever owns them.")
OWNED_PARTITIONS = _gauge(
    "owned_log_partitions",
    "Log partitions that this instance owns, by what it is doing with them.",
    state=("restoring", "mining"),
)
VIEW_RESTORING = _gauge(
    "view_restoring_partitions",
    "Log partitions in which a view is being restored, or mined again for new categories.",
    view=(),
)
RESTORE_REMAINING = _gauge(
    "restore_remaining_offsets", "Log offsets that the restores under way have yet to read."
)
RECOVERIES = _counter(
    "recoveries_total",
    "Times that a stage met an error and began again from its last commit.",
    stage=_STAGES,
)
REGISTRY_WAITING = _gauge(
    "schema_registry_waiting", "1 while intake waits for a schema that it cannot get, else 0."
)
CHECKPOINT_FAILURES = _counter(
    "checkpoint_failures_total", "Checkpoints and trims that Kafka did not take."
)
ERASING_SINCE = _gauge(
    "erasing_since_timestamp_seconds",
    "When the oldest erasure began whose records Kafka may still hold; 0 if there is none.",
)
ERASE_WITHIN = _gauge("erase_within_seconds", "The value of --erase-within.")

# Are the results whole?

SCOPES = _gauge(
    "scopes",
    "Scopes that this instance mines, by whether their newest snapshot is complete.",
    result=(),
    view=(),
)

# What does the work cost?

BATCH_RECORDS = _histogram("batch_size_records", "Input records in a micro-batch.", _RECORDS)
MINING_SECONDS = _histogram(
    "mining_duration_seconds",
    "Time to mine what one poll of the log brought, by whether history was rescanned.",
    rescan=("false", "true"),
)
RESCANS = _counter("rescans_total", "Times that a miner went back to its history.")
BORDER_LOOKS = _counter(
    "border_looks_total", "Batches that were counted in a trie's border at once."
)
BORDER_LOOKS_SAVED = _counter(
    "border_looks_saved_total", "Batches for which Pre-FUT's safety number saved that look."
)
SNAPSHOT_SECONDS = _histogram(
    "snapshot_duration_seconds", "Time to build and publish one round of snapshots."
)
COMMIT_SECONDS = _histogram(
    "commit_duration_seconds", "Time from opening a Kafka transaction to its commit.", stage=_STAGES
)
RESTORE_SECONDS = _histogram(
    "restore_duration_seconds",
    "Time to restore a log partition, by what the restore started from.",
    source=("checkpoint", "log"),
)
CHECKPOINT_SECONDS = _histogram("checkpoint_duration_seconds", "Time to write a checkpoint.")

# How big is the state? Sums over the scopes of this instance, but for the safety number.

LIVE_TRANSACTIONS = _gauge(
    "live_transactions", "Transactions that count now: not retracted, replaced or expired."
)
TRIE_NODES = _gauge("trie_nodes", "Large and pre-large generators in the Pre-FUT tries.")
BORDER_SETS = _gauge("border_sets", "Sets on the tries' negative borders, but for pairs below S_l.")
LATTICE_NODES = _gauge("lattice_nodes", "Frequent closed itemsets in the Set-Checking lattices.")
HISTORY_ON_DISK = _gauge(
    "history_disk_bytes", "Size of the miners' files of history, without the store's own tables."
)
HISTORIES_IN_MEMORY = _gauge(
    "histories_in_memory", "Histories that are growing in memory, as --state-dir cannot be written."
)
SAFETY_LEFT = _gauge(
    "safety_left_transactions",
    "What is left of Pre-FUT's safety number, in the scope that has least.",
)


def declare_views(views: Iterable[str]) -> None:
    """Give each view's series a first value."""
    for view in views:
        for metric in RECORDS_LATE, RECORDS_OVER_SCOPE_LIMIT, BASKETS_OVERSIZED, VIEW_LAG_SECONDS:
            metric.labels(view)
        VIEW_RESTORING.labels(view)
        for result in "complete", "partial":
            SCOPES.labels(result, view)
