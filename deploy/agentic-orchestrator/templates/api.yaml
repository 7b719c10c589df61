{{- $api := list . "api" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $api | nindent 2 }}
spec:
  {{- if hasKey .Values.api "replicas" }}
  replicas: {{ .Values.api.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "orchestrator.selector" $api | nindent 6 }}
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $api | nindent 6 }}
    spec:
      {{- include "orchestrator.pod" $api | nindent 6 }}
      {{- include "orchestrator.spread" $api | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - {{- include "orchestrator.container" $api | nindent 10 }}
          args: [api, --host, {{ quote .Values.listenAddress }}, --port, "4000"]
          ports: [{ name: http, containerPort: 4000 }]
          resources: {{ toJson (.Values.api.resources | default dict) }}
          {{- include "orchestrator.probes" . | nindent 10 }}
          lifecycle:
            # Requests still arrive until every proxy has heard that the pod is ending.
            preStop:
              exec: { command: [sleep, "5"] }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "orchestrator.metadata" $api | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "orchestrator.selector" $api | nindent 4 }}
  ports: [{ name: http, port: {{ .Values.service.port }}, targetPort: http }]
