# Run with: promtool test rules deploy/prometheus/alerts.test.yml
# Samples are a minute apart. Each alert is also shown a case in which it must stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: The miner gives up its partitions, beside a standby
    interval: 1m
    input_series:
      - series: 'up{job="itemstream", instance="a"}'
        values: 1x30
      - series: 'up{job="itemstream", instance="b"}'
        values: 1x30
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="a", state="mining"}'
        values: 1x10 0x20
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="b", state="mining"}'
        values: 0x30
      - series: 'itemstream_loop_progress_timestamp_seconds{job="itemstream", instance="a", loop="miner"}'
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 10m, alertname: ItemstreamNotMining, exp_alerts: []}
      - eval_time: 20m
        alertname: ItemstreamNotMining
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream}
            exp_annotations:
              summary: No instance is mining, so results have stopped.
              runbook: docs/runbook.md#itemstreamnotmining

  - name: The only miner hangs while HTTP still answers
    interval: 1m
    input_series:
      - series: 'up{job="itemstream", instance="a"}'
        values: 1x30
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="a", state="mining"}'
        values: 1x30
      - series: 'itemstream_loop_progress_timestamp_seconds{job="itemstream", instance="a", loop="miner"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 4m, alertname: ItemstreamNotMining, exp_alerts: []}
      - eval_time: 15m
        alertname: ItemstreamNotMining
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream}
            exp_annotations:
              summary: No instance is mining, so results have stopped.
              runbook: docs/runbook.md#itemstreamnotmining

  - name: One of two deployments vanishes from discovery
    interval: 1m
    input_series:
      - series: 'up{job="itemstream", instance="a"}'
        values: 1x30
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="a", state="mining"}'
        values: 1x30
      - series: 'itemstream_loop_progress_timestamp_seconds{job="itemstream", instance="a", loop="miner"}'
        values: 0+60x30
      - series: 'up{job="itemstream-other", instance="b"}'
        values: 1 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: ItemstreamNotMining
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream-other}
            exp_annotations:
              summary: No instance is mining, so results have stopped.
              runbook: docs/runbook.md#itemstreamnotmining

  - name: Nothing was ever scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 10m
        alertname: ItemstreamNotMining
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No instance is mining, so results have stopped.
              runbook: docs/runbook.md#itemstreamnotmining

  - name: One of two miners stops mining
    interval: 1m
    input_series:
      - series: 'itemstream_log_partitions{job="itemstream", instance="a"}'
        values: 12x60
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="a", state="mining"}'
        values: 6x60
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="b", state="mining"}'
        values: 6x20 0x40
    alert_rule_test:
      - {eval_time: 20m, alertname: ItemstreamPartitionsNotMined, exp_alerts: []}
      - eval_time: 40m
        alertname: ItemstreamPartitionsNotMined
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream}
            exp_annotations:
              summary: Some log partitions are not being mined, so their scopes have stopped.
              runbook: docs/runbook.md#itemstreampartitionsnotmined

  - name: Intake hangs while the miner goes on
    interval: 1m
    input_series:
      - series: 'itemstream_loop_progress_timestamp_seconds{job="itemstream", instance="a", loop="intake"}'
        values: 0+60x10 600x20
      - series: 'itemstream_loop_progress_timestamp_seconds{job="itemstream", instance="a", loop="miner"}'
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 14m, alertname: ItemstreamLoopStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: ItemstreamLoopStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream, instance: a, loop: intake}
            exp_annotations:
              summary: The intake loop has stopped going round.
              runbook: docs/runbook.md#itemstreamloopstalled

  - name: A burst of errors passes, but one a minute does not
    interval: 1m
    input_series:
      - series: 'itemstream_recoveries_total{job="itemstream", instance="a", stage="miner"}'
        values: 0 8x30 9+1x30
    alert_rule_test:
      - {eval_time: 16m, alertname: ItemstreamKeepsRecovering, exp_alerts: []}
      - eval_time: 55m
        alertname: ItemstreamKeepsRecovering
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, stage: miner}
            exp_annotations:
              summary: The miner stage keeps failing and starting again.
              runbook: docs/runbook.md#itemstreamkeepsrecovering

  - name: The schema registry restarts, and later stays away
    interval: 1m
    input_series:
      - series: 'itemstream_schema_registry_waiting{job="itemstream", instance="a"}'
        values: 1x3 0x10 1x10
      - series: 'itemstream_schema_registry_waiting{job="itemstream", instance="b"}'
        values: 0x25
    alert_rule_test:
      - {eval_time: 3m, alertname: ItemstreamWaitingForSchemas, exp_alerts: []}
      - eval_time: 22m
        alertname: ItemstreamWaitingForSchemas
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream}
            exp_annotations:
              summary: Intake cannot get a schema, and reads nothing until it can.
              runbook: docs/runbook.md#itemstreamwaitingforschemas

  - name: A quiet stream, then a change that is never published
    interval: 1m
    input_series:
      - series: 'itemstream_snapshot_interval_seconds{job="itemstream", instance="a"}'
        values: 10x60
      - series: 'itemstream_unpublished_since_timestamp_seconds{job="itemstream", instance="a"}'
        values: 0x29 1800x30
    alert_rule_test:
      - {eval_time: 29m, alertname: ItemstreamSnapshotsStale, exp_alerts: []}
      - {eval_time: 32m, alertname: ItemstreamSnapshotsStale, exp_alerts: []}
      - eval_time: 36m
        alertname: ItemstreamSnapshotsStale
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, instance: a}
            exp_annotations:
              summary: Mined changes are not reaching the output topics.
              runbook: docs/runbook.md#itemstreamsnapshotsstale

  - name: A long interval between snapshots is waited out
    interval: 1m
    input_series:
      - series: 'itemstream_snapshot_interval_seconds{job="itemstream", instance="a"}'
        values: 3600x60
      - series: 'itemstream_unpublished_since_timestamp_seconds{job="itemstream", instance="a"}'
        values: 1x60
    alert_rule_test:
      - {eval_time: 59m, alertname: ItemstreamSnapshotsStale, exp_alerts: []}

  - name: Intake drains a backlog while the miner loses ground
    interval: 1m
    input_series:
      - series: 'itemstream_lag_seconds{job="itemstream", instance="a", stage="intake"}'
        values: 86400-600x40
      - series: 'itemstream_lag_seconds{job="itemstream", instance="a", stage="miner"}'
        values: 0+20x40
    alert_rule_test:
      - {eval_time: 12m, alertname: ItemstreamFallingBehind, exp_alerts: []}
      - eval_time: 30m
        alertname: ItemstreamFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, stage: miner}
            exp_annotations:
              summary: The miner stage is over two minutes behind and not catching up.
              runbook: docs/runbook.md#itemstreamfallingbehind

  - name: Unread input ages through an hour of retention
    interval: 1m
    input_series:
      - series: 'itemstream_lag_seconds{job="itemstream", instance="a", stage="intake"}'
        values: 0+60x50
      - series: 'itemstream_input_expiry_seconds{job="itemstream", instance="a"}'
        values: 3600-60x50
    alert_rule_test:
      - {eval_time: 29m, alertname: ItemstreamInputAboutToExpire, exp_alerts: []}
      - eval_time: 35m
        alertname: ItemstreamInputAboutToExpire
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream, instance: a}
            exp_annotations:
              summary: Unread input is past half of its topic's retention.
              runbook: docs/runbook.md#itemstreaminputabouttoexpire

  - name: Rejects go from 1% to half of what the filter lets through
    interval: 1m
    input_series:
      - series: 'itemstream_records_read_total{job="itemstream", instance="a"}'
        values: 0+10000x60
      - series: 'itemstream_records_filtered_total{job="itemstream", instance="a"}'
        values: 0+9900x60
      - series: 'itemstream_records_rejected_total{job="itemstream", instance="a", reason="invalid_json"}'
        values: 0+1x30 80+50x30
    alert_rule_test:
      - {eval_time: 30m, alertname: ItemstreamManyRejects, exp_alerts: []}
      - eval_time: 55m
        alertname: ItemstreamManyRejects
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream}
            exp_annotations:
              summary: Over 5% of the records meant for mining are rejected.
              runbook: docs/runbook.md#itemstreammanyrejects

  - name: One truncate among other rejected records
    interval: 1m
    input_series:
      - series: 'itemstream_records_rejected_total{job="itemstream", instance="a", reason="truncate"}'
        values: 0x10 1x10
      - series: 'itemstream_records_rejected_total{job="itemstream", instance="a", reason="too_deep"}'
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: ItemstreamSourceTruncated, exp_alerts: []}
      - eval_time: 15m
        alertname: ItemstreamSourceTruncated
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream}
            exp_annotations:
              summary: The source table was truncated, and its rows are still counted.
              runbook: docs/runbook.md#itemstreamsourcetruncated

  - name: Late records go from 1% to a fifth
    interval: 1m
    input_series:
      - series: 'itemstream_transactions_total{job="itemstream", instance="a"}'
        values: 0+100x60
      - series: 'itemstream_records_late_total{job="itemstream", instance="a", view="hour"}'
        values: 0+3x30 110+20x30
      # Together the two are over 5% from the start.
      - series: 'itemstream_records_late_total{job="itemstream", instance="a", view="day"}'
        values: 0+3x60
    alert_rule_test:
      - {eval_time: 30m, alertname: ItemstreamManyLateRecords, exp_alerts: []}
      - eval_time: 55m
        alertname: ItemstreamManyLateRecords
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, view: hour}
            exp_annotations:
              summary: Many baskets are too old or too far ahead for the view hour.
              runbook: docs/runbook.md#itemstreammanylaterecords

  - name: A scope too many
    interval: 1m
    input_series:
      - series: 'itemstream_records_over_scope_limit_total{job="itemstream", instance="a", view="main"}'
        values: 0x10 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: ItemstreamScopeLimitReached, exp_alerts: []}
      - eval_time: 12m
        alertname: ItemstreamScopeLimitReached
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, view: main}
            exp_annotations:
              summary: The view main is not mining the records of new scopes.
              runbook: docs/runbook.md#itemstreamscopelimitreached

  - name: A basket that never ends
    interval: 1m
    input_series:
      - series: 'itemstream_baskets_oversized_total{job="itemstream", instance="a"}'
        values: 0x10 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: ItemstreamBasketTooLarge, exp_alerts: []}
      - eval_time: 12m
        alertname: ItemstreamBasketTooLarge
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream}
            exp_annotations:
              summary: A basket has too many lines, and is not counted.
              runbook: docs/runbook.md#itemstreambaskettoolarge

  - name: A young landmark's partial results pass, but later ones stay
    interval: 1m
    input_series:
      - series: 'itemstream_scopes{job="itemstream", instance="a", result="partial", view="week"}'
        values: 5x20 0x9 2x40
      - series: 'itemstream_scopes{job="itemstream", instance="a", result="complete", view="week"}'
        values: 7x70
    alert_rule_test:
      - {eval_time: 20m, alertname: ItemstreamPartialResults, exp_alerts: []}
      - eval_time: 65m
        alertname: ItemstreamPartialResults
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, view: week}
            exp_annotations:
              summary: In the view week, 2 scopes do not fit --max-itemsets.
              runbook: docs/runbook.md#itemstreampartialresults

  - name: A long restore moves, then stops, beside an instance that mines
    interval: 1m
    input_series:
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="a", state="restoring"}'
        values: 1x60
      - series: 'itemstream_restore_remaining_offsets{job="itemstream", instance="a"}'
        values: 5000-100x30 2000x30
      - series: 'itemstream_owned_log_partitions{job="itemstream", instance="b", state="restoring"}'
        values: 0x60
      - series: 'itemstream_restore_remaining_offsets{job="itemstream", instance="b"}'
        values: 0x60
    alert_rule_test:
      - {eval_time: 30m, alertname: ItemstreamRestoreStalled, exp_alerts: []}
      - eval_time: 50m
        alertname: ItemstreamRestoreStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, instance: a}
            exp_annotations:
              summary: A restore has stopped making progress.
              runbook: docs/runbook.md#itemstreamrestorestalled

  - name: A view is mined again quickly, and later without end
    interval: 1m
    input_series:
      - series: 'itemstream_view_restoring_partitions{job="itemstream", instance="a", view="aisles"}'
        values: 2x20 0x4 1x40
      - series: 'itemstream_view_restoring_partitions{job="itemstream", instance="a", view="main"}'
        values: 0x70
    alert_rule_test:
      - {eval_time: 20m, alertname: ItemstreamViewNotCurrent, exp_alerts: []}
      - eval_time: 60m
        alertname: ItemstreamViewNotCurrent
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, view: aisles}
            exp_annotations:
              summary: The view aisles is still being mined again, so its results are old.
              runbook: docs/runbook.md#itemstreamviewnotcurrent

  - name: A product table is broken for a moment, and later for good
    interval: 1m
    input_series:
      - series: 'itemstream_catalog_stale{job="itemstream", instance="a"}'
        values: 1x4 0x9 1x20
    alert_rule_test:
      - {eval_time: 4m, alertname: ItemstreamCatalogStale, exp_alerts: []}
      - eval_time: 30m
        alertname: ItemstreamCatalogStale
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, instance: a}
            exp_annotations:
              summary: The product table cannot be used, and an earlier one is.
              runbook: docs/runbook.md#itemstreamcatalogstale

  - name: One instance gets a new product table a little late, and later not at all
    interval: 1m
    input_series:
      - series: 'itemstream_catalog_differs{job="itemstream", instance="a"}'
        values: 1x2 0x9 1x20
    alert_rule_test:
      - {eval_time: 2m, alertname: ItemstreamCatalogsDiffer, exp_alerts: []}
      - eval_time: 30m
        alertname: ItemstreamCatalogsDiffer
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream, instance: a}
            exp_annotations:
              summary: Instances count by different product tables.
              runbook: docs/runbook.md#itemstreamcatalogsdiffer

  - name: Retractions are matched on another instance, are too few to judge, or miss
    interval: 1m
    input_series:
      - series: 'itemstream_retractions_read_total{job="itemstream", instance="a"}'
        values: 0+10x60
      - series: 'itemstream_retractions_matched_total{job="itemstream", instance="a"}'
        values: 0x60
      - series: 'itemstream_retractions_matched_total{job="itemstream", instance="b"}'
        values: 0+5x60
      - series: 'itemstream_retractions_read_total{job="itemstream-few", instance="a"}'
        values: 0x9 3x50
      - series: 'itemstream_retractions_matched_total{job="itemstream-few", instance="a"}'
        values: 0x60
      - series: 'itemstream_retractions_read_total{job="itemstream-keys", instance="a"}'
        values: 0+10x60
      - series: 'itemstream_retractions_matched_total{job="itemstream-keys", instance="a"}'
        values: 0x60
    alert_rule_test:
      - {eval_time: 10m, alertname: ItemstreamRetractionsMiss, exp_alerts: []}
      - eval_time: 60m
        alertname: ItemstreamRetractionsMiss
        exp_alerts:
          - exp_labels: {severity: warning, job: itemstream-keys}
            exp_annotations:
              summary: Nearly no cancellation or delete finds anything to take out.
              runbook: docs/runbook.md#itemstreamretractionsmiss

  - name: One instance has no erasure, one finishes in time, and one finishes late
    interval: 1m
    input_series:
      - series: 'itemstream_erasing_since_timestamp_seconds{job="itemstream", instance="a"}'
        values: 0x60
      - series: 'itemstream_erasing_since_timestamp_seconds{job="itemstream", instance="b"}'
        values: 0 60x18 0x40
      - series: 'itemstream_erasing_since_timestamp_seconds{job="itemstream", instance="c"}'
        values: 0 60x39 0x19
      - series: 'itemstream_erase_within_seconds{job="itemstream", instance="a"}'
        values: 1200x60
      - series: 'itemstream_erase_within_seconds{job="itemstream", instance="b"}'
        values: 1200x60
      - series: 'itemstream_erase_within_seconds{job="itemstream", instance="c"}'
        values: 1200x60
    alert_rule_test:
      - {eval_time: 19m, alertname: ItemstreamErasureOverdue, exp_alerts: []}
      - eval_time: 30m
        alertname: ItemstreamErasureOverdue
        exp_alerts:
          - exp_labels: {severity: critical, job: itemstream, instance: c}
            exp_annotations:
              summary: Kafka may still hold erased baskets after --erase-within.
              runbook: docs/runbook.md#itemstreamerasureoverdue
      - {eval_time: 45m, alertname: ItemstreamErasureOverdue, exp_alerts: []}
