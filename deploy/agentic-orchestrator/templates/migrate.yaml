{{- $migrate := list . "migrate" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "orchestrator.metadata" $migrate | nindent 2 }}
  annotations:
    # An earlier version refuses a newer database. That stops a rollback before it ends any worker.
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $migrate | nindent 6 }}
    spec:
      {{- include "orchestrator.pod" $migrate | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "orchestrator.container" $migrate | nindent 10 }}
          args: [migrate]
          resources: {{ toJson (.Values.jobs.resources | default dict) }}
