{{- range $component := list "shard" "gateway" }}
{{- $labels := include "tensorops.labels" (list $ $component) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tensorops.name" $ }}-{{ $component }}
  labels: {{- $labels | nindent 4 }}
spec:
  # A shard has no replica, but none at all would stop nodes from ever being drained.
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
