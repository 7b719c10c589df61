{{/* Short enough to leave room for "-migrate" within 63 characters. */}}
{{- define "orchestrator.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-orchestrator") (contains "orchestrator" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* From here on, a template takes a list: the chart's context, and the component. */}}
{{- define "orchestrator.selector" -}}
{{- $ := first . -}}
app.kubernetes.io/name: {{ $.Chart.Name }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "orchestrator.labels" -}}
{{- $ := first . -}}
{{ include "orchestrator.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "orchestrator.metadata" -}}
{{- $ := first . -}}
name: {{ include "orchestrator.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "orchestrator.labels" . | nindent 2 }}
{{- end }}

{{- define "orchestrator.podLabels" -}}
{{- $ := first . -}}
{{ merge (include "orchestrator.labels" . | fromYaml) $.Values.podLabels | toYaml }}
{{- end }}
