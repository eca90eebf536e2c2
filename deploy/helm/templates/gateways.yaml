{{- $name := include "tensorops.name" . }}
{{- $labels := include "tensorops.labels" (list . "gateway") }}
{{- $args := list (print "--shards=" (include "tensorops.shards" .)) "--shard-token-file=/etc/tensorops/token/token" }}
{{- /* The Service takes a moment to stop sending new connections to a pod that is ending. */}}
{{- $args = append $args "--shutdown-delay=5s" }}
{{- if .Values.tls.secret }}
{{- $args = append $args "--shard-tls-ca=/etc/tensorops/tls/ca.crt" }}
{{- $args = append $args (print "--shard-tls-server-name=" (include "tensorops.serverName" .)) }}
{{- else if eq .Values.gateways.serviceType "ClusterIP" }}
{{- $args = append $args "--shard-allow-clear-text-token" }}
{{- else }}
{{- fail (print "A " .Values.gateways.serviceType " Service would carry the token beyond the cluster in clear text: set tls.secret") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-gateway
  labels: {{- $labels | nindent 4 }}
spec:
  {{- include "tensorops.pods" (dict "root" . "component" "gateway" "values" .Values.gateways "args" $args) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ .Values.gateways.serviceType }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
