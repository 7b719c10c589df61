{{- $worker := list . "worker" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $worker | nindent 2 }}
spec:
  {{- if hasKey .Values.worker "replicas" }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  # A new worker replaces the workflows of an earlier version, so the old workers must end first.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "orchestrator.selector" $worker | nindent 6 }}
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $worker | nindent 6 }}
    spec:
      {{- include "orchestrator.pod" $worker | nindent 6 }}
      {{- include "orchestrator.spread" $worker | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - {{- include "orchestrator.container" $worker | nindent 10 }}
          args: [worker, --host, {{ quote .Values.listenAddress }}, --health-port, "4001"]
          ports: [{ name: http, containerPort: 4001 }]
          resources: {{ toJson (.Values.worker.resources | default dict) }}
          {{- include "orchestrator.probes" . | nindent 10 }}
