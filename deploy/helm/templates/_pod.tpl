{{/* The kubelet's gRPC probe cannot speak TLS, so the command line then asks instead. */}}
{{- define "tensorops.probe" -}}
{{- if .Values.tls.secret -}}
exec:
  command: [tensorops, health]
{{- else -}}
grpc:
  port: 50051
{{- end }}
timeoutSeconds: 5
periodSeconds: 5
{{- end }}

{{/*
The selector and the pod template of shards and of gateways. Takes a dict of `root`, `component`,
that component's `values` and its own `args`.
*/}}
{{- define "tensorops.pods" -}}
{{- $root := .root -}}
{{- $labels := include "tensorops.labels" (list $root .component) -}}
{{- $tls := $root.Values.tls.secret -}}
replicas: {{ .values.count }}
selector:
  matchLabels: {{- $labels | nindent 4 }}
template:
  metadata:
    labels: {{- $labels | nindent 6 }}
    annotations: {{ toJson .values.podAnnotations }}
  spec:
    automountServiceAccountToken: false
    # These would be variables named TENSOROPS_..., as our own settings are.
    enableServiceLinks: false
    terminationGracePeriodSeconds: 60
    imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
    nodeSelector: {{ toJson .values.nodeSelector }}
    tolerations: {{ toJson .values.tolerations }}
    affinity: {{ toJson .values.affinity }}
    topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- $labels | nindent 12 }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      runAsGroup: 10001
      fsGroup: 10001
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: {type: RuntimeDefault}
    containers:
      - name: {{ .component }}
        image: {{ required "Build the Dockerfile, push it, and give its name: --set image=NAME:TAG" $root.Values.image | quote }}
        command: [tensorops-server]
        args:
          - --listen=0.0.0.0:50051
          - --metrics-listen=0.0.0.0:9464
          - --log-format=json
          - --token-file=/etc/tensorops/token/token
          {{- if $tls }}
          - --tls-cert=/etc/tensorops/tls/tls.crt
          - --tls-key=/etc/tensorops/tls/tls.key
          {{- end }}
          {{- concat .args .values.args | toYaml | nindent 10 }}
        # For the command line, in probes and under `kubectl exec`.
        env:
          - {name: TENSOROPS_ADDRESS, value: "127.0.0.1:50051"}
          - {name: TENSOROPS_TOKEN_FILE, value: /etc/tensorops/token/token}
          {{- if $tls }}
          - {name: TENSOROPS_TLS_CA, value: /etc/tensorops/tls/ca.crt}
          - {name: TENSOROPS_TLS_SERVER_NAME, value: {{ include "tensorops.serverName" $root | quote }}}
          {{- end }}
        ports:
          - {name: grpc, containerPort: 50051}
          - {name: metrics, containerPort: 9464}
        resources:
          requests: {memory: {{ .values.memory }}, cpu: {{ .values.cpu | quote }}}
          limits: {memory: {{ .values.memory }}}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        # A shard reads all its tensors before it serves, which may take an hour.
        startupProbe:
          {{- include "tensorops.probe" $root | nindent 10 }}
          failureThreshold: 720
        readinessProbe:
          {{- include "tensorops.probe" $root | nindent 10 }}
        livenessProbe:
          {{- include "tensorops.probe" $root | nindent 10 }}
          failureThreshold: 24
        volumeMounts:
          - {name: token, mountPath: /etc/tensorops/token, readOnly: true}
          {{- if $tls }}
          - {name: tls, mountPath: /etc/tensorops/tls, readOnly: true}
          {{- end }}
          {{- if eq .component "shard" }}
          - {name: {{ include "tensorops.dataVolume" $root }}, mountPath: /var/lib/tensorops}
          {{- end }}
    volumes:
      - name: token
        secret: {secretName: {{ include "tensorops.tokenSecret" $root | quote }}, defaultMode: 288}  # 0440
      {{- if $tls }}
      - name: tls
        secret: {secretName: {{ $tls | quote }}, defaultMode: 288}
      {{- end }}
{{- end }}
