# For promtool: samples from a sick server and a well one.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tensorops", instance="sick"}', values: 0x20}
      - {series: 'up{job="tensorops", instance="well"}', values: 1x20}
      - {series: 'tensorops_stored_bytes{instance="sick"}', values: 95x20}
      - {series: 'tensorops_stored_bytes{instance="well"}', values: 85x20}
      - {series: 'tensorops_memory_limit_bytes{instance="sick"}', values: 100x20}
      - {series: 'tensorops_memory_limit_bytes{instance="well"}', values: 100x20}
      - {series: 'tensorops_requests_total{instance="sick", code="OK"}', values: 0+100x20}
      - {series: 'tensorops_requests_total{instance="sick", code="UNAVAILABLE"}', values: 0+2x20}
      - {series: 'tensorops_requests_total{instance="well", code="OK"}', values: 0+100x20}
      - {series: 'tensorops_requests_total{instance="well", code="NOT_FOUND"}', values: 0+50x20}
      - {series: 'tensorops_sync_duration_seconds_bucket{instance="sick", le="0.5"}', values: 0+90x20}
      - {series: 'tensorops_sync_duration_seconds_bucket{instance="sick", le="1"}', values: 0+100x20}
      - {series: 'tensorops_sync_duration_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x20}
      - {series: 'tensorops_sync_duration_seconds_bucket{instance="well", le="0.5"}', values: 0+100x20}
      - {series: 'tensorops_sync_duration_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
      - {series: 'tensorops_log_failed{instance="sick"}', values: 1x20}
      - {series: 'tensorops_log_failed{instance="well"}', values: 0x20}
      - {series: 'tensorops_checkpoints_failing{instance="sick"}', values: 1x20}
      - {series: 'tensorops_checkpoints_failing{instance="well"}', values: 0x14 1x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TensoropsDown", instance="sick"}', value: 1}
          - {labels: '{alertname="TensoropsMemoryNearlyFull", instance="sick"}', value: 1}
          - {labels: '{alertname="TensoropsFailingRequests", instance="sick"}', value: 1}
          - {labels: '{alertname="TensoropsSlowDisk", instance="sick"}', value: 1}
          - {labels: '{alertname="TensoropsWritesStopped", instance="sick"}', value: 1}
          - {labels: '{alertname="TensoropsCheckpointsFailing", instance="sick"}', value: 1}
