groups:
  - name: tensorops
    rules:
      - alert: TensoropsDown
        expr: up{job="tensorops"} < 1
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TensoropsMemoryNearlyFull
        expr: tensorops_stored_bytes / tensorops_memory_limit_bytes > 0.9
        for: 5m
        annotations:
          summary: Stored tensors leave less than a tenth of the memory limit for requests.

      - alert: TensoropsFailingRequests
        expr: >-
          (
            sum by (instance) (rate(tensorops_requests_total{code=~"RESOURCE_EXHAUSTED|ABORTED|DEADLINE_EXCEEDED|UNAVAILABLE|INTERNAL|DATA_LOSS"}[5m]))
            or 0 * sum by (instance) (tensorops_requests_total)
          ) / sum by (instance) (rate(tensorops_requests_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: More than 1% of requests fail for overload, a limit or a fault of the server.

      - alert: TensoropsSlowDisk
        expr: histogram_quantile(0.99, rate(tensorops_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        annotations:
          summary: Durable writes wait more than half a second for the disk.

      - alert: TensoropsWritesStopped
        expr: tensorops_log_failed > 0
        annotations:
          summary: The disk failed a write to the log. Mend it, and restart the server.

      - alert: TensoropsCheckpointsFailing
        expr: tensorops_checkpoints_failing > 0
        for: 2m
        annotations:
          summary: Checkpoints fail, so the log grows until writes are refused. The disk may be full.
