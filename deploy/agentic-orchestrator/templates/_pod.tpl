{{/* What every pod's spec has, besides its containers. */}}
{{- define "orchestrator.pod" -}}
{{- $values := (first .).Values -}}
# A Service named "orchestrator" would otherwise put ORCHESTRATOR_PORT and more among our settings.
enableServiceLinks: false
automountServiceAccountToken: false
# The pod's first process then reaps whatever a stdio MCP server leaves behind.
shareProcessNamespace: true
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- range $field := list "runAsUser" "runAsGroup" "fsGroup" }}
  {{- with get $values $field }}
  {{ $field }}: {{ int64 . }}
  {{- end }}
  {{- end }}
{{- range $field := list "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - { name: tmp, emptyDir: {} }
  - { name: home, emptyDir: {} }
  {{- range $folder, $secret := include "orchestrator.files" . | fromYaml }}
  - name: {{ $folder }}
    secret:
      secretName: {{ quote $secret.name }}
      items:
        {{- range $path, $key := $secret.keys }}
        - { key: {{ quote $key }}, path: {{ $path }} }
        {{- end }}
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What every container has, besides its arguments and resources. */}}
{{- define "orchestrator.container" -}}
{{- $ := first . -}}
{{- $image := $.Values.image -}}
{{- $repository := required "Set image.repository to where you pushed the image, such as registry.example.com/orchestrator." $image.repository -}}
name: {{ last . }}
image: "{{ $repository }}:{{ $image.tag | default $.Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
# So that `kubectl describe` shows why a process did not start.
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
env:
  {{- include "orchestrator.env" . | trim | nindent 2 }}
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  - { name: home, mountPath: /home/orchestrator }
  {{- range $folder, $_ := include "orchestrator.files" . | fromYaml }}
  - { name: {{ $folder }}, mountPath: /etc/orchestrator/{{ $folder }}, readOnly: true }
  {{- end }}
  {{- range $.Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "orchestrator.podMetadata" -}}
labels:
  {{- include "orchestrator.podLabels" . | nindent 2 }}
{{- with (first .).Values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Only readiness depends on PostgreSQL and Temporal, since a restart does not cure an outage. */}}
{{- define "orchestrator.probes" -}}
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 5
  # It gives PostgreSQL and Temporal 5 s each.
  timeoutSeconds: 12
  failureThreshold: 3
{{- end }}

{{- define "orchestrator.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "orchestrator.selector" . | nindent 8 }}
{{- end }}
