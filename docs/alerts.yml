# Example alert rules for Prometheus. They take one job to scrape every node of one cluster.
# "sluice status" says what to do about each but the lag.
groups:
  - name: sluice
    rules:
      - alert: SluiceExposureOverdue
        expr: sluice_store_exposed_seconds > sluice_store_cap_seconds + 5
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.directory }} on {{ $labels.instance }} is not syncing what it has acknowledged"

      - alert: SluiceUploadsBehind
        expr: sluice_upload_lag_seconds > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Losing the disks of {{ $labels.instance }} would cost the last {{ $value | humanizeDuration }}"

      - alert: SluiceArrayDegraded
        expr: sluice_array_degraded == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The array under {{ $labels.directory }} on {{ $labels.instance }} lacks a member"

      - alert: SluiceStoreFenced
        expr: max without (refuses) (sluice_directory_fenced) == 1 or sluice_journal_fenced == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.directory "A journal" }} on {{ $labels.instance }} is fenced after a failure of its disk'

      - alert: SluiceDirectoryFull
        expr: sluice_directory_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.directory }} on {{ $labels.instance }} refuses writes for want of room"

      # Every node reports the cluster's figures, but those of one that is cut off are out of date.
      - alert: SluicePartitionsUnserved
        expr: max by (job) (sluice_cluster_unserved_partitions and sluice_master_reachable == 1) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no owner that serves them"

      - alert: SluiceNewLosses
        expr: max by (job, cause) (sluice_cluster_unacknowledged_losses and on (job, instance) sluice_master_reachable == 1) > 0
        labels: {severity: warning}
        annotations:
          summary: "The loss ledger has {{ $value }} new entries for {{ $labels.cause }}: see sluice losses --new"

      - alert: SluiceNoMaster
        expr: sluice_master_reachable == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No master answers {{ $labels.instance }}"

      # A node that is down is not scraped, so it takes another to report it. For a single node, alert on "up".
      - alert: SluiceNodeOffline
        expr: max by (job) (sluice_cluster_nodes{state="offline"} and on (job, instance) sluice_master_reachable == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes are offline"

      # Choose the threshold for your own topics.
      - alert: SluiceGroupFallingBehind
        expr: >-
          max by (job, group, topic) (sluice_group_lag_records) > 1000000
          and max by (job, group, topic) (deriv(sluice_group_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is far behind in {{ $labels.topic }}, and is not catching up"
