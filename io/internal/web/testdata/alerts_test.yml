rule_files: [../../../../docs/alerts.yml]
evaluation_interval: 1m

# In each story node a has the trouble, and node b something that looks like it and is not.
tests:
  - name: exposure
    interval: 1m
    input_series:
      - {series: 'sluice_store_exposed_seconds{instance="a",directory="/srv"}', values: 0.5 30 90}
      - {series: 'sluice_store_cap_seconds{instance="a",directory="/srv"}', values: 1x2}
      - {series: 'sluice_store_exposed_seconds{instance="b",directory="/srv"}', values: 30x2}
      - {series: 'sluice_store_cap_seconds{instance="b",directory="/srv"}', values: 60x2}
    alert_rule_test:
      - {alertname: SluiceExposureOverdue, eval_time: 1m}
      - alertname: SluiceExposureOverdue
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, directory: /srv}
            exp_annotations: {summary: /srv on a is not syncing what it has acknowledged}

  - name: uploads
    interval: 1m
    input_series:
      - {series: 'sluice_upload_lag_seconds{instance="a"}', values: 0+60x10}
      - {series: 'sluice_upload_lag_seconds{instance="b"}', values: 10x8 400 10}
    alert_rule_test:
      - alertname: SluiceUploadsBehind
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Losing the disks of a would cost the last 9m 0s}

  - name: disks
    interval: 1m
    input_series:
      - {series: 'sluice_array_degraded{instance="a",directory="/srv"}', values: 1x2}
      - {series: 'sluice_array_degraded{instance="b",directory="/srv"}', values: 1 1 0}
      - {series: 'sluice_directory_full{instance="a",directory="/srv"}', values: 1x2}
      - {series: 'sluice_directory_full{instance="b",directory="/srv"}', values: 0 0 1}
      - {series: 'sluice_directory_fenced{instance="a",directory="/srv",refuses="writes"}', values: 1x2}
      - {series: 'sluice_directory_fenced{instance="a",directory="/srv",refuses="reads"}', values: 1x2}
      - {series: 'sluice_journal_fenced{instance="a"}', values: 1x2}
      - {series: 'sluice_directory_fenced{instance="b",directory="/srv",refuses="writes"}', values: 1 1 0}
    alert_rule_test:
      - alertname: SluiceArrayDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, directory: /srv}
            exp_annotations: {summary: The array under /srv on a lacks a member}
      - alertname: SluiceDirectoryFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, directory: /srv}
            exp_annotations: {summary: /srv on a refuses writes for want of room}
      - alertname: SluiceStoreFenced
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, directory: /srv}
            exp_annotations: {summary: /srv on a is fenced after a failure of its disk}
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: A journal on a is fenced after a failure of its disk}

  - name: the cluster, of which b is cut off
    interval: 1m
    input_series:
      - {series: 'sluice_master_reachable{job="s",instance="a"}', values: 1x8}
      - {series: 'sluice_master_reachable{job="s",instance="b"}', values: 0x8}
      - {series: 'sluice_cluster_unserved_partitions{job="s",instance="a"}', values: 4x6 0 0}
      - {series: 'sluice_cluster_unserved_partitions{job="s",instance="b"}', values: 9x8}
      - {series: 'sluice_cluster_nodes{job="s",instance="a",state="offline"}', values: 2x8}
      - {series: 'sluice_cluster_nodes{job="s",instance="a",state="online"}', values: 5x8}
      - {series: 'sluice_cluster_unacknowledged_losses{job="s",instance="a",cause="failover"}', values: 3x6 0 0}
      - {series: 'sluice_cluster_unacknowledged_losses{job="s",instance="b",cause="failover"}', values: 3x8}
    alert_rule_test:
      - alertname: SluicePartitionsUnserved
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: 4 partitions have no owner that serves them}
      - alertname: SluiceNewLosses
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, cause: failover}
            exp_annotations: {summary: "The loss ledger has 3 new entries for failover: see sluice losses --new"}
      - alertname: SluiceNoMaster
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: s, instance: b}
            exp_annotations: {summary: No master answers b}
      - alertname: SluiceNodeOffline
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: s}
            exp_annotations: {summary: 2 nodes are offline}
      - {alertname: SluicePartitionsUnserved, eval_time: 7m}
      - {alertname: SluiceNewLosses, eval_time: 7m}

  - name: lag
    interval: 1m
    input_series:
      - {series: 'sluice_group_lag_records{job="s",group="a",topic="logs"}', values: 2000000+1000x20}
      - {series: 'sluice_group_lag_records{job="s",group="b",topic="logs"}', values: 9000000-100000x20}
    alert_rule_test:
      - alertname: SluiceGroupFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, group: a, topic: logs}
            exp_annotations: {summary: "a is far behind in logs, and is not catching up"}
