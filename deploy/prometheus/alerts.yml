# Alerts on what users of the results would notice. One job is one deployment.
groups:
  - name: itemstream
    rules:
      # Discovery forgets a deployment with no pods left, so remember for a day which ones existed.
      - alert: ItemstreamNotMining
        expr: |
          (
            group by (job) (last_over_time(up{job=~"itemstream.*"}[1d]))
            or absent_over_time(up{job=~"itemstream.*"}[1d])
          )
          unless on (job) (
            itemstream_owned_log_partitions{state="mining"} > 0
            and on (job, instance)
            time() - itemstream_loop_progress_timestamp_seconds{loop="miner"} < 300
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance is mining, so results have stopped.
          runbook: docs/runbook.md#itemstreamnotmining

      - alert: ItemstreamPartitionsNotMined
        expr: |
          (sum by (job) (itemstream_owned_log_partitions{state="mining"}) > 0)
          < max by (job) (itemstream_log_partitions)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some log partitions are not being mined, so their scopes have stopped.
          runbook: docs/runbook.md#itemstreampartitionsnotmined

      # A loop that stands still leaves its lag gauges as they were, so no lag alert would fire.
      - alert: ItemstreamLoopStalled
        expr: time() - itemstream_loop_progress_timestamp_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.loop }} loop has stopped going round.
          runbook: docs/runbook.md#itemstreamloopstalled

      - alert: ItemstreamKeepsRecovering
        expr: sum by (job, stage) (increase(itemstream_recoveries_total[10m])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage keeps failing and starting again.
          runbook: docs/runbook.md#itemstreamkeepsrecovering

      - alert: ItemstreamWaitingForSchemas
        expr: max by (job) (itemstream_schema_registry_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Intake cannot get a schema, and reads nothing until it can.
          runbook: docs/runbook.md#itemstreamwaitingforschemas

      # Not the newest snapshot's age: a quiet stream publishes nothing, and that is no fault.
      - alert: ItemstreamSnapshotsStale
        expr: |
          time() - (itemstream_unpublished_since_timestamp_seconds > 0)
          > 3 * itemstream_snapshot_interval_seconds + 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Mined changes are not reaching the output topics.
          runbook: docs/runbook.md#itemstreamsnapshotsstale

      # Being far behind and gaining, as when a backlog is drained, needs nobody.
      - alert: ItemstreamFallingBehind
        expr: |
          max by (job, stage) (itemstream_lag_seconds > 120)
          unless max by (job, stage) (itemstream_lag_seconds)
          < max by (job, stage) (itemstream_lag_seconds offset 5m) - 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage is over two minutes behind and not catching up.
          runbook: docs/runbook.md#itemstreamfallingbehind

      # Less time left than has gone by, so that the rule suits any retention.
      - alert: ItemstreamInputAboutToExpire
        expr: |
          itemstream_input_expiry_seconds
          < ignoring (stage) itemstream_lag_seconds{stage="intake"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Unread input is past half of its topic's retention.
          runbook: docs/runbook.md#itemstreaminputabouttoexpire

      # Filtered records are left out of the share, or a busy topic would hide a broken producer.
      - alert: ItemstreamManyRejects
        expr: |
          sum by (job) (rate(itemstream_records_rejected_total[10m]))
          > 0.05 * sum by (job) (
            rate(itemstream_records_read_total[10m]) - rate(itemstream_records_filtered_total[10m])
          )
          > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the records meant for mining are rejected.
          runbook: docs/runbook.md#itemstreammanyrejects

      - alert: ItemstreamSourceTruncated
        expr: sum by (job) (increase(itemstream_records_rejected_total{reason="truncate"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The source table was truncated, and its rows are still counted.
          runbook: docs/runbook.md#itemstreamsourcetruncated

      # Debezium sends a delete and a tombstone for one row, so even a half is usual.
      - alert: ItemstreamRetractionsMiss
        expr: |
          (sum by (job) (increase(itemstream_retractions_read_total[6h])) >= 20)
          > 10 * sum by (job) (increase(itemstream_retractions_matched_total[6h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nearly no cancellation or delete finds anything to take out.
          runbook: docs/runbook.md#itemstreamretractionsmiss

      # Each view is judged alone, since one record can be late in several.
      - alert: ItemstreamManyLateRecords
        expr: |
          sum by (job, view) (rate(itemstream_records_late_total[10m]))
          > on (job) group_left () 0.05 * sum by (job) (rate(itemstream_transactions_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many baskets are too old or too far ahead for the view {{ $labels.view }}.
          runbook: docs/runbook.md#itemstreammanylaterecords

      - alert: ItemstreamScopeLimitReached
        expr: sum by (job, view) (increase(itemstream_records_over_scope_limit_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The view {{ $labels.view }} is not mining the records of new scopes.
          runbook: docs/runbook.md#itemstreamscopelimitreached

      - alert: ItemstreamBasketTooLarge
        expr: sum by (job) (increase(itemstream_baskets_oversized_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A basket has too many lines, and is not counted.
          runbook: docs/runbook.md#itemstreambaskettoolarge

      - alert: ItemstreamPartialResults
        expr: sum by (job, view) (itemstream_scopes{result="partial"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: In the view {{ $labels.view }}, {{ $value }} scopes do not fit --max-itemsets.
          runbook: docs/runbook.md#itemstreampartialresults

      - alert: ItemstreamRestoreStalled
        expr: |
          changes(itemstream_restore_remaining_offsets[5m]) == 0
          and ignoring (state) itemstream_owned_log_partitions{state="restoring"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A restore has stopped making progress.
          runbook: docs/runbook.md#itemstreamrestorestalled

      # The instance stays ready while a view is mined again for new categories.
      - alert: ItemstreamViewNotCurrent
        expr: sum by (job, view) (itemstream_view_restoring_partitions) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The view {{ $labels.view }} is still being mined again, so its results are old.
          runbook: docs/runbook.md#itemstreamviewnotcurrent

      - alert: ItemstreamCatalogStale
        expr: itemstream_catalog_stale == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The product table cannot be used, and an earlier one is.
          runbook: docs/runbook.md#itemstreamcatalogstale

      - alert: ItemstreamCatalogsDiffer
        expr: itemstream_catalog_differs == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Instances count by different product tables.
          runbook: docs/runbook.md#itemstreamcatalogsdiffer

      - alert: ItemstreamErasureOverdue
        expr: |
          time() - (itemstream_erasing_since_timestamp_seconds > 0)
          > itemstream_erase_within_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Kafka may still hold erased baskets after --erase-within.
          runbook: docs/runbook.md#itemstreamerasureoverdue
