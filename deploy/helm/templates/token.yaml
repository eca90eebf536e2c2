{{- if not .Values.tokenSecret }}
{{- $name := include "tensorops.tokenSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  annotations:
    # Like the volumes, it outlives the release, so clients go on working after a new installation.
    helm.sh/resource-policy: keep
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) }}
{{- end }}
