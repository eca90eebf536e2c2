{{- $name := print (include "tensorops.name" .) "-shard" }}
{{- $labels := include "tensorops.labels" (list . "shard") }}
{{- $volume := include "tensorops.dataVolume" . }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $installed := (first .spec.volumeClaimTemplates).metadata.name }}
{{- if ne $installed $volume }}
{{- fail (printf "shards.count is %v, but the tensors are split over %s shards. To change that, back up, install anew and restore: see docs/kubernetes.md" $.Values.shards.count (trimPrefix "data-of-" $installed)) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ $name }}
  # No shard depends on another.
  podManagementPolicy: Parallel
  {{- $args := list "--data-dir=/var/lib/tensorops/data" }}
  {{- include "tensorops.pods" (dict "root" . "component" "shard" "values" .Values.shards "args" $args) | nindent 2 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ $volume }}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.shards.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.shards.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  # Otherwise a restarting shard has no name, and resolvers remember that after it is back.
  publishNotReadyAddresses: true
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
