{{- $doctor := list . "doctor" -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "orchestrator.name" . }}-doctor
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "orchestrator.podLabels" $doctor | nindent 4 }}
  annotations:
    {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
    {{- merge $hook .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "orchestrator.pod" $doctor | nindent 2 }}
  restartPolicy: Never
  containers:
    - {{- include "orchestrator.container" $doctor | nindent 6 }}
      args: [doctor]
      resources: {{ toJson (.Values.jobs.resources | default dict) }}
