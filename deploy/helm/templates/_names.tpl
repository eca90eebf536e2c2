{{/* Short enough for a StatefulSet's revision label, which adds to it. */}}
{{- define "tensorops.name" -}}
{{- $name := contains "tensorops" .Release.Name | ternary .Release.Name (print .Release.Name "-tensorops") -}}
{{- $name | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{/* Takes a list of the root context and "shard" or "gateway". */}}
{{- define "tensorops.labels" -}}
app.kubernetes.io/name: tensorops
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tensorops.tokenSecret" -}}
{{- .Values.tokenSecret | default (print (include "tensorops.name" .) "-token") -}}
{{- end }}

{{- define "tensorops.serverName" -}}
{{- .Values.tls.serverName | default (printf "%s.%s.svc" (include "tensorops.name" .) .Release.Namespace) -}}
{{- end }}

{{/*
The volumes' name holds the shard count. The API server never lets that name change, and a later
installation with another count cannot pick up these volumes.
*/}}
{{- define "tensorops.dataVolume" -}}
data-of-{{ .Values.shards.count }}
{{- end }}

{{/* Every shard's address, in order, with commas. */}}
{{- define "tensorops.shards" -}}
{{- $set := print (include "tensorops.name" .) "-shard" -}}
{{- range $number := until (int .Values.shards.count) -}}
{{- if $number }},{{ end -}}
{{- printf "%s-%d.%s.%s.svc.%s:50051" $set $number $set $.Release.Namespace $.Values.clusterDomain -}}
{{- end -}}
{{- end }}
